//! Speed beyond the standard step, on one thread: `cargo bench --bench checks -- [SECTION]...`.
//!
//! The sections are `cliffs`, `precision`, `interfaces`, `loops`, `zeros`, `custom`, `samples` and `subnormals`.

mod support;

use std::{hint::black_box, time::Instant};

use perceptra::{Result, prelude::*};
use support::{STANDARD, Task, Workload, normal, time_each};

const SECONDS: f64 = 0.15;

fn main() -> Result<()> {
    support::use_threads(1);
    let wanted = support::arguments();
    let sections = [
        ("cliffs", cliffs as fn() -> Result<()>),
        ("precision", precision),
        ("interfaces", interfaces),
        ("loops", loops),
        ("zeros", zeros),
        ("custom", custom),
        ("samples", samples),
        ("subnormals", subnormals),
    ];
    for (name, section) in sections
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("\n{name} (microseconds)");
        section()?;
    }
    Ok(())
}

/// Grows one size at a time, and lists each problem that is over 10% slower than the next larger.
fn cliffs() -> Result<()> {
    let mut sizes: Vec<usize> =
        (1..=10).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]).collect();
    sizes.dedup();
    let (mut pairs, mut cliffs) = (0, 0);
    for shape in ["N,64,64,8", "32,N,N,8", "32,64,64,N", "32,64,64,8"] {
        let batches: &[&str] = if shape.contains('N') { &["1", "32"] } else { &["N"] };
        for line in batches.iter().flat_map(|batch| {
            [format!("infer {shape} relu {batch}"), format!("train {shape} relu mse {batch}")]
        }) {
            let time = |size: usize| {
                Workload::of(&line.replace('N', &size.to_string())).time::<f32>(0.005)
            };
            let times = sizes.iter().map(|&size| time(size)).collect::<Result<Vec<_>>>()?;
            for (sizes, times) in sizes.windows(2).zip(times.windows(2)) {
                pairs += 1;
                // A suspect is timed again, since the machine is noisy.
                let best = |side: usize| {
                    (0..4).try_fold(times[side], |best: f64, _| {
                        time(sizes[side]).map(|time| time.min(best))
                    })
                };
                if times[0] > 1.1 * times[1]
                    && let (smaller, larger) = (best(0)?, best(1)?)
                    && smaller > 1.1 * larger
                {
                    cliffs += 1;
                    println!(
                        "{line:32} N = {}: {smaller:.3}, N = {}: {larger:.3}",
                        sizes[0], sizes[1]
                    );
                }
            }
        }
    }
    println!("{cliffs} cliffs in {pairs} neighbouring pairs");
    Ok(())
}

/// The median and the range of nine pairs, since the machine drifts between the two times of one.
fn precision() -> Result<()> {
    for workload in STANDARD.map(Workload::of) {
        let pair = |_| Ok([workload.time::<f32>(SECONDS)?, workload.time::<f64>(SECONDS)?]);
        let mut pairs = (0..9).map(pair).collect::<Result<Vec<_>>>()?;
        let ratio = |[single, double]: [f64; 2]| double / single;
        pairs.sort_by(|a, b| ratio(*a).total_cmp(&ratio(*b)));
        let ([single, double], [low, median, high]) =
            (pairs[4], [0, 4, 8].map(|at| ratio(pairs[at])));
        println!(
            "{workload:36} f32 {single:9.3}  f64 {double:9.3}  {median:.2}x ({low:.2} to {high:.2})"
        );
    }
    Ok(())
}

/// A loop of the user's own beside a step, and a gradient by the inputs beside a forward pass. Each
/// ratio is the median of five.
fn loops() -> Result<()> {
    for (widths, batch) in [
        ("4,64,64,2", 32),
        ("8,32,32,1", 64),
        ("24,128,128,4", 128),
        ("17,256,256,6", 32),
        ("17,256,256,6", 256),
    ] {
        let workload = Workload::of(&format!("train {widths} relu mse {batch}"));
        let data = workload.data::<f32>();
        let matrices = |values: &[f32], rows: usize| {
            Vec::from_iter(
                values
                    .chunks(rows * batch)
                    .map(|part| DMatrix::from_column_slice(rows, batch, part)),
            )
        };
        let batches: Vec<_> = matrices(&data.inputs, workload.inputs())
            .into_iter()
            .zip(matrices(&data.values, workload.outputs()))
            .collect();
        let ratios = |_| {
            let (mut network, mut trainer, mut errors) =
                (workload.network()?, workload.trainer(), batches[0].1.clone());
            let (mut pass, mut gradients, factor) =
                (network.pass(), Gradients::zeros(&network), 2.0 / errors.len() as f32);
            let forward = time_each(&batches, SECONDS, |(inputs, _)| {
                network.forward_into(inputs.as_slice(), errors.as_mut_slice())
            })?;
            let by_inputs = time_each(&batches, SECONDS, |(inputs, targets)| {
                pass.forward(&network, inputs)?;
                pass.input_gradient(&network, targets).map(drop)
            })?;
            let own = time_each(&batches, SECONDS, |(inputs, targets)| {
                let pairs =
                    pass.forward(&network, inputs)?.as_slice().iter().zip(targets.as_slice());
                errors
                    .as_mut_slice()
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(error, (output, target))| *error = factor * (output - target));
                pass.backward(&network, &errors, &mut gradients)?;
                trainer.apply(&mut network, &gradients)
            })?;
            Ok([own / workload.time::<f32>(SECONDS)?, by_inputs / forward])
        };
        let mut runs = (0..5).map(ratios).collect::<Result<Vec<_>>>()?;
        let [own, by_inputs] =
            [0, 1].map(|at| runs.select_nth_unstable_by(2, |a, b| a[at].total_cmp(&b[at])).1[at]);
        println!(
            "{workload:36} own loop {own:.2} steps, gradient by the inputs {by_inputs:.2} forward passes"
        );
    }
    Ok(())
}

/// Every way to call the same work, beside the one that `step` times.
fn interfaces() -> Result<()> {
    for workload in STANDARD.map(Workload::of) {
        let (mut network, data) = (workload.network::<f32>()?, workload.data::<f32>());
        print!("{workload:36} step {:9.3}", workload.time::<f32>(SECONDS)?);
        if workload.task == Task::Infer {
            let slices: Vec<_> = data.inputs.chunks(workload.batch * workload.inputs()).collect();
            let matrices: Vec<_> = slices
                .iter()
                .map(|values| DMatrix::from_column_slice(workload.inputs(), workload.batch, values))
                .collect();
            let (mut predictor, mut outputs) =
                (network.predictor(), vec![0.0; workload.batch * workload.outputs()]);
            let forward = time_each(&matrices, SECONDS, |matrix| {
                network.forward(matrix).map(|outputs| _ = black_box(outputs))
            })?;
            let into = time_each(&slices, SECONDS, |slice| {
                network.forward_into(slice, black_box(&mut outputs))
            })?;
            let predict = time_each(&slices, SECONDS, |slice| {
                predictor.predict_into(slice, black_box(&mut outputs))
            })?;
            println!(
                "  forward {forward:9.3}  forward_into {into:9.3}  predict_into {predict:9.3}"
            );
        } else {
            let targets = data.targets(&workload, usize::MAX / workload.outputs());
            let (all, epochs) = (targets[0].with(&data.inputs, workload.inputs())?, 10);
            let mut trainer = workload.trainer().batch_size(workload.batch).epochs(epochs);
            let fit = time_each(&[()], SECONDS, |()| trainer.fit(&mut network, &all).map(drop))?;
            println!("  fit {:9.3}", fit / (epochs * workload.batches()) as f64);
        }
    }
    Ok(())
}

/// One layer on inputs with fewer and fewer non-zeros.
fn zeros() -> Result<()> {
    let rng = &mut StdRng::seed_from_u64(0);
    let network = Network::<f32>::builder(512).layer(512, Relu).build(rng)?;
    let (mut predictor, mut outputs) = (network.predictor(), vec![0.0; 512 * 256]);
    // The thresholds are the standard normal's quantiles.
    for (percent, threshold) in [(100, f32::MIN), (50, 0.0), (30, 0.524), (15, 1.036), (2, 2.054)] {
        let inputs: Vec<f32> = normal::<f32>(512 * 256, rng)
            .into_iter()
            .map(|x| if x > threshold { x } else { 0.0 })
            .collect();
        let batch = time_each(&[()], SECONDS, |()| {
            predictor.predict_into(&inputs, black_box(&mut outputs))
        })?;
        let one = time_each(&inputs.chunks(512).collect::<Vec<_>>(), SECONDS, |input| {
            predictor.predict(input).map(|y| _ = black_box(y))
        })?;
        let gflops = 2.0 * 512.0 * 512.0 * 256.0 / batch / 1e3;
        println!(
            "512 x 512, {percent:3}% non-zeros: 256 samples {batch:7.1} ({gflops:.0} GFLOP/s if dense), one {one:.2}"
        );
    }
    Ok(())
}

struct OwnTanh;

impl Activation for OwnTanh {
    fn value(&self, z: f64) -> f64 {
        z.tanh()
    }
    fn derivative(&self, _z: f64, y: f64) -> f64 {
        1.0 - y * y
    }
}

/// What a user's own activation adds to a linear network, beside its bare scalar calls.
fn custom() -> Result<()> {
    for linear in [
        "infer 17,64,64,6 identity 1",
        "infer 16,64,64,1 identity 1024",
        "train 2,16,16,1 identity mse 32",
    ]
    .map(Workload::of)
    {
        let own = Workload { activation: OwnTanh.into(), ..linear.clone() };
        let added = own.time::<f32>(SECONDS)? - linear.time::<f32>(SECONDS)?;
        let calls = linear.batch * linear.widths[1..linear.widths.len() - 1].iter().sum::<usize>();
        let sums = normal::<f64>(calls * linear.batches(), &mut StdRng::seed_from_u64(0));
        let bare = time_each(&sums.chunks(calls).collect::<Vec<_>>(), SECONDS, |sums| {
            sums.iter().for_each(|&z| _ = black_box(OwnTanh.value(z)));
            Ok(())
        })?;
        println!("{linear:36} added {added:9.3}  scalar calls {bare:9.3}");
    }
    Ok(())
}

/// Time for each sample, as their number grows tenfold.
fn samples() -> Result<()> {
    for samples in [100_000, 1_000_000] {
        let rng = &mut StdRng::seed_from_u64(0);
        let (inputs, mut outputs) = (normal::<f32>(16 * samples, rng), normal::<f32>(samples, rng));
        let mut network = Workload::of("infer 16,64,64,1 relu 1").network()?;
        let start = Instant::now();
        Trainer::new(MeanSquaredError, Adam::default())
            .epochs(1)
            .fit(&mut network, &Dataset::from_slice(&inputs, 16, &outputs)?)?;
        let fit = start.elapsed().as_secs_f64() * 1e6 / samples as f64;
        let mut fresh = Workload::of("infer 16,64,64,1 relu 1").network()?.predictor();
        let predict = time_each(&[()], SECONDS, |()| fresh.predict_into(&inputs, &mut outputs))?
            / samples as f64;
        println!("{samples:7} samples: one epoch {fit:.4}, prediction {predict:.4}");
    }
    Ok(())
}

/// Adam's update just after the gradients stop, and when its moments would have become subnormal.
fn subnormals() -> Result<()> {
    let mut network = Workload::of("infer 64,64 relu 1").network::<f32>()?;
    let (zeros, mut ones) = (Gradients::zeros(&network), Gradients::zeros(&network));
    ones.set_parameters(&vec![1.0; network.parameter_count()])?;
    let mut trainer = Trainer::without_loss(Adam::default());
    trainer.apply(&mut network, &ones)?;
    for first in (0..=3000).step_by(500) {
        let start = Instant::now();
        (0..500).try_for_each(|_| trainer.apply(&mut network, &zeros))?;
        println!("from step {first:4}: {:.3}", start.elapsed().as_secs_f64() * 1e6 / 500.0);
    }
    Ok(())
}
