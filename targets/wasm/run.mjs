// node run.mjs MODULE MODELS plain|simd: checks a build against the desktop's answers.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const [path, models, flavour] = process.argv.slice(2);
const module = new WebAssembly.Module(readFileSync(path));
// With no imports, it can reach no entropy source and no clock.
assert.deepEqual(WebAssembly.Module.imports(module), []);
const wasm = new WebAssembly.Instance(module).exports;
assert.equal(Boolean(wasm.uses_simd()), flavour === "simd");

for (const [way, generated] of [["generated function", true], ["predictor", false]]) {
    const outputs = [0, 1, 2].map((at) => wasm.worked_output(generated, 2, 3, at).toFixed(2)).join(", ");
    assert.equal(outputs, "1.48, 0.82, -1.02");
    const classes = Array.from({ length: wasm.held_out() }, (_, at) => wasm.classify(generated, at));
    assert.equal(classes.join(""), readFileSync(`${models}/classes.txt`, "utf8").trim());
    console.log(`${flavour}, ${way}: ${outputs}; ${classes.length} digits as on the desktop`);
}

assert.equal(wasm.exact_quantised_ways(), 3);
console.log(`${flavour}, quantised: the desktop's bits from the generated function, the predictor and a batch`);

const start = performance.now();
const accuracy = wasm.train(1);
console.log(`${flavour}: trained in ${Math.round(performance.now() - start)} ms, test accuracy ${accuracy.toFixed(4)}`);
assert(accuracy >= 0.95);
