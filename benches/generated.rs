//! Generated functions against the predictor and against plain loops, one sample at a time.
//!
//! It writes a program with all three for each network, compiles it with `RUSTFLAGS`, and runs it.

#[path = "support/contest.rs"]
mod contest;
#[path = "../tests/support/rustc.rs"]
mod rustc;

use perceptra::prelude::*;

const HIDDEN: [usize; 12] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 57, 64];

/// A function that runs `network` with `contest::by_rows` or `contest::by_columns`.
fn plain(network: &Network, routine: &str) -> String {
    let mut body = String::new();
    for layer in network.layers() {
        let weights = layer.weights();
        let stored = if routine == "by_rows" { weights.transpose() } else { weights.into_owned() };
        let arrays: Vec<_> = stored.as_slice().chunks(stored.nrows()).collect();
        let bias = layer.bias().unwrap().into_owned();
        let activation = match layer.activation().name() {
            "relu" => ".map(|z| if z < 0.0 { 0.0 } else { z })",
            "tanh" => ".map(f32::tanh)",
            _ => "",
        };
        let bias = bias.as_slice();
        body += &format!("let x = &contest::{routine}(&{arrays:?}, &{bias:?}, x){activation};\n");
    }
    format!("|x| {{ {body} *x }}")
}

fn main() {
    let mut cases = vec![(vec![2, 2, 3], "relu"), (vec![17, 64, 64, 6], "tanh")];
    cases.extend(HIDDEN.map(|width| (vec![4, width, width, 2], "relu")));
    cases.extend(HIDDEN.map(|width| (vec![8, width, 1], "relu")));
    cases.extend(HIDDEN.map(|width| (vec![1, width, width, 1], "tanh")));

    let contest = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/support/contest.rs");
    let mut source = format!("#[path = {contest:?}]\nmod contest;\nfn main() {{\n");
    for (widths, activation) in cases {
        let network = contest::network(&widths, activation);
        let generated = network.to_rust_source("generated").unwrap();
        let [rows, columns] = ["by_rows", "by_columns"].map(|routine| plain(&network, routine));
        source += &format!(
            "{{ {generated} contest::run(&{widths:?}, {activation:?}, [generated, {rows}, {columns}]); }}\n"
        );
    }
    let mut program = rustc::compile("generated_contest", &(source + "}\n"), &["-Copt-level=3"]);
    println!("| network | generated (ns) | predictor (ns) | plain loops (ns) | difference |");
    println!("|---|---|---|---|---|");
    assert!(program.status().unwrap().success());
}
