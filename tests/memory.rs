//! What allocates, and how much, under a counting allocator.

#[path = "support/counting.rs"]
mod counting;
mod support;

use counting::usage_of;
use perceptra::prelude::*;
use support::{all_activations, random_matrix, random_network};

/// Keeps all work on one thread, whose allocations are the ones counted.
fn on_one_thread<R: Send>(test: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(test)
}

struct Cube;

impl Activation for Cube {
    fn value(&self, z: f64) -> f64 {
        z.tanh().powi(3)
    }
    fn derivative(&self, z: f64, _y: f64) -> f64 {
        3.0 * z.tanh().powi(2) / z.cosh().powi(2)
    }
}

#[test]
fn a_predictor_never_allocates() {
    for (activation, width) in all_activations()
        .chain([Cube.into()])
        .flat_map(|activation| [1, 7, 300].map(|width| (activation.clone(), width)))
    {
        let builder =
            Network::<f32>::builder(width).layer(width, Relu).layer_norm().layer(width, activation);
        let mut network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
        network
            .set_input_scaling(Some(Scaling::new(&vec![1.0; width], &vec![2.0; width]).unwrap()))
            .unwrap();
        let (inputs, mut outputs, mut predictor) =
            (random_matrix(width, 1000, 0), vec![0.0; 1000 * width], network.predictor());
        let usage = usage_of(|| {
            inputs.as_slice().chunks(width).for_each(|input| _ = predictor.predict(input).unwrap());
            predictor.predict_into(inputs.as_slice(), &mut outputs).unwrap();
            predictor.update(&network).unwrap();
            predictor.predict(&[]).unwrap_err();
        });
        assert_eq!(usage.calls, 0, "{network}");
    }
}

#[test]
fn a_warm_loop_of_ones_own_never_allocates() {
    on_one_thread(|| {
        let builder = Network::<f32>::builder(17)
            .layer(140, Relu)
            .dropout(0.1)
            .layer(30, Cube)
            .layer_norm()
            .layer(3, Tanh);
        let mut network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
        let (inputs, given) = (random_matrix(17, 100, 0), random_matrix(3, 100, 1));
        let (mut pass, mut gradients) = (network.pass(), Gradients::zeros(&network));
        let mut trainer = Trainer::new(MeanSquaredError, Adam::default());
        let data = Dataset::from_columns(&inputs, &given).unwrap();
        let mut round = |len: usize| {
            let (inputs, given) = (inputs.columns(0, len), given.columns(0, len));
            pass.forward(&network, &inputs).unwrap();
            pass.input_gradient(&network, &given).unwrap();
            pass.forward_with_dropout(&network, &inputs, len as u64).unwrap();
            pass.backward_with_inputs(&network, &given, &mut gradients).unwrap();
            trainer.apply(&mut network, &gradients).unwrap();
            trainer.gradient(&network, &data, &mut gradients).unwrap();
        };
        round(100);
        assert_eq!(usage_of(|| [3, 70, 100].into_iter().for_each(&mut round)).calls, 0);
    });
}

#[test]
fn a_warm_training_step_never_allocates() {
    on_one_thread(|| {
        let (inputs, labels) = (random_matrix::<f32>(150, 100, 0), [1; 100]);
        let (long, short) = (
            Dataset::from_columns(&inputs, &labels).unwrap(),
            Dataset::from_slice(&inputs.as_slice()[..300], 150, &[0, 2]).unwrap(),
        );
        let builder = Network::builder(150)
            .layer(140, Relu)
            .dropout(0.1)
            .layer(30, Cube)
            .layer_norm()
            .layer(3, Softmax);
        let plain = || Trainer::new(CrossEntropy, Adam::default());
        for mut trainer in [
            plain(),
            plain()
                .clip_norm(1.0)
                .class_weights(&[1.0, 2.0, 3.0])
                .freeze([Selection::Weight { layer: 0, output: 1, input: 1 }])
                .scale_inputs(),
        ] {
            let mut network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
            let mut moments = Moments::new();
            moments.add(&long).unwrap();
            trainer.fit_scalings(&mut network, &moments).unwrap();
            trainer.step(&mut network, &long).unwrap();
            let usage = usage_of(|| {
                [&long, &short, &long]
                    .into_iter()
                    .for_each(|batch| _ = trainer.step(&mut network, batch).unwrap())
            });
            assert_eq!(usage.calls, 0);
        }
    });
}

/// Sparse inputs and sparse deltas have their gradients summed in different ways.
#[test]
fn a_warm_step_does_not_allocate_when_the_zeros_move() {
    on_one_thread(|| {
        let (dense, labels) = (random_matrix::<f32>(128, 64, 0), [1; 64]);
        let sparse = DMatrix::from_fn(128, 64, |row, column| f32::from(row == column));
        let [sparse, dense] =
            [&sparse, &dense].map(|inputs| Dataset::from_columns(inputs, &labels).unwrap());
        let mut network = random_network(&[128, 128, 3], Relu, 0);
        let mut trainer = Trainer::new(CrossEntropy, Adam::default());
        trainer.step(&mut network, &sparse).unwrap();
        assert_eq!(usage_of(|| _ = trainer.step(&mut network, &dense).unwrap()).calls, 0);
    });
}

#[test]
fn a_batch_length_seen_before_needs_no_new_scratch() {
    let (inputs, mut network) =
        (random_matrix::<f32>(1, 100, 0), random_network(&[1, 4, 1], Relu, 0));
    let batches = [100, 64, 3]
        .map(|len| &inputs.as_slice()[..len])
        .map(|values| Dataset::from_slice(values, 1, values).unwrap());
    let mut trainer = Trainer::new(MeanSquaredError, Adam::default());
    let mut pass =
        || batches.iter().for_each(|batch| _ = trainer.step(&mut network, batch).unwrap());
    pass();
    assert_eq!(usage_of(pass).calls, 0);
}

#[test]
fn scratch_does_not_grow_with_the_samples() {
    let peaks = [10_000, 100_000].map(|samples| {
        on_one_thread(|| {
            let (mut network, inputs, mut outputs) = (
                random_network::<f32>(&[8, 32, 1], Relu, 0),
                random_matrix(8, samples, 0),
                vec![0.0; samples],
            );
            let predicting =
                usage_of(|| network.forward_into(inputs.as_slice(), &mut outputs).unwrap());
            let fitting = usage_of(|| {
                let data = Dataset::from_columns(&inputs, &outputs).unwrap();
                Trainer::new(MeanSquaredError, Adam::default())
                    .epochs(2)
                    .fit(&mut network, &data)
                    .unwrap();
            });
            // Training keeps one `u32` for each sample, to shuffle.
            [predicting.peak, fitting.peak - 4 * samples as isize]
        })
    });
    assert_eq!(peaks[0], peaks[1]);
    assert!(peaks[0].iter().all(|&bytes| bytes < 64 * 1024), "{peaks:?}");
}

#[test]
fn a_checkpoint_does_not_copy_the_history() {
    let data = Dataset::from_slice(&[1.0], 1, &[0.0]).unwrap();
    let (mut network, kept) =
        (random_network::<f32>(&[1, 1], Tanh, 0), std::sync::Mutex::new(Vec::new()));
    let mut trainer =
        Trainer::new(MeanSquaredError, Sgd::new(0.1)).epochs(2000).on_checkpoint(1, |checkpoint| {
            kept.lock().unwrap().push(checkpoint);
            Ok(())
        });
    // Copies would take 48 kB each, on average.
    let usage = usage_of(|| _ = trainer.fit(&mut network, &data).unwrap());
    assert!(usage.peak < 2000 * 4000, "{usage:?}");
    assert!(kept.lock().unwrap()[1234].history().iter().map(|epoch| epoch.number).eq(1..=1235));
}
