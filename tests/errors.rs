//! Bad input gives a typed error that names the cause, and changes nothing.

mod support;

use perceptra::{Result, prelude::*};
use support::{pass_through, worked_network};

const NAN: f64 = f64::NAN;

#[track_caller]
fn message<V>(result: Result<V>) -> String {
    result.err().expect("an error").to_string()
}

#[test]
fn layers_and_networks() {
    let layer = |inputs, outputs, activation: AnyActivation| {
        Layer::without_bias(DMatrix::<f64>::zeros(outputs, inputs), activation)
    };
    let relu = |inputs, outputs| layer(inputs, outputs, Relu.into()).unwrap();
    assert!(matches!(Network::<f64>::new([]), Err(Error::NoLayers)));
    assert!(matches!(layer(0, 2, Relu.into()), Err(Error::ZeroWidth { inputs: 0, outputs: 2 })));
    assert_eq!(
        message(Network::new([relu(2, 3), relu(4, 1)])),
        "layer 1 takes 4 inputs, but was given 3"
    );
    assert_eq!(
        message(Layer::new(dmatrix![1.0; 2.0], dvector![0.0], Relu)),
        "the bias must have 2 values, but has 1"
    );
    assert_eq!(
        message(Layer::without_bias(dmatrix![1.0, NAN], Relu)),
        "the weights must be finite, but row 0, column 1 is NaN"
    );
    assert_eq!(
        message(Layer::new(dmatrix![1.0], dvector![f64::INFINITY], Relu)),
        "the bias must be finite, but row 0, column 0 is inf"
    );
    assert_eq!(
        message(layer(1, 1, LeakyRelu::new(NAN).into())),
        "leaky_relu's slope must be finite, but is NaN"
    );
    assert_eq!(
        message(layer(1, 1, HardClip::new(1.0, 0.0).into())),
        "an upper limit must be at least the lower limit, but is 0"
    );
    assert_eq!(
        message(Network::new([layer(2, 2, Softmax.into()).unwrap(), relu(2, 1)])),
        "layer 0 has a softmax, which is only valid on the last layer"
    );
    assert_eq!(
        message(Network::new([relu(2, 1).with_dropout(0.5).unwrap()])),
        "layer 0 has dropout, which is only valid on hidden layers"
    );
    assert_eq!(
        message(relu(1, 1).with_dropout(1.0)),
        "the dropout rate must be at least 0 and below 1, but is 1"
    );
    assert_eq!(
        message("rleu".parse::<AnyActivation>()),
        "there is no built-in activation called \"rleu\""
    );
    let huge = Network::new([Layer::without_bias(dmatrix![1e300], Relu).unwrap()]).unwrap();
    assert!(matches!(huge.cast::<f32>(), Err(Error::NonFiniteParameter { .. })));
}

#[test]
fn the_builder() {
    let rng = &mut StdRng::seed_from_u64(0);
    let builder = Network::<f32>::builder;
    assert!(matches!(builder(3).build(rng), Err(Error::NoLayers)));
    assert!(matches!(builder(0).layer(1, Relu).build(rng), Err(Error::ZeroWidth { .. })));
    assert!(matches!(
        builder(3).layer(0, Relu).layer(1, Relu).build(rng),
        Err(Error::ZeroWidth { .. })
    ));
    assert!(matches!(
        builder(usize::MAX).layer(usize::MAX, Relu).build(rng),
        Err(Error::TooLarge { what: "weights", .. })
    ));
    for deviation in [NAN, -1.0] {
        assert!(matches!(
            builder(3).layer(1, Relu).init(Init::Normal { deviation }).build(rng),
            Err(Error::InvalidSetting { .. })
        ));
    }
}

#[test]
fn a_refused_change_leaves_the_network_alone() {
    let mut network = worked_network::<f64>();
    assert_eq!(
        message(network.set_weights(1, DMatrix::zeros(2, 3))),
        "the weight matrix must be 3 x 2, but is 2 x 3"
    );
    assert_eq!(
        message(network.set_weights(2, DMatrix::zeros(2, 3))),
        "there is no layer 2: the count is 2"
    );
    assert!(matches!(
        network.set_weights(0, dmatrix![9.0, 9.0; 9.0, NAN]),
        Err(Error::NonFiniteParameter { row: 1, column: 1, .. })
    ));
    assert!(matches!(
        network.set_bias(0, dvector![9.0, NAN]),
        Err(Error::NonFiniteParameter { .. })
    ));
    assert_eq!(
        message(network.set_parameters(&[0.0; 14])),
        "the parameter vector must have 15 values, but has 14"
    );
    assert!(network.set_parameters(&[[9.0; 14].as_slice(), &[NAN]].concat()).is_err());
    assert!(network.set_input_scaling(Some(Scaling::new(&[0.0], &[1.0]).unwrap())).is_err());
    assert!(matches!(
        network.soft_update(&pass_through(2, Relu), 0.5),
        Err(Error::DifferentArchitecture { .. })
    ));
    assert_eq!(network, worked_network());
    assert_eq!(
        message(pass_through::<f64>(1, Relu).set_bias(0, dvector![1.0])),
        "the layer has no bias"
    );
}

#[test]
fn inputs_of_the_wrong_width() {
    let network = worked_network::<f64>();
    let wrong = "layer 0 takes 2 inputs, but was given 3";
    assert_eq!(message(network.forward(&DMatrix::zeros(3, 4))), wrong);
    assert_eq!(message(network.trace(&[0.0; 3])), wrong);
    assert_eq!(message(network.predictor().predict(&[0.0; 3])), wrong);
    assert_eq!(message(network.backward(&[0.0; 3], &[0.0; 3], &MeanSquaredError)), wrong);
    assert_eq!(
        message(network.forward_into(&[0.0; 3], &mut [0.0; 3])),
        "3 inputs do not divide evenly by 2"
    );
    assert_eq!(
        message(network.predictor().predict_into(&[0.0; 4], &mut [0.0; 3])),
        "the output slice must have 6 values, but has 3"
    );
    assert_eq!(
        message(network.backward_from(&[0.0; 2], &DMatrix::zeros(1, 3))),
        "the output gradient must be 3 x 1, but is 1 x 3"
    );
}

#[test]
fn shapes_never_broadcast() {
    let losses: [&dyn Loss; 10] = [
        &SumSquaredResiduals,
        &MeanSquaredError,
        &MeanAbsoluteError,
        &Huber::new(1.0),
        &Quantile::new(0.5),
        &Poisson,
        &CrossEntropy,
        &BinaryCrossEntropy,
        &CrossEntropy.smoothed(0.1),
        &BinaryCrossEntropy.smoothed(0.1),
    ];
    let (network, outputs) = (pass_through::<f64>(3, Identity), dvector![1.0, 2.0, 3.0]);
    for loss in losses {
        assert_eq!(
            message(network.backward(&outputs, &outputs.transpose(), loss)),
            "there are 1 samples, but targets for 3"
        );
        assert_eq!(
            message(network.backward(&outputs, &[0.5, 0.5], loss)),
            "the outputs of layer 0 need 3 targets for each sample, but were given 2"
        );
        assert!(loss.value(&[1.0, 2.0, 3.0], &[1.0, 2.0]).is_nan());
    }
    assert_eq!(
        message(pass_through::<f64>(6, Identity).backward(
            &[0.0; 6],
            &outputs.transpose(),
            &GaussianNll
        )),
        "there are 1 samples, but targets for 3"
    );
    assert!(matches!(
        pass_through::<f64>(2, Identity).backward(&[0.0; 2], &[0.0; 2], &GaussianNll),
        Err(Error::TargetWidth { expected: 1, .. })
    ));
}

#[test]
fn datasets() {
    let (empty, no_labels): (DMatrix<f64>, [usize; 0]) = (DMatrix::zeros(2, 0), []);
    assert_eq!(
        message(Dataset::from_columns(&empty, &no_labels)),
        "the data is empty: it has no samples"
    );
    assert!(matches!(Dataset::from_slice(&[1.0], 0, &[1.0]), Err(Error::Indivisible { .. })));
    assert_eq!(
        message(Dataset::from_rows(&dmatrix![1.0, 2.0; 3.0, NAN], &[0, 1])),
        "input 1 of sample 1 must be finite, but is NaN"
    );
    assert_eq!(
        message(Dataset::from_slice(&[1.0, 2.0], 1, &[1.0, NAN])),
        "target 0 of sample 1 must be finite, but is NaN"
    );
    assert!(matches!(
        Dataset::from_slice(&[1.0], 1, &WithMissing([f64::INFINITY])),
        Err(Error::NonFiniteData { .. })
    ));
    assert_eq!(
        message(Dataset::from_slice(&[1.0, 2.0], 1, &[0, 1, 0])),
        "there are 2 samples, but targets for 3"
    );

    let data = || Dataset::from_slice(&[1.0, 2.0], 1, &[0, 1]).unwrap();
    assert_eq!(
        message(data().with_weights(&[1.0, -1.0])),
        "the weight of sample 1 must be finite and at least 0, but is -1"
    );
    assert!(matches!(data().with_weights(&[1.0, NAN]), Err(Error::InvalidData { .. })));
    assert!(matches!(data().with_weights(&[1.0]), Err(Error::SampleCount { .. })));
    assert!(matches!(data().with_weights(&[0.0, 0.0]), Err(Error::EmptyData { .. })));
    assert_eq!(message(data().subset(&[2])), "there is no sample 2: the count is 2");
}

#[test]
fn targets_that_mean_nothing_to_the_loss() {
    let (two, zeros) = (pass_through::<f64>(2, Identity), [0.0; 2]);
    assert_eq!(
        message(two.backward(&zeros, &[2], &CrossEntropy)),
        "sample 0 has label 2, but labels must be below 2"
    );
    assert_eq!(
        message(two.backward(&zeros, &[0.5, 0.25], &CrossEntropy)),
        "the sum of the target probabilities of sample 0 must be 1, but is 0.75"
    );
    assert_eq!(
        message(two.backward(&zeros, &[-1.0, 1.0], &BinaryCrossEntropy)),
        "the target of sample 0 must be from 0 to 1, but is -1"
    );
    assert_eq!(
        message(two.backward(&zeros, &[3.0, -1.0], &Poisson)),
        "the target of sample 0 must be at least 0, but is -1"
    );
    assert_eq!(
        message(two.backward(&zeros, &WithMissing([1.0, NAN]), &CrossEntropy)),
        "CrossEntropy cannot be used with missing targets"
    );
    assert!(matches!(
        two.backward(&zeros, &zeros, &Huber::new(0.0)),
        Err(Error::InvalidSetting { .. })
    ));
    for (network, loss) in [
        (pass_through::<f64>(2, Sigmoid), &CrossEntropy as &dyn Loss),
        (pass_through(2, Softmax), &BinaryCrossEntropy),
    ] {
        assert!(matches!(network.backward(&zeros, &[0], loss), Err(Error::Incompatible { .. })));
    }
    assert!(matches!(
        pass_through::<f64>(1, Softmax).backward(&[0.0], &[0], &CrossEntropy),
        Err(Error::Incompatible { .. })
    ));
}

#[test]
fn settings() {
    let data = Dataset::from_slice(&[2.0, 3.0], 2, &[1.0, 0.0, -1.0]).unwrap();
    let with =
        |optimizer: Box<dyn Optimizer>| Trainer::new(MeanSquaredError, optimizer).scale_inputs();
    let plain = || with(Box::new(Sgd::new(0.1)));
    let cases = [
        (
            with(Box::new(Sgd::new(NAN))),
            "the learning rate must be finite and at least 0, but is NaN",
        ),
        (
            with(Box::new(Adam::new(f64::INFINITY))),
            "the learning rate must be finite and at least 0, but is inf",
        ),
        (
            with(Box::new(Adam::new(-0.1))),
            "the learning rate must be finite and at least 0, but is -0.1",
        ),
        (
            with(Box::new(Adam::new(0.1).betas(0.9, 1.0))),
            "each of Adam's betas must be at least 0 and below 1, but is 1",
        ),
        (
            with(Box::new(Sgd::new(0.1).momentum(NAN))),
            "the momentum must be at least 0 and below 1, but is NaN",
        ),
        (plain().epochs(0), "the number of epochs must be finite and above 0, but is 0"),
        (plain().batch_size(0), "the batch size must be finite and above 0, but is 0"),
        (plain().train_only([Selection::Layer(2)]), "there is no layer 2: the count is 2"),
        (plain().freeze([Selection::Layer(2)]), "there is no layer 2: the count is 2"),
        (
            plain().freeze([Selection::Weight { layer: 1, output: 0, input: 2 }]),
            "there is no input 2: the count is 2",
        ),
        (
            plain().freeze([Selection::Bias { layer: 1, output: 3 }]),
            "there is no output 3: the count is 3",
        ),
    ];
    for (mut trainer, expected) in cases {
        let mut network = worked_network::<f64>();
        assert_eq!(message(trainer.fit(&mut network, &data)), expected);
        assert_eq!(message(trainer.step(&mut network, &data)), expected);
        assert_eq!(network, worked_network());
    }
}

#[test]
fn a_view_that_repeats_one_value_cannot_overflow_a_size() {
    use perceptra::nalgebra::{DMatrixView, Dyn};

    let repeated = |rows, columns| {
        DMatrixView::<f32, Dyn, Dyn>::from_slice_with_strides(&[0.5], rows, columns, 0, 0)
    };
    let network =
        Network::new([Layer::without_bias(dmatrix![1.0; 2.0; 3.0; 4.0], Identity).unwrap()])
            .unwrap();
    for len in [1 << 62, 1 << 40, 1 << 31] {
        let (long, tall) = (repeated(1, len), repeated(len, 1));
        for outcome in [
            network.forward(&long).map(drop),
            network.forward_rows(&tall).map(drop),
            network.trace(&long).map(drop),
            network.backward(&long, &repeated(4, len), &MeanSquaredError).map(drop),
            network.backward_from(&long, &repeated(4, len)).map(drop),
            network.parameter_jacobian(&long).map(drop),
            network.jacobian(&tall).map(drop),
            Layer::without_bias(repeated(len, len), Relu).map(drop),
            Dataset::from_columns(&tall, &[0]).map(drop),
            Dataset::from_columns(&[1.0], &tall).map(drop),
            Dataset::from_rows(&long, &[0]).map(drop),
            Dataset::from_slice(&[1.0], 1, &[0]).unwrap().with_jacobians([tall]).map(drop),
            metrics::labels(&long).map(drop),
        ] {
            assert!(matches!(outcome, Err(Error::TooLarge { .. })), "{outcome:?}");
        }
    }
    assert_eq!(network.forward(&repeated(1, 2)).unwrap().row(3), dmatrix![2.0, 2.0]);
}

#[test]
fn more_outputs_than_memory_could_hold_are_refused() {
    let network =
        Network::new([Layer::without_bias(DMatrix::<f32>::zeros(1 << 20, 1), Relu).unwrap()]);
    let outcome = network.unwrap().forward(&DMatrix::zeros(1, 1 << 20));
    assert!(matches!(outcome, Err(Error::TooLarge { what: "outputs", .. })));
}

#[test]
fn a_failing_main_prints_the_message() {
    let error = Error::Diverged { step: 4 };
    assert!(
        format!("{error:?}").starts_with("training diverged at step 4: lower the learning rate")
    );
}

#[test]
fn a_matrix_that_lies_the_other_way_gets_a_hint() {
    let (network, rows) = (worked_network::<f64>(), DMatrix::zeros(5, 2));
    let columns = rows.transpose();
    for (outcome, remedy) in [
        (network.forward(&rows).map(drop), "forward_rows"),
        (network.backward(&rows, &[0; 5], &CrossEntropy).map(drop), "from_rows"),
        (Dataset::from_columns(&rows, &[0; 5]).map(drop), "from_rows"),
        (Dataset::from_columns(&rows, &[0.0; 5]).map(drop), "from_rows"),
        (network.forward_rows(&columns).map(drop), "`forward`"),
        (Dataset::from_rows(&columns, &[0; 5]).map(drop), "from_columns"),
    ] {
        let error = outcome.unwrap_err();
        assert!(matches!(error, Error::Transposed { .. }), "{error}");
        assert!(error.to_string().contains("transpose it") && error.to_string().contains(remedy));
    }
}

#[test]
#[cfg(feature = "files")]
fn the_cause_of_a_failed_read_is_reported_once() {
    let error = Network::<f32>::load("no/such/model.safetensors").unwrap_err();
    let Error::Io { source, .. } = &error else { panic!("{error}") };
    assert!(error.to_string().ends_with(&source.to_string()));
    assert!(std::error::Error::source(&error).is_none());
}
