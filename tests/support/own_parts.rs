//! An activation, losses and an optimiser as a user would write them.
#![allow(dead_code, reason = "each test file uses a part")]

use perceptra::{loss::Reads, optim::Step, prelude::*};

pub struct OwnSoftsign;

impl Activation for OwnSoftsign {
    fn value(&self, z: f64) -> f64 {
        z / (1.0 + z.abs())
    }
    fn derivative(&self, z: f64, _y: f64) -> f64 {
        (1.0 + z.abs()).powi(-2)
    }
}

/// The mean squared error.
pub struct OwnSquares;

impl Loss for OwnSquares {
    fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
        let squares = outputs.iter().zip(targets).map(|(y, t)| (y - t).powi(2));
        squares.sum::<f64>() / outputs.len() as f64
    }
    fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
        for (row, slope) in gradient.iter_mut().enumerate() {
            *slope = 2.0 * (outputs[row] - targets[row]) / outputs.len() as f64;
        }
    }
}

pub struct OwnCrossEntropy;

fn log_softmax(logits: &[f64]) -> impl Iterator<Item = f64> {
    let total: f64 = logits.iter().map(|logit| logit.exp()).sum();
    logits.iter().map(move |logit| logit - total.ln())
}

impl Loss for OwnCrossEntropy {
    fn value(&self, logits: &[f64], targets: &[f64]) -> f64 {
        log_softmax(logits).zip(targets).map(|(log, target)| -target * log).sum()
    }
    fn gradient(&self, logits: &[f64], targets: &[f64], gradient: &mut [f64]) {
        for (row, log) in log_softmax(logits).enumerate() {
            gradient[row] = log.exp() - targets[row];
        }
    }
    fn reads(&self) -> Reads {
        Reads::SoftmaxLogits
    }
}

/// PyTorch's Adagrad, at this rate.
pub struct Adagrad(pub f64);

impl Optimizer for Adagrad {
    fn rate(&self) -> f64 {
        self.0
    }
    fn slots(&self) -> usize {
        1
    }
    fn update(&self, step: Step, weight: f64, slope: f64, squares: &mut [f64]) -> f64 {
        squares[0] += slope.powi(2);
        weight - step.rate * slope / (squares[0].sqrt() + 1e-10)
    }
}

/// Hides that an optimiser is built in, so that it takes the path of a user's own.
pub struct Disguised<O>(pub O);

impl<O: Optimizer> Optimizer for Disguised<O> {
    fn rate(&self) -> f64 {
        self.0.rate()
    }
    fn slots(&self) -> usize {
        self.0.slots()
    }
    fn decay(&self) -> f64 {
        self.0.decay()
    }
    fn update(&self, step: Step, weight: f64, slope: f64, state: &mut [f64]) -> f64 {
        self.0.update(step, weight, slope, state)
    }
}
