//! Values that overflow, saturate or get lost in a careless formula.

mod support;

use approx::assert_relative_eq;
use perceptra::{Float, prelude::*};
use support::{all_activations, assert_close, pass_through, random_matrix, random_network, values};

in_both_precisions!(
    nan_reaches_the_output,
    softmax_of_large_logits,
    saturated_probabilities,
    nothing_is_squashed_twice,
    outputs_do_not_depend_on_the_batch
);

#[test]
fn relu_keeps_nan() {
    let outputs = pass_through::<f32>(1, Relu).forward(&dmatrix![f32::NAN, -1.0, 2.0]).unwrap();
    assert!(outputs[0].is_nan() && outputs[1] == 0.0 && outputs[2] == 2.0);
    assert!(Relu.value(f64::NAN).is_nan());
}

fn nan_reaches_the_output<T: Float>() {
    let nan = values::<T>(&[f64::NAN])[0];
    let all_nan = |outputs: &[T]| outputs.iter().all(|value| value.partial_cmp(value).is_none());
    // Between them, these shapes take every product: tiny, dense, zero-skipping and by dots.
    for (activation, widths) in all_activations().flat_map(|activation| {
        [[2, 3, 2], [200, 130, 1], [40, 3, 40]].map(|widths| (activation.clone(), widths))
    }) {
        let builder =
            Network::<T>::builder(widths[0]).layer(widths[1], Relu).layer(widths[2], activation);
        let network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
        let mut batch = DMatrix::zeros(widths[0], 40);
        batch[(1, 7)] = nan;
        let (sample, outputs) = (batch.column(7), network.forward(&batch).unwrap());
        assert!(all_nan(outputs.column(7).as_slice()), "{network}");
        assert!(outputs.remove_column(7).iter().all(|value| value.is_finite()), "{network}");
        assert!(all_nan(network.forward(&sample).unwrap().as_slice()), "{network}");
        assert!(all_nan(network.predictor().predict(sample.as_slice()).unwrap()), "{network}");
        let mut flat = [(); 2].map(|()| DMatrix::zeros(widths[2], 40));
        network.forward_into(batch.as_slice(), flat[0].as_mut_slice()).unwrap();
        network.predictor().predict_into(batch.as_slice(), flat[1].as_mut_slice()).unwrap();
        assert!(flat.iter().all(|outputs| all_nan(outputs.column(7).as_slice())), "{network}");
        assert!(all_nan(network.trace(&sample).unwrap().outputs.as_slice()), "{network}");
    }
}

#[test]
fn an_infinite_input_saturates_without_spoiling_later_layers() {
    let network = random_network::<f32>(&[1, 20, 1], Tanh, 0);
    assert_eq!(network.forward(&[f32::INFINITY]).unwrap(), network.forward(&[1e30]).unwrap());
}

#[test]
fn a_batch_of_nan_leaves_nothing_behind_for_the_next() {
    let networks =
        [[40, 33, 5, 3], [13, 3, 70, 1]].map(|widths| random_network::<f32>(&widths, Tanh, 0));
    for (one, other) in [(0, 1), (1, 0)].map(|(one, other)| (&networks[one], &networks[other])) {
        let inputs = random_matrix(other.inputs(), 50, 0);
        let expected = other.trace(&inputs).unwrap().outputs;
        one.forward(&DMatrix::repeat(one.inputs(), 64, f32::NAN)).unwrap();
        assert_eq!(other.forward(&inputs).unwrap(), expected);
    }
}

#[test]
fn softplus_does_not_overflow() {
    fn value_and_slope<T: Float>(z: T) -> (T, T) {
        let network = pass_through::<T>(1, Softplus);
        (
            network.forward(&[z]).unwrap()[0],
            network.backward_from(&[z], &[T::one()]).unwrap().inputs()[0],
        )
    }
    assert_eq!(value_and_slope(120.0_f32), (120.0, 1.0));
    assert_eq!(value_and_slope(800.0_f64), (800.0, 1.0));
    assert_relative_eq!(
        value_and_slope(-30.0_f64).0,
        9.35762296884e-14,
        epsilon = 0.0,
        max_relative = 1e-9
    );
    assert_relative_eq!(
        value_and_slope(-30.0_f32).0,
        9.357623e-14,
        epsilon = 0.0,
        max_relative = 1e-5
    );
}

#[test]
fn no_activation_or_slope_overflows() {
    for activation in all_activations().filter(|activation| activation.name() != "exp") {
        let (network, inputs) =
            (pass_through::<f32>(1, activation), dmatrix![-1e30, -200.0, -88.0, 88.0, 200.0, 1e30]);
        let slopes = network.backward_from(&inputs, &DMatrix::repeat(1, 6, 1.0)).unwrap();
        assert!(
            network
                .forward(&inputs)
                .unwrap()
                .iter()
                .chain(slopes.inputs())
                .all(|value| value.is_finite()),
            "{network}"
        );
    }
}

fn softmax_of_large_logits<T: Float>() {
    let outputs =
        pass_through::<T>(3, Softmax).forward(&values(&[1000.0, 1001.0, 1002.0])).unwrap();
    assert_close(&outputs, &[0.0900305732, 0.2447284711, 0.6652409558]);
}

fn saturated_probabilities<T: Float>() {
    let cases = [
        (40.0, 0.0, 40.0, 1.0),
        (-200.0, 1.0, 200.0, -1.0),
        (3.0, 1.0, 0.0485873515737, -0.0474258731776),
    ];
    for network in [pass_through::<T>(1, Sigmoid), pass_through(1, Identity)] {
        for (logit, target, loss, slope) in cases {
            let (found, gradients) = network
                .backward(&values(&[logit]), &values::<T>(&[target]), &BinaryCrossEntropy)
                .unwrap();
            assert_close([&nalgebra::convert(found), &gradients.inputs()[0]], &[loss, slope]);
        }
    }
    let (loss, gradients) = pass_through::<T>(2, Softmax)
        .backward(&values(&[300.0, -300.0]), &[1], &CrossEntropy)
        .unwrap();
    assert_close([&loss], &[600.0]);
    assert_close(gradients.inputs(), &[1.0, -1.0]);
}

fn nothing_is_squashed_twice<T: Float>() {
    let logits = values::<T>(&[8.0, 0.0, 0.0]);
    let data = Dataset::from_columns(&logits, &[0]).unwrap();
    for mut network in
        [pass_through::<T>(3, Softmax), pass_through(3, LogSoftmax), pass_through(3, Identity)]
    {
        let from_probabilities =
            network.backward(&logits, &values::<T>(&[1.0, 0.0, 0.0]), &CrossEntropy).unwrap().0;
        assert_close([&nalgebra::convert::<_, T>(from_probabilities)], &[0.000670700286]);
        let epoch = Trainer::new(CrossEntropy, Sgd::new(0.0))
            .validation(&data)
            .epochs(1)
            .fit(&mut network, &data)
            .unwrap()
            .history[0];
        for loss in [
            epoch.loss,
            epoch.validation_loss.unwrap(),
            network.loss(&data, &CrossEntropy).unwrap(),
        ] {
            assert_relative_eq!(
                loss,
                0.000670700286,
                max_relative = if size_of::<T>() == 4 { 1e-5 } else { 1e-9 }
            );
        }
    }
}

fn outputs_do_not_depend_on_the_batch<T: Float>() {
    let network = pass_through::<T>(2, Softmax);
    let pair = DMatrix::from_vec(2, 2, values(&[1.0, 2.0, 3.0, 0.0]));
    let together = network.forward(&pair).unwrap();
    assert_close(&together, &[0.2689414214, 0.7310585786, 0.9525741268, 0.0474258732]);
    assert_eq!(network.forward(&pair.column(1)).unwrap(), together.column(1));
    let mut crowd = random_matrix::<T>(2, 1002, 0);
    crowd.columns_mut(500, 2).copy_from(&pair);
    assert_eq!(network.forward(&crowd).unwrap().columns(500, 2), together);
}

#[test]
fn layer_normalisation_survives_any_scale_and_offset() {
    fn normalised<T: Float>(sums: [f64; 3]) -> Vec<T> {
        let layer = pass_through::<T>(3, Identity).layers()[0].clone();
        let layer = layer.with_layer_norm(DVector::repeat(3, T::one()), DVector::zeros(3), 1e-12);
        Network::new([layer.unwrap()]).unwrap().forward(&values(&sums)).unwrap()
    }
    let end = 1.5_f64.sqrt();
    for size in [1e20, 3e38] {
        assert_close(&normalised::<f32>([size, -size, 0.0]), &[end, -end, 0.0]);
    }
    for size in [1e160, 1.7e308] {
        assert_close(&normalised::<f64>([size, -size, 0.0]), &[end, -end, 0.0]);
    }
    let third = 0.5_f64.sqrt();
    assert_close(&normalised::<f32>([1e7, 1e7, 1e7 + 1.0]), &[-third, -third, 2.0 * third]);
}

#[test]
fn a_gradients_norm_is_right_at_any_scale() {
    fn norm<T: Float>(unit: f64) -> f64 {
        let mut gradients = Gradients::zeros(&pass_through::<T>(2, Identity));
        gradients.set_parameters(&values(&[3.0 * unit, 0.0, 0.0, 4.0 * unit])).unwrap();
        gradients.norm() / unit
    }
    assert_close(
        &[1e-37, 2e-23, 1e-20, 1e-15, 1.0, 1e19, 5e37].map(norm::<f32>).map(|norm| norm as f32),
        &[5.0; 7],
    );
    assert_close(&[1e-307, 1e-160, 1e-140, 1e160, 3e307].map(norm::<f64>), &[5.0; 5]);
}

#[test]
fn soft_updates_between_equal_networks_change_nothing() {
    let source = support::random_network::<f32>(&[5, 9, 2], Tanh, 0);
    let mut target = source.clone();
    for rate in [1e-6, 0.005, 0.3, 0.9].repeat(1000) {
        target.soft_update(&source, rate).unwrap();
    }
    assert_eq!(target, source);

    let [mut low, high] = [-3e38_f32, 3e38].map(|weight| {
        Network::new([Layer::without_bias(dmatrix![weight], Identity).unwrap()]).unwrap()
    });
    low.soft_update(&high, 0.25).unwrap();
    assert_eq!(low.parameters()[0], -1.5e38);
}

#[test]
fn a_cast_keeps_the_outputs_or_is_refused() {
    let scaling = Scaling::new(&[1.7e9 + 60.0], &[10.0]).unwrap();
    let scaled = |layer: Result<Layer<f64>, Error>, scaling: &Scaling<f64>| {
        let mut network = Network::new([layer.unwrap()]).unwrap();
        network.set_input_scaling(Some(scaling.clone())).unwrap();
        network.cast::<f32>()
    };
    let with_bias = || Layer::new(dmatrix![2.0], dvector![1.0], Identity);
    let outputs = scaled(with_bias(), &scaling).unwrap().forward(&dmatrix![1.7e9, 1.7e9 + 128.0]);
    assert_close(&outputs.unwrap(), &[-11.0, 14.6]);

    let limited = scaling.clone().with_limits(&[1.7e9 + 30.0], &[f64::INFINITY]).unwrap();
    for outcome in [
        scaled(Layer::without_bias(dmatrix![2.0], Identity), &scaling),
        scaled(with_bias(), &limited),
    ] {
        assert!(matches!(outcome, Err(Error::LostPrecision { input: 0, .. })));
    }
}
