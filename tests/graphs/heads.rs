//! A loss for each head.

use perceptra::{Conflict, prelude::*};

use crate::support::random_matrix;
use crate::{assert_near, build};

/// A run of `record.py`: two batches of five samples, in turn.
#[derive(serde::Deserialize)]
pub struct Recorded {
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
    start: Vec<f64>,
    losses: Vec<f64>,
    end: Vec<f64>,
}

impl Recorded {
    pub fn new(name: &str) -> Self {
        serde_json::from_str::<std::collections::HashMap<String, Self>>(include_str!(
            "pytorch.json"
        ))
        .unwrap()
        .remove(name)
        .unwrap()
    }

    pub fn assert_followed(
        &self,
        mut network: Network<f64>,
        mut trainer: Trainer<'_, f64>,
        data: &Dataset<'_, f64>,
    ) {
        network.set_parameters(&self.start).unwrap();
        let batches = [0, 5].map(|first| data.subset(&Vec::from_iter(first..first + 5)).unwrap());
        let losses: Vec<_> =
            (0..100).map(|step| trainer.step(&mut network, &batches[step % 2]).unwrap()).collect();
        assert_near(
            &Vec::from_iter(losses.into_iter().step_by(11)),
            &self.losses,
            1e-9,
            &"the losses",
        );
        assert_near(network.parameters().as_slice(), &self.end, 1e-9, &"the parameters");
    }
}

#[test]
fn a_residual_network_with_two_heads_follows_pytorch() {
    let network = build(
        Network::builder(3)
            .layer(4, Identity)
            .residual(|block| block.layer_norm().layer(6, Relu).layer(4, Identity))
            .residual(|block| block.rms_norm().layer(6, Gelu).layer(4, Identity))
            .head("action", |head| head.layer(3, Softmax))
            .head("value", |head| head.layer(1, Tanh)),
    );
    let loss = HeadLosses::new(&network).head("value", MeanSquaredError, 0.5).head(
        "action",
        CrossEntropy,
        1.0,
    );
    let run = Recorded::new("residual");
    run.assert_followed(
        network,
        Trainer::new(loss, Adam::new(0.01)),
        &Dataset::from_slice(&run.inputs, 3, &run.targets).unwrap(),
    );
}

fn three_heads() -> Network<f64> {
    build(
        Network::builder(2)
            .layer(5, Tanh)
            .head("class", |head| head.layer(3, Softmax))
            .head("flag", |head| head.layer(1, Sigmoid))
            .head("size", |head| head.layer(2, Identity)),
    )
}

fn three_losses(network: &Network<f64>) -> HeadLosses<'static> {
    HeadLosses::new(network)
        .head("class", CrossEntropy, 2.0)
        .head("flag", BinaryCrossEntropy, 1.0)
        .head("size", MeanSquaredError, 0.25)
}

#[test]
fn the_sum_is_that_of_the_formulas_in_either_form_of_targets() {
    let (network, x) = (three_heads(), [0.3, -0.8]);
    let (loss, y) = (three_losses(&network), network.forward(&x).unwrap());
    let expected = -2.0 * y[2].ln() - (1.0 - y[3]).ln()
        + 0.25 * ((y[4] - 1.5).powi(2) + (y[5] + 1.0).powi(2)) / 2.0;
    for targets in [&[2.0, 0.0, 1.5, -1.0][..], &[0.0, 0.0, 1.0, 0.0, 1.5, -1.0]] {
        let (value, gradients) = network.backward(&x, targets, &loss).unwrap();
        assert_near(&[value, loss.value(&y, targets)], &[expected; 2], 1e-12, &"the loss");
        assert!(check_gradients(&network, &x, targets, &loss).unwrap().passed());
        let mut by_outputs = [0.0; 6];
        loss.gradient(&y, targets, &mut by_outputs);
        assert_near(
            network.backward_from(&x, &by_outputs).unwrap().parameters().as_slice(),
            gradients.parameters().as_slice(),
            1e-12,
            &"the gradient",
        );
    }
}

#[test]
fn a_head_without_a_loss_or_a_target_is_not_trained() {
    let network = three_heads();
    let missing = WithMissing(&[f64::NAN, 1.0, f64::NAN, f64::NAN]);
    let alone = HeadLosses::new(&network).head("flag", BinaryCrossEntropy, 1.0);
    for gradients in [
        network.backward(&[0.3, 0.1], &missing, &three_losses(&network)),
        network.backward(&[0.3, 0.1], &[1], &alone),
    ] {
        let is_trained = |layer: &perceptra::LayerGradients<f64>| layer.weights().norm() > 0.0;
        assert_eq!(
            Vec::from_iter(gradients.unwrap().1.layers().iter().map(is_trained)),
            [true, false, true, false]
        );
    }
}

#[test]
fn only_the_heads_of_quantities_are_scaled_and_folds_are_scored_alike() {
    let (mut network, inputs) = (three_heads(), random_matrix::<f64>(2, 200, 0));
    let targets = DMatrix::from_fn(4, 200, |row, at| {
        let (a, b) = (inputs[(0, at)], inputs[(1, at)]);
        [f64::from(a > 0.0) + f64::from(b > 0.0), f64::from(a > b), 5000.0 + 900.0 * a, 1e-3 * b]
            [row]
    });
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let mut trainer =
        Trainer::new(three_losses(&network), Lbfgs::new()).l2(1e-5).scale_targets().epochs(400);
    assert!(trainer.cross_validate(&network, &data, 2).unwrap().iter().all(|fold| fold.loss < 1.0));
    trainer.fit(&mut network, &data).unwrap();
    assert_eq!(network.output_scaling().unwrap().deviation()[..4], [1.0; 4]);
    let y = network.forward(&[0.6, -0.5]).unwrap();
    assert!(
        y[1] > 0.9 && y[3] > 0.9 && (y[4] - 5540.0).abs() < 90.0 && (y[5] + 5e-4).abs() < 1e-4,
        "{y:?}"
    );
}

#[test]
fn what_one_head_lacks_changes_no_other() {
    let mut start = build(
        Network::<f64>::builder(1)
            .without_bias()
            .head("a", |head| head.layer(1, Identity))
            .head("b", |head| head.layer(1, Identity)),
    );
    start.set_parameters(&[0.0, 1.0]).unwrap();
    let first = || HeadLosses::new(&start).head("a", MeanSquaredError, 1.0);
    let step = |loss: HeadLosses<'_>, data: Dataset<'_, f64>, l2| {
        let mut network = start.clone();
        (
            Trainer::new(loss, Sgd::new(0.125)).l2(l2).step(&mut network, &data).unwrap(),
            network.parameters(),
        )
    };
    let missing = WithMissing(&[1.0, f64::NAN]);
    let lacks_target = step(
        first().head("b", MeanSquaredError, 1.0),
        Dataset::from_slice(&[1.0], 1, &missing).unwrap(),
        0.0,
    );
    let lacks_loss = step(first(), Dataset::from_slice(&[1.0], 1, &[1.0]).unwrap(), 0.5);
    assert_eq!([lacks_target, lacks_loss], [(); 2].map(|()| (1.0, dvector![0.25, 1.0])));
}

#[test]
fn levenberg_marquardt_weighs_the_heads() {
    // Both heads give the same value, so the best is the weighted mean of their targets.
    let mut network = build(
        Network::<f64>::builder(1).layer(1, Identity).head("a", |head| head).head("b", |head| head),
    );
    let loss =
        HeadLosses::new(&network).head("a", MeanSquaredError, 3.0).head("b", MeanSquaredError, 1.0);
    Trainer::new(loss, LevenbergMarquardt::new())
        .fit(&mut network, &Dataset::from_slice(&[1.0], 1, &[0.0, 8.0]).unwrap())
        .unwrap();
    assert_near(&network.forward(&[1.0]).unwrap(), &[2.0; 2], 1e-6, &network);
}

#[test]
fn losses_and_targets_that_do_not_fit_are_named() {
    let network = three_heads();
    let error = |loss: HeadLosses<'_>, targets: &[f64]| {
        network.backward(&[0.0, 0.0], targets, &loss).unwrap_err()
    };
    let (all, none) = (|| three_losses(&network), || HeadLosses::new(&network));
    assert!(matches!(error(all(), &[0.0; 5]), Error::HeadTargets { expected: [4, 6], found: 5 }));
    assert!(matches!(
        error(all(), &[3.0, 0.0, 0.0, 0.0]),
        Error::LabelOutOfRange { label: 3, classes: 3, .. }
    ));
    assert!(matches!(
        error(all(), &[0.5, 0.0, 0.0, 0.0]),
        Error::InvalidData { what: "class", .. }
    ));
    assert!(matches!(
        error(all(), &[-1.0, 0.0, 0.0, 0.0]),
        Error::InvalidData { what: "class", .. }
    ));
    assert!(matches!(
        error(all(), &[0.0, 2.0, 0.0, 0.0]),
        Error::InvalidData { what: "target", .. }
    ));
    assert!(matches!(error(all().head("sise", Poisson, 1.0), &[0.0]), Error::UnknownName { .. }));
    assert!(matches!(error(all().head("size", Poisson, 1.0), &[0.0]), Error::RepeatedName { .. }));
    assert!(matches!(
        error(none().head("size", Poisson, -1.0), &[0.0]),
        Error::InvalidSetting { .. }
    ));
    assert!(matches!(error(none(), &[0.0]), Error::Incompatible(Conflict::HeadLosses)));
    assert!(matches!(
        error(none().head("flag", Poisson, 1.0), &[0.0]),
        Error::Incompatible(Conflict::LastActivation { .. })
    ));
    let other = build(Network::<f64>::builder(2).head("size", |head| head.layer(2, Identity)));
    assert!(matches!(
        other.backward(&[0.0; 2], &[0.0; 4], &all()),
        Err(Error::DifferentArchitecture { what: "heads" })
    ));
}
