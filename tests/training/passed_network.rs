//! A trainer works on the network that it is given, whatever its run remembers.

use perceptra::prelude::*;

use crate::{assert_refused, line, squares};

/// Training halves the weight in each epoch, which only makes the validation loss worse.
fn stopping<'a>(held_out: &'a Dataset<'_, f64>, epochs: usize) -> Trainer<'a, f64> {
    squares(Sgd::new(0.25)).validation(held_out).early_stopping(10).epochs(epochs)
}

#[test]
fn a_changed_network_is_stored_and_trained_as_it_is() {
    let [data, held_out] = [&[0.0], &[8.0]].map(|y| Dataset::from_slice(&[1.0], 1, y).unwrap());
    let stopped = || {
        let (mut trainer, mut network) = (stopping(&held_out, 3), line(16.0));
        trainer.fit(&mut network, &data).unwrap();
        assert_eq!(network, line(8.0));
        trainer.epochs(4)
    };
    let unchanged = stopped().checkpoint(&line(8.0)).unwrap();
    assert_eq!(unchanged.network(), &line(2.0));
    let changed = stopped().checkpoint(&line(100.0)).unwrap();
    assert_eq!(changed.network(), &line(100.0));

    for checkpoint in [None, Some(unchanged), Some(changed)] {
        let mut trainer = stopped();
        checkpoint.map(|checkpoint| trainer.restore(checkpoint).unwrap());
        let mut network = line(100.0);
        let report = trainer.resume(&mut network, &data).unwrap();
        assert_eq!((network, report.best_epoch), (line(50.0), Some(4)));
    }
}

#[test]
fn cross_validation_leaves_the_run_alone() {
    let data = Dataset::from_slice(&[1.0; 4], 1, &[0.0; 4]).unwrap();
    let held_out = Dataset::from_slice(&[1.0], 1, &[8.0]).unwrap();
    let (mut trainer, mut network) = (stopping(&held_out, 3), line(16.0));
    trainer.cross_validate(&network, &data, 2).unwrap();
    assert_refused!(trainer.checkpoint(&network), NoRun);
    trainer.fit(&mut network, &data).unwrap();
    trainer.cross_validate(&line(-5.0), &data, 2).unwrap();
    assert_eq!(trainer.checkpoint(&network).unwrap().network(), &line(2.0));
}
