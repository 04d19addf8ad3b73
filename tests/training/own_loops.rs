//! A kept pass, and a trainer's gradient without its update.

use perceptra::prelude::*;

use crate::support::{assert_close, random_matrix, random_network};
use crate::{assert_refused, line, sorted_classes, squares};

/// With everything that a pass must go back through.
fn dropping() -> Network<f64> {
    let builder =
        Network::builder(4).layer(19, Tanh).dropout(0.3).layer(9, Relu).layer_norm().dropout(0.2);
    let mut network = builder.layer(3, Softmax).build(&mut StdRng::seed_from_u64(1)).unwrap();
    network.set_input_scaling(Scaling::new(&[0.5; 4], &[2.0; 4]).ok()).unwrap();
    network
}

#[test]
fn a_pass_with_dropout_agrees_with_finite_differences() {
    let (network, inputs, weights) = (dropping(), random_matrix(4, 70, 2), random_matrix(3, 70, 3));
    let loss = |network: &Network<f64>, inputs: &DMatrix<f64>| {
        network.pass().forward_with_dropout(network, inputs, 5).unwrap().dot(&weights)
    };
    let (mut pass, mut gradients) = (network.pass(), Gradients::zeros(&network));
    assert_ne!(
        pass.forward_with_dropout(&network, &inputs, 5).unwrap(),
        &network.forward(&inputs).unwrap()
    );
    pass.backward_with_inputs(&network, &weights, &mut gradients).unwrap();

    let (by_parameters, by_inputs) =
        (random_matrix::<f64>(network.parameter_count(), 1, 4), random_matrix::<f64>(4, 70, 5));
    let moved = |step: f64| {
        let mut moved = network.clone();
        moved.set_parameters((network.parameters() + &by_parameters * step).as_slice()).unwrap();
        [loss(&moved, &inputs), loss(&network, &(&inputs + &by_inputs * step))]
    };
    let found =
        [gradients.parameters().dot(&by_parameters.column(0)), gradients.inputs().dot(&by_inputs)];
    for (found, (after, before)) in found.into_iter().zip(moved(1e-7).into_iter().zip(moved(-1e-7)))
    {
        assert!((found - (after - before) / 2e-7).abs() < 1e-6 * found.abs(), "{found}");
    }

    // The other ways back give the same, and leave nothing stale.
    assert_eq!(pass.input_gradient(&network, &weights).unwrap(), gradients.inputs());
    let both = gradients.parameters();
    pass.backward(&network, &weights, &mut gradients).unwrap();
    assert_eq!((gradients.parameters(), gradients.inputs().ncols()), (both, 0));
}

#[test]
fn a_pass_follows_batches_and_networks_of_any_size() {
    let mut pass = line::<f32>(1.0).pass();
    for (seed, (widths, samples)) in (0..).zip([
        (&[3, 40, 2][..], 200),
        (&[50, 13, 13, 1], 7),
        (&[3, 40, 2], 0),
        (&[17, 130, 6], 300),
    ]) {
        let network = random_network::<f32>(widths, Silu, seed);
        let (inputs, given) = (
            random_matrix(network.inputs(), samples, 1),
            random_matrix(network.outputs(), samples, 2),
        );
        let mut gradients = Gradients::zeros(&network);
        // Whatever an overflow leaves on the tape must not reach the next pass.
        pass.forward(&network, &inputs.map(|_| f32::NAN)).unwrap();
        pass.backward_with_inputs(&network, &given, &mut gradients).unwrap();
        assert_eq!(pass.forward(&network, &inputs).unwrap(), &network.forward(&inputs).unwrap());
        pass.backward(&network, &given, &mut gradients).unwrap();
        let fresh =
            network.backward_from(&inputs, &given).unwrap_or_else(|_| Gradients::zeros(&network));
        assert_eq!((gradients.parameters(), gradients.norm()), (fresh.parameters(), fresh.norm()));
    }
}

#[test]
fn a_pass_refuses_to_go_back_through_other_weights() {
    let (mut network, other) = (line::<f64>(2.0), line::<f64>(2.0));
    let (mut pass, mut gradients) = (network.pass(), Gradients::zeros(&network));
    assert_refused!(pass.backward(&network, &[1.0], &mut gradients), NoForwardPass);
    pass.forward(&network, &[3.0]).unwrap();
    assert_refused!(pass.input_gradient(&other, &[1.0]), NoForwardPass);
    assert_refused!(pass.backward(&network, &[1.0, 1.0], &mut gradients), Shape { .. });
    assert_refused!(pass.backward(&network, &[f64::NAN], &mut gradients), NonFiniteData { .. });
    assert_refused!(
        pass.backward(&network, &[1.0], &mut Gradients::zeros(&dropping())),
        DifferentArchitecture { .. }
    );
    pass.backward(&network, &[1.0], &mut gradients).unwrap();
    assert_eq!(gradients.parameters(), dvector![3.0]);
    Trainer::without_loss(Sgd::new(0.1)).apply(&mut network, &gradients).unwrap();
    assert_refused!(pass.backward(&network, &[1.0], &mut gradients), NoForwardPass);
}

#[test]
fn gradient_and_apply_make_a_step() {
    let (inputs, labels) = sorted_classes::<f64>();
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let trainer = || {
        let trainer = Trainer::new(CrossEntropy, Adam::new(0.01))
            .class_weights(&[1.0, 2.0, 3.0])
            .l2(0.1)
            .batch_size(150);
        trainer
            .clip_norm(0.5)
            .freeze([Selection::Layer(1), Selection::Bias { layer: 0, output: 2 }])
    };
    let [(mut whole, mut stepped), (mut halves, mut applied)] =
        [(); 2].map(|()| (trainer(), dropping()));
    let mut gradients = Gradients::zeros(&applied);
    for _ in 0..3 {
        assert_eq!(
            halves.gradient(&applied, &data, &mut gradients).unwrap(),
            whole.step(&mut stepped, &data).unwrap()
        );
        halves.apply(&mut applied, &gradients).unwrap();
        assert_eq!(applied, stepped);
    }
    assert_eq!(gradients.layers()[1].weights().norm(), 0.0);
    // Gradients that are to be accumulated each have their own dropout.
    let losses = [(); 2].map(|()| halves.gradient(&applied, &data, &mut gradients).unwrap());
    assert_ne!(losses[0], losses[1]);
}

#[test]
fn a_batch_with_nothing_known_has_no_gradient() {
    let (network, mut trainer) = (line::<f64>(1.0), squares(Sgd::new(0.1)));
    let mut gradients = Gradients::zeros(&network);
    for (target, expected) in [(5.0, [9.0, -12.0]), (f64::NAN, [0.0, 0.0])] {
        let targets = WithMissing([target]);
        let loss = trainer
            .gradient(&network, &Dataset::from_slice(&[2.0], 1, &targets).unwrap(), &mut gradients)
            .unwrap();
        assert_close(&[loss, gradients.parameters()[0]], &expected);
    }
}
