//! Times residual networks and sparse samples on one thread, in microseconds. `peers/graphs.py`
//! compares them with JAX and PyTorch.
//!
//! ```text
//! cargo bench --bench graphs [-- residual WIDTH BATCH | sparse WIDTHS ENTRIES BATCH]
//! ```

mod support;

use std::hint::black_box;

use perceptra::{NetworkBuilder, Result, prelude::*, rand::RngExt};
use support::{Workload, normal, time_each};

const SECONDS: f64 = 0.5;
const BATCHES: usize = 16;
const INPUTS: usize = 17;

fn main() -> Result<()> {
    support::use_threads(1);
    let number = |text: &str| text.parse::<usize>().expect("a number");
    match Vec::from_iter(support::arguments().iter().map(String::as_str))[..] {
        ["residual", width, batch] => residual(number(width), number(batch)),
        ["sparse", widths, entries, batch] => sparse(widths, number(entries), number(batch)),
        _ => residual(64, 64).and(residual(256, 256)).and(sparse("40960,256,32,1", 30, 256)),
    }
}

fn time_steps(mut network: Network, batches: &[Dataset<'_>]) -> Result<f64> {
    let mut trainer = Trainer::new(MeanSquaredError, Adam::new(1e-3));
    time_each(batches, SECONDS, |batch| trainer.step(&mut network, batch).map(drop))
}

/// Two pre-norm blocks and a last normalisation, and then the same parts without the additions.
fn residual(width: usize, batch: usize) -> Result<()> {
    let rng = &mut StdRng::seed_from_u64(0);
    let [inputs, targets] = [INPUTS, 1].map(|width| normal(BATCHES * batch * width, rng));
    let batches = inputs.chunks(batch * INPUTS).zip(targets.chunks(batch));
    let batches =
        batches.map(|(x, y)| Dataset::from_slice(x, INPUTS, y)).collect::<Result<Vec<_>>>()?;
    let block =
        |block: NetworkBuilder<f32>| block.layer_norm().layer(width, Relu).layer(width, Identity);
    let start = || Network::builder(INPUTS).init(Init::LeCun).layer(width, Identity);
    let [residual, chain] = [start().residual(block).residual(block), block(block(start()))]
        .map(|builder| time_steps(builder.layer_norm().layer(1, Identity).build(rng)?, &batches));
    println!("residual {width} {batch}: step {:.2} as a chain {:.2}", residual?, chain?);
    Ok(())
}

/// A step and a prediction, each on sparse samples and on the same ones with their zeros.
fn sparse(widths: &str, entries: usize, batch: usize) -> Result<()> {
    let (network, rng) = (
        Workload::of(&format!("train {widths} relu mse {batch}")).network()?,
        &mut StdRng::seed_from_u64(0),
    );
    let (width, targets) =
        (network.inputs(), normal::<f32>(BATCHES * batch * network.outputs(), rng));
    let indices =
        Vec::from_iter((0..BATCHES * batch * entries).map(|_| rng.random_range(0..width)));
    let (indices, mut samples) =
        (Vec::from_iter(indices.chunks(entries)), SparseSamples::new(width));
    indices.iter().try_for_each(|indices| samples.push(indices))?;
    let (data, places) =
        (Dataset::from_sparse(&samples, &targets)?, Vec::from_iter(0..samples.len()));
    let batches =
        places.chunks(batch).map(|places| data.subset(places)).collect::<Result<Vec<_>>>()?;
    let copies = Vec::from_iter(
        batches[..4].iter().map(|batch| (batch.to_inputs(), batch.to_targets().expect("values"))),
    );
    let dense =
        copies.iter().map(|(x, y)| Dataset::from_columns(x, y)).collect::<Result<Vec<_>>>()?;
    let [step, dense_step] = [&batches, &dense].map(|batches| time_steps(network.clone(), batches));

    // Both take the samples of one batch in turn.
    let (mut predictor, columns) =
        (network.predictor(), Vec::from_iter(copies[0].0.as_slice().chunks(width)));
    let one = time_each(&indices[..batch], SECONDS, |indices| {
        predictor.predict_indices(indices).map(|y| _ = black_box(y[0]))
    })?;
    let dense_one =
        time_each(&columns, SECONDS, |x| predictor.predict(x).map(|y| _ = black_box(y[0])))?;
    println!(
        "sparse {widths} {entries} {batch}: step {:.1} dense {:.1} prediction {one:.3} dense {dense_one:.3}",
        step?, dense_step?
    );
    Ok(())
}
