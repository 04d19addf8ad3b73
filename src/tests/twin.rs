//! Whole passes against a naive twin, which takes one sample at a time in plain nalgebra.

use std::{format, vec, vec::Vec};

use super::*;

type Reals = DVector<f64>;

/// An activation's values and its Jacobian, written apart from the engine.
fn activate(name: &str, z: &Reals) -> (Reals, DMatrix<f64>) {
    let each =
        |f: fn(f64) -> (f64, f64)| (z.map(|z| f(z).0), DMatrix::from_diagonal(&z.map(|z| f(z).1)));
    let (p, n) = (z.map(f64::exp) / z.map(f64::exp).sum(), z.len());
    match name {
        "identity" => each(|z| (z, 1.0)),
        "relu" => each(|z| (z.max(0.0), f64::from(z > 0.0))),
        "leaky_relu" => each(|z| if z > 0.0 { (z, 1.0) } else { (z / 4.0, 0.25) }),
        "tanh" => each(|z| (z.tanh(), z.cosh().powi(-2))),
        "sigmoid" => each(|z| (1.0 / (1.0 + (-z).exp()), 0.25 / (z / 2.0).cosh().powi(2))),
        "softplus" => each(|z| (z.exp().ln_1p(), 1.0 / (1.0 + (-z).exp()))),
        "softmax" => (p.clone(), DMatrix::from_diagonal(&p) - &p * p.transpose()),
        "log_softmax" => {
            (p.map(f64::ln), DMatrix::identity(n, n) - Reals::repeat(n, 1.0) * p.transpose())
        }
        _ => each(|z| (z / (1.0 + z.abs()), (1.0 + z.abs()).powi(-2))),
    }
}

/// The standardised values, and their Jacobian.
fn standardise(z: &Reals, epsilon: f64) -> (Reals, DMatrix<f64>) {
    let (deviation, n) = ((z.variance() + epsilon).sqrt(), z.len());
    let s = z.add_scalar(-z.mean()) / deviation;
    let jacobian = DMatrix::identity(n, n) - (&s * s.transpose()).add_scalar(1.0) / n as f64;
    (s, jacobian / deviation)
}

/// What dropout multiplies a neuron by in the first step of a run with the seed 0.
fn dropout_factor(rate: f64, [layer, sample, neuron]: [usize; 3]) -> f64 {
    let split_mix = |key: u64, index: usize| {
        let x = key.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    };
    let key = [1, 0, layer, sample].into_iter().fold(0, split_mix) as u32;
    let x = key.wrapping_add((neuron as u32).wrapping_mul(0x9e37_79b9));
    let x = (x ^ (x >> 16)).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ (x >> 13)).wrapping_mul(0xc2b2_ae35);
    f64::from(x ^ (x >> 16) >= (rate * 2_f64.powi(32)) as u32) / (1.0 - rate)
}

/// The textbook passes for the sum of squared residuals, with the dropout of a `sample` if it is given.
/// Returns the outputs, the flat gradient by the parameters, and the gradient by the inputs.
fn twin(network: &Network<f64>, mut x: Reals, target: Reals, sample: Option<usize>) -> [Reals; 3] {
    let mut kept = vec![];
    for (index, layer) in network.layers().iter().enumerate() {
        let z =
            layer.weights() * &x + layer.bias().map_or(Reals::zeros(layer.outputs()), Reals::from);
        let norm = layer.layer_norm().map(|norm| (standardise(&z, norm.epsilon), norm));
        let n = norm.as_ref().map_or(z, |((s, _), norm)| s.component_mul(&norm.gain) + norm.shift);
        let (a, slopes) = activate(layer.activation().name(), &n);
        let mask = Reals::from_fn(a.len(), |neuron, _| {
            sample.map_or(1.0, |sample| dropout_factor(layer.dropout(), [index, sample, neuron]))
        });
        kept.push((core::mem::replace(&mut x, a.component_mul(&mask)), norm, slopes, mask));
    }
    let (mut delta, mut flat) = (2.0 * (&x - target), vec![]);
    for (layer, (x, norm, slopes, mask)) in network.layers().iter().zip(kept).rev() {
        delta = slopes.tr_mul(&delta.component_mul(&mask));
        if let Some(((s, jacobian), norm)) = norm {
            flat.splice(0..0, delta.component_mul(&s).iter().chain(&delta).copied());
            delta = jacobian * delta.component_mul(&norm.gain);
        }
        let by_bias = delta.iter().filter(|_| layer.bias().is_some());
        flat.splice(0..0, (&delta * x.transpose()).iter().chain(by_bias).copied());
        delta = layer.weights().tr_mul(&delta);
    }
    [x, flat.into(), delta]
}

fn random_network(widths: &[usize], rng: &mut StdRng) -> Network<f64> {
    let layers = widths.windows(2).enumerate().map(|(index, pair)| {
        let ([inputs, outputs], is_last) = ([pair[0], pair[1]], index + 2 == widths.len());
        let activation = match rng.random_range(0..12) {
            0 => Squash.into(),
            1 => LeakyRelu::new(0.25).into(),
            2..5 if is_last => pick(rng, [Softmax.into(), LogSoftmax.into()]),
            2..8 => Relu.into(),
            _ => pick(rng, ["identity", "tanh", "sigmoid", "softplus"])
                .parse::<AnyActivation>()
                .unwrap(),
        };
        let weights = (uniform(outputs, inputs, 1.0, rng) * (3.0 / inputs as f64).sqrt())
            .map(|weight| f64::from(weight as f32));
        let [bias, gain, shift] =
            [(); 3].map(|()| Reals::from(uniform(outputs, 1, 1.0, rng).column(0)));
        let mut layer = if rng.random_bool(0.8) {
            Layer::new(weights, bias, activation)
        } else {
            Layer::without_bias(weights, activation)
        }
        .unwrap();
        if rng.random_bool(0.2) {
            layer = layer.with_layer_norm(gain, shift, 0.25).unwrap();
        }
        layer.with_dropout(if is_last { 0.0 } else { pick(rng, [0.0, 0.0, 0.25]) }).unwrap()
    });
    Network::new(layers).unwrap()
}

fn agrees_with_the_twin<T: Float>() {
    let rng = &mut StdRng::seed_from_u64(2);
    const WIDTHS: [usize; 19] =
        [1, 2, 3, 5, 7, 8, 10, 15, 16, 17, 24, 31, 48, 64, 65, 100, 128, 150, 256];
    let mut draw = || {
        let widths = (0..rng.random_range(2..=5)).map(|_| pick(rng, WIDTHS)).collect();
        (widths, pick(rng, [1, 2, 3, 5, 7, 13, 32, 65, 130]))
    };
    let mut cases: Vec<(Vec<usize>, usize)> = (0..120).map(|_| draw()).collect();
    // Large enough for each of the scheduler's plans, and for each way to multiply.
    cases.extend([
        (vec![3, 333, 520, 2], 50),
        (vec![1030, 530], 33),
        (vec![700, 90, 3], 40),
        (vec![9, 64, 64, 2], 700),
    ]);
    for (widths, samples) in cases {
        let (exact, density) = (random_network(&widths, rng), pick(rng, [1.0, 1.0, 0.1]));
        let (inputs, targets) = (
            uniform(exact.inputs(), samples, density, rng),
            uniform(exact.outputs(), samples, 1.0, rng),
        );
        let [twins, dropped] = [false, true].map(|drops| {
            let each = |j| {
                twin(&exact, inputs.column(j).into(), targets.column(j).into(), drops.then_some(j))
            };
            (0..samples).map(each).collect::<Vec<_>>()
        });
        let side_by_side =
            |part: usize| twins.iter().flat_map(|twin| &twin[part]).copied().collect::<Vec<_>>();
        let [by_parameters, with_dropout]: [Reals; 2] =
            [&twins, &dropped].map(|twins| twins.iter().map(|twin| &twin[1]).sum());

        let (network, inputs, targets) =
            (exact.cast::<T>().unwrap(), inputs.map(T::of), targets.map(T::of));
        at_each_level(|level| {
            let case = format!("{level:?}, {samples} samples, {network}");
            let outputs = network.forward(&inputs).unwrap();
            assert_close(outputs.as_slice(), &side_by_side(0), &case);

            // Alone, a sample takes other paths, which must give the same bits.
            let mut predictor = network.predictor();
            for (input, output) in inputs.column_iter().zip(outputs.column_iter()) {
                assert_eq!(
                    predictor.predict(input.as_slice()).unwrap(),
                    output.as_slice(),
                    "{case}"
                );
            }

            let (loss, gradients) =
                network.backward(&inputs, &targets, &SumSquaredResiduals).unwrap();
            let squares = side_by_side(0)
                .into_iter()
                .zip(&targets)
                .map(|(y, target)| (y - target.as_double()).powi(2));
            assert_close(&[T::of(loss)], &[squares.sum()], &case);
            assert_close(gradients.parameters().as_slice(), by_parameters.as_slice(), &case);
            assert_close(gradients.inputs().as_slice(), &side_by_side(2), &case);
            // The norm runs over the padding too, so this shows that it stayed zero.
            assert_close(&[T::of(gradients.norm())], &[by_parameters.norm()], &case);

            let (mut stepped, data) =
                (network.clone(), Dataset::from_columns(&inputs, &targets).unwrap());
            Trainer::new(SumSquaredResiduals, Sgd::new(1.0)).step(&mut stepped, &data).unwrap();
            assert_close(
                (network.parameters() - stepped.parameters()).as_slice(),
                with_dropout.as_slice(),
                &case,
            );
        });
    }
}

#[test]
fn passes_agree_with_the_naive_twin() {
    agrees_with_the_twin::<f32>();
    agrees_with_the_twin::<f64>();
}
