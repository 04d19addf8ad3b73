//! Data that comes in batches or shards, and the settings that go with each call.

use std::sync::Mutex;
use std::time::Duration;

use perceptra::{Conflict, Setting, prelude::*};

use crate::support::{assert_close, random_matrix, random_network};
use crate::{assert_refused, line, squares};

#[test]
fn scalings_from_a_stream_are_those_of_all_its_data() {
    for unit in [1.0, 1e-200, 1e200] {
        let x: Vec<_> = (0..1000).map(|at| unit * (1e9 + f64::from(at))).collect();
        let y: Vec<_> = (0..1000).map(|at| [f64::NAN, 2.0, 6.0, f64::NAN][at / 250]).collect();
        let (y, weights) = (WithMissing(y), [[1.0; 500], [3.0; 500]].concat());
        let data = Dataset::from_slice(&x, 1, &y).unwrap().with_weights(&weights).unwrap();
        let (mut moments, positions) = (Moments::new(), Vec::from_iter(0..1000));
        positions.chunks(7).for_each(|batch| moments.add(&data.subset(batch).unwrap()).unwrap());
        let mut network = line::<f64>(1.0);
        let trainer = squares(Sgd::new(0.1)).scale_inputs().scale_targets();
        trainer.fit_scalings(&mut network, &moments).unwrap();

        // Two runs of 500 whole numbers, whose means are 500 apart and weigh 1 to 3.
        let variance: f64 = (500.0 * 500.0 - 1.0) / 12.0 + 0.25 * 0.75 * 500.0 * 500.0;
        let [inputs, targets] =
            [network.input_scaling(), network.output_scaling()].map(Option::unwrap);
        assert!((inputs.mean()[0] / unit - (1e9 + 624.5)).abs() < 1e-4);
        assert!((inputs.deviation()[0] / unit - variance.sqrt()).abs() < 1e-4);
        assert_close(&[targets.mean()[0], targets.deviation()[0]], &[5.0, 3.0_f64.sqrt()]);
    }
}

#[test]
fn a_sorted_stream_is_learned_one_sample_at_a_time() {
    let stream = || {
        let sample = |x: f32| Dataset::from_slice(&[x], 1, &[3.0 * x]).unwrap().into_owned();
        (0..10_000_u16).map(f32::from).map(sample)
    };
    let (mut trainer, mut network) =
        (squares(Sgd::new(0.01)).scale_inputs().scale_targets(), line(0.0));
    let refusal = trainer.step(&mut network, &stream().next().unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("fit_scalings") && network == line(0.0));

    let mut moments = Moments::new();
    stream().for_each(|sample| moments.add(&sample).unwrap());
    trainer.fit_scalings(&mut network, &moments).unwrap();
    stream().for_each(|sample| _ = trainer.step(&mut network, &sample).unwrap());
    let outputs = network.forward(&dmatrix![0.0, 9000.0]).unwrap();
    assert!((outputs - dmatrix![0.0, 27_000.0]).amax() < 1.0);
}

#[test]
fn moments_of_other_shapes_are_refused() {
    let (trainer, mut network) =
        (squares(Sgd::new(0.1)).scale_inputs().scale_targets(), line::<f64>(1.0));
    let mut moments = Moments::new();
    assert_refused!(trainer.fit_scalings(&mut network, &moments), EmptyData { .. });
    moments.add(&Dataset::from_slice(&[1.0], 1, &[1.0, 2.0]).unwrap()).unwrap();
    assert_refused!(moments.add(&Dataset::from_slice(&[1.0], 1, &[1.0]).unwrap()), Length { .. });
    assert_refused!(
        moments.add(&Dataset::from_slice(&[1.0; 2], 2, &[0]).unwrap()),
        InputWidth { .. }
    );
    assert_refused!(trainer.fit_scalings(&mut network, &moments), TargetWidth { .. });
    assert_eq!(network, line(1.0));
}

#[test]
fn shards_of_any_size_share_the_optimisers_state() {
    let (inputs, targets) = (random_matrix::<f64>(3, 24, 1), random_matrix(2, 24, 2));
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let trainer = || squares(Adam::new(0.02)).batch_size(4).shuffle(false);
    let [mut whole, mut sharded] = [(); 2].map(|()| random_network(&[3, 7, 2], Tanh, 0));
    trainer().epochs(2).fit(&mut whole, &data).unwrap();
    let mut sharding = trainer();
    for (number, shard) in (1..).zip([0..4, 4..24, 0..16, 16..24]) {
        let shard = data.subset(&Vec::from_iter(shard)).unwrap();
        assert_eq!(sharding.partial_fit(&mut sharded, &shard).unwrap().number, number);
        let checkpoint = sharding.checkpoint(&sharded).unwrap();
        sharding = trainer();
        sharded = sharding.restore(checkpoint).unwrap();
    }
    assert_eq!(sharded, whole);
}

#[test]
fn schedules_follow_the_shards() {
    let shard =
        |len| Dataset::from_slice(&vec![1.0; len], 1, &vec![0.0; len]).unwrap().into_owned();
    let rates = |trainer: Trainer<'_, f64>| {
        let (mut trainer, mut network) = (trainer.batch_size(1), line(0.0));
        [1, 2, 1, 1].map(|len| trainer.partial_fit(&mut network, &shard(len)).unwrap().rate)
    };
    // The last steps start 0, 3, 4 and 6 eighths into the run.
    let cosine =
        [0.0, 3.0, 4.0, 6.0].map(|at: f64| 0.5 + 0.5 * (at / 8.0 * std::f64::consts::PI).cos());
    assert_close(&rates(squares(Sgd::new(1.0)).schedule(Schedule::cosine(0.0)).epochs(4)), &cosine);
    let (held_out, plateau) = (shard(1), Schedule::plateau(0, 0.5));
    assert_eq!(
        rates(squares(Sgd::new(1.0)).schedule(plateau).validation(&held_out)),
        [1.0, 1.0, 0.5, 0.25]
    );
}

#[test]
fn a_weight_counts_across_shards() {
    let shards = [(0.0, 1.0), (10.0, 9.0)].map(|(target, weight)| {
        Dataset::from_slice(&[1.0], 1, &[target])
            .unwrap()
            .with_weights(&[weight])
            .unwrap()
            .into_owned()
    });
    let mut trainer = squares(Sgd::new(0.02)).schedule(Schedule::cosine(0.0)).epochs(1000);
    let mut network = line::<f64>(0.0);
    shards
        .iter()
        .cycle()
        .take(1000)
        .for_each(|shard| _ = trainer.partial_fit(&mut network, shard).unwrap());
    assert!((network.parameters()[0] - 9.0).abs() < 0.02);
}

type Call = fn(&mut Trainer<'_, f64>, &mut Network<f64>, &Dataset<'_, f64>) -> Result<(), Error>;

const CALLS: [Call; 3] = [
    |trainer, network, data| trainer.partial_fit(network, data).map(drop),
    |trainer, network, data| trainer.step(network, data).map(drop),
    |trainer, network, _| trainer.apply(network, &network.backward_from(&[1.0], &[1.0])?),
];

#[test]
fn each_call_counts_towards_a_checkpoint() {
    let data = Dataset::from_slice(&[1.0], 1, &[0.0]).unwrap();
    for call in CALLS {
        let (kept, mut network, mut expected) = (Mutex::new(Vec::new()), line(8.0), Vec::new());
        let mut trainer = squares(Sgd::new(0.25)).on_checkpoint(2, |checkpoint| {
            kept.lock().unwrap().push(checkpoint.network().clone());
            Ok(())
        });
        for _ in 0..5 {
            call(&mut trainer, &mut network, &data).unwrap();
            expected.push(network.clone());
        }
        assert_eq!(*kept.lock().unwrap(), [expected[1].clone(), expected[3].clone()]);
    }
}

#[test]
fn a_setting_that_a_call_cannot_honour_is_refused_by_name() {
    let data = Dataset::from_slice(&[1.0, 2.0], 1, &[0.0, 1.0]).unwrap();
    let plain = || Trainer::new(BinaryCrossEntropy, Sgd::new(0.1));
    // Each with the first of the calls that refuses it. The later ones do too.
    let cases: [(_, _, &dyn Fn() -> _); 14] = [
        (Setting::ScaleInputs, 0, &|| plain().scale_inputs()),
        (Setting::ScaleTargets, 0, &|| squares(Sgd::new(0.1)).scale_targets()),
        (Setting::EarlyStopping, 0, &|| plain().early_stopping(3)),
        (Setting::ValidationSplit, 0, &|| plain().validation_split(0.5)),
        (Setting::BalanceClasses, 0, &|| plain().balance_classes()),
        (Setting::Schedule, 0, &|| plain().schedule(Schedule::plateau(10, 0.1))),
        (Setting::Schedule, 0, &|| plain().schedule(Schedule::cosine(0.0))),
        (Setting::TimeBudget, 0, &|| plain().time_budget(Duration::MAX)),
        (Setting::OnEpoch, 0, &|| plain().on_epoch(|_, _| ControlFlow::Continue(()))),
        (Setting::Validation, 1, &|| plain().validation(&data)),
        (Setting::BatchSize, 1, &|| plain().batch_size(1)),
        (Setting::Shuffle, 1, &|| plain().shuffle(true)),
        (Setting::BatchSize, 2, &|| plain().batch_size(2)),
        (Setting::ClassWeights, 2, &|| plain().class_weights(&[1.0, 2.0])),
    ];
    for (expected, first, trainer) in cases {
        for (index, call) in CALLS.into_iter().enumerate() {
            let mut network = line(1.0);
            match call(&mut trainer(), &mut network, &data) {
                Err(Error::Incompatible(Conflict::Setting { setting, .. })) => {
                    assert!(setting == expected && index >= first && network == line(1.0));
                }
                outcome => assert!(outcome.is_ok() && index < first, "{expected}: {outcome:?}"),
            }
        }
    }
    for call in CALLS {
        let (mut trainer, mut network) = (plain().epochs(1), line(1.0));
        call(&mut trainer, &mut network, &data).unwrap();
        let outcome = call(&mut trainer, &mut network, &data);
        assert_refused!(outcome, Incompatible(Conflict::Setting { setting: Setting::Epochs, .. }));
    }
}
