//! A trainer that has met a bad batch or a refusal is as good as new.

use perceptra::prelude::*;

use crate::support::random_network;
use crate::{line, squares};

const NAN: f64 = f64::NAN;

#[test]
fn good_steps_follow_a_diverged_one() {
    let good = Dataset::from_slice(&[0.5], 1, &[1.0]).unwrap();
    // The first overflows the loss and the deltas, and the second only Adam's squares.
    let overflowing = [
        Dataset::from_slice(&[1.0; 4], 1, &[3e38, 0.0, 0.0, 0.0]).unwrap(),
        Dataset::from_slice(&[1e12], 1, &[0.0]).unwrap(),
    ];
    for (bad, mut network) in
        overflowing.iter().zip([random_network::<f32>(&[1, 2, 1], Tanh, 0), line(1.0)])
    {
        let mut trainer = squares(Adam::default());
        assert!(matches!(trainer.step(&mut network, bad), Err(Error::Diverged { .. })));
        assert!(matches!(trainer.checkpoint(&network), Err(Error::NoRun)));
        let mut expected = network.clone();
        squares(Adam::default()).step(&mut expected, &good).unwrap();
        trainer.step(&mut network, &good).unwrap();
        assert_eq!(network, expected);
    }
}

#[test]
fn a_refused_first_step_does_not_tie_the_trainer_to_its_network() {
    let (batch, mut trainer) =
        (Dataset::from_slice(&[1.0], 1, &[2.0]).unwrap(), squares::<f64>(Sgd::new(0.1)));
    assert!(matches!(
        trainer.step(&mut random_network(&[2, 1], Relu, 0), &batch),
        Err(Error::InputWidth { .. })
    ));
    assert_eq!(trainer.step(&mut line(1.0), &batch).unwrap(), 1.0);
}

#[test]
fn missing_targets_belong_to_no_class() {
    let (targets, mut network) = (WithMissing([0.0, 1.0, NAN, NAN, NAN]), line::<f64>(0.0));
    let data = Dataset::from_slice(&[1.0; 5], 1, &targets).unwrap();
    // The known targets are balanced already, so their pulls cancel.
    Trainer::new(BinaryCrossEntropy, Sgd::new(1.0))
        .balance_classes()
        .epochs(1)
        .fit(&mut network, &data)
        .unwrap();
    assert_eq!(network.parameters()[0], 0.0);
}

#[test]
fn a_resumed_run_that_diverges_at_once_leaves_the_best_weights() {
    let [train, validation, huge] =
        [&[4.0], &[2.0], &[1e30]].map(|target| Dataset::from_slice(&[1.0], 1, target).unwrap());
    let (mut network, mut trainer) = (
        line::<f32>(0.0),
        squares(Sgd::new(0.25)).validation(&validation).early_stopping(9).epochs(3),
    );
    trainer.fit(&mut network, &train).unwrap();
    assert!(matches!(trainer.epochs(9).resume(&mut network, &huge), Err(Error::Diverged { .. })));
    assert_eq!(network.parameters()[0], 2.0);
}

#[test]
fn a_restored_run_checks_its_new_rate() {
    let (mut network, mut first) = (line::<f64>(0.0), squares(Adam::new(0.1)));
    first.step(&mut network, &Dataset::from_slice(&[1.0], 1, &[2.0]).unwrap()).unwrap();
    let restored = squares(Adam::new(-0.1)).restore(first.checkpoint(&network).unwrap());
    assert!(matches!(restored, Err(Error::InvalidSetting { .. })));
}
