//! scikit-learn's linear models, against values worked out by hand.

use perceptra::format::onnx::OnnxOptions;

use crate::graph::*;

/// Takes `[1, 2]` to `[1, 2, 3]`.
const THREE: &str = "coefficients=[1.,0,0,.5,2,1] intercepts=[0.,1,-1] classlabels_ints=[4,5,6]";
const SHARES: &str = "n = ai.onnx.ml.Normalizer s norm=L1";

fn classifier(attributes: &str, rest: &str) -> Graph {
    let nodes = format!(
        "l s = ai.onnx.ml.LinearClassifier x {attributes}; {rest}; label = Cast l to=7;
         map = ai.onnx.ml.ZipMap n"
    );
    graph(&[N, 2], &nodes).outputs(&[("label", INT64), ("map", 0)])
}

pub fn logistic() -> Graph {
    classifier(&format!("{THREE} post_transform=SOFTMAX multi_class=1"), SHARES)
}

#[test]
fn a_classifier_gives_its_transformed_scores() {
    let sigmoids = [0.7310585786, 0.8807970780, 0.9525741268];
    let shares = sigmoids.map(|it| it / sigmoids.iter().sum::<f64>());
    for (transform, rest, expected) in [
        ("", "n = Identity s", [1.0, 2.0, 3.0]),
        ("post_transform=LOGISTIC", "n = Identity s", sigmoids),
        ("post_transform=LOGISTIC multi_class=0", SHARES, shares),
    ] {
        classifier(&format!("{THREE} {transform}"), rest).gives(&[1.0, 2.0], &expected);
    }
    let network = logistic().gives(&[1.0, 2.0], &[0.0900305732, 0.2447284711, 0.6652409558]);
    assert_eq!(network.layers().len(), 1);
    assert_eq!(
        OnnxOptions::new().output("label").from_bytes(&logistic().bytes()).unwrap(),
        network
    );
}

#[test]
fn a_regressor_has_a_run_of_coefficients_for_each_target() {
    let regressor = |dims, rest| graph(dims, &format!("y = ai.onnx.ml.LinearRegressor x {rest}"));
    regressor(&[N, 2], "coefficients=[1.,2,3,4] intercepts=[10.,20] targets=2")
        .gives(&[1.0, 2.0], &[15.0, 31.0]);
    regressor(&[2], "coefficients=[3.,4] post_transform=NONE").gives(&[1.0, 2.0], &[11.0]);
    for (rest, cause) in [
        ("coefficients=[1.,2,3,4]", "do not fit"),
        ("coefficients=[1.,2] intercepts=[1.,2]", "do not fit"),
        ("coefficients=[1.,2] post_transform=LOGISTIC", "post_transform"),
    ] {
        assert!(regressor(&[N, 2], rest).error().to_string().contains(cause), "{rest}");
    }
}

#[test]
fn what_a_network_cannot_reproduce_is_refused() {
    for (attributes, cause) in [
        (format!("{THREE} post_transform=PROBIT"), "post_transform"),
        (format!("{THREE} post_transform=SOFTMAX_ZERO"), "post_transform"),
        ("coefficients=[1.,2] intercepts=[0.] classlabels_ints=[0,1]".into(), "runtimes disagree"),
        // These scores may be negative.
        (THREE.into(), "(ai.onnx.ml.Normalizer)"),
    ] {
        let message = classifier(&attributes, SHARES).error().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
