//! The builder's rules, and what a network of parts offers.

use perceptra::{Conflict, NetworkBuilder, prelude::*};

use crate::build;
use crate::support::random_matrix;

fn start(inputs: usize) -> NetworkBuilder<f64> {
    Network::builder(inputs)
}

fn message(builder: NetworkBuilder<f64>) -> String {
    builder.build(&mut StdRng::seed_from_u64(0)).unwrap_err().to_string()
}

#[test]
fn parts_that_do_not_fit_are_named() {
    let same = |builder| builder;
    for (builder, expected) in [
        (start(3).residual(|block| block.layer(4, Relu)), "cannot add branches of 3 and 4 values"),
        (
            start(3).branch(same).branch(|branch| branch.sum()).multiply(),
            "cannot multiply branches of 3 and 1",
        ),
        (start(3).slice(2..4), "the slice 2..4 must take some of the 3 values"),
        (start(3).slice(1..1), "the slice 1..1"),
        (start(3).layer(2, Relu).add(), "must follow branches"),
        (start(3).layer(2, Relu).embedding(5, 2), "an embedding must read inputs"),
        (start(3).embedding(0, 2), "at least one index"),
        (start(1).embedding((1 << 24) + 1, 1), "too many indices"),
        (start(1).embedding(1 << 24, 64), "too many weights"),
        (
            start(3).input("a", 2, same).layer(1, Relu),
            "the named inputs together must have 3 values, but has 2",
        ),
        (start(3).input("a", 2, same).input("b", 2, same), "must have 3 values, but has 4"),
        (start(2).input("a", 1, same).input("a", 1, same), "the input \"a\" is given twice"),
        (start(2).head("a", same).head("a", same), "the head \"a\" is given twice"),
        (start(2).head("a", same).layer(1, Relu), "heads last"),
        (start(2).layer(2, Relu).input("a", 2, same), "inputs must come first"),
        (start(2).residual(|block| block.head("a", same)), "outside any closure"),
        (start(2).dropout(7.0).layer(1, Relu), "the dropout rate"),
        (start(2).rms_norm().dropout(0.5), "dropout cannot come last"),
        (
            start(2).head("a", |head| head.layer(1, Relu).dropout(0.5)).head("b", same),
            "only valid on hidden layers",
        ),
        (start(2).rms_norm().dropout(1.0).sum(), "the dropout rate"),
        (
            (0..60).fold(start(1), |builder, _| builder.branch(same).branch(same).join()),
            "too many values for one sample",
        ),
    ] {
        let found = message(builder);
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn a_network_prints_its_parts_and_finds_its_names() {
    let network = build(
        start(3)
            .input("shop", 1, |shop| shop.embedding(9, 2))
            .input("prices", 2, |prices| prices)
            .residual(|block| block.layer_norm().layer(4, Relu))
            .head("sales", |head| head.layer(1, Identity))
            .head("kind", |head| head.slice(0..2).activation(Softmax)),
    );
    let expected = r#"3 inputs, 3 outputs, 51 parameters
  input "shop": 0..1
  input "prices": 1..3
  v0 -> v1, slice 0..1
  v1 -> v2, embedding of 9 x 2
  v0 -> v3, slice 1..3
  v2 v3 -> v4, join
  v4 -> v5, layer norm
  v5 -> v6, layer 0: 4 -> 4, relu
  v4 v6 -> v7, add
  v7 -> v8, layer 1: 4 -> 1, identity
  v7 -> v9, slice 0..2
  v9 -> v10, softmax
  v8 v10 -> v11, join
  head "sales": 0..1
  head "kind": 1..3"#;
    assert_eq!(network.to_string(), expected);
    assert_eq!((network.input("prices").unwrap(), network.head("kind").unwrap()), (1..3, 1..3));
    assert_eq!(
        network.head("shop").unwrap_err().to_string(),
        "the network has no head called \"shop\""
    );
}

#[test]
fn shared_options_reach_the_layers_that_another_follows() {
    let builder =
        start(2).dropout(0.5).layer_norm().without_bias().residual(|block| block.layer(2, Relu));
    let network = build(
        builder
            .head("a", |head| head.layer(3, Relu).layer(1, Identity).activation(Sigmoid))
            .head("b", |head| head.layer(1, Tanh)),
    );
    let options = |layer: &Layer<f64>| {
        (layer.dropout(), layer.layer_norm().is_some(), layer.bias().is_some())
    };
    let [hidden, last] = [(0.5, true, false), (0.0, false, false)];
    assert_eq!(Vec::from_iter(network.layers().iter().map(options)), [hidden, hidden, last, last]);
}

#[test]
fn an_input_that_is_no_index_is_refused_by_every_call() {
    let mut network =
        build(start(2).input("x", 1, |x| x).input("id", 1, |id| id.embedding(3, 2)).layer(1, Tanh));
    for bad in [3.0, -1.0, 0.5, 1e30, f64::NAN] {
        let (x, samples) = ([0.0, bad], dmatrix![0.0, 0.0; 2.0, bad]);
        let mut errors = vec![
            network.forward(&x).map(drop),
            network.forward(&samples).map(drop),
            network.forward_rows(&[[0.0, 1.0], x, x]).map(drop),
            network.forward_into(&x, &mut [0.0]),
            network.predictor().predict(&x).map(drop),
            network.predictor().predict_into(samples.as_slice(), &mut [0.0; 2]),
            network.predictor().predict_sparse(&[1], &[bad]).map(drop),
            network.pass().forward(&network, &x).map(drop),
            network.trace(&x).map(drop),
            network.backward(&x, &[0.0], &MeanSquaredError).map(drop),
        ];
        if bad.is_finite() {
            errors.push(network.jacobian(&x).map(drop));
            let data = Dataset::from_columns(&samples, &[0.0, 1.0]).unwrap();
            errors.push(
                Trainer::new(MeanSquaredError, Sgd::new(0.1)).fit(&mut network, &data).map(drop),
            );
        }
        assert!(
            errors
                .iter()
                .all(|error| matches!(error, Err(Error::InvalidIndex { input: 1, count: 3, .. }))),
            "{errors:?}"
        );
    }
    assert_eq!(
        network.forward(&[0.0, 3.0]).unwrap_err().to_string(),
        "input 1 of sample 0 must be a whole number from 0 to 2, but is 3"
    );
}

#[test]
fn embeddings_can_be_set_and_parts_frozen() {
    let mut network = build(start(2).embedding(3, 2).layer_norm().rms_norm().layer(1, Identity));
    network.set_embedding(0, dmatrix![1.0, 2.0, 3.0; 4.0, 5.0, 7.0]).unwrap();
    assert!(matches!(
        network.set_embedding(1, dmatrix![1.0]),
        Err(Error::OutOfRange { count: 1, .. })
    ));
    assert!(matches!(network.set_embedding(0, dmatrix![1.0]), Err(Error::Shape { .. })));
    let (inputs, before) = (dmatrix![0.0, 1.0; 2.0, 2.0], network.parameters());
    let data = Dataset::from_columns(&inputs, &[1.0, -1.0]).unwrap();
    // The layer's 5 parameters come first, then the table's 6, then 8 and 4 of the normalisations.
    for (selection, frozen) in [
        (Selection::Embedding(0), 5..11),
        (Selection::Norm(0), 11..19),
        (Selection::Norm(1), 19..23),
    ] {
        for clip in [1e-3, 1e9] {
            let mut trained = network.clone();
            Trainer::new(MeanSquaredError, Adam::new(0.1))
                .freeze([selection])
                .clip_norm(clip)
                .epochs(2)
                .fit(&mut trained, &data)
                .unwrap();
            let after = trained.parameters();
            assert!(
                (0..23).all(|at| (after[at] == before[at]) == frozen.contains(&at)),
                "{selection:?}"
            );
        }
    }
}

#[test]
fn levenberg_marquardt_and_folds_work_on_embeddings_and_blocks() {
    let builder = start(2)
        .input("id", 1, |id| id.embedding(4, 2))
        .input("x", 1, |x| x)
        .residual(|block| block.layer(4, Tanh).layer(3, Identity));
    let mut network = build(builder.layer(1, Identity));
    let mut inputs = random_matrix::<f64>(2, 80, 1) * 50.0;
    (0..80).for_each(|sample| inputs[(0, sample)] = (sample % 4) as f64);
    let targets = Vec::from_iter(
        inputs.column_iter().map(|x| [300.0, -100.0, 700.0, 0.0][x[0] as usize] + 2.0 * x[1]),
    );
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let mut trainer =
        Trainer::new(MeanSquaredError, LevenbergMarquardt::new()).scale_inputs().scale_targets();
    let variance = DVector::from(targets.clone()).variance();
    for fold in trainer.cross_validate(&network, &data, 2).unwrap() {
        let squares = fold.held_out.iter().map(|&at| {
            (fold.network.forward(&inputs.column(at)).unwrap()[0] - targets[at]).powi(2)
        });
        let expected = squares.sum::<f64>() / 40.0 / variance;
        assert!(
            (fold.loss - expected).abs() < 1e-6 * expected + 1e-20 && expected < 1e-4,
            "{} {expected}",
            fold.loss
        );
    }
    trainer.fit(&mut network, &data).unwrap();
    assert!((network.forward(&[2.0, 10.0]).unwrap()[0] - 720.0).abs() < 1e-2);
}

#[test]
fn a_loss_of_logits_refuses_activations_that_were_joined() {
    let network =
        build(start(2).branch(|one| one.layer(2, Softmax)).branch(|other| other.layer(2, Softmax)));
    let error = network.backward(&[0.0, 1.0], &[1], &CrossEntropy).unwrap_err();
    assert!(matches!(error, Error::Incompatible(Conflict::LastActivation { .. })), "{error}");
    let linear = build(start(2).branch(|one| one.layer(2, Identity)).branch(|other| other));
    assert!(check_gradients(&linear, &[0.5, 1.0], &[1], &CrossEntropy).unwrap().passed());
}
