#![cfg_attr(all(doc, not(doctest), feature = "alloc"), doc = links!(), doc = include_str!("../README.md"))]
#![cfg_attr(not(all(doc, not(doctest))), doc = "Small dense neural networks.")]
#![cfg_attr(
    all(doc, not(doctest), not(feature = "alloc")),
    doc = "Small dense neural networks. Most of the crate needs the `alloc` feature."
)]
#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// `tests/manual.rs` runs the snippets, in a folder where they may write files.
#[cfg(all(doc, not(doctest)))]
#[macro_use]
pub mod manual;

pub mod activation;
pub mod embedded;
mod kernel;
mod name;

pub use activation::Activation;
#[cfg(feature = "nalgebra-sparse")]
pub use nalgebra_sparse;
#[cfg(feature = "ndarray")]
pub use ndarray;
#[cfg(feature = "threads")]
pub use pass::scheduler::threads::set_max_threads;
pub use {approx, nalgebra, rand};

macro_rules! with_alloc {
    ($($item:item)*) => { $(#[cfg(feature = "alloc")] $item)* };
}

#[cfg(feature = "alloc")]
mod data;
#[cfg(feature = "alloc")]
mod derivative;
#[cfg(feature = "alloc")]
mod error;
#[cfg(feature = "alloc")]
pub mod explain;
#[cfg(feature = "alloc")]
mod float;
#[cfg(feature = "files")]
pub mod format;
#[cfg(feature = "alloc")]
pub mod loss;
#[cfg(feature = "alloc")]
pub mod metrics;
#[cfg(feature = "alloc")]
mod network;
#[cfg(feature = "alloc")]
mod op;
#[cfg(feature = "alloc")]
pub mod optim;
#[cfg(feature = "alloc")]
mod pass;
#[cfg(feature = "physics")]
pub mod physics;
#[cfg(feature = "alloc")]
mod quantised;
#[cfg(feature = "alloc")]
mod solver;
#[cfg(feature = "table")]
pub mod table;
#[cfg(all(test, feature = "std"))]
mod tests;
#[cfg(feature = "alloc")]
mod train;

with_alloc! {
    pub use data::{Dataset, Label, Moments, Rows, Samples, SparseSamples, Targets, WithMissing};
    pub use derivative::{Derivative, Differentiator, TrainingData, WithJacobians};
    pub use solver::{Lbfgs, LevenbergMarquardt};
    pub use error::{Conflict, Error, Result, Setting, WorkerError};
    pub use float::Float;
    pub use loss::Loss;
    pub use network::{Gradients, Init, Layer, LayerGradients, LayerNorm, Network, NetworkBuilder, Scaling};
    pub use optim::{Optimizer, Schedule};
    pub use pass::gradient_check::{GradientCheck, Location, check_gradients};
    pub use pass::{own_loop::Pass, predictor::Predictor, trace::{LayerTrace, Trace}};
    pub use quantised::{QuantisationReport, QuantisedNetwork, QuantisedPredictor};
    pub use train::{Checkpoint, Epoch, Fold, Method, Report, Selection, Stop, Trainer};
}

/// The names that most programs need: `use perceptra::prelude::*;`.
#[cfg(feature = "alloc")]
pub mod prelude {
    pub use core::ops::ControlFlow;

    // nalgebra's macros expand to paths that start with its name.
    pub use nalgebra::{self, DMatrix, DVector, dmatrix, dvector};
    pub use rand::{SeedableRng, rngs::StdRng};

    pub use crate::activation::*;
    pub use crate::loss::{
        BinaryCrossEntropy, CrossEntropy, GaussianNll, HeadLosses, Huber, Loss, MeanAbsoluteError,
        MeanSquaredError, Poisson, Quantile, SumSquaredResiduals,
    };
    pub use crate::metrics;
    pub use crate::optim::{Adam, AdamW, Muon, Optimizer, RmsProp, Schedule, Sgd};
    pub use crate::{
        Checkpoint, Dataset, Error, Gradients, Init, Layer, Lbfgs, LevenbergMarquardt, Moments,
        Network, Pass, Predictor, QuantisedNetwork, Scaling, Selection, SparseSamples, Stop,
        Trainer, WithMissing, check_gradients,
    };
}
