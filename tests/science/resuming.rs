//! Checkpoints of the full-batch methods.

use perceptra::{Checkpoint, Float, prelude::*};

use crate::fitting::{FullBatch, noisy_samples};
use crate::support::{random_matrix, random_network};

crate::with_both_methods!(resuming_gives_the_same_bits);

fn resuming_gives_the_same_bits(method: impl FullBatch) {
    in_precision::<f32>(method);
    in_precision::<f64>(method);
}

fn in_precision<T: Float>(method: impl FullBatch) {
    let ([x, y], start) = (noisy_samples::<T>(2, 2, 50), random_network(&[2, 5, 2], Tanh, 0));
    let jacobians = (0..50).map(|seed| random_matrix::<T>(2, 2, seed));
    let data = Dataset::from_columns(&x, &y).unwrap().with_jacobians(jacobians).unwrap();
    let trainer = |epochs| {
        let trainer = Trainer::new(MeanSquaredError, method).scale_targets().l2(1e-4);
        trainer.freeze([Selection::Bias { layer: 0, output: 1 }]).early_stopping(100).epochs(epochs)
    };
    let mut unbroken = start.clone();
    let expected = trainer(12).fit(&mut unbroken, &data).unwrap();

    let (mut paused, mut first) = (start.clone(), trainer(5));
    first.fit(&mut paused, &data).unwrap();
    let bytes = first.checkpoint(&paused).unwrap().to_bytes().unwrap();
    let mut second = trainer(12);
    let mut resumed = second.restore(Checkpoint::from_bytes(&bytes).unwrap()).unwrap();
    let report = second.resume(&mut resumed, &data).unwrap();
    assert_eq!((resumed, &report.history[5..]), (unbroken, &expected.history[5..]));
    assert_eq!(report.steps, 12);

    let other = Trainer::<T>::new(MeanSquaredError, Sgd::new(0.1))
        .restore(Checkpoint::from_bytes(&bytes).unwrap());
    assert!(matches!(other, Err(Error::DifferentRun { .. })));
}
