//! Generated source, compiled and run, and the predictor's real-time contract.

#[path = "support/counting.rs"]
mod counting;
#[path = "support/own_parts.rs"]
mod own_parts;
#[path = "support/rustc.rs"]
mod rustc;
mod support;
#[path = "support/wired.rs"]
mod wired;

use std::{any::type_name, thread};

use counting::usage_of;
use own_parts::OwnSoftsign;
use perceptra::{Float, prelude::*};
use support::*;

/// A program of generated functions, each with assertions about it.
#[derive(Default)]
struct Program(String);

impl Program {
    /// `expected` gives the outputs for a sample. They must be met within `tolerance`, which is
    /// relative above 1, and with no use of the heap.
    fn add<T: Float>(
        &mut self,
        network: &Network<T>,
        samples: &DMatrix<T>,
        tolerance: f64,
        expected: impl Fn(&[T]) -> Vec<T>,
    ) {
        let own = network.to_string().matches("OwnSoftsign").count();
        let paths = vec!["crate::support::own_parts::OwnSoftsign"; own];
        self.0 += &format!("{{ {}", network.to_rust_source_with("model", &paths).unwrap());
        let (kind, label) = (type_name::<T>(), network.to_string());
        for sample in samples.as_slice().chunks(network.inputs()) {
            let arrays = format!("&{sample:?}, {:?}", expected(sample))
                .replace("NaN", &format!("{kind}::NAN"));
            self.0 += &format!("check(model, {arrays}, {tolerance:?}, {label:?});\n");
        }
        self.0 += "}\n";
    }

    /// Random samples and one with a NaN, against the predictor.
    fn add_random<T: Float>(&mut self, network: &Network<T>) {
        let mut samples = random_matrix::<T>(network.inputs(), 4, 1);
        samples[(network.inputs() - 1, 3)] = nalgebra::convert(f64::NAN);
        let tolerance = if size_of::<T>() == 4 { 1e-6 } else { 1e-14 };
        self.add(network, &samples, tolerance, |x| {
            network.predictor().predict(x).unwrap().to_vec()
        });
    }

    fn run(self, name: &str) {
        let support = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support");
        let source = format!(
            "#[path = {support:?}] mod support {{ pub mod counting; pub mod generated; pub mod own_parts; }}
            use support::generated::check;
            fn main() {{ {} }}",
            self.0
        );
        let output =
            rustc::compile(name, &source, &["-Dwarnings", "-Adead_code"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

/// The builder leaves biases and shifts at zero and gains at one, which would hide their loss.
fn disturbed<T: Float>(mut network: Network<T>) -> Network<T> {
    let noise =
        random_matrix::<T>(network.parameter_count(), 1, 2) * nalgebra::convert::<_, T>(0.05);
    network.set_parameters((network.parameters() + noise).as_slice()).unwrap();
    network
}

/// Scaled on both sides, with limits that some values pass, a normalisation and a user's activation.
fn with_every_part<T: Float>() -> Network<T> {
    let builder =
        Network::builder(3).layer(21, OwnSoftsign).layer_norm().dropout(0.5).layer(2, Identity);
    let mut network = disturbed(builder.build(&mut StdRng::seed_from_u64(0)).unwrap());
    let scaling = |[mean, deviation, low, high]: [&[f64]; 4]| {
        Scaling::new(&values(mean), &values(deviation))?.with_limits(&values(low), &values(high))
    };
    let inf = f64::INFINITY;
    let inputs =
        scaling([&[0.1, -0.2, 0.3], &[2.0, -0.5, 1.0], &[-inf, 0.0, -0.1], &[0.0, inf, 0.1]]);
    let outputs = scaling([&[1.0, -1.0], &[0.5, 1.5], &[-inf, -inf], &[inf, -1.0]]);
    network.set_input_scaling(Some(inputs.unwrap())).unwrap();
    network.set_output_scaling(Some(outputs.unwrap())).unwrap();
    network
}

#[test]
fn generated_functions_apply_every_activation() {
    let with_parameters: [AnyActivation; 4] = [
        LeakyRelu::new(-0.3).into(),
        Elu::new(2.0).into(),
        Sine::new(1.5).into(),
        HardClip::new(f64::NEG_INFINITY, 0.25).into(),
    ];
    let mut program = Program::default();
    for activation in all_activations().chain(with_parameters) {
        let builder = Network::<f32>::builder(3).layer(6, activation);
        program.add_random(&disturbed(builder.build(&mut StdRng::seed_from_u64(0)).unwrap()));
    }
    program.run("generated_activations");
}

#[test]
fn generated_functions_handle_every_shape_and_part() {
    // Each level, both orders of the weights, and widths on either side of a vector and a strip.
    let shapes: [&[usize]; 7] = [
        &[1, 1],
        &[6, 2, 2, 3],
        &[4, 3, 4, 1],
        &[5, 8, 7, 1],
        &[17, 16, 33, 2],
        &[3, 130, 9],
        &[7, 64, 15, 1],
    ];
    let mut program = Program::default();
    for widths in shapes {
        program.add_random(&disturbed(random_network::<f32>(widths, Relu, 0)));
    }
    program.add_random(&disturbed(random_network::<f64>(&[4, 2, 1], Tanh, 0)));
    program.add_random(&disturbed(random_network::<f64>(&[3, 70, 3], Sigmoid, 0)));
    program.add_random(&with_every_part::<f32>());
    program.add_random(&with_every_part::<f64>());
    let mut unlimited = pass_through::<f32>(2, Identity);
    unlimited.set_output_scaling(Scaling::new(&[1.0, 2.0], &[3.0, 4.0]).ok()).unwrap();
    program.add(&unlimited, &dmatrix![1.0; 2.0], 0.0, |_| vec![4.0, 10.0]);
    program.add(&worked_network::<f32>(), &dmatrix![2.0; 3.0], 1e-6, |_| vec![1.48, 0.82, -1.02]);
    program.run("generated_shapes");
}

#[test]
fn generated_functions_follow_graphs() {
    fn add<T: Float>(program: &mut Program, tolerance: f64) {
        let own = Network::builder(5)
            .residual(|block| block.activation(OwnSoftsign))
            .layer(2, OwnSoftsign);
        let mut samples = wired::samples::<T>(5);
        samples[(4, 4)] = nalgebra::convert(f64::NAN);
        for network in wired::networks::<T>().into_iter().chain([wired::drawn(own)]) {
            program.add(&network, &samples, tolerance, |x| network.forward(x).unwrap().to_vec());
        }
    }
    let mut program = Program::default();
    add::<f32>(&mut program, 1e-5);
    add::<f64>(&mut program, 1e-13);
    program.run("generated_graphs");
}

#[test]
fn a_generated_function_gives_none_for_what_is_no_index() {
    let mut network = wired::drawn(Network::<f32>::builder(3).slice(1..3).embedding(3, 2));
    network.set_embedding(0, dmatrix![1.0, 2.0, 3.0; 10.0, 20.0, 30.0]).unwrap();
    let mut program = Program::default();
    program.add(&network, &dmatrix![-7.5; 2.0; -0.0], 0.0, |_| vec![3.0, 30.0, 1.0, 10.0]);
    program.0 += &network.to_rust_source("lookup").unwrap();
    program.0 += "for bad in [3.0, -1.0, 0.5, -0.5, 1e-40, 1e30, f32::INFINITY, f32::NAN] {
        assert_eq!([lookup(&[0.0, bad, 0.0]), lookup(&[0.0, 0.0, bad])], [None; 2]);
    }";
    program.run("generated_indices");
}

#[test]
fn generated_weights_are_exact_and_subnormal_inputs_are_zero() {
    fn add<T: Float>(program: &mut Program, weights: &[T], subnormal: T) {
        let layer = Layer::without_bias(DVector::from_column_slice(weights), Identity).unwrap();
        let network = Network::new([layer]).unwrap();
        program.add(&network, &dmatrix![T::one()], 0.0, |_| weights.to_vec());
        program.add(&network, &dmatrix![subnormal], 0.0, |_| vec![T::zero(); weights.len()]);
    }
    let mut program = Program::default();
    add(&mut program, &[0.1 + 0.2, 1.0 + f32::EPSILON, 1e-45, f32::MIN], 1e-39);
    add(&mut program, &[0.1 + 0.2, 1.0 + f64::EPSILON, 5e-324, f64::MAX], 1e-310);
    program.run("generated_exact");
}

#[test]
fn names_and_paths_must_be_rust() {
    let (plain, own) = (worked_network::<f32>(), pass_through::<f32>(1, OwnSoftsign));
    for name in ["", "_", "1st", "my model", "a-b", "fn", "Self", "gen", "a::b", "f() {} fn g", "é"]
    {
        let message = plain.to_rust_source(name).unwrap_err().to_string();
        assert!(message.contains(&format!("the name {name:?}")), "{message}");
    }
    for path in ["", "crate", "a::", "a:b", "::crate::A", "a::super::B", "A); panic!("] {
        let message = own.to_rust_source_with("model", &[path]).unwrap_err().to_string();
        assert!(message.contains(&format!("the path {path:?}")), "{message}");
    }
    for path in ["A", "::a::B", "crate::a::B", "self::A", "super::super::A"] {
        own.to_rust_source_with("_model_2", &[path]).unwrap();
    }
    let message = own.to_rust_source("model").unwrap_err().to_string();
    assert!(message.starts_with("the activation \"OwnSoftsign\" of layer 0"), "{message}");
    let error = own.to_rust_source_with("model", &["A", "B"]).unwrap_err();
    assert!(matches!(error, Error::Length { expected: 1, found: 2, .. }), "{error}");
}

/// A weight this large would lift any subnormal input that reached it into plain sight.
fn subnormal_inputs_reach_no_arithmetic<T: Float>() {
    let (subnormal, huge) = if size_of::<T>() == 4 { (1e-39, 1e36) } else { (1e-310, 1e300) };
    for (width, samples) in [1, 7, 300].into_iter().flat_map(|width| [(width, 1), (width, 5)]) {
        let weights = DMatrix::<T>::from_element(2, width, nalgebra::convert(huge));
        let network = Network::new([Layer::without_bias(weights, Identity).unwrap()]).unwrap();
        let mut outputs = vec![T::one(); 2 * samples];
        let inputs = values(&vec![subnormal; width * samples]);
        network.predictor().predict_into(&inputs, &mut outputs).unwrap();
        assert_eq!(outputs, vec![T::zero(); 2 * samples]);
    }
}

fn a_moved_predictor_takes_new_weights_without_the_heap<T: Float>() {
    let (old, input) = (with_every_part::<T>(), values::<T>(&[-0.5, 0.25, 0.0]));
    let mut new = disturbed(old.clone());
    new.set_output_scaling(Scaling::new(&values(&[5.0, 6.0]), &values(&[7.0, 8.0])).ok()).unwrap();
    let mut unscaled = new.clone();
    unscaled.set_input_scaling(None).unwrap();
    let misfits = [unscaled, worked_network()];
    let [before, after] = [&old, &new].map(|network| network.forward(&input[..]).unwrap());
    assert_ne!(before, after);

    let mut predictor = old.predictor();
    let on_new_thread = move || {
        usage_of(|| {
            assert!(misfits.iter().all(|misfit| predictor.update(misfit).is_err()));
            assert!(predictor.predict_into(&input, &mut []).is_err());
            assert!(predictor.predict_into(&input[1..], &mut []).is_err());
            assert_eq!(predictor.predict(&input).unwrap(), &before[..]);
            predictor.update(&new).unwrap();
            assert_eq!(predictor.predict(&input).unwrap(), &after[..]);
        })
    };
    assert_eq!(thread::spawn(on_new_thread).join().unwrap().calls, 0);
}

fn no_input_makes_a_predictor_panic_or_allocate<T: Float>() {
    let extremes = values::<T>(&[f64::NAN, f64::INFINITY, -f64::INFINITY, 3e38, -1e20, 1e-39, 0.0]);
    for activation in all_activations() {
        for width in [1, 7, 300] {
            let builder = Network::<T>::builder(width).layer(width, activation.clone());
            let mut predictor = builder.build(&mut StdRng::seed_from_u64(0)).unwrap().predictor();
            let inputs: Vec<T> = extremes.iter().flat_map(|&value| vec![value; width]).collect();
            let mut outputs = inputs.clone();
            let usage = usage_of(|| {
                inputs.chunks(width).for_each(|input| _ = predictor.predict(input).unwrap());
                predictor.predict_into(&inputs, &mut outputs).unwrap();
                predictor.predict_into(&[], &mut []).unwrap();
            });
            assert_eq!(usage.calls, 0, "{activation}, width {width}");
        }
    }
}

in_both_precisions!(
    subnormal_inputs_reach_no_arithmetic,
    a_moved_predictor_takes_new_weights_without_the_heap,
    no_input_makes_a_predictor_panic_or_allocate,
);
