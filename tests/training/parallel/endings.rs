//! What ends the run on one worker ends it on all, and what cannot run on several is refused.

use std::panic::{AssertUnwindSafe, catch_unwind};

use perceptra::{Conflict, Report, Setting, WorkerError, prelude::*};

use super::{Worker, on_workers};
use crate::{assert_refused, line, squares};

fn points(x: f64) -> Dataset<'static, f64> {
    Dataset::from_slice(&[x; 6], 1, &[2.0; 6]).unwrap().into_owned()
}

fn usual() -> Trainer<'static, f64> {
    squares(Sgd::new(0.01)).batch_size(4).epochs(5)
}

type Outcome = Result<Report, Error>;

/// The outcome on worker 1, which does something `odd`, and on two others, which fit as usual.
fn with_odd_worker<V: Send>(odd: impl Fn(Worker<'_>) -> V + Sync) -> (V, Vec<Outcome>) {
    let outcomes = on_workers(3, |worker| match worker.number {
        1 => (Some(odd(worker)), None),
        _ => (None, Some(fit(worker.join(usual())))),
    });
    let (odd, others): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
    (odd.into_iter().flatten().next().unwrap(), others.into_iter().flatten().collect())
}

fn fit(mut trainer: Trainer<'_, f64>) -> Outcome {
    trainer.fit(&mut line(0.0), &points(1.0))
}

/// The outcome on the odd worker, once the others have been seen to blame it.
fn failing<V: Send>(odd: impl Fn(Worker<'_>) -> V + Sync) -> V {
    let (odd, others) = with_odd_worker(odd);
    for other in others {
        assert_refused!(other, Workers(WorkerError::Failed { worker: 1 }));
    }
    odd
}

#[test]
fn a_failure_before_the_first_step() {
    let wide = Dataset::from_slice(&[1.0, 2.0], 2, &[1.0]).unwrap();
    assert_refused!(failing(|odd| odd.join(usual()).fit(&mut line(0.0), &wide)), InputWidth { .. });
    assert_refused!(failing(|odd| fit(odd.join(usual().l2(-1.0)))), InvalidSetting { .. });
    assert_refused!(failing(|odd| fit(odd.join(squares(Sgd::new(-1.0))))), InvalidSetting { .. });
    assert_refused!(failing(|odd| odd.join(usual()).resume(&mut line(0.0), &wide)), NoRun);
    failing(|odd| odd.join(usual()).withdraw()).unwrap();
}

#[test]
fn a_failure_after_the_last_step() {
    let keep = |_| Err(Error::NoRun);
    assert_refused!(failing(|odd| fit(odd.join(usual().on_checkpoint(5, keep)))), NoRun);
}

#[test]
fn a_panic_in_a_callback() {
    let panics = || usual().on_epoch(|_, _| panic!("as planned"));
    assert!(failing(|odd| catch_unwind(AssertUnwindSafe(|| fit(odd.join(panics())))).is_err()));
}

#[test]
fn divergence() {
    // The loss of the odd worker overflows, or the weight grows until all do.
    for x in [1e200, 1e10] {
        let (odd, others) =
            with_odd_worker(|odd| odd.join(usual()).fit(&mut line(0.0), &points(x)));
        let Err(Error::Diverged { step: first }) = odd else { panic!("{odd:?}") };
        for other in others {
            assert_refused!(other, Diverged { step } if step == first);
        }
    }
}

#[test]
fn a_callback_on_one_worker_stops_all() {
    let stops = || usual().on_epoch(|_, _| ControlFlow::Break(()));
    let (odd, others) = with_odd_worker(|odd| fit(odd.join(stops())));
    for report in others.into_iter().chain([odd]).map(Result::unwrap) {
        assert_eq!((report.stop, report.history.len()), (Stop::Callback, 1));
    }
}

#[test]
fn workers_that_start_differently() {
    let check = |expected: &str, trainer: fn() -> Trainer<'static, f64>, start: Network<f64>| {
        let (odd, others) =
            with_odd_worker(|odd| odd.join(trainer()).fit(&mut start.clone(), &points(1.0)));
        for outcome in others.into_iter().chain([odd]) {
            assert_refused!(outcome, Workers(WorkerError::Different { what, worker: 1 }) if what == expected);
        }
    };
    check("weights", usual, line(1e-300));
    check(
        "architecture",
        usual,
        Network::new([Layer::without_bias(dmatrix![0.0], Tanh).unwrap()]).unwrap(),
    );
    check("loss", || Trainer::new(Huber::new(1.0), Sgd::new(0.01)), line(0.0));
    check("optimiser", || squares(Sgd::new(0.01).momentum(0.5)), line(0.0));
    check("batch size", || usual().batch_size(5), line(0.0));
    check("number of epochs", || usual().epochs(6), line(0.0));
    check("seed", || usual().seed(1), line(0.0));
    check("choice of scaling", || usual().scale_inputs(), line(0.0));
    check("validation", || usual().validation_split(0.5), line(0.0));
    check("frozen parameters", || usual().freeze([Selection::Layer(0)]), line(0.0));
}

#[test]
fn workers_that_drift_apart() {
    let outcomes = on_workers(2, |worker| {
        let factor = 1.0 + worker.number as f64 * 1e-9;
        fit(worker.join(usual().schedule(Schedule::custom(move |_| factor))))
    });
    for outcome in outcomes {
        assert_refused!(outcome, Workers(WorkerError::Drifted { worker: 1 }));
    }
}

#[test]
fn workers_that_are_numbered_wrongly() {
    for (number, count) in [(0, 3), (3, 3), (1, 2), (1, 0), (1, usize::MAX)] {
        let (odd, others) = with_odd_worker(|odd| {
            fit(usual().data_parallel(number, count, |values| {
                odd.sum(values);
                Ok(())
            }))
        });
        for outcome in others.into_iter().chain([odd]) {
            assert_refused!(outcome, Workers(WorkerError::Numbering { found: 3 }));
        }
    }
}

#[test]
fn a_sum_that_has_failed_is_not_called_again() {
    for limit in 0..30 {
        let mut calls = 0;
        let outcome = fit(usual().data_parallel(0, 1, |_| {
            calls += 1;
            if calls > limit { Err("no link".into()) } else { Ok(()) }
        }));
        assert_refused!(outcome, Workers(WorkerError::Sum { .. }));
        assert_eq!(calls, limit + 1);
    }
}

#[test]
fn shards_that_have_no_weight_between_them() {
    let data = Dataset::from_slice(&[1.0; 6], 1, &[0_usize; 6]).unwrap();
    let trainer = || Trainer::new(BinaryCrossEntropy, Sgd::new(0.1)).class_weights(&[0.0, 1.0]);
    for outcome in on_workers(2, |worker| worker.join(trainer()).fit(&mut line(0.0), &data)) {
        assert_refused!(outcome, EmptyData { .. });
    }
}

#[test]
fn calls_and_methods_for_one_process_are_refused() {
    let (mut network, data) = (line(0.0), points(1.0));
    let mut gradients = Gradients::zeros(&network);
    let mut trainer = squares(Sgd::new(0.1)).data_parallel(0, 1, |_| Ok(()));
    let outcomes = [
        trainer.step(&mut network, &data).map(drop),
        trainer.gradient(&network, &data, &mut gradients).map(drop),
        trainer.apply(&mut network, &gradients),
        trainer.partial_fit(&mut network, &data).map(drop),
        trainer.cross_validate(&network, &data, 2).map(drop),
    ];
    let methods = on_workers(2, |worker| {
        [
            Trainer::new(MeanSquaredError, Lbfgs::new()),
            Trainer::new(MeanSquaredError, LevenbergMarquardt::new()),
        ]
        .map(|trainer| fit(worker.join(trainer)).map(drop))
    });
    for outcome in outcomes.into_iter().chain(methods.into_iter().flatten()) {
        assert_refused!(
            outcome,
            Incompatible(Conflict::Setting { setting: Setting::DataParallel, .. })
        );
    }
    assert_eq!(network, line(0.0));
}
