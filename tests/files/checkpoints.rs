use std::time::Duration;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use perceptra::prelude::*;

use crate::support::{pass_through, random_matrix, random_network};

fn through_a_file<T: perceptra::Float>(checkpoint: Checkpoint<T>) -> Checkpoint<T> {
    Checkpoint::from_bytes(&checkpoint.to_bytes().unwrap()).unwrap()
}

/// Steps a lone weight along `gradient`.
fn push(trainer: &mut Trainer<'_, f64>, network: &mut Network<f64>, gradient: f64) {
    let mut gradients = Gradients::zeros(network);
    gradients.set_parameters(&[gradient]).unwrap();
    trainer.apply(network, &gradients).unwrap();
}

#[test]
fn adam_remembers_its_moments() {
    let trainer = || Trainer::new(MeanSquaredError, Adam::new(0.1));
    let (mut network, mut first, mut second) =
        (pass_through::<f64>(1, Identity), trainer(), trainer());
    network.set_parameters(&[0.0]).unwrap();
    push(&mut first, &mut network, 1.0);
    let mut network = second.restore(through_a_file(first.checkpoint(&network).unwrap())).unwrap();
    push(&mut second, &mut network, -1.0);
    assert_abs_diff_eq!(network.parameters()[0], -0.0947368412, epsilon = 1e-9);
}

/// Noise, so that the validation loss stalls and the plateau and the best epoch both matter.
fn noise() -> (DMatrix<f32>, DMatrix<f32>) {
    (random_matrix(3, 60, 1), random_matrix(2, 60, 2))
}

fn busy_trainer<'a>(schedule: &Schedule) -> Trainer<'a, f32> {
    let trainer = Trainer::new(MeanSquaredError, AdamW::new(0.05))
        .schedule(schedule.clone())
        .batch_size(7)
        .epochs(12);
    trainer
        .validation_split(0.25)
        .early_stopping(8)
        .freeze([Selection::Weight { layer: 0, output: 1, input: 2 }])
        .clip_norm(0.5)
}

#[test]
fn resuming_from_any_moment_equals_never_stopping() {
    let (inputs, targets) = noise();
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    for schedule in [Schedule::cosine(0.2), Schedule::plateau(0, 0.7)] {
        let (mut unbroken, mut checkpoints) = (crate::rich_network::<f32>(), Vec::new());
        let keep = |checkpoint| {
            checkpoints.push(checkpoint);
            Ok(())
        };
        let expected = busy_trainer(&schedule)
            .seed(5)
            .on_checkpoint(1, keep)
            .fit(&mut unbroken, &data)
            .unwrap();
        assert!(expected.best_epoch.unwrap() < expected.history.len(), "{expected}");

        let stop_at_three = |epoch: &perceptra::Epoch, _: &Network| {
            if epoch.number == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        for (mut trainer, stop) in [
            (busy_trainer(&schedule).seed(5).on_epoch(stop_at_three), Stop::Callback),
            (busy_trainer(&schedule).seed(5).time_budget(Duration::ZERO), Stop::TimeBudget),
        ] {
            let mut network = crate::rich_network();
            assert_eq!(trainer.fit(&mut network, &data).unwrap().stop, stop);
            checkpoints.push(trainer.checkpoint(&network).unwrap());
            // The same trainer can go on without a file too.
            while trainer.resume(&mut network, &data).unwrap().stop == stop {}
            assert_eq!(network, unbroken);
        }
        for checkpoint in checkpoints {
            // The seed comes from the checkpoint.
            let mut trainer = busy_trainer(&schedule);
            let mut network = trainer.restore(through_a_file(checkpoint)).unwrap();
            assert_eq!(trainer.resume(&mut network, &data).unwrap(), expected);
            assert_eq!(network, unbroken);
        }
    }
}

#[test]
fn a_run_refuses_to_go_on_as_another() {
    let (inputs, targets) = noise();
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let adam = || Trainer::new(MeanSquaredError, Adam::default()).epochs(1);
    let (mut network, mut first) = (random_network::<f32>(&[3, 2], Relu, 0), adam());
    assert!(matches!(first.resume(&mut network, &data), Err(Error::NoRun)));
    first.fit(&mut network, &data).unwrap();
    let message = |mut trainer: Trainer<'_, f32>, data| {
        let restored = trainer.restore(first.checkpoint(&network).unwrap());
        restored.and_then(|mut network| trainer.resume(&mut network, data)).unwrap_err().to_string()
    };
    let fewer = data.subset(&[0, 1]).unwrap();
    assert_eq!(
        message(Trainer::new(MeanSquaredError, Sgd::new(0.1)), &data),
        "the run had the optimiser Adam, so it cannot go on with Sgd"
    );
    assert_eq!(
        message(adam().schedule(Schedule::cosine(0.1)), &data),
        "the run had the schedule constant, so it cannot go on with cosine(0.1)"
    );
    assert_eq!(
        message(adam().batch_size(8), &data),
        "the run had the batch size 32, so it cannot go on with 8"
    );
    assert_eq!(
        message(adam(), &fewer),
        "the run had the number of training samples 60, so it cannot go on with 2"
    );
}

/// The run of the stored checkpoint. It has one batch and no dropout, so no random draw matters.
fn stored_run(
    epochs: usize,
    data: &Dataset<'_, f64>,
    checkpoint: Option<Checkpoint<f64>>,
) -> (Checkpoint<f64>, perceptra::Report) {
    let mut trainer = Trainer::new(SumSquaredResiduals, Adam::new(0.1))
        .schedule(Schedule::plateau(0, 0.5))
        .validation(data)
        .early_stopping(9)
        .epochs(epochs);
    let mut network = crate::support::worked_network();
    let report = match checkpoint {
        Some(checkpoint) => {
            network = trainer.restore(checkpoint).unwrap();
            trainer.resume(&mut network, data)
        }
        None => trainer.fit(&mut network, data),
    };
    (trainer.checkpoint(&network).unwrap(), report.unwrap())
}

#[test]
fn version_1_opens_and_goes_on() {
    let data = Dataset::from_slice(&[2.0, 3.0], 2, &[1.0, 0.0, -1.0]).unwrap();
    let stored =
        Checkpoint::from_bytes(include_bytes!("version-1/checkpoint.safetensors")).unwrap();
    assert_eq!(stored.history().len(), 3);
    assert_abs_diff_eq!(stored.history()[0].loss, 0.9032, epsilon = 1e-12);
    let [(resumed, report), (unbroken, expected)] =
        [stored_run(6, &data, Some(stored)), stored_run(6, &data, None)];
    assert_relative_eq!(resumed.network(), unbroken.network(), epsilon = 1e-9);
    assert_eq!(
        (report.best_epoch, report.history[5].rate),
        (expected.best_epoch, expected.history[5].rate)
    );
}
