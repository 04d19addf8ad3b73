//! The loop over epochs: what it reports, why it stops and which weights it leaves.

use std::{sync::Mutex, time::Duration};

use perceptra::{Float, optim::Step, prelude::*};

use crate::own_parts::{Disguised, OwnSquares};
use crate::support::{assert_close, random_matrix, random_network, values};
use crate::{assert_refused, in_both_precisions, line, sorted_classes, squares};

in_both_precisions!(divergence_names_its_step, short_last_batch);

/// Sets the parameter to the next of these values at each step.
struct Script(&'static [f64]);

impl Optimizer for Script {
    fn rate(&self) -> f64 {
        1.0
    }
    fn update(&self, step: Step, _: f64, _: f64, _: &mut [f64]) -> f64 {
        self.0[step.number as usize - 1]
    }
}

/// On this sample, the absolute error of a `line` is its weight.
fn unit_sample() -> Dataset<'static, f64> {
    Dataset::from_slice(&[1.0], 1, &[0.0]).unwrap()
}

#[test]
fn the_best_weights_are_kept_whatever_ends_the_run() {
    const LOSSES: [f64; 6] = [5.0, 3.0, 2.0, 4.0, 4.5, f64::NAN];
    let data = unit_sample();
    let trainer =
        || Trainer::new(MeanAbsoluteError, Script(&LOSSES)).validation(&data).early_stopping(10);
    let budget = Duration::from_secs(1);
    let endings = [
        (Stop::EpochLimit, trainer().epochs(5)),
        (Stop::EarlyStopping, trainer().early_stopping(2)),
        (Stop::Callback, trainer().on_epoch(|epoch, _| stop_if(epoch.number == 5))),
        (
            Stop::TimeBudget,
            trainer().time_budget(budget).on_epoch(move |epoch, _| {
                std::thread::sleep(budget * u32::from(epoch.number == 5));
                ControlFlow::Continue(())
            }),
        ),
    ];
    for (stop, mut trainer) in endings {
        let mut network = line(9.0);
        let report = trainer.fit(&mut network, &data).unwrap();
        let losses: Vec<_> =
            report.history.iter().flat_map(|epoch| epoch.validation_loss).collect();
        assert_eq!((report.stop, &losses[..]), (stop, &LOSSES[..5]));
        assert_eq!((report.best_epoch, report.validation_loss()), (Some(3), Some(2.0)));
        assert_eq!(network.parameters()[0], 2.0);
    }
    let mut network = line(9.0);
    assert_refused!(trainer().fit(&mut network, &data), Diverged { step: 6 });
    assert_eq!(network.parameters()[0], 2.0);
}

fn stop_if(condition: bool) -> ControlFlow<()> {
    if condition { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

#[test]
fn without_early_stopping_the_last_weights_are_kept() {
    let (data, mut network) = (unit_sample(), line(9.0));
    let mut trainer =
        Trainer::new(MeanAbsoluteError, Script(&[2.0, 4.0])).validation(&data).epochs(2);
    let report = trainer.fit(&mut network, &data).unwrap();
    assert_eq!((report.best_epoch, network.parameters()[0]), (None, 4.0));
    assert_eq!(
        report.to_string(),
        "ended after 2 epochs because all epochs were run; kept epoch 2/2: loss 2.0000, validation 4.0000"
    );
}

#[test]
fn a_second_fit_is_a_whole_run_from_the_first_ones_weights() {
    // Each step halves the weight.
    let (data, mut network) = (unit_sample(), line(256.0));
    let mut trainer = squares(Sgd::new(0.25)).epochs(4);
    for weight in [16.0, 1.0] {
        assert_eq!(trainer.fit(&mut network, &data).unwrap().history.len(), 4);
        assert_eq!(network.parameters()[0], weight);
    }

    // Every epoch is worse than the one before, so the first run uses up its patience.
    let elsewhere = Dataset::from_slice(&[1.0], 1, &[1000.0]).unwrap();
    let mut trainer = trainer.validation(&elsewhere).early_stopping(3);
    for weight in [0.5, 0.25] {
        assert_eq!(trainer.fit(&mut network, &data).unwrap().history.len(), 4);
        assert_eq!(network.parameters()[0], weight);
    }
}

#[test]
fn three_epochs_a_checkpoint_and_three_more_are_six() {
    let (inputs, labels) = sorted_classes::<f32>();
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let trainer = |epochs| Trainer::new(CrossEntropy, Adam::new(0.1)).epochs(epochs);
    let [mut paused, mut unbroken] = [0, 0].map(|seed| random_network(&[4, 8, 3], Relu, seed));
    let (mut first, mut second) = (trainer(3), trainer(6));
    first.fit(&mut paused, &data).unwrap();
    let mut resumed = second.restore(first.checkpoint(&paused).unwrap()).unwrap();
    let report = second.resume(&mut resumed, &data).unwrap();
    assert_eq!(report.kept(), trainer(6).fit(&mut unbroken, &data).unwrap().kept());
    assert_eq!(resumed.parameters().map(f32::to_bits), unbroken.parameters().map(f32::to_bits));
}

#[test]
fn a_used_trainer_acts_like_a_new_one() {
    let (inputs, labels) = sorted_classes::<f32>();
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let trainer =
        || Trainer::new(CrossEntropy, Adam::new(0.5)).schedule(Schedule::plateau(0, 0.5)).epochs(8);
    let (mut used, mut network) = (trainer(), random_network(&[4, 8, 3], Relu, 0));
    used = used.validation(&data);
    used.partial_fit(&mut network, &data).unwrap();
    used.fit(&mut network, &data).unwrap();
    let mut twin = network.clone();
    assert_eq!(
        used.fit(&mut network, &data).unwrap(),
        trainer().validation(&data).fit(&mut twin, &data).unwrap()
    );
    assert_eq!(network.parameters(), twin.parameters());
}

fn short_last_batch<T: Float>() {
    let (inputs, targets) = (values::<T>(&[0.0; 5]), values::<T>(&[1.0, 1.0, 1.0, 1.0, 6.0]));
    let data = Dataset::from_slice(&inputs, 1, &targets).unwrap();
    for batch_size in [1, 2, 3, 4, 5, usize::MAX] {
        let trainer = Trainer::new(MeanAbsoluteError, Sgd::new(0.1)).batch_size(batch_size);
        let report = trainer.validation(&data).epochs(1).fit(&mut line(1.0), &data).unwrap();
        assert!((report.loss().unwrap() - 2.0).abs() < 1e-6, "{report}");
        assert!((report.validation_loss().unwrap() - 2.0).abs() < 1e-6, "{report}");
    }
}

#[test]
fn a_loss_over_many_samples_is_the_same_at_every_batch_size() {
    let (inputs, targets) = (random_matrix::<f64>(3, 2500, 1), random_matrix(2, 2500, 2));
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let mut network = random_network(&[3, 8, 2], Tanh, 0);
    let expected = (network.forward(&inputs).unwrap() - &targets).norm_squared() / 5000.0;
    assert_close(&[network.loss(&data, &MeanSquaredError).unwrap()], &[expected]);
    for batch_size in [7, 300, 1024, 2499] {
        let mut trainer = squares(Sgd::new(0.0)).validation(&data).batch_size(batch_size).epochs(1);
        let epoch = trainer.fit(&mut network, &data).unwrap().history[0];
        assert_close(&[epoch.loss, epoch.validation_loss.unwrap()], &[expected; 2]);
    }
}

fn divergence_names_its_step<T: Float>() {
    // Each step multiplies the weight by -199, so the loss 100 w² overflows at this one.
    let overflow = if size_of::<T>() == 4 { 9 } else { 68 };
    let (input, target) = (values::<T>(&[10.0]), values::<T>(&[0.0]));
    let data = Dataset::from_slice(&input, 1, &target).unwrap();
    let cases = [
        (squares(Sgd::new(1.0)), overflow),
        (Trainer::new(OwnSquares, Disguised(Sgd::new(1.0))), overflow),
        // Validation sees the weights that the next step would.
        (squares(Sgd::new(1.0)).validation(&data).early_stopping(200), overflow - 1),
    ];
    for (trainer, expected) in cases {
        let mut network = line::<T>(1.0);
        let error = trainer.epochs(200).fit(&mut network, &data).unwrap_err();
        let message = error.to_string();
        assert!(
            message.starts_with(&format!("training diverged at step {expected}:")),
            "{message}"
        );
        assert!(network.parameters()[0].is_finite());
    }
}

#[test]
fn a_huge_rate_never_leaves_a_weight_that_is_not_finite() {
    let (inputs, targets) = (random_matrix::<f32>(3, 40, 1) * 1e3, random_matrix(2, 40, 2));
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    for rate in [1e20, 1e38, 1e300] {
        for mut trainer in [
            squares(Sgd::new(rate).nesterov(0.9)),
            squares(AdamW::new(rate)).clip_norm(1.0),
            squares(RmsProp::new(rate)),
            squares(Disguised(Adam::new(rate))),
        ] {
            let mut network = random_network(&[3, 20, 2], LeakyRelu::default(), 0);
            assert_refused!(trainer.fit(&mut network, &data), Diverged { .. });
            assert!(network.parameters().iter().all(|weight| weight.is_finite()));
        }
    }
}

#[test]
fn an_own_optimiser_whose_state_overflows_has_diverged() {
    // The loss is small, but the gradient's square is past `f32`. Adagrad would stand still.
    let data = Dataset::from_slice(&[1e25_f32], 1, &[1.0]).unwrap();
    let mut trainer = squares(crate::own_parts::Adagrad(1e-30));
    assert_refused!(trainer.fit(&mut line(0.0), &data), Diverged { step: 1 });
}

#[test]
fn every_callback_sees_every_epoch_with_its_weights() {
    let seen = Mutex::new(Vec::new());
    let report = squares(Sgd::new(0.25))
        .on_epoch(|epoch, _| stop_if(epoch.number == 3))
        .on_epoch(|epoch, network| {
            seen.lock().unwrap().push((epoch.number, epoch.loss, network.parameters()[0]));
            ControlFlow::Continue(())
        })
        .fit(&mut line(8.0), &unit_sample());
    assert_eq!(report.unwrap().stop, Stop::Callback);
    assert_eq!(*seen.lock().unwrap(), [(1, 64.0, 4.0), (2, 16.0, 2.0), (3, 4.0, 1.0)]);
}

#[test]
fn a_time_budget_can_end_an_epoch_part_way() {
    let data = Dataset::from_slice(&[1.0; 3], 1, &[0.0; 3]).unwrap();
    let mut network = line::<f64>(8.0);
    let trainer = squares(Sgd::new(0.25)).batch_size(1).epochs(usize::MAX);
    let report = trainer.time_budget(Duration::ZERO).fit(&mut network, &data).unwrap();
    assert_eq!((report.stop, report.steps, report.loss()), (Stop::TimeBudget, 1, None));
    assert_eq!(network.parameters()[0], 4.0);
}

#[cfg(feature = "progress")]
#[test]
fn a_progress_bar_lets_each_run_finish() {
    let (mut trainer, mut network) = (squares(Sgd::new(0.25)).epochs(2).progress_bar(), line(16.0));
    for weight in [4.0, 1.0] {
        assert_eq!(trainer.fit(&mut network, &unit_sample()).unwrap().stop, Stop::EpochLimit);
        assert_eq!(network.parameters()[0], weight);
    }
}

/// Notes each target that it is shown.
struct Witness<'a>(&'a Mutex<Vec<usize>>);

impl Loss for Witness<'_> {
    fn value(&self, _: &[f64], targets: &[f64]) -> f64 {
        self.0.lock().unwrap().push(targets[0] as usize);
        0.0
    }
    fn gradient(&self, _: &[f64], _: &[f64], _: &mut [f64]) {}
}

#[test]
fn each_epoch_takes_every_sample_once_in_an_order_of_its_own() {
    let numbers: Vec<f64> = (0..30).map(f64::from).collect();
    let data = Dataset::from_slice(&numbers, 1, &numbers).unwrap();
    let orders = |seed| {
        let seen = Mutex::new(Vec::new());
        let trainer = Trainer::new(Witness(&seen), Sgd::new(0.1)).batch_size(7).epochs(2);
        trainer.seed(seed).fit(&mut line(1.0), &data).unwrap();
        seen.into_inner().unwrap()
    };
    let mut order = orders(1);
    assert_eq!(order, orders(1));
    assert_ne!(order, orders(2));
    assert_ne!(order[..30], order[30..]);
    order.chunks_mut(30).for_each(<[_]>::sort);
    assert!(order.into_iter().eq((0..30).chain(0..30)));
}
