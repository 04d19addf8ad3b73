//! Workloads, their data and their timing, as `benches/peers/README.md` lays them down.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::{fmt, hint::black_box, time::Instant};

use perceptra::{Float, Result, prelude::*, rand::RngExt};
use rand_distr::StandardNormal;

/// The workloads of the comparison with other libraries.
pub const STANDARD: [&str; 11] = [
    "train 2,16,16,1 tanh mse 32",
    "train 16,64,64,1 relu mse 32",
    "train 54,128,128,7 relu xent 256",
    "train 784,128,10 relu xent 64",
    "train 784,512,512,10 relu xent 256",
    "infer 2,2,3 relu 1",
    "infer 17,64,64,6 tanh 1",
    "infer 48,256,256,12 relu 1",
    "infer 784,128,10 relu 1",
    "infer 16,64,64,1 relu 1024",
    "infer 784,512,512,10 relu 256",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Infer,
    /// With 8-bit weights.
    Int8,
    Regress,
    Classify,
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub task: Task,
    pub widths: Vec<usize>,
    pub activation: AnyActivation,
    pub batch: usize,
}

impl Workload {
    /// Reads `train WIDTHS ACT LOSS BATCH`, or `infer` or `int8` and `WIDTHS ACT BATCH`, from the front of `words`.
    pub fn parse<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        let mode = words.next()?;
        let widths: Vec<usize> =
            words.next()?.split(',').map(|width| width.parse().ok()).collect::<Option<_>>()?;
        let activation = words.next()?.parse().ok()?;
        let task = match (mode, if mode == "train" { words.next()? } else { "" }) {
            ("infer", _) => Task::Infer,
            ("int8", _) => Task::Int8,
            (_, "mse") => Task::Regress,
            (_, "xent") => Task::Classify,
            _ => return None,
        };
        let batch = words.next()?.parse().ok()?;
        (widths.len() >= 2 && batch > 0).then_some(Self { task, widths, activation, batch })
    }

    pub fn of(line: &str) -> Self {
        Self::parse(&mut line.split(' ')).expect("a valid workload")
    }

    pub fn inputs(&self) -> usize {
        self.widths[0]
    }

    pub fn outputs(&self) -> usize {
        self.widths[self.widths.len() - 1]
    }

    /// The number of batches that the steps cycle over.
    pub fn batches(&self) -> usize {
        if self.batch * self.inputs() <= 1024 { 256 } else { 16 }
    }

    pub fn network<T: Float>(&self) -> Result<Network<T>> {
        let hidden = &self.widths[1..self.widths.len() - 1];
        let builder = Network::builder(self.inputs()).init(Init::LeCun);
        let builder = hidden
            .iter()
            .fold(builder, |builder, &width| builder.layer(width, self.activation.clone()));
        builder.layer(self.outputs(), Identity).build(&mut StdRng::seed_from_u64(0))
    }

    pub fn data<T: Float>(&self) -> Data<T> {
        let (samples, mut rng) = (self.batches() * self.batch, StdRng::seed_from_u64(1));
        Data {
            inputs: normal(samples * self.inputs(), &mut rng),
            values: normal(samples * self.outputs(), &mut rng),
            labels: (0..samples).map(|_| rng.random_range(0..self.outputs())).collect(),
        }
    }

    pub fn trainer<T: Float>(&self) -> Trainer<'static, T> {
        match self.task {
            Task::Classify => Trainer::new(CrossEntropy, Adam::new(1e-3)),
            _ => Trainer::new(MeanSquaredError, Adam::new(1e-3)),
        }
    }

    /// Microseconds for each step, through the calls that the README teaches.
    pub fn time<T: Float>(&self, seconds: f64) -> Result<f64> {
        self.time_on(&mut self.network::<T>()?, seconds)
    }

    /// The share of the hidden activations that are zero.
    pub fn zeros(&self, network: &Network) -> Result<f64> {
        let inputs = self.data().inputs;
        let trace = network.trace(&DMatrix::from_vec(
            self.inputs(),
            inputs.len() / self.inputs(),
            inputs,
        ))?;
        let hidden = || trace.layers.iter().rev().skip(1).flat_map(|layer| &layer.activations);
        Ok(hidden().filter(|&&value| value == 0.0).count() as f64 / hidden().count() as f64)
    }

    pub fn time_on<T: Float>(&self, network: &mut Network<T>, seconds: f64) -> Result<f64> {
        let data = self.data::<T>();
        let inputs: Vec<&[T]> = data.inputs.chunks(self.batch * self.inputs()).collect();
        match self.task {
            Task::Infer if self.batch == 1 => {
                let mut predictor = network.predictor();
                time_each(&inputs, seconds, |input| {
                    predictor.predict(input).map(|output| _ = black_box(output[0]))
                })
            }
            Task::Infer => {
                let mut outputs = vec![T::zero(); self.batch * self.outputs()];
                time_each(&inputs, seconds, |batch| {
                    network.forward_into(batch, black_box(&mut outputs))
                })
            }
            Task::Int8 => self.time_quantised(seconds),
            Task::Regress | Task::Classify => {
                let (targets, mut trainer) = (data.targets(self, self.batch), self.trainer());
                let batches = inputs
                    .iter()
                    .zip(&targets)
                    .map(|(inputs, targets)| targets.with(inputs, self.inputs()));
                time_each(&batches.collect::<Result<Vec<_>>>()?, seconds, |batch| {
                    trainer.step(network, batch).map(drop)
                })
            }
        }
    }

    fn time_quantised(&self, seconds: f64) -> Result<f64> {
        let data = self.data::<f32>();
        let samples =
            DMatrix::from_column_slice(self.inputs(), 16, &data.inputs[..16 * self.inputs()]);
        let (model, _) = self.network()?.quantise(&samples)?;
        let inputs: Vec<&[f32]> = data.inputs.chunks(self.batch * self.inputs()).collect();
        if self.batch == 1 {
            let mut predictor = model.predictor();
            return time_each(&inputs, seconds, |input| {
                predictor.predict(input).map(|output| _ = black_box(output[0]))
            });
        }
        let mut outputs = vec![0.0; self.batch * self.outputs()];
        time_each(&inputs, seconds, |batch| model.forward_into(batch, black_box(&mut outputs)))
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.widths.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let (mode, loss) = match self.task {
            Task::Infer => ("infer", ""),
            Task::Int8 => ("int8", ""),
            Task::Regress => ("train", " mse"),
            Task::Classify => ("train", " xent"),
        };
        f.pad(&format!("{mode} {widths} {}{loss} {}", self.activation.name(), self.batch))
    }
}

/// All batches of a workload, one sample after another.
pub struct Data<T> {
    pub inputs: Vec<T>,
    pub values: Vec<T>,
    pub labels: Vec<usize>,
}

pub enum BatchTargets<'a, T> {
    Values(&'a [T]),
    Labels(&'a [usize]),
}

impl<T: Float> Data<T> {
    /// The targets, in batches of `samples`.
    pub fn targets(&self, workload: &Workload, samples: usize) -> Vec<BatchTargets<'_, T>> {
        match workload.task {
            Task::Classify => self.labels.chunks(samples).map(BatchTargets::Labels).collect(),
            _ => {
                self.values.chunks(samples * workload.outputs()).map(BatchTargets::Values).collect()
            }
        }
    }
}

impl<'a, T: Float> BatchTargets<'a, T> {
    pub fn with(&self, inputs: &'a [T], width: usize) -> Result<Dataset<'a, T>> {
        match *self {
            Self::Values(values) => Dataset::from_slice(inputs, width, values),
            Self::Labels(labels) => Dataset::from_slice(inputs, width, labels),
        }
    }
}

pub fn normal<T: Float>(len: usize, rng: &mut StdRng) -> Vec<T> {
    (0..len).map(|_| nalgebra::convert(rng.sample::<f64, _>(StandardNormal))).collect()
}

/// Microseconds for each call of `step`: three passes to warm up, then the median of five windows.
pub fn time_each<I>(
    items: &[I],
    seconds: f64,
    mut step: impl FnMut(&I) -> Result<()>,
) -> Result<f64> {
    let mut pass = || items.iter().try_for_each(&mut step);
    (0..3).try_for_each(|_| pass())?;
    let mut windows = [0.0; 5];
    for window in &mut windows {
        let (start, mut passes) = (Instant::now(), 0);
        while passes == 0 || start.elapsed().as_secs_f64() < seconds / 5.0 {
            pass()?;
            passes += 1;
        }
        *window = start.elapsed().as_secs_f64() * 1e6 / (passes * items.len()) as f64;
    }
    windows.sort_by(f64::total_cmp);
    Ok(windows[2])
}

/// Sizes rayon's global pool, which the library then uses.
pub fn use_threads(threads: usize) {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global()
        .expect("the pool is not yet in use");
}

/// The program's arguments, without the flag that `cargo bench` adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}
