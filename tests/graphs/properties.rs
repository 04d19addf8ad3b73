//! What must hold for any graph.

use perceptra::prelude::*;

use crate::counting::usage_of;
use crate::random::RandomGraph;
use crate::support::random_matrix;
use crate::{assert_near, with_threads};

fn graphs(count: u64) -> impl Iterator<Item = RandomGraph> {
    (0..count).map(RandomGraph::new)
}

#[test]
fn outputs_agree_with_the_twin_and_have_the_same_bits_on_every_path() {
    for graph in graphs(300) {
        let (network, samples) = (&graph.network, graph.samples(70, 1));
        let (outputs, mut predictor) = (network.forward(&samples).unwrap(), network.predictor());
        let single = network
            .cast::<f32>()
            .unwrap()
            .forward(&samples.clone().cast::<f32>())
            .unwrap()
            .cast::<f64>();
        let mut sparse = SparseSamples::new(network.inputs());
        for (at, sample) in samples.column_iter().enumerate().step_by(23) {
            let expected = graph.twin(sample.as_slice());
            assert_near(outputs.column(at).as_slice(), &expected, 1e-10, network);
            assert_near(single.column(at).as_slice(), &expected, 1e-3, network);
            assert_eq!(
                predictor.predict(sample.as_slice()).unwrap(),
                outputs.column(at).as_slice()
            );
            let indices = Vec::from_iter(0..sample.len());
            assert_near(
                predictor.predict_sparse(&indices, sample.as_slice()).unwrap(),
                &expected,
                1e-10,
                network,
            );
            sparse.clear();
            sparse.push_with_values(&indices, sample.as_slice()).unwrap();
            assert_near(
                network.forward_sparse(&sparse).unwrap().as_slice(),
                &expected,
                1e-10,
                network,
            );
        }
        assert_eq!(network.pass().forward(network, &samples).unwrap(), &outputs);
        assert_eq!(network.trace(&samples).unwrap().outputs, outputs);
    }
}

#[test]
fn gradients_agree_with_finite_differences() {
    for graph in graphs(120) {
        let (network, samples) = (&graph.network, graph.samples(3, 2));
        let targets = random_matrix(network.outputs(), 3, 3);
        let check = check_gradients(network, &samples, &targets, &MeanSquaredError).unwrap();
        assert!(
            check.error < 1e-4 || (check.analytic - check.numeric).abs() < 1e-7,
            "{check}, for {network}"
        );
    }
}

#[test]
fn a_gradient_with_dropout_is_that_of_its_own_forward_pass() {
    for graph in graphs(60) {
        let (network, samples) = (&graph.network, graph.samples(4, 2));
        let (weights, direction) = (
            random_matrix(network.outputs(), 4, 3),
            random_matrix(network.parameter_count(), 1, 4).column(0).into_owned(),
        );
        let (mut pass, mut gradients) = (network.pass(), Gradients::zeros(network));
        let [low, high] = [-1e-7, 1e-7].map(|step| {
            let mut moved = network.clone();
            moved.set_parameters((network.parameters() + &direction * step).as_slice()).unwrap();
            pass.forward_with_dropout(&moved, &samples, 9).unwrap().dot(&weights)
        });
        pass.forward_with_dropout(network, &samples, 9).unwrap();
        pass.backward(network, &weights, &mut gradients).unwrap();
        assert_near(
            &[gradients.parameters().dot(&direction)],
            &[(high - low) / 2e-7],
            1e-5,
            network,
        );
    }
}

#[test]
fn jacobians_and_hessians_agree_with_finite_differences() {
    for graph in graphs(150) {
        let (network, x, counts) =
            (&graph.network, graph.samples(1, 5).column(0).into_owned(), graph.counts());
        let last = network.outputs() - 1;
        let (jacobian, hessian) =
            (network.jacobian(&x).unwrap(), network.hessian(&x, last).unwrap());
        for (input, count) in counts.iter().enumerate() {
            let step = if count.is_some() { 0.0 } else { 1e-7 };
            let [low, high] = [-step, step]
                .map(|step| x.map_with_location(|at, _, x| x + step * f64::from(at == input)));
            let slope = (DVector::from(graph.twin(high.as_slice()))
                - DVector::from(graph.twin(low.as_slice())))
                / 2e-7;
            assert_near(jacobian.column(input).as_slice(), slope.as_slice(), 1e-5, network);
            let bend = (network.jacobian(&high).unwrap() - network.jacobian(&low).unwrap())
                .row(last)
                .transpose()
                / 2e-7;
            assert_near(hessian.column(input).as_slice(), bend.as_slice(), 1e-4, network);
        }
        let weights = random_matrix(network.outputs(), 1, 6);
        let by_parameters = network.parameter_jacobian(&x).unwrap().transpose() * &weights;
        assert_near(
            by_parameters.as_slice(),
            network.backward_from(&x, &weights).unwrap().parameters().as_slice(),
            1e-10,
            network,
        );
    }
}

#[test]
fn training_has_the_same_bits_on_any_number_of_threads() {
    for graph in graphs(30) {
        let (samples, targets) =
            (graph.samples(3000, 7), random_matrix(graph.network.outputs(), 3000, 8));
        let data = Dataset::from_columns(&samples, &targets).unwrap();
        let run = || {
            let mut network = graph.network.clone();
            Trainer::new(MeanSquaredError, Adam::new(0.01))
                .batch_size(1500)
                .epochs(2)
                .fit(&mut network, &data)
                .unwrap();
            (network.forward(&samples).unwrap(), network)
        };
        let alone = with_threads(1, run);
        assert!(
            [2, 5].into_iter().all(|threads| with_threads(threads, run) == alone),
            "{}",
            graph.network
        );
    }
}

#[test]
fn predictors_and_warm_steps_never_allocate() {
    for graph in graphs(40) {
        let (mut network, samples) = (graph.network.clone(), graph.samples(9, 7));
        let (mut predictor, mut outputs, targets) = (
            network.predictor(),
            vec![0.0; 9 * network.outputs()],
            random_matrix(network.outputs(), 9, 8),
        );
        let (mut differentiator, mut jacobian) =
            (network.differentiator(), DMatrix::zeros(network.outputs(), network.inputs()));
        let (data, mut trainer) = (
            Dataset::from_columns(&samples, &targets).unwrap(),
            Trainer::new(MeanSquaredError, Adam::new(0.01)),
        );
        let (first, indices) =
            (&samples.as_slice()[..network.inputs()], Vec::from_iter(0..network.inputs()));
        trainer.step(&mut network, &data).unwrap();
        let usage = usage_of(|| {
            trainer.step(&mut network, &data).unwrap();
            predictor.update(&network).unwrap();
            predictor.predict(first).unwrap();
            predictor.predict_sparse(&indices, first).unwrap();
            predictor.predict_into(samples.as_slice(), &mut outputs).unwrap();
            differentiator.jacobian(first, &mut jacobian).unwrap();
        });
        assert_eq!(usage.calls, 0, "{network}");
    }
}

#[cfg(feature = "files")]
#[test]
fn files_and_checkpoints_hold_any_graph() {
    for graph in graphs(100) {
        let (mut network, samples) = (graph.network.clone(), graph.samples(6, 7));
        let copy = Network::<f64>::from_bytes(&network.to_bytes().unwrap()).unwrap();
        assert!(
            copy == network
                && copy.forward(&samples).unwrap() == network.forward(&samples).unwrap(),
            "{network}"
        );

        let targets = random_matrix(network.outputs(), 6, 8);
        let data = Dataset::from_columns(&samples, &targets).unwrap();
        let trainer =
            |epochs| Trainer::new(MeanSquaredError, Adam::new(0.01)).batch_size(4).epochs(epochs);
        let (mut first, mut whole) = (trainer(1), network.clone());
        trainer(2).fit(&mut whole, &data).unwrap();
        first.fit(&mut network, &data).unwrap();
        let checkpoint =
            Checkpoint::from_bytes(&first.checkpoint(&network).unwrap().to_bytes().unwrap())
                .unwrap();
        let mut second = trainer(2);
        let mut restored = second.restore(checkpoint).unwrap();
        second.resume(&mut restored, &data).unwrap();
        assert!(restored == whole, "{network}");
    }
}

#[cfg(feature = "onnx")]
#[test]
fn any_graph_comes_back_from_onnx() {
    for graph in graphs(300) {
        let (network, samples) = (&graph.network, graph.samples(3, 7));
        let copy = Network::<f64>::from_onnx(&network.to_onnx().unwrap())
            .unwrap_or_else(|error| panic!("{error}, for {network}"));
        // ONNX holds a normalisation's epsilon as an `f32`.
        assert_near(
            copy.forward(&samples).unwrap().as_slice(),
            network.forward(&samples).unwrap().as_slice(),
            1e-6,
            network,
        );
    }
}
