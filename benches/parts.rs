//! Times a training step with each activation, loss and optimiser, on one thread. Prints
//! microseconds for a small and a large network. `peers/parts.py` compares them with PyTorch.
//!
//! ```text
//! cargo bench --bench parts [-- PART..]
//! ```

mod support;

use perceptra::{Result, prelude::*};
use support::{BatchTargets, Workload};

/// What each part replaces one piece of, and how many batches the steps cycle over.
const SIZES: [(&str, usize); 2] =
    [("train 16,64,64,4 relu mse 32", 64), ("train 784,512,512,10 relu mse 256", 8)];

const PARTS: &str = "identity relu leaky_relu sigmoid tanh softplus elu selu gelu gelu_tanh silu \
    mish sine hard_clip softmax log_softmax layer_norm dropout sum_of_squares absolute huber \
    quantile poisson gaussian cross_entropy smoothed binary sgd momentum nesterov adamw rmsprop";

/// Low enough that no loss diverges on random targets.
const RATE: f64 = 1e-4;
const SECONDS: f64 = 0.2;

fn main() -> Result<()> {
    support::use_threads(1);
    let mut parts = support::arguments();
    if parts.is_empty() {
        parts.extend(PARTS.split(' ').map(String::from));
    }
    for part in parts {
        let [small, large] = SIZES.map(|(line, batches)| time(&part, &Workload::of(line), batches));
        println!("{part:16} {:10.1} {:10.1}", small?, large?);
    }
    Ok(())
}

fn time(part: &str, workload: &Workload, batches: usize) -> Result<f64> {
    let (loss, optimizer) = (loss(part), optimizer(part));
    let mut network =
        network(if loss.is_some() || optimizer.is_some() { "relu" } else { part }, workload)?;
    let loss = loss.unwrap_or(Box::new(MeanSquaredError));
    let width = loss.target_width(workload.outputs());
    let mut trainer = Trainer::new(loss, optimizer.unwrap_or(Box::new(Adam::new(RATE))));

    let mut data = workload.data::<f32>();
    if matches!(part, "poisson" | "binary") {
        data.values.iter_mut().for_each(|value| *value = f32::from(*value > 0.0));
    }
    let batches = (0..batches).map(|batch| {
        let of =
            |width: usize| batch * workload.batch * width..(batch + 1) * workload.batch * width;
        let targets = match part {
            "cross_entropy" | "smoothed" => BatchTargets::Labels(&data.labels[of(1)]),
            _ => BatchTargets::Values(&data.values[of(width)]),
        };
        targets.with(&data.inputs[of(workload.inputs())], workload.inputs())
    });
    let batches = batches.collect::<Result<Vec<_>>>()?;
    support::time_each(&batches, SECONDS, |batch| trainer.step(&mut network, batch).map(drop))
}

fn network(part: &str, workload: &Workload) -> Result<Network> {
    let plain = Network::builder(workload.inputs()).init(Init::LeCun);
    let (mut layers, hidden, last) = match part {
        "layer_norm" => (plain.layer_norm(), "relu", "identity"),
        "dropout" => (plain.dropout(0.2), "relu", "identity"),
        "softmax" | "log_softmax" => (plain, "relu", part),
        _ => (plain, part, "identity"),
    };
    for (&width, name) in workload.widths[1..].iter().zip([hidden, hidden, last]) {
        layers = layers.layer(width, name.parse::<AnyActivation>()?);
    }
    layers.build(&mut StdRng::seed_from_u64(0))
}

fn loss(part: &str) -> Option<Box<dyn Loss>> {
    Some(match part {
        "sum_of_squares" => Box::new(SumSquaredResiduals),
        "absolute" => Box::new(MeanAbsoluteError),
        "huber" => Box::new(Huber::new(1.0)),
        "quantile" => Box::new(Quantile::new(0.9)),
        "poisson" => Box::new(Poisson),
        "gaussian" => Box::new(GaussianNll),
        "cross_entropy" => Box::new(CrossEntropy),
        "smoothed" => Box::new(CrossEntropy.smoothed(0.1)),
        "binary" => Box::new(BinaryCrossEntropy),
        _ => return None,
    })
}

fn optimizer(part: &str) -> Option<Box<dyn Optimizer>> {
    Some(match part {
        "sgd" => Box::new(Sgd::new(RATE)),
        "momentum" => Box::new(Sgd::new(RATE).momentum(0.9)),
        "nesterov" => Box::new(Sgd::new(RATE).nesterov(0.9)),
        "adamw" => Box::new(AdamW::new(RATE)),
        "rmsprop" => Box::new(RmsProp::new(RATE)),
        _ => return None,
    })
}
