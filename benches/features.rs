//! Times each public call that the other benchmarks leave out, on one thread, at a small and a
//! large size. Each line gives the time, that for each unit, and its ratio to the last floor above.
//!
//! ```text
//! cargo bench --all-features --bench features [-- WORD..]    only the calls that have a word
//! ```

#[path = "../tests/support/own_parts.rs"]
mod own_parts;
mod support;

use std::{hint::black_box, time::Instant};

use own_parts::{Adagrad, OwnSquares};
use perceptra::explain::{Plot, diagnose};
use perceptra::format::StateDict;
use perceptra::table::{Learner, Reader};
use perceptra::{Result, metrics::ConfusionMatrix, prelude::*, rand::RngExt};
use support::Workload;

const WINDOWS: usize = 5;
const WINDOW_SECONDS: f64 = 0.01;
/// No window starts after this long, which keeps the slowest calls short.
const MOST_SECONDS: f64 = 1.0;

struct Clock {
    words: Vec<String>,
    units: f64,
    floor: f64,
}

impl Clock {
    fn section(&mut self, units: usize, name: &str) {
        println!("\n{units} {name}");
        self.units = units as f64;
    }

    /// Times what the calls below it cannot beat.
    fn floor<V>(&mut self, name: &str, call: impl FnMut() -> Result<V>) -> Result<()> {
        self.floor = seconds(call)?;
        self.print(&format!("floor: {name}"), self.floor);
        Ok(())
    }

    fn time<V>(&self, name: &str, call: impl FnMut() -> Result<V>) -> Result<()> {
        if self.words.is_empty() || self.words.iter().any(|word| name.contains(word)) {
            self.print(&format!("  {name}"), seconds(call)?);
        }
        Ok(())
    }

    fn print(&self, name: &str, seconds: f64) {
        let (whole, each, ratio) =
            (seconds * 1e6, seconds * 1e9 / self.units, seconds / self.floor);
        println!("{name:40} {whole:12.2} us {each:12.2} ns each {ratio:8.1}x");
    }
}

/// The time of a call, in the best window.
fn seconds<V>(mut call: impl FnMut() -> Result<V>) -> Result<f64> {
    let (mut best, begun) = (f64::INFINITY, Instant::now());
    for _ in (0..WINDOWS).take_while(|_| begun.elapsed().as_secs_f64() < MOST_SECONDS) {
        let (start, mut calls) = (Instant::now(), 0);
        while calls == 0 || start.elapsed().as_secs_f64() < WINDOW_SECONDS {
            // Reading the clock takes as long as the quickest calls.
            let more = 1 + calls / 4;
            (0..more).try_for_each(|_| call().map(|value| drop(black_box(value))))?;
            calls += more;
        }
        best = best.min(start.elapsed().as_secs_f64() / f64::from(calls));
    }
    Ok(best)
}

fn main() -> Result<()> {
    support::use_threads(1);
    let clock = &mut Clock { words: support::arguments(), units: 1.0, floor: 1.0 };
    for line in ["train 23,57,41,5 tanh mse 20", "train 300,700,400,10 tanh mse 200"] {
        let workload = Workload::of(line);
        networks(clock, &workload)?;
        files(clock, &workload)?;
        passes(clock, &workload)?;
        derivatives(clock, &workload)?;
    }
    for (samples, classes) in [(2_000, 10), (200_000, 1000)] {
        datasets(clock, samples)?;
        scores(clock, samples, classes)?;
    }
    [(100, 7), (1000, 70)]
        .into_iter()
        .try_for_each(|(samples, width)| solvers(clock, samples, width))?;
    [(3, [500, 50_000]), (300, [50, 5000])]
        .into_iter()
        .try_for_each(|(numbers, rows)| tables(clock, numbers, rows))
}

fn networks(clock: &mut Clock, workload: &Workload) -> Result<()> {
    let (network, mut other) = (workload.network::<f32>()?, workload.network::<f32>()?);
    let (flat, rng) = (network.parameters(), &mut StdRng::seed_from_u64(0));
    clock.section(flat.len(), "parameters: networks");
    clock.floor("draw normal values", || Ok(support::normal::<f32>(flat.len(), rng)))?;
    clock.time("build", || workload.network::<f32>())?;
    let layers = workload.widths[1..].iter();
    let builder = layers.fold(
        Network::<f32>::builder(workload.inputs()).init(Init::Orthogonal { gain: 1.0 }),
        |builder, &width| builder.layer(width, Tanh),
    );
    clock.time("build, orthogonal", || builder.build(rng))?;

    clock.floor("copy", || Ok(flat.clone()))?;
    let weights: Vec<_> = network.layers().iter().map(|layer| layer.weights().into()).collect();
    let layer = |weights: &DMatrix<f32>| {
        Layer::new(weights.columns(0, weights.ncols()), DVector::zeros(weights.nrows()), Tanh)
    };
    clock.time("Layer::new", || weights.iter().map(layer).collect::<Result<Vec<_>>>())?;
    clock.time("clone", || Ok(network.clone()))?;
    clock.time("==", || Ok(network == other))?;
    clock.time("cast", || network.cast::<f64>())?;
    clock.time("parameters", || Ok(network.parameters()))?;
    clock.time("set_parameters", || other.set_parameters(flat.as_slice()))?;
    clock.time("soft_update", || other.soft_update(&network, 0.01))?;
    let (mut predictor, mut differentiator) = (network.predictor(), network.differentiator());
    clock.time("predictor", || Ok(network.predictor()))?;
    clock.time("Predictor::update", || predictor.update(&network))?;
    clock.time("differentiator", || Ok(network.differentiator()))?;
    clock.time("Differentiator::update", || differentiator.update(&network))?;

    let (mut gradients, mut total) = (Gradients::zeros(&network), Gradients::zeros(&network));
    gradients.set_parameters(flat.as_slice())?;
    clock.time("Gradients::accumulate", || total.accumulate(&gradients, 0.5))?;
    clock.time("Gradients::norm", || Ok(gradients.norm()))?;
    let mut trainer = Trainer::without_loss(Adam::new(1e-6));
    clock.time("apply, Adam", || trainer.apply(&mut other, &gradients))?;
    let mut trainer = Trainer::without_loss(Adagrad(1e-6));
    clock.time("apply, own optimiser", || trainer.apply(&mut other, &gradients))?;
    clock.time("to_rust_source", || network.to_rust_source("model"))?;
    clock.time("Plot::network", || Plot::network(&network).to_svg())
}

fn files(clock: &mut Clock, workload: &Workload) -> Result<()> {
    let (mut network, folder) =
        (workload.network::<f32>()?, tempfile::tempdir().expect("a folder"));
    let (bytes, onnx, path) =
        (network.to_bytes()?, network.to_onnx()?, folder.path().join("model"));
    clock.section(bytes.len(), "bytes: files");
    clock.floor("copy", || Ok(bytes.clone()))?;
    clock.time("to_bytes", || network.to_bytes())?;
    clock.time("from_bytes", || Network::<f32>::from_bytes(&bytes))?;
    clock.time("to_onnx", || network.to_onnx())?;
    clock.time("from_onnx", || Network::<f32>::from_onnx(&onnx))?;
    let state_dict =
        StateDict::new(network.layers().iter().map(|layer| layer.activation().clone()))
            .layers((0..network.layers().len()).map(|index| format!("layers.{index}")));
    clock.time("StateDict::from_bytes", || state_dict.from_bytes::<f32>(&bytes))?;
    clock.floor("the bytes as JSON", || Ok(serde_json::to_vec(&bytes)))?;
    clock.time("serde, as JSON", || Ok(serde_json::to_vec(&network)))?;
    clock.floor("write and sync", || {
        Ok(std::fs::write(&path, &bytes).and_then(|()| std::fs::File::open(&path)?.sync_all()))
    })?;
    clock.time("save", || network.save(&path))?;

    let (mut trainer, gradients) = (workload.trainer(), Gradients::zeros(&network));
    trainer.apply(&mut network, &gradients)?;
    let checkpoint = trainer.checkpoint(&network)?;
    let bytes = checkpoint.to_bytes()?;
    clock.section(bytes.len(), "bytes: checkpoints");
    clock.floor("copy", || Ok(bytes.clone()))?;
    clock.time("checkpoint", || trainer.checkpoint(&network))?;
    clock.time("Checkpoint::to_bytes", || checkpoint.to_bytes())?;
    clock.time("Checkpoint::from_bytes", || Checkpoint::<f32>::from_bytes(&bytes))
}

fn passes(clock: &mut Clock, workload: &Workload) -> Result<()> {
    let (network, mut trained) = (workload.network::<f32>()?, workload.network::<f32>()?);
    let [x, y] = [workload.inputs(), workload.outputs()].map(|rows| random(rows, workload.batch));
    let (data, loss) = (Dataset::from_columns(&x, &y)?, &MeanSquaredError);
    clock.section(data.len(), "samples: passes");
    clock.floor("forward", || network.forward(&x))?;
    clock.time("loss", || network.loss(&data, loss))?;
    clock.time("loss, own", || network.loss(&data, &OwnSquares))?;
    clock.time("trace", || network.trace(&x))?;
    let mut trainer = workload.trainer();
    clock.floor("step", || trainer.step(&mut trained, &data))?;
    let mut trainer = Trainer::new(OwnSquares, Adam::new(1e-3));
    clock.time("step, own loss", || trainer.step(&mut trained, &data))?;
    let mut trainer = Trainer::new(MeanSquaredError, Adagrad(1e-3));
    clock.time("step, own optimiser", || trainer.step(&mut trained, &data))?;
    clock.time("backward", || network.backward(&x, &y, loss))?;
    clock.time("backward_from", || network.backward_from(&x, &y))?;
    let (mut scaled, ones) = (network.clone(), vec![1.0; network.inputs()]);
    scaled.set_input_scaling(Some(Scaling::new(&ones, &ones)?))?;
    clock.time("backward, scaled inputs", || scaled.backward(&x, &y, loss))?;
    clock.time("trace_backward", || network.trace_backward(&x, &y, loss))?;
    let trace = network.trace_backward(&x, &y, loss)?;
    clock.time("trace as text", || Ok(trace.to_string()))?;
    clock.time("diagnose", || diagnose(&network, &data, loss))
}

fn derivatives(clock: &mut Clock, workload: &Workload) -> Result<()> {
    let (network, inputs, outputs) = (workload.network()?, workload.inputs(), workload.outputs());
    let [x, y] = [inputs, outputs].map(|len| vec![0.3_f32; len]);
    let mut kept = network.differentiator();
    let [mut jacobian, mut hessian] = [outputs, inputs].map(|rows| DMatrix::zeros(rows, inputs));
    let (mut by_x, mut by_y) = (x.clone(), y.clone());
    clock.section(network.parameter_count(), "parameters: derivatives at one point");
    clock.floor("forward", || network.forward(&x))?;
    clock.time("backward", || network.backward(&x, &y, &MeanSquaredError))?;
    clock.time("jacobian_vector, kept", || kept.jacobian_vector(&x, &x, &mut by_y).map(drop))?;
    clock.time("jacobian_vector", || network.jacobian_vector(&x, &x))?;
    clock.time("vector_jacobian, kept", || kept.vector_jacobian(&x, &y, &mut by_x).map(drop))?;
    clock.time("vector_jacobian", || network.vector_jacobian(&x, &y))?;
    clock.time("jacobian, kept", || kept.jacobian(&x, &mut jacobian).map(drop))?;
    clock.time("jacobian", || network.jacobian(&x))?;
    clock.time("hessian, kept", || kept.hessian(&x, 0, &mut hessian).map(drop))?;
    clock.time("hessian", || network.hessian(&x, 0))?;
    let result = network.parameter_jacobian(&x)?;
    clock.floor("copy the result", || Ok(result.clone()))?;
    clock.time("parameter_jacobian", || network.parameter_jacobian(&x))
}

fn datasets(clock: &mut Clock, samples: usize) -> Result<()> {
    let workload = Workload::of("train 37,24,7 relu xent 32");
    let (x, y, labels) = (random(37, samples), random(7, samples), random_labels(7, samples));
    let (rows, weights) = (x.transpose(), vec![2.0; samples]);
    let (data, values) = (Dataset::from_columns(&x, &labels)?, Dataset::from_columns(&x, &y)?);
    let gaps = WithMissing(y.map(|value| if value > 1.0 { f32::NAN } else { value }));
    let indices = random_labels(samples, samples);
    clock.section(samples, "samples of 37 values: datasets");
    clock.floor("copy", || Ok(x.clone()))?;
    clock.time("from_columns", || Dataset::from_columns(&x, &y))?;
    clock.time("from_columns, with missing", || Dataset::from_columns(&x, &gaps))?;
    clock.time("from_rows", || Dataset::from_rows(&rows, &labels))?;
    clock.time("with_weights", || data.clone().with_weights(&weights))?;
    clock.time("subset", || data.subset(&indices))?;
    clock.time("to_inputs", || Ok(data.to_inputs()))?;
    clock.time("split", || values.split(0.2, 0))?;
    clock.time("split, stratified", || data.split(0.2, 0))?;
    clock.time("10 folds, stratified", || data.folds(10, 0).map(Vec::from_iter))?;

    let (network, trainer) = (workload.network()?, || workload.trainer().epochs(1));
    let fit = |mut trainer: Trainer<'_>| trainer.fit(&mut network.clone(), &data);
    clock.floor("an epoch of 37-24-7", || fit(trainer()))?;
    clock.time("with scale_inputs", || fit(trainer().scale_inputs()))?;
    clock.time("with balance_classes", || fit(trainer().balance_classes()))?;
    clock.time("with early_stopping", || fit(trainer().early_stopping(1)))?;
    clock.time("cross_validate, 2 folds", || trainer().cross_validate(&network, &data, 2))?;
    clock.time("diagnose", || diagnose(&network, &data, &CrossEntropy))
}

fn scores(clock: &mut Clock, samples: usize, classes: usize) -> Result<()> {
    let (y, actual) = (random(7, samples), random_labels(7, samples));
    let softmax = Network::new([Layer::without_bias(DMatrix::identity(7, 7), Softmax)?])?;
    let p = softmax.forward(&y)?;
    clock.section(samples, "samples of 7 values: metrics and plots");
    clock.floor("sum", || Ok(p.as_slice().iter().map(|&p| f64::from(p)).sum::<f64>()))?;
    clock.time("labels", || metrics::labels(&p))?;
    clock.time("accuracy", || metrics::accuracy(&actual, black_box(&actual)))?;
    clock.time("log_loss", || metrics::log_loss(&p, &actual))?;
    clock.time("roc_auc", || metrics::roc_auc(&p, &actual))?;
    clock.time("rmse", || metrics::rmse(&p, &y))?;
    clock.time("mae", || metrics::mae(&p, &y))?;
    clock.time("r2", || metrics::r2(&p, &y))?;
    let many = random_labels(classes, samples);
    clock.time(&format!("ConfusionMatrix, {classes} classes"), || {
        ConfusionMatrix::new(&many, &many, classes).map(|confusion| confusion.macro_average())
    })?;
    let [p, y] = [&p, &y].map(|values| &values.as_slice()[..samples]);
    clock.time("Plot of predictions", || Plot::predicted_against_observed(p, y)?.to_svg())
}

fn solvers(clock: &mut Clock, samples: usize, width: usize) -> Result<()> {
    let network = Workload::of(&format!("train 5,{width},2 tanh mse 1")).network::<f64>()?;
    let [x, y] = [5, 2].map(|rows| random(rows, samples).cast::<f64>());
    let (data, count) = (Dataset::from_columns(&x, &y)?, network.parameter_count());
    let fit = |trainer: Trainer<'_, f64>| trainer.epochs(10).fit(&mut network.clone(), &data);
    clock.section(samples, &format!("samples, {count} parameters: 10 epochs of a solver"));
    let sgd = || Trainer::new(MeanSquaredError, Sgd::new(1e-3)).batch_size(samples).shuffle(false);
    clock.floor("full batches", || fit(sgd()))?;
    clock.time("L-BFGS", || fit(Trainer::new(MeanSquaredError, Lbfgs::new())))?;
    clock.time("LM", || fit(Trainer::new(MeanSquaredError, LevenbergMarquardt::new())))?;
    let result = network.parameter_jacobian(&x)?;
    clock.floor("copy the Jacobian", || Ok(result.clone()))?;
    clock.time("parameter_jacobian", || network.parameter_jacobian(&x))
}

fn tables(clock: &mut Clock, numbers: usize, sizes: [usize; 2]) -> Result<()> {
    let csv = |rows| {
        let row = |(at, x): (usize, &[f32])| {
            let class = ["low", "high"][usize::from(x[0] + x[1] > 0.0)];
            let cells: String = x.iter().map(|x| format!("{x:.4},")).collect();
            format!("{cells}town {},2026-03-{},{class}\n", at % 13, 10 + at % 19)
        };
        let names: String = (0..numbers).map(|column| format!("x{column},")).collect();
        let rows: String =
            random(numbers, rows).as_slice().chunks(numbers).enumerate().map(row).collect();
        format!("{names}town,day,class\n{rows}")
    };
    let columns = numbers + 3;
    let table = Reader::new().read_from(csv(300).as_bytes())?;
    let (model, _) = Learner::new().classify(&table, "class")?;
    clock.section(table.rows(), &format!("rows of {columns} cells: learning"));
    clock.floor("classify", || Learner::new().classify(&table, "class"))?;
    clock.time("with importance", || Learner::new().importance().classify(&table, "class"))?;
    for rows in sizes {
        let (text, networks) = (csv(rows), model.networks());
        let (table, x) =
            (Reader::new().read_from(text.as_bytes())?, random(networks[0].inputs(), rows));
        clock.section(rows, &format!("rows of {columns} cells: tables"));
        let cells = || text.split([',', '\n']);
        clock.floor("split and parse", || Ok(cells().flat_map(str::parse::<f64>).sum::<f64>()))?;
        clock.time("read_from", || Reader::new().read_from(text.as_bytes()))?;
        clock.floor("forward", || networks.iter().try_for_each(|net| net.forward(&x).map(drop)))?;
        clock.time("predict", || model.predict(&table))?;
        clock.time("write_probabilities", || model.write_probabilities(&table, std::io::sink()))?;
    }
    Ok(())
}

fn random(rows: usize, columns: usize) -> DMatrix<f32> {
    let rng = &mut StdRng::seed_from_u64(rows as u64);
    DMatrix::from_vec(rows, columns, support::normal(rows * columns, rng))
}

fn random_labels(classes: usize, samples: usize) -> Vec<usize> {
    let mut rng = StdRng::seed_from_u64(1);
    (0..samples).map(|_| rng.random_range(0..classes)).collect()
}
