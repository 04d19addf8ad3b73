//! A moving average of the weights.

use perceptra::{Conflict, Setting};

use super::*;

/// At this rate and without shuffling, each step moves the weight to its sample's target.
fn trainer<'a>() -> Trainer<'a, f64> {
    squares(Sgd::new(0.5)).batch_size(1).shuffle(false).average_weights(0.5)
}

fn data() -> Dataset<'static, f64> {
    Dataset::from_slice(&[1.0; 2], 1, &[8.0, 0.0]).unwrap()
}

#[test]
fn fit_validates_and_returns_the_average() {
    // The weights 8, 0, 8, 0 have the averages 8, 4, 6, 3.
    let (mut network, validation) = (line(0.0), Dataset::from_slice(&[1.0], 1, &[5.0]).unwrap());
    let report = trainer().validation(&validation).epochs(2).fit(&mut network, &data()).unwrap();
    assert_eq!(
        Vec::from_iter(report.history.iter().map(|epoch| epoch.validation_loss)),
        [Some(1.0), Some(4.0)]
    );
    assert_eq!(network, line(3.0));
    trainer().validation(&validation).early_stopping(1).fit(&mut network, &data()).unwrap();
    assert_eq!(network, line(4.0));
}

#[test]
fn shards_keep_the_last_weights_beside_the_average() {
    let (mut network, mut trainer) = (line(0.0), trainer());
    (0..2).for_each(|_| _ = trainer.partial_fit(&mut network, &data()).unwrap());
    assert_eq!((&network, trainer.average()), (&line(0.0), Some(&line(3.0))));
}

#[test]
fn a_run_goes_on_from_its_last_weights_unless_the_network_was_changed() {
    let (inputs, targets) =
        (support::random_matrix::<f64>(3, 20, 0), support::random_matrix(2, 20, 1));
    let (data, start) = (
        Dataset::from_columns(&inputs, &targets).unwrap(),
        support::random_network(&[3, 5, 2], Tanh, 0),
    );
    let trainer =
        |epochs| squares(Muon::new(0.01)).batch_size(8).average_weights(0.8).epochs(epochs);
    let (mut unbroken, mut paused, mut first) = (start.clone(), start.clone(), trainer(2));
    trainer(5).fit(&mut unbroken, &data).unwrap();
    first.fit(&mut paused, &data).unwrap();
    let checkpoint = first.checkpoint(&paused).unwrap();
    assert!(*checkpoint.network() != paused);
    #[cfg(feature = "files")]
    let checkpoint = Checkpoint::from_bytes(&checkpoint.to_bytes().unwrap()).unwrap();
    let mut second = trainer(5);
    let mut restored = second.restore(checkpoint).unwrap();
    second.resume(&mut restored, &data).unwrap();
    first.epochs(5).resume(&mut paused, &data).unwrap();
    assert!(restored == unbroken && paused == unbroken);

    let (mut network, mut trainer) = (line(0.0), self::trainer().epochs(2));
    trainer.fit(&mut network, &self::data()).unwrap();
    network = line(100.0);
    trainer.epochs(3).resume(&mut network, &self::data()).unwrap();
    assert_eq!(network, line(4.0));
}

#[test]
fn an_average_that_has_no_meaning_is_refused() {
    assert!(matches!(
        trainer().average_weights(1.0).fit(&mut line(0.0), &data()),
        Err(Error::InvalidSetting { .. })
    ));
    let refused = Trainer::new(MeanSquaredError, Lbfgs::new())
        .average_weights(0.9)
        .fit(&mut line(0.0), &data());
    assert!(matches!(
        refused,
        Err(Error::Incompatible(Conflict::Setting { setting: Setting::AverageWeights, .. }))
    ));
}
