//! Optimisers that see a layer's weights whole.

use perceptra::optim::{Step, WeightMatrix};
use perceptra::prelude::*;

use crate::counting::usage_of;
use crate::heads::Recorded;
use crate::support::{random_matrix, random_network};
use crate::{assert_near, build, with_threads};

#[test]
fn muon_follows_pytorch() {
    let network = build(
        Network::builder(3)
            .residual(|block| block.layer(13, Tanh).layer(4, Tanh).layer(3, Identity))
            .layer(1, Identity),
    );
    let (run, trainer) =
        (Recorded::new("muon"), Trainer::new(MeanSquaredError, Muon::new(0.01).weight_decay(0.1)));
    run.assert_followed(
        network,
        trainer,
        &Dataset::from_slice(&run.inputs, 3, &run.targets).unwrap(),
    );
}

#[test]
fn a_step_of_muon_has_singular_values_near_one_in_single_precision() {
    for [inputs, outputs] in [[20, 70], [70, 20], [40, 3], [1, 9]] {
        let mut network = random_network::<f32>(&[inputs, outputs, 1], Relu, 0);
        let (before, mut gradients) =
            (network.layers()[0].weights().into_owned(), Gradients::zeros(&network));
        gradients
            .set_parameters(random_matrix(network.parameter_count(), 1, 1).as_slice())
            .unwrap();
        Trainer::without_loss(Muon::new(5.0).weight_decay(0.0))
            .apply(&mut network, &gradients)
            .unwrap();
        let step = (before - network.layers()[0].weights()) / (inputs.max(outputs) as f32).sqrt();
        assert!(step.singular_values().iter().all(|value| (0.65..1.25).contains(value)));
        assert!(step.dot(&gradients.layers()[0].weights()) > 0.0);
    }
}

#[test]
fn muon_keeps_frozen_weights_its_bits_and_its_memory() {
    let (inputs, targets) = (random_matrix::<f32>(90, 64, 0), random_matrix(2, 64, 1));
    let (data, start) = (
        Dataset::from_columns(&inputs, &targets).unwrap(),
        random_network(&[90, 100, 100, 100, 2], Relu, 0),
    );
    let run = || {
        let frozen = [Selection::Layer(1), Selection::Weight { layer: 0, output: 2, input: 3 }];
        let (mut network, mut trainer) =
            (start.clone(), Trainer::new(MeanSquaredError, Muon::new(0.01)).freeze(frozen));
        (0..20).for_each(|_| _ = trainer.step(&mut network, &data).unwrap());
        (usage_of(|| _ = trainer.step(&mut network, &data).unwrap()).calls, network)
    };
    let (calls, network) = with_threads(1, run);
    let [before, after] = [&start, &network].map(|network| network.layers()[0].weights());
    assert!(calls == 0 && network.layers()[1] == start.layers()[1]);
    assert!(before[(2, 3)] == after[(2, 3)] && before[(2, 4)] != after[(2, 4)]);
    assert!(with_threads(3, run).1 == network);
}

/// Adam through the provided `update_matrix`, or with weights that are no numbers.
struct ByMatrix(bool);

impl Optimizer for ByMatrix {
    fn rate(&self) -> f64 {
        0.01
    }
    fn slots(&self) -> usize {
        2
    }
    fn update(&self, step: Step, parameter: f64, gradient: f64, state: &mut [f64]) -> f64 {
        Adam::new(0.01).update(step, parameter, gradient, state)
    }
    fn takes_matrix(&self, _: usize, _: bool) -> bool {
        true
    }
    fn update_matrix(&self, step: Step, mut matrix: WeightMatrix<'_>) {
        if self.0 {
            Adam::new(0.01).update_matrix(step, matrix)
        } else {
            matrix.weights[0] = f64::NAN
        }
    }
}

#[test]
fn a_whole_matrix_gets_its_state_clipping_and_penalties_and_stays_finite() {
    let (inputs, targets) = (random_matrix::<f64>(30, 9, 0), random_matrix(2, 9, 1));
    let (data, start) =
        (Dataset::from_columns(&inputs, &targets).unwrap(), random_network(&[30, 20, 2], Tanh, 0));
    let fit = |optimizer: Box<dyn Optimizer>| {
        let mut network = start.clone();
        (
            Trainer::new(MeanSquaredError, optimizer)
                .clip_norm(0.1)
                .l1(0.01)
                .l2(0.1)
                .epochs(5)
                .fit(&mut network, &data),
            network,
        )
    };
    assert_near(
        fit(Box::new(ByMatrix(true))).1.parameters().as_slice(),
        fit(Box::new(Adam::new(0.01))).1.parameters().as_slice(),
        1e-12,
        &start,
    );
    let (outcome, network) = fit(Box::new(ByMatrix(false)));
    assert!(
        matches!(outcome, Err(Error::Diverged { step: 1 }))
            && network.layers()[0].weights() == start.layers()[0].weights()
    );
}
