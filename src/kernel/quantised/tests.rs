//! Holds the quantised product to a twin in 64-bit integers, bit for bit, at every SIMD level of
//! this machine.

use std::{vec, vec::Vec};

use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::product::affine;
use super::rounded::{BLOCK, Rounded};
use super::skipping::Columns;
use super::weights::Weights;
use crate::activation::{AnyActivation, Function, Kind, LogSoftmax, Softmax};
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::level::{Level, at_each_level};
use crate::network::{Layer, Network, Scaling};

fn twin(weights: &Weights, with_relu: bool, x: &[f32]) -> Vec<f32> {
    if !x.iter().all(|x| x.is_finite()) {
        return vec![f32::NAN; weights.outputs()];
    }
    let (high, low) = x.iter().fold((1e-35, 0.0), |(high, low), x| (x.max(high), x.min(low)));
    let step = high * (1.0 / 254.0) - low * (1.0 / 254.0);
    let zero = (0.5 - low * (1.0 / step)) as i64;
    let bytes = Vec::from_iter(x.iter().map(|x| (x * (1.0 / step) + (zero as f32 + 0.5)) as i64));
    assert!(bytes.iter().all(|byte| (0..256).contains(byte)));
    let outputs = weights.scales().zip(weights.biases()).enumerate().map(|(row, (scale, bias))| {
        let sum: i64 = weights.row(row).zip(&bytes).map(|(w, x)| i64::from(w) * (x - zero)).sum();
        let y = sum as f32 * scale * step + bias;
        if with_relu && y < 0.0 { 0.0 } else { y }
    });
    outputs.collect()
}

/// All NaNs count as one.
fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| if value.is_nan() { u32::MAX } else { value.to_bits() }).collect()
}

fn check(weights: &Weights, with_relu: bool, samples: &[f32]) {
    let (inputs, outputs) = (weights.inputs(), weights.outputs());
    let (count, widest) =
        (samples.len() / inputs, stride_for::<f32>(inputs).max(stride_for::<f32>(outputs)));
    let expected =
        Vec::from_iter(samples.chunks(inputs).map(|x| bits(&twin(weights, with_relu, x))));
    let ways = Level::available().flat_map(|level| [(level, false), (level, true)]);
    for (level, with_extras) in ways {
        let (mut rounded, mut columns) =
            (Rounded::new(inputs, count), with_extras.then(|| Columns::new(weights)));
        rounded.has_avx_vnni &= with_extras;
        let mut values = Buffer::zeros(widest * count);
        // The padding may hold anything.
        values.fill(f32::NAN);
        for (index, sample) in samples.chunks(inputs).enumerate() {
            values.panel_mut(inputs, count).column(index).copy_from_slice(sample);
        }
        affine(level, (weights, columns.as_mut()), with_relu, &mut values, count, &mut rounded);
        for (index, expected) in expected.iter().enumerate() {
            let found = bits(values.panel(outputs, count).column(index));
            assert_eq!(
                &found, expected,
                "{level:?}, {inputs} to {outputs}, sample {index} of {count}"
            );
        }
    }
}

fn uniform(len: usize, rng: &mut StdRng) -> Vec<f32> {
    (0..len).map(|_| rng.random_range(-1000..1000) as f32 / 999.0).collect()
}

#[test]
fn products_match_the_twin_at_the_edges_of_tiles() {
    let rng = &mut StdRng::seed_from_u64(0);
    for inputs in [1, 3, 8, 9, 16, 17, 41, 128] {
        for outputs in [1, 16, 17, 64, 90] {
            let weights = Weights::rounded(&uniform(inputs * outputs, rng), &uniform(outputs, rng));
            for count in [1, 2, 3, 4, 7, 21, BLOCK] {
                check(&weights, count % 2 == 0, &uniform(inputs * count, rng));
            }
            check(
                &weights,
                false,
                &Vec::from_iter(uniform(inputs, rng).iter().map(|x| x.max(0.0))),
            );
        }
    }
}

#[test]
fn an_extreme_value_affects_its_own_sample_alone() {
    let rng = &mut StdRng::seed_from_u64(1);
    let weights = Weights::rounded(&uniform(19 * 5, rng), &uniform(5, rng));
    for value in
        [f32::NAN, -f32::NAN, f32::INFINITY, -f32::INFINITY, f32::MAX, f32::MIN, 1e-37, -0.0]
    {
        let mut samples = uniform(19 * 23, rng);
        (0..19).step_by(3).for_each(|sample| samples[sample * 20] = value);
        samples[19 * 21..].fill(value);
        samples[19 * 22] = -value;
        check(&weights, true, &samples);
        check(&weights, false, &samples);
    }
}

#[test]
fn no_signs_of_weights_and_inputs_saturate_a_step() {
    let signs = |low: f32, high: f32| {
        Vec::from_iter(
            (0..256 * 8).map(|at| if (at / 8) >> (at % 8) & 1 == 1 { high } else { low }),
        )
    };
    for weights in [signs(-1.0, 1.0), signs(0.0, 1.0), signs(0.0, -1.0)] {
        let weights = Weights::rounded(&weights, &[0.0; 256]);
        for samples in [signs(0.0, 1.0), signs(-1.0, 1.0)] {
            samples.chunks(8 * BLOCK).for_each(|samples| check(&weights, false, samples));
        }
    }
}

#[test]
fn a_very_wide_row_does_not_overflow() {
    let width = 300_000;
    let weights = Weights::rounded(&vec![1.0; width], &[0.0]);
    for value in [1.0, -1.0] {
        check(&weights, false, &vec![value; width]);
        let sum = twin(&weights, false, &vec![value; width])[0];
        assert!((sum / (value * width as f32) - 1.0).abs() < 0.02, "{sum}");
    }
}

#[test]
fn a_weight_is_within_half_its_scale() {
    let rng = &mut StdRng::seed_from_u64(2);
    for size in [0.0, 1e-40, 1e-20, 1.0, 3e38] {
        let row = Vec::from_iter(uniform(77, rng).iter().map(|weight| weight * size));
        let weights = Weights::rounded(&row, &[0.0]);
        let scale = f64::from(weights.scales().next().unwrap());
        assert!(scale <= f64::from(size / 30.0).max(1.2e-38), "{size}");
        for (integer, &weight) in weights.row(0).zip(&row) {
            assert!((f64::from(integer) * scale - f64::from(weight)).abs() <= 0.501 * scale);
        }
    }
}

/// The checksum is that of a run on x86-64. It shows that other CPUs agree, not that a value is right.
#[test]
fn whole_models_give_the_same_bits_on_every_cpu() {
    let (rng, mut checksum) = (&mut StdRng::seed_from_u64(3), 0_u32);
    let built_ins = Function::ALL.iter().map(|&function| AnyActivation(Kind::BuiltIn(function)));
    for activation in built_ins.chain([Softmax.into(), LogSoftmax.into()]) {
        let mut vector = |len| DVector::from_vec(uniform(len, rng));
        let mut layer = |inputs, outputs, activation| {
            let weights =
                DMatrix::from_column_slice(outputs, inputs, vector(inputs * outputs).as_slice());
            Layer::new(weights, vector(outputs), activation).unwrap()
        };
        let (first, last) =
            (layer(5, 21, "tanh".parse().unwrap()), layer(21, 19, activation.clone()));
        let first = first.with_layer_norm(vector(21), vector(21), 1e-5).unwrap();
        let mut network = Network::new([first, last]).unwrap();
        network.set_input_scaling(Some(Scaling::new(&[0.1; 5], &[0.7; 5]).unwrap())).unwrap();
        network.set_output_scaling(Some(Scaling::new(&[0.3; 19], &[1.7; 19]).unwrap())).unwrap();
        let mut samples = DMatrix::from_vec(5, 20, uniform(100, rng));
        let (model, _) = network.quantise(&samples).unwrap();
        samples[0] = f32::NAN;

        let mut found = Vec::new();
        at_each_level(|_| found.push(bits(model.forward(&samples).unwrap().as_slice())));
        assert!(found.iter().all(|outputs| *outputs == found[0]), "{activation}");
        assert_eq!(found[0][..19], [u32::MAX; 19], "{activation}");
        checksum =
            found[0].iter().fold(checksum, |sum, bits| sum.wrapping_mul(31).wrapping_add(*bits));
    }
    assert_eq!(checksum, 2_041_133_903);
}
