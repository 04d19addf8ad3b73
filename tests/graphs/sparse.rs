//! Sparse samples, and the update of just the columns that they read.

use perceptra::{Conflict, prelude::*, rand::RngExt};

use crate::counting::usage_of;
use crate::heads::Recorded;
use crate::support::{random_matrix, random_network};
use crate::{assert_near, build, with_threads};

fn random_samples(width: usize, count: usize, entries: usize) -> SparseSamples<f64> {
    let (rng, mut samples) = (&mut StdRng::seed_from_u64(1), SparseSamples::new(width));
    for sample in 0..count {
        let (indices, values): (Vec<_>, Vec<_>) = (0..rng.random_range(0..=entries))
            .map(|_| (rng.random_range(0..width), rng.random_range(-1.0..1.0)))
            .unzip();
        if sample % 3 == 0 {
            samples.push(&indices)
        } else {
            samples.push_with_values(&indices, &values)
        }
        .unwrap();
    }
    samples
}

#[test]
fn sparse_training_follows_pytorchs_sparse_adam() {
    let (run, mut samples) = (Recorded::new("bag"), SparseSamples::new(20));
    run.inputs.chunks(3).for_each(|indices| {
        samples.push(&Vec::from_iter(indices.iter().map(|&index| index as usize))).unwrap()
    });
    let data = Dataset::from_sparse(&samples, &run.targets).unwrap();
    // Clipping takes the path through whole gradients.
    for clips in [false, true] {
        let network = build(Network::builder(20).layer(3, Tanh).without_bias().layer(1, Identity));
        let trainer = Trainer::new(MeanSquaredError, Adam::new(0.01).epsilon(1e-30));
        run.assert_followed(network, if clips { trainer.clip_norm(1e9) } else { trainer }, &data);
    }
}

#[test]
fn only_the_columns_that_a_batch_reads_are_updated_on_any_path() {
    for hidden in [1, 5, 20, 70] {
        let (start, samples, targets) = (
            random_network::<f64>(&[90, hidden, 2], Relu, 0),
            random_samples(90, 12, 4),
            random_matrix(2, 12, 0),
        );
        let data = Dataset::from_sparse(&samples, &targets).unwrap();
        let (batches, dense) = (
            [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]].map(|part| data.subset(&part).unwrap()),
            data.to_inputs(),
        );
        let trainer =
            || Trainer::new(MeanSquaredError, AdamW::new(0.01).weight_decay(0.1)).l2(0.01);
        let ([mut stepped, mut applied], [mut stepper, mut applier]) =
            ([start.clone(), start.clone()], [trainer(), trainer()]);
        let mut gradients = Gradients::zeros(&start);
        for (index, batch) in batches.iter().enumerate() {
            let before = stepped.layers()[0].weights().into_owned();
            let expected = stepped
                .backward(&batch.to_inputs(), &batch.to_targets().unwrap(), &MeanSquaredError)
                .unwrap()
                .1;
            stepper.step(&mut stepped, batch).unwrap();
            for input in 0..90 {
                let is_read = dense.view((input, 4 * index), (1, 4)).norm() > 0.0;
                assert_eq!(
                    stepped.layers()[0].weights().column(input) != before.column(input),
                    is_read
                );
            }
            applier.gradient(&applied, batch, &mut gradients).unwrap();
            assert_near(
                gradients.parameters().as_slice(),
                expected.parameters().as_slice(),
                1e-12,
                &start,
            );
            assert_near(&[gradients.norm()], &[expected.norm()], 1e-12, &start);
            let mut total = Gradients::zeros(&start);
            (0..2).for_each(|_| total.accumulate(&gradients, 0.5).unwrap());
            applier.apply(&mut applied, &total).unwrap();
            assert!(applied == stepped, "{start}");
        }
    }
}

#[test]
fn full_batch_methods_see_sparse_samples_as_dense_ones() {
    let (samples, targets) = (random_samples(30, 40, 5), random_matrix(1, 40, 0));
    let data = Dataset::from_sparse(&samples, &targets).unwrap();
    let (inputs, owned) = (data.to_inputs(), data.clone().into_owned());
    let trainers: [fn() -> Trainer<'static, f64>; 2] = [
        || Trainer::new(MeanSquaredError, Lbfgs::new()),
        || Trainer::new(MeanSquaredError, LevenbergMarquardt::new()),
    ];
    for trainer in trainers {
        let [sparse, dense] =
            [&owned, &Dataset::from_columns(&inputs, &targets).unwrap()].map(|data| {
                let mut network = random_network(&[30, 4, 1], Tanh, 0);
                trainer().scale_targets().epochs(3).fit(&mut network, data).unwrap();
                network.parameters()
            });
        assert_near(sparse.as_slice(), dense.as_slice(), 1e-8, &"the parameters");
    }
}

#[test]
fn sparse_training_has_the_same_bits_on_any_number_of_threads() {
    let (samples, labels) =
        (random_samples(3000, 900, 40), Vec::from_iter((0..900).map(|at| at % 3)));
    let data = Dataset::from_sparse(&samples, &labels).unwrap();
    for (hidden, clip) in [(100, 1e9), (100, 0.1), (7, 1e9)] {
        let run = || {
            let mut network = random_network(&[3000, hidden, 3], Relu, 0);
            let trainer = Trainer::new(CrossEntropy, Adam::new(0.01)).batch_size(450).epochs(2);
            if clip < 1.0 { trainer.clip_norm(clip) } else { trainer }
                .fit(&mut network, &data)
                .unwrap();
            (network.forward_sparse(&samples).unwrap(), network)
        };
        let alone = with_threads(1, run);
        assert!([2, 5].into_iter().all(|threads| with_threads(threads, run) == alone));
    }
}

#[test]
fn memory_follows_the_entries() {
    let indices =
        |sample: usize| std::array::from_fn::<_, 30, _>(|at| (sample * 31 + at * 1361) % 40_960);
    let mut samples = SparseSamples::<f32>::new(40_960);
    let usage = usage_of(|| (0..10_000).for_each(|sample| samples.push(&indices(sample)).unwrap()));
    // The count includes room that a vector has not yet used, and its old storage while it grows.
    assert!(usage.peak < 10_000 * 128 * 3, "{usage:?}");

    let (mut network, targets) =
        (random_network::<f32>(&[40_960, 32, 1], Relu, 0), vec![0.5; 10_000]);
    let data = Dataset::from_sparse(&samples, &targets).unwrap();
    let [first, second] =
        [0, 16].map(|first| data.subset(&Vec::from_iter(first..first + 16)).unwrap());
    let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.01));
    assert!(usage_of(|| _ = trainer.step(&mut network, &first).unwrap()).peak < 100_000);
    assert_eq!(usage_of(|| _ = trainer.step(&mut network, &second).unwrap()).calls, 0);
}

#[test]
fn bad_sparse_samples_are_named_and_change_nothing() {
    let mut samples = SparseSamples::<f32>::new(5);
    samples.push(&[4, 1, 4]).unwrap();
    assert_eq!(
        samples.push(&[0, 5]).unwrap_err().to_string(),
        "sample 1 has the index 5, but indices must be below the width, 5"
    );
    assert!(matches!(samples.push_with_values(&[0, 1], &[1.0]), Err(Error::Length { .. })));
    assert!(matches!(
        samples.push_with_values(&[3], &[f32::NAN]),
        Err(Error::NonFiniteData { sample: 1, index: 3, .. })
    ));
    let data = Dataset::from_sparse(&samples, &[1.0]).unwrap();
    assert_eq!(data.to_inputs(), dmatrix![0.0; 1.0; 0.0; 0.0; 2.0]);

    let mut network = random_network::<f32>(&[5, 1], Relu, 0);
    let refused =
        Trainer::new(MeanSquaredError, Sgd::new(0.1)).scale_inputs().fit(&mut network, &data);
    assert!(matches!(refused, Err(Error::Incompatible(Conflict::ScaledSparse))));
    assert!(matches!(network.predictor().predict_indices(&[5]), Err(Error::SparseIndex { .. })));
    assert!(matches!(network.predictor().predict_indices(&[0; 6]), Err(Error::TooLarge { .. })));
    assert!(matches!(
        network.forward_sparse(&SparseSamples::new(4)),
        Err(Error::InputWidth { .. })
    ));
    assert!(matches!(
        Dataset::from_sparse(&SparseSamples::<f32>::new(4), &[1.0]),
        Err(Error::EmptyData { .. })
    ));
}

#[cfg(feature = "nalgebra-sparse")]
#[test]
fn compressed_matrices_are_samples_by_rows_or_columns() {
    use perceptra::nalgebra_sparse::{CscMatrix, CsrMatrix};
    let dense = dmatrix![0.0, 2.0, 0.0; 3.0, 0.0, 0.0];
    for samples in [
        SparseSamples::from_columns(&CscMatrix::from(&dense)),
        SparseSamples::from_rows(&CsrMatrix::from(&dense.transpose())),
    ] {
        assert_eq!(Dataset::from_sparse(&samples.unwrap(), &[0, 1, 0]).unwrap().to_inputs(), dense);
    }
}
