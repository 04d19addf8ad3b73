//! Loops that the caller drives.

use perceptra::prelude::*;

use crate::own_parts::{Adagrad, OwnSoftsign, OwnSquares};
use crate::support::{assert_close, random_matrix, random_network};
use crate::{assert_refused, line, squares};

fn problem() -> (Network<f64>, DMatrix<f64>, DMatrix<f64>) {
    (random_network(&[3, 7, 2], OwnSoftsign, 0), random_matrix(3, 12, 1), random_matrix(2, 12, 2))
}

fn trainer(own_parts: bool) -> Trainer<'static, f64> {
    let trainer =
        if own_parts { Trainer::new(OwnSquares, Adagrad(0.1)) } else { squares(AdamW::new(0.02)) };
    trainer.schedule(Schedule::cosine(0.2)).l2(0.01).clip_norm(0.3)
}

#[test]
fn steps_over_a_stream_of_batches_equal_a_fit() {
    let (_, inputs, targets) = problem();
    let layers = Network::builder(3).layer(7, OwnSoftsign).dropout(0.3).layer(2, Identity);
    for own_parts in [false, true] {
        let mut fitted = layers.build(&mut StdRng::seed_from_u64(0)).unwrap();
        let mut stepped = fitted.clone();
        let mut fitter = trainer(own_parts).batch_size(4).shuffle(false).epochs(5);
        fitter.fit(&mut fitted, &Dataset::from_columns(&inputs, &targets).unwrap()).unwrap();

        let mut trainer = trainer(own_parts).epochs(15);
        for first in [0, 4, 8].repeat(5) {
            let batch = (inputs.columns(first, 4), targets.columns(first, 4));
            trainer
                .step(&mut stepped, &Dataset::from_columns(&batch.0, &batch.1).unwrap())
                .unwrap();
        }
        assert_eq!(stepped.parameters(), fitted.parameters());
    }
}

#[test]
fn accumulated_gradients_equal_one_large_batch() {
    let (start, inputs, targets) = problem();
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    for own_parts in [false, true] {
        let (mut whole, mut pieced) = (start.clone(), start.clone());
        trainer(own_parts).epochs(10).fit(&mut whole, &data).unwrap();
        let mut trainer = trainer(own_parts).epochs(10);
        for _ in 0..10 {
            let mut total = Gradients::zeros(&pieced);
            for (first, len) in [(0, 5), (5, 7)] {
                let (x, y) = (inputs.columns(first, len), targets.columns(first, len));
                let (_, part) = pieced.backward(&x, &y, &MeanSquaredError).unwrap();
                total.accumulate(&part, len as f64 / 12.0).unwrap();
            }
            trainer.apply(&mut pieced, &total).unwrap();
        }
        assert_close(&pieced.parameters(), whole.parameters().as_slice());
    }
}

#[test]
fn backward_from_an_output_gradient_matches_finite_differences() {
    let (_, inputs, slopes) = problem();
    for last in [Identity.into(), Sigmoid.into(), Softmax.into(), AnyActivation::from(LogSoftmax)] {
        let layers = Network::builder(3).layer(7, OwnSoftsign).layer_norm().layer(2, last);
        let mut network = layers.build(&mut StdRng::seed_from_u64(0)).unwrap();
        network.set_input_scaling(Scaling::new(&[0.1, 0.2, 0.3], &[2.0, 0.5, 1.5]).ok()).unwrap();
        network.set_output_scaling(Scaling::new(&[5.0, -5.0], &[3.0, 0.2]).ok()).unwrap();
        let gradients = network.backward_from(&inputs, &slopes).unwrap();

        // The slope along one random direction through all parameters and inputs.
        let by_parameters = random_matrix::<f64>(network.parameter_count(), 1, 3);
        let by_inputs = random_matrix::<f64>(3, 12, 4);
        let along = |distance: f64| {
            let mut moved = network.clone();
            moved
                .set_parameters((network.parameters() + &by_parameters * distance).as_slice())
                .unwrap();
            moved.forward(&(&inputs + &by_inputs * distance)).unwrap().dot(&slopes)
        };
        let slope = gradients.parameters().dot(&by_parameters) + gradients.inputs().dot(&by_inputs);
        assert!((slope - (along(1e-6) - along(-1e-6)) / 2e-6).abs() < 1e-6);
    }
}

#[test]
fn two_chained_networks_train_like_one() {
    let (mut whole, inputs, targets) = problem();
    let [mut first, mut second] =
        [0, 1].map(|at| Network::new([whole.layers()[at].clone()]).unwrap());
    let [mut of_whole, mut of_first, mut of_second] = [(); 3].map(|()| squares(Adam::new(0.02)));
    for _ in 0..20 {
        of_whole.step(&mut whole, &Dataset::from_columns(&inputs, &targets).unwrap()).unwrap();
        let middle = first.forward(&inputs).unwrap();
        let (_, later) = second.backward(&middle, &targets, &MeanSquaredError).unwrap();
        let earlier = first.backward_from(&inputs, later.inputs()).unwrap();
        of_first.apply(&mut first, &earlier).unwrap();
        of_second.apply(&mut second, &later).unwrap();
    }
    assert_close(
        first.parameters().iter().chain(&second.parameters()),
        whole.parameters().as_slice(),
    );
}

#[test]
fn flat_gradients_line_up_with_flat_parameters() {
    let layers =
        Network::<f64>::builder(3).layer(5, Tanh).layer_norm().layer(2, Identity).without_bias();
    let mut network = layers.build(&mut StdRng::seed_from_u64(0)).unwrap();
    let numbered = DVector::from_fn(15 + 3 * 5 + 10, |at, _| at as f64);
    network.set_parameters(numbered.as_slice()).unwrap();
    let first = &network.layers()[0];
    assert_eq!((first.weights()[(1, 2)], first.bias().unwrap()[0]), (11.0, 15.0));
    assert_eq!(first.layer_norm().map(|norm| (norm.gain[0], norm.shift[0])), Some((20.0, 25.0)));

    let mut gradients = Gradients::zeros(&network);
    gradients.set_parameters(numbered.as_slice()).unwrap();
    squares(Sgd::new(0.25)).apply(&mut network, &gradients).unwrap();
    assert_eq!(network.parameters(), numbered * 0.75);
}

#[test]
fn a_soft_update_moves_part_of_the_way() {
    let [mut target, source] = [0, 1].map(|seed| random_network::<f64>(&[3, 7, 2], Tanh, seed));
    let expected = target.parameters() * 0.9 + source.parameters() * 0.1;
    target.soft_update(&source, 0.1).unwrap();
    assert_close(&target.parameters(), expected.as_slice());
    target.soft_update(&source, 1.0).unwrap();
    assert_eq!(target.parameters(), source.parameters());
    assert_refused!(target.soft_update(&source, 1.5), InvalidSetting { .. });
    assert_refused!(target.soft_update(&line(1.0), 0.5), DifferentArchitecture { .. });
}

#[test]
fn frozen_parameters_escape_decay_and_do_not_count_in_clipping() {
    for trainer in [
        squares(Sgd::new(1.0).weight_decay(0.5)),
        squares(crate::own_parts::Disguised(Sgd::new(1.0).weight_decay(0.5))),
    ] {
        let layer = Layer::new(dmatrix![8.0, 8.0], dvector![8.0], Identity).unwrap();
        let mut network = Network::new([layer]).unwrap();
        let mut gradients = Gradients::zeros(&network);
        gradients.set_parameters(&[100.0, 3.0, 4.0]).unwrap();
        trainer
            .freeze([Selection::Weight { layer: 0, output: 0, input: 0 }])
            .clip_norm(1.0)
            .apply(&mut network, &gradients)
            .unwrap();
        assert_close(&network.parameters(), &[8.0, 4.0 - 0.6, 8.0 - 0.8]);
    }
}

#[test]
fn training_only_some_parameters_freezes_all_others() {
    // Layer 0 has parameters 0 to 159, with its normalisation. Layer 1 is stored transposed, and
    // has 160 to 225. Layer 2 has 226 to 228.
    let builder = Network::<f64>::builder(2).layer(32, Tanh).layer_norm().layer(2, Tanh);
    let start = builder.layer(1, Identity).build(&mut StdRng::seed_from_u64(0)).unwrap();
    let mut ones = Gradients::zeros(&start);
    ones.set_parameters(&[1.0; 229]).unwrap();
    let moved = |mut trainer: Trainer<'_, f64>| -> Vec<usize> {
        let mut network = start.clone();
        trainer.apply(&mut network, &ones).unwrap();
        (0..229).filter(|&at| network.parameters()[at] != start.parameters()[at]).collect()
    };
    let trainer = || squares(Sgd::new(1.0));
    let bias = Selection::Bias { layer: 0, output: 3 };
    let some = [bias, Selection::Weight { layer: 1, output: 1, input: 5 }, Selection::Layer(2)];
    assert_eq!(moved(trainer().train_only(some)), [67, 171, 226, 227, 228]);
    assert_eq!(moved(trainer().freeze([bias]).train_only(some)), [171, 226, 227, 228]);
    assert_eq!(moved(trainer().train_only(some).train_only([Selection::Layer(0)])), [67]);
    assert!(moved(trainer().train_only([])).is_empty());
}

#[test]
fn a_trainer_without_a_loss_takes_gradients_and_refuses_data() {
    let data = Dataset::from_slice(&[1.0, 2.0], 1, &[0.0, 0.0]).unwrap();
    let trainer = || Trainer::without_loss(Sgd::new(1.0).momentum(0.5));
    let (mut first, mut network) = (trainer(), line::<f64>(0.0));
    let one = network.backward_from(&[1.0], &[1.0]).unwrap();
    first.apply(&mut network, &one).unwrap();
    for outcome in [
        first.step(&mut network, &data).map(drop),
        first.fit(&mut network, &data).map(drop),
        first.resume(&mut network, &data).map(drop),
        first.cross_validate(&network, &data, 2).map(drop),
    ] {
        assert_eq!(
            outcome.unwrap_err().to_string(),
            "a trainer without a loss cannot be used with data: give it a loss, or give `apply` the gradients"
        );
    }
    // The momentum outlives the refusals and a checkpoint: the steps are 1 and 1.5.
    let mut second = trainer();
    let mut network = second.restore(first.checkpoint(&network).unwrap()).unwrap();
    second.apply(&mut network, &one).unwrap();
    assert_eq!(network.parameters()[0], -2.5);
}

#[test]
fn single_steps_refuse_what_they_cannot_do() {
    let (data, mut network) = (Dataset::from_slice(&[1.0], 1, &[1]).unwrap(), line::<f64>(0.0));
    let trainer = || squares(Sgd::new(0.1));
    for mut trainer in [
        trainer().early_stopping(3),
        trainer().validation_split(0.2),
        trainer().balance_classes(),
        trainer().schedule(Schedule::cosine(0.0)),
    ] {
        assert_refused!(trainer.step(&mut network, &data), Incompatible { .. });
    }
    let (mut trainer, mut other) = (trainer(), random_network(&[1, 2, 1], Tanh, 0));
    trainer.step(&mut network, &data).unwrap();
    assert_refused!(trainer.step(&mut other, &data), DifferentArchitecture { .. });
    assert_refused!(
        trainer.apply(&mut network, &Gradients::zeros(&other)),
        DifferentArchitecture { .. }
    );
    assert_refused!(network.backward_from(&[1.0], &[1.0, 2.0]), Shape { .. });
    assert_refused!(network.backward_from(&[1.0], &[f64::NAN]), NonFiniteData { .. });

    let before = network.parameters();
    let overflowed = network.backward_from(&[1e200], &[1e200]).unwrap();
    assert_refused!(trainer.apply(&mut network, &overflowed), Diverged { step: 2 });
    assert_eq!(network.parameters(), before);
}
