//! Cases small enough to check by hand. Gradients and steps were confirmed with PyTorch in `f64`.

mod support;

use approx::assert_abs_diff_eq;
use perceptra::{Float, prelude::*};
use support::{assert_close, values, worked_network};

in_both_precisions!(
    forward,
    a_negative_sum_is_cut_off,
    backward,
    one_descent_step,
    sigmoids_without_biases
);

fn forward<T: Float>() {
    let (network, input) = (worked_network::<T>(), values(&[2.0, 3.0]));
    assert_close(&network.forward(&input).unwrap(), &[1.48, 0.82, -1.02]);
    assert_close(network.predictor().predict(&input).unwrap(), &[1.48, 0.82, -1.02]);
    let trace = network.trace(&input).unwrap();
    assert_close(&trace.layers[0].activations, &[0.2, 1.8]);
    assert_close(&trace.outputs, &[1.48, 0.82, -1.02]);
}

fn a_negative_sum_is_cut_off<T: Float>() {
    // The first hidden sum is 0.1 - 0.9, so only the second neuron's 2.6 reaches the outputs.
    let (input, target) = (values::<T>(&[0.0, 3.0]), values::<T>(&[1.0, 0.0, -1.0]));
    let trace =
        worked_network::<T>().trace_backward(&input, &target, &SumSquaredResiduals).unwrap();
    assert_close(&trace.layers[0].sums, &[-0.8, 2.6]);
    assert_close(&trace.outputs, &[0.7 * 2.6 + 0.1, 0.4 * 2.6 + 0.2, -0.6 * 2.6]);
    let gradients = trace.gradients.unwrap();
    let [hidden, output] = gradients.layers() else { panic!("two layers") };
    let silent = [hidden.weights()[(0, 0)], hidden.weights()[(0, 1)], hidden.bias().unwrap()[0]];
    assert!(silent.iter().chain(&output.weights().column(0)).all(|value| value.is_zero()));
}

fn backward<T: Float>() {
    let (input, target) = (values::<T>(&[2.0, 3.0]), values::<T>(&[1.0, 0.0, -1.0]));
    let (loss, gradients) =
        worked_network::<T>().backward(&input, &target, &SumSquaredResiduals).unwrap();
    let [hidden, output] = gradients.layers() else { panic!("two layers") };
    assert_close(&values::<T>(&[loss]), &[0.9032]);
    assert_close(&hidden.weights().transpose(), &[-0.512, -0.768, 2.704, 4.056]);
    assert_close(hidden.bias().unwrap(), &[-0.256, 1.352]);
    assert_close(&output.weights().transpose(), &[0.192, 1.728, 0.328, 2.952, -0.008, -0.072]);
    assert_close(output.bias().unwrap(), &[0.96, 1.64, -0.04]);
    assert_close(gradients.inputs(), &[-0.6688, 1.1584]);

    let trace =
        worked_network::<T>().trace_backward(&input, &target, &SumSquaredResiduals).unwrap();
    assert_close(trace.layers[0].deltas.as_ref().unwrap(), &[-0.256, 1.352]);
    assert_close(trace.layers[1].deltas.as_ref().unwrap(), &[0.96, 1.64, -0.04]);
}

fn one_descent_step<T: Float>() {
    let (input, target) = (values::<T>(&[2.0, 3.0]), values::<T>(&[1.0, 0.0, -1.0]));
    let data = Dataset::from_columns(&input, &target).unwrap();
    let trainer = || Trainer::new(SumSquaredResiduals, Sgd::new(0.01)).epochs(1);
    let [mut fitted, mut stepped, mut applied] = [(); 3].map(|()| worked_network::<T>());

    assert_abs_diff_eq!(
        trainer().fit(&mut fitted, &data).unwrap().history[0].loss,
        0.9032,
        epsilon = 1e-5
    );
    trainer().step(&mut stepped, &data).unwrap();
    let (_, gradients) = applied.backward(&input, &target, &SumSquaredResiduals).unwrap();
    trainer().apply(&mut applied, &gradients).unwrap();

    for network in [fitted, stepped, applied] {
        assert_close(
            &network.forward(&input).unwrap(),
            &[1.3311219456, 0.6616459904, -0.8941014144],
        );
        let (loss, _) = network.backward(&input, &target, &SumSquaredResiduals).unwrap();
        assert_close(&values::<T>(&[loss]), &[0.5586316699]);
    }
}

fn sigmoids_without_biases<T: Float>() {
    // Row i holds the weights from input i, so these are the transposes of ours.
    let first = dmatrix![0.1, 0.2, 0.3; 0.4, 0.5, 0.6; 0.7, 0.8, 0.9];
    let second = dmatrix![0.9, -0.8, 0.7; -0.6, 0.5, -0.4; 0.3, -0.2, 0.1];
    let layers =
        [first, second].map(|weights| Layer::without_bias(weights.transpose(), Sigmoid).unwrap());
    let network = Network::new(layers).unwrap().cast::<T>().unwrap();
    let trace = network.trace(&values(&[1.0, 0.5, -1.0])).unwrap();
    assert_close(&trace.layers[0].activations, &[0.4013123399, 0.4133824211, 0.4255574832]);
    assert_close(&trace.outputs, &[0.5599154440, 0.4502971508, 0.5394481971]);
}

const DOSES: [f64; 3] = [0.0, 0.5, 1.0];
const EFFECTS: [f64; 3] = [0.0, 1.0, 0.0];

fn softplus_network(output_weights: DMatrix<f64>) -> Network<f64> {
    let hidden = Layer::new(dmatrix![3.34; -3.53], dvector![-1.43, 0.57], Softplus).unwrap();
    Network::new([hidden, Layer::new(output_weights, dvector![0.0], Identity).unwrap()]).unwrap()
}

#[test]
fn fits_the_last_bias_alone() {
    let start = softplus_network(dmatrix![-1.22, -2.30]);
    let (loss, gradients) = start
        .backward(&DMatrix::from_row_slice(1, 3, &DOSES), &EFFECTS, &SumSquaredResiduals)
        .unwrap();
    assert_abs_diff_eq!(loss, 20.423598, epsilon = 1e-6);
    assert_abs_diff_eq!(gradients.layers()[1].bias().unwrap()[0], -15.655108, epsilon = 1e-6);

    for (epochs, bias) in [(1, 1.5655108), (100, 2.609185)] {
        let mut network = start.clone();
        let mut trainer = Trainer::new(SumSquaredResiduals, Sgd::new(0.1))
            .train_only([Selection::Bias { layer: 1, output: 0 }])
            .epochs(epochs);
        trainer.fit(&mut network, &Dataset::from_slice(&DOSES, 1, &EFFECTS).unwrap()).unwrap();
        assert_abs_diff_eq!(network.parameters()[6], bias, epsilon = 1e-6);
        assert_eq!(
            network.parameters().rows(0, 6).map(f64::to_bits),
            start.parameters().rows(0, 6).map(f64::to_bits)
        );
    }
}

#[test]
fn fits_the_last_layer_from_any_start() {
    for seed in 0..3 {
        let builder =
            Network::<f64>::builder(2).layer(1, Identity).init(Init::Normal { deviation: 1.0 });
        let drawn = builder.build(&mut StdRng::seed_from_u64(seed)).unwrap();
        let start = softplus_network(drawn.layers()[0].weights().into_owned());
        let mut network = start.clone();
        let mut trainer = Trainer::new(SumSquaredResiduals, Sgd::new(0.1))
            .freeze([Selection::Layer(0)])
            .epochs(2000);
        trainer.fit(&mut network, &Dataset::from_slice(&DOSES, 1, &EFFECTS).unwrap()).unwrap();
        assert_abs_diff_eq!(
            &network.parameters().as_slice()[4..],
            &[-1.215898, -2.303807, 2.606661][..],
            epsilon = 1e-6
        );
        assert_eq!(network.layers()[0], start.layers()[0]);
    }
}
