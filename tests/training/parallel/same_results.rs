//! Workers end with the same bits, which are close to those of one process on the joined batches.

use std::time::Duration;

use perceptra::approx::assert_abs_diff_eq;
use perceptra::{Float, Report, TrainingData, prelude::*};

use super::on_workers;
use crate::support::{random_matrix, random_network};
use crate::{sorted_classes, squares};

/// The samples of each shard, when shards of these lengths follow one another.
fn shards(lens: &[usize]) -> Vec<Vec<usize>> {
    let mut samples = 0..;
    lens.iter().map(|&len| samples.by_ref().take(len).collect()).collect()
}

/// The samples of the joined batches, by the rule in the manual.
fn joined(lens: &[usize], batch_size: usize) -> Vec<usize> {
    let (total, shards) = (lens.iter().sum::<usize>(), shards(lens));
    let (mut order, mut given) = (Vec::new(), vec![0; lens.len()]);
    while order.len() < total {
        let mut rest = total.min(order.len() + batch_size);
        for (worker, shard) in shards.iter().enumerate() {
            let share = rest * shard.len() / lens[worker..].iter().sum::<usize>();
            order.extend(&shard[given[worker]..share]);
            (given[worker], rest) = (share, rest - share);
        }
    }
    order
}

type Trained<T> = (Network<T>, Report);

fn fit<T: Float>(
    mut trainer: Trainer<'_, T>,
    start: &Network<T>,
    data: &impl TrainingData<T>,
) -> Trained<T> {
    let mut network = start.clone();
    let report = trainer.fit(&mut network, data).unwrap();
    (network, report)
}

fn assert_match<T: Float>(workers: &[Trained<T>], (network, report): &Trained<T>, epsilon: f64) {
    assert!(workers.iter().all(|worker| *worker == workers[0]));
    assert_abs_diff_eq!(workers[0].0, *network, epsilon = nalgebra::convert(epsilon));
    let outline =
        |report: &Report| (report.stop, report.steps, report.best_epoch, report.history.len());
    assert_eq!(outline(&workers[0].1), outline(report));
    for (found, expected) in workers[0].1.history.iter().zip(&report.history) {
        assert_eq!(found.rate, expected.rate);
        assert_abs_diff_eq!(found.loss, expected.loss, epsilon = epsilon);
        let [found, expected] =
            [found, expected].map(|epoch| epoch.validation_loss.unwrap_or(-1.0));
        assert_abs_diff_eq!(found, expected, epsilon = epsilon);
    }
}

/// Compares workers on shards of `data` with one process, at batch sizes below and above their count.
fn compare<T: Float>(
    start: &Network<T>,
    data: &Dataset<'_, T>,
    lens: &[usize],
    trainer: fn() -> Trainer<'static, T>,
) {
    let epsilon = if size_of::<T>() == 8 { 1e-10 } else { 1e-4 };
    for batch_size in [2, 16, 1000] {
        let trainer = || trainer().shuffle(false).batch_size(batch_size).epochs(3);
        let workers = on_workers(lens.len(), |worker| {
            fit(worker.join(trainer()), start, &data.subset(&shards(lens)[worker.number]).unwrap())
        });
        let alone = fit(trainer(), start, &data.subset(&joined(lens, batch_size)).unwrap());
        assert_ne!(alone.0.parameters(), start.parameters());
        assert_match(&workers, &alone, epsilon);
    }
}

fn with_dropout<T: Float>(outputs: usize) -> Network<T> {
    let hidden = Network::builder(4).dropout(0.3).layer(40, Tanh).layer_norm();
    hidden.layer(outputs, Identity).build(&mut StdRng::seed_from_u64(0)).unwrap()
}

fn regression<T: Float>(len: usize) -> Dataset<'static, T> {
    let (inputs, targets) = (random_matrix::<T>(4, len, 1), random_matrix::<T>(2, len, 2));
    Dataset::from_columns(&inputs, &targets).unwrap().into_owned()
}

#[test]
fn the_rule_gives_the_batches_in_the_manual() {
    assert_eq!(joined(&[3, 7], 4), [0, 3, 4, 5, 1, 6, 7, 8, 2, 9]);
}

#[test]
fn dropout_clipping_schedules_and_frozen_parameters() {
    fn check<T: Float>() {
        for lens in [&[3, 47][..], &[30, 1, 19]] {
            compare(&with_dropout::<T>(2), &regression(50), lens, || {
                let frozen = [Selection::Layer(1), Selection::Bias { layer: 0, output: 3 }];
                let trainer = squares(Sgd::new(0.05).momentum(0.9)).schedule(Schedule::cosine(0.2));
                trainer.clip_norm(0.5).l2(0.01).freeze(frozen)
            });
        }
    }
    check::<f32>();
    check::<f64>();
}

#[test]
fn scalings_weights_and_missing_targets() {
    let inputs = random_matrix::<f64>(4, 50, 1).map_with_location(|_, at, x| 9.0 * x + at as f64);
    let mut targets = random_matrix::<f64>(2, 50, 2).add_scalar(30.0);
    // The first shard has no weight, and the second none of one target. Some batches have neither.
    let weights: Vec<f64> = (0..50).map(|at| if at < 9 { 0.0 } else { (at % 3) as f64 }).collect();
    targets.view_mut((0, 9), (1, 20)).fill(f64::NAN);
    let targets = WithMissing(targets);
    let data = Dataset::from_columns(&inputs, &targets).unwrap().with_weights(&weights).unwrap();
    compare(&with_dropout(2), &data, &[9, 14, 27], || {
        squares(Adam::new(0.01)).scale_inputs().scale_targets()
    });
    compare(&with_dropout(2), &data, &[9, 14, 27], || {
        Trainer::new(SumSquaredResiduals, Sgd::new(1e-4)).scale_inputs().scale_targets()
    });
}

#[test]
fn classes_that_some_shards_lack() {
    let (inputs, labels) = sorted_classes::<f64>();
    let (data, start) = (Dataset::from_columns(&inputs, &labels).unwrap(), with_dropout(3));
    compare(&start, &data, &[40, 75], || {
        Trainer::new(CrossEntropy, Adam::new(0.01)).balance_classes()
    });
    compare(&start, &data, &[40, 75], || {
        Trainer::new(CrossEntropy, Adam::new(0.01)).class_weights(&[0.0, 1.0, 5.0])
    });
}

#[test]
fn only_the_columns_that_some_worker_read_are_updated() {
    let (rng, targets) = (&mut StdRng::seed_from_u64(0), random_matrix::<f64>(1, 50, 2));
    let indices = DMatrix::from_fn(2, 50, |row, at| ((at * (row + 3)) % 23) as f64);
    let embedded = Network::builder(2).embedding(30, 3).layer(1, Identity).build(rng).unwrap();
    let data = Dataset::from_columns(&indices, &targets).unwrap();
    compare(&embedded, &data, &[5, 31, 14], || squares(AdamW::new(0.01)).clip_norm(0.3));
    compare(&embedded, &data, &[5, 45], || {
        squares(AdamW::new(0.01)).freeze([Selection::Embedding(0)])
    });

    let mut words = SparseSamples::new(200);
    (0..50).for_each(|at| words.push(&[at % 7, 10 + at * 3]).unwrap());
    let data = Dataset::from_sparse(&words, &targets).unwrap();
    // The weights of a narrow layer are stored in another way.
    for widths in [&[200, 1][..], &[200, 24, 1]] {
        let start = random_network(widths, Tanh, 0);
        compare(&start, &data, &[5, 31, 14], || squares(AdamW::new(0.01)).l2(0.1));
    }
}

#[test]
fn jacobian_targets() {
    let (all, start) = (regression::<f64>(20), random_network(&[4, 6, 2], Tanh, 0));
    let pick = |samples: &[usize]| {
        let slopes: Vec<_> =
            samples.iter().map(|&at| random_matrix::<f64>(2, 4, at as u64)).collect();
        let part = all.subset(samples).unwrap();
        let (inputs, targets) = (part.to_inputs(), part.to_targets().unwrap());
        let part = Dataset::from_columns(&inputs, &targets).unwrap().into_owned();
        part.with_jacobians(&slopes).unwrap().jacobian_weight(0.3).unwrap()
    };
    let trainer = || squares(Adam::new(0.01)).shuffle(false).batch_size(4).epochs(3);
    let (own, data) = ([0, 1].map(|at| pick(&shards(&[3, 17])[at])), pick(&joined(&[3, 17], 4)));
    let workers = on_workers(2, |worker| {
        let shard = &own[worker.number];
        fit(worker.join(trainer().validation(shard)), &start, shard)
    });
    assert_match(&workers, &fit(trainer().validation(&data), &start, &data), 1e-10);
}

#[test]
fn validation_on_shards_drives_plateaus_and_early_stopping() {
    let (all, start, lens) = (regression::<f64>(70), with_dropout(2), [11, 30, 9]);
    let held_out =
        [50..51, 51..64, 64..70, 50..70].map(|run| all.subset(&Vec::from_iter(run)).unwrap());
    let trainer = |held_out| {
        let trainer = squares(Adam::new(0.02)).schedule(Schedule::plateau(1, 0.5));
        trainer.shuffle(false).batch_size(8).validation(held_out).early_stopping(4)
    };
    let workers = on_workers(3, |worker| {
        let shard = all.subset(&shards(&lens)[worker.number]).unwrap();
        fit(worker.join(trainer(&held_out[worker.number])), &start, &shard)
    });
    let alone = fit(trainer(&held_out[3]), &start, &all.subset(&joined(&lens, 8)).unwrap());
    assert_eq!(alone.1.stop, Stop::EarlyStopping);
    assert_match(&workers, &alone, 1e-10);
}

#[test]
fn one_worker_shuffles_and_splits_as_a_plain_trainer_does() {
    let (data, start) = (regression::<f64>(50), with_dropout(2));
    let trainer = || squares(Adam::new(0.01)).batch_size(8).epochs(4).validation_split(0.2);
    let workers = on_workers(1, |worker| fit(worker.join(trainer()), &start, &data));
    assert_match(&workers, &fit(trainer(), &start, &data), 1e-10);
}

#[test]
fn shuffled_shards_give_each_sample_once() {
    let (all, start) = (regression::<f64>(50), random_network(&[4, 6, 2], Tanh, 0));
    let run = |rate, shuffle| {
        let trainer = || squares(Sgd::new(rate)).batch_size(8).epochs(2).shuffle(shuffle);
        let shard = |worker: usize| all.subset(&shards(&[13, 37])[worker]).unwrap();
        on_workers(2, |worker| fit(worker.join(trainer()), &start, &shard(worker.number))).remove(0)
    };
    assert_ne!(run(0.1, true).0, run(0.1, false).0);
    // At the rate 0, each epoch scores the first weights.
    let expected = start.loss(&all, &MeanSquaredError).unwrap();
    for epoch in run(0.0, true).1.history {
        assert_abs_diff_eq!(epoch.loss, expected, epsilon = 1e-12);
    }
}

#[test]
fn a_run_that_one_clock_keeps_pausing_gives_the_bits_of_an_unbroken_one() {
    let (all, start) = (regression::<f64>(50), with_dropout(2));
    let trainer =
        || squares(Adam::new(0.01)).batch_size(8).epochs(3).scale_inputs().early_stopping(5);
    let shard = |worker: usize| all.subset(&shards(&[13, 37])[worker]).unwrap();
    let unbroken =
        on_workers(2, |worker| fit(worker.join(trainer()), &start, &shard(worker.number)));
    let paused = on_workers(2, |worker| {
        let budget = Duration::from_secs(if worker.number == 1 { 0 } else { 1000 });
        let (new, shard) = (|| worker.join(trainer().time_budget(budget)), shard(worker.number));
        let (mut trainer, mut network) = (new(), start.clone());
        let mut report = trainer.fit(&mut network, &shard).unwrap();
        assert_eq!((report.stop, report.steps), (Stop::TimeBudget, 1));
        while report.stop == Stop::TimeBudget {
            let checkpoint = trainer.checkpoint(&network).unwrap();
            trainer = new();
            network = trainer.restore(checkpoint).unwrap();
            report = trainer.resume(&mut network, &shard).unwrap();
        }
        (network, report)
    });
    assert_eq!(unbroken[0], unbroken[1]);
    assert_eq!(paused, unbroken);
}
