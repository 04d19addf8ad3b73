//! Prediction with 8-bit weights: its error, its refusals, its predictor and its generated source.

#[path = "support/counting.rs"]
mod counting;
#[path = "support/own_parts.rs"]
mod own_parts;
#[path = "support/rustc.rs"]
mod rustc;
mod support;

use counting::usage_of;
use own_parts::OwnSoftsign;
use perceptra::{Conflict, prelude::*};
use support::{all_activations, random_matrix};

/// With scalings that have limits, a normalisation, and no parameter left at 0 or 1.
fn network([inputs, hidden, outputs]: [usize; 3], last: AnyActivation, seed: u64) -> Network {
    let builder = Network::builder(inputs).layer(hidden, Relu).dropout(0.1);
    let builder = builder.layer(hidden + 2, Tanh).layer_norm().layer(outputs, last);
    let mut network = builder.build(&mut StdRng::seed_from_u64(seed)).unwrap();
    let noise = random_matrix::<f32>(network.parameter_count(), 1, seed) * 0.05;
    network.set_parameters((network.parameters() + noise).as_slice()).unwrap();
    let scaling = |width, mean| {
        let scaling = Scaling::new(&vec![mean; width], &vec![0.5; width]).unwrap();
        scaling.with_limits(&vec![-0.9; width], &vec![f32::INFINITY; width]).ok()
    };
    network.set_input_scaling(scaling(inputs, 0.1)).unwrap();
    network.set_output_scaling(scaling(outputs, seed as f32)).unwrap();
    network
}

fn activations() -> impl Iterator<Item = AnyActivation> {
    all_activations().chain([OwnSoftsign.into()])
}

#[test]
fn the_outputs_are_near_the_networks_and_the_report_says_how_near() {
    for activation in activations() {
        let (network, samples) =
            (network([9, 40, 5], activation.clone(), 0), random_matrix(9, 200, 1));
        let (model, report) = network.quantise(&samples).unwrap();
        let [exact, found] =
            [network.forward(&samples), model.forward(&samples)].map(Result::unwrap);
        let errors = found.clone().cast::<f64>() - exact.clone().cast::<f64>();
        assert!(errors.norm() < 0.04 * f64::from(exact.norm()), "{activation}: {report}");
        assert_eq!((report.samples, report.largest_error), (200, errors.amax()));
        assert!((report.rms_error - errors.norm() / 1000_f64.sqrt()).abs() < 1e-12);
        let changed = (0..200).filter(|&at| exact.column(at).imax() != found.column(at).imax());
        assert_eq!(report.changed_labels, changed.count(), "{activation}");
    }
}

#[test]
fn inputs_far_from_the_samples_keep_their_precision() {
    let builder = Network::builder(20).layer(30, Relu).layer(30, Identity);
    let network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
    let (model, _) = network.quantise(&random_matrix::<f32>(20, 50, 1).abs()).unwrap();
    for size in [1e-15, -1.0, 1e3, 1e15] {
        let inputs = random_matrix::<f32>(20, 10, 2) * size;
        let exact = network.forward(&inputs).unwrap();
        assert!((model.forward(&inputs).unwrap() - &exact).norm() < 0.03 * exact.norm(), "{size}");
    }
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let input = DVector::from_fn(20, |at, _| if at == 7 { value } else { 0.5 });
        assert!(model.forward(&input).unwrap().iter().all(|output| output.is_nan()));
    }
}

/// Pascals, a share, and a switch that is off in all the samples.
fn mixed_units() -> (Network, DMatrix<f32>) {
    let layer = Layer::new(dmatrix![0.001, 100.0, 2.0], dvector![-100.0], Identity).unwrap();
    let mut samples = random_matrix::<f32>(3, 40, 0);
    samples
        .column_iter_mut()
        .for_each(|mut x| (x[0], x[1], x[2]) = (1e5 + 1e3 * x[0], 0.01 * x[1], 0.0));
    (Network::new([layer]).unwrap(), samples)
}

#[test]
fn inputs_in_different_units_are_evened_out() {
    let (network, samples) = mixed_units();
    let (model, report) = network.quantise(&samples).unwrap();
    assert!(report.largest_error < 0.03, "{report}");
    // 100.5 + 0.5 + 2 - 100
    assert!((model.forward(&[100_500.0, 0.005, 1.0]).unwrap()[0] - 3.0).abs() < 0.05);
}

#[test]
fn a_sample_has_the_same_bits_in_any_call() {
    let (network, samples) = (network([70, 300, 3], Softmax.into(), 0), random_matrix(70, 301, 1));
    let (model, _) = network.quantise(&samples.columns(0, 10)).unwrap();
    let (batch, mut predictor) = (model.forward(&samples).unwrap(), model.predictor());
    for (sample, expected) in samples.as_slice().chunks(70).zip(batch.as_slice().chunks(3)) {
        assert_eq!(predictor.predict(sample).unwrap(), expected);
    }
    let mut outputs = [0.0; 3 * 301];
    predictor.predict_into(samples.as_slice(), &mut outputs).unwrap();
    assert_eq!(outputs, batch.as_slice());
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        outputs.fill(0.0);
        pool.install(|| model.forward_into(samples.as_slice(), &mut outputs)).unwrap();
        assert_eq!(outputs, batch.as_slice());
    }
    let strided = samples.view_with_steps((0, 0), (70, 100), (0, 1));
    assert_eq!(model.forward(&strided).unwrap(), batch.columns_with_step(0, 100, 1));
    assert_eq!(model.forward(&DMatrix::zeros(70, 0)).unwrap().shape(), (3, 0));
    predictor.predict_into(&[], &mut []).unwrap();
}

#[test]
fn a_predictor_never_uses_the_heap() {
    for (activation, width) in activations().zip([1, 7, 300].into_iter().cycle()) {
        let samples = random_matrix(width, 50, 1);
        let [old, new] = [0, 1].map(|seed| {
            network([width, 9, width], activation.clone(), seed).quantise(&samples).unwrap().0
        });
        let other = network([width, 8, width], activation.clone(), 0).quantise(&samples).unwrap().0;
        let (mut predictor, mut outputs) = (old.predictor(), vec![0.0; samples.len()]);
        let usage = usage_of(|| {
            predictor.predict(&samples.as_slice()[..width]).unwrap();
            assert!(predictor.predict(&[]).is_err());
            assert!(predictor.predict_into(samples.as_slice(), &mut []).is_err());
            predictor.update(&new).unwrap();
            assert!(matches!(predictor.update(&other), Err(Error::DifferentArchitecture { .. })));
            predictor.predict_into(samples.as_slice(), &mut outputs).unwrap();
        });
        assert_eq!(usage.calls, 0, "{activation}");
        assert_eq!(outputs, new.forward(&samples).unwrap().as_slice());
    }
}

#[test]
fn a_predictor_of_a_wide_layer_gives_the_same_bits_before_and_after_an_update() {
    let samples = random_matrix(4, 3, 0);
    let [old, new] = [0, 1]
        .map(|seed| network([4, 901, 2], Identity.into(), seed).quantise(&samples).unwrap().0);
    let (mut predictor, input) = (old.predictor(), &samples.as_slice()[..4]);
    for model in [&old, &new] {
        let expected = model.forward(input).unwrap();
        let usage = usage_of(|| {
            predictor.update(model).unwrap();
            assert_eq!(predictor.predict(input).unwrap(), expected);
        });
        assert_eq!(usage.calls, 0);
    }
}

#[test]
fn an_update_may_add_or_remove_the_evening_out() {
    let ((network, samples), input) = (mixed_units(), [100_500.0, 0.005, 1.0]);
    let [with, without] =
        [40, 1].map(|count| network.quantise(&samples.columns(0, count)).unwrap().0);
    assert_ne!(with.forward(&input).unwrap(), without.forward(&input).unwrap());
    let mut predictor = without.predictor();
    for model in [&with, &without, &with] {
        assert_eq!(usage_of(|| predictor.update(model).unwrap()).calls, 0);
        assert_eq!(predictor.predict(&input).unwrap(), model.forward(&input).unwrap());
    }
}

#[test]
fn graphs_and_bad_samples_are_refused() {
    let builder = || Network::<f32>::builder(2);
    for (builder, named) in [
        (builder().residual(|block| block.layer(2, Relu)), "a residual block"),
        (builder().embedding(3, 2).layer(1, Identity), "an embedding"),
        (builder().head("a", |a| a.layer(1, Relu)).head("b", |b| b.layer(1, Relu)), "heads"),
    ] {
        let error = builder
            .build(&mut StdRng::seed_from_u64(0))
            .unwrap()
            .quantise(&[0.0, 1.0])
            .unwrap_err();
        assert!(matches!(error, Error::Incompatible(Conflict::Quantisation { .. })));
        assert!(error.to_string().contains(named), "{error}");
    }
    let network = network([2, 3, 1], Identity.into(), 0);
    assert!(matches!(network.quantise(&[1.0]), Err(Error::InputWidth { .. })));
    assert!(matches!(network.quantise(&[1.0, f32::NAN]), Err(Error::NonFiniteData { .. })));
    assert!(matches!(network.quantise(&DMatrix::zeros(2, 0)), Err(Error::EmptyData { .. })));
    let (model, _) = network.quantise(&[1.0, 2.0]).unwrap();
    assert!(matches!(model.forward(&DMatrix::zeros(5, 2)), Err(Error::Transposed { .. })));
    assert!(model.forward_into(&[0.0; 3], &mut [0.0]).is_err());
    assert!(model.to_rust_source("my model").is_err());
}

#[test]
fn generated_source_gives_the_same_bits() {
    let networks = activations().map(|last| (network([5, 19, 3], last, 0), random_matrix(5, 4, 1)));
    let bare = Network::new([Layer::without_bias(dmatrix![2.0, 1.0], Relu).unwrap()]).unwrap();
    let mut body = String::new();
    for (network, mut samples) in networks.chain([mixed_units(), (bare, dmatrix![1.0; 2.0])]) {
        let (model, _) = network.quantise(&samples).unwrap();
        let own = network.to_string().matches("OwnSoftsign").count();
        let paths = vec!["crate::support::own_parts::OwnSoftsign"; own];
        assert_eq!(model.to_rust_source("model").is_ok(), own == 0);
        body += &format!("{{ {}", model.to_rust_source_with("model", &paths).unwrap());
        samples[0] = f32::NAN;
        for sample in samples.as_slice().chunks(network.inputs()) {
            let arrays = format!("&{sample:?}, {:?}", model.forward(sample).unwrap());
            body += &format!(
                "check(model, {}, 0.0, \"{model:?}\");\n",
                arrays.replace("NaN", "f32::NAN")
            );
        }
        body += "}\n";
    }
    let support = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support");
    let source = format!(
        "#[path = {support:?}] mod support {{ pub mod counting; pub mod generated; pub mod own_parts; }}
        use support::generated::check;
        fn main() {{ {body} }}"
    );
    let output = rustc::compile("quantised_models", &source, &["-Dwarnings", "-Adead_code"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
