//! Metrics at their edges, and on input that they must refuse.

use perceptra::{metrics::*, prelude::*};

use crate::{assert_refused, support::assert_close};

#[test]
fn missing_targets_are_left_out_for_each_output() {
    let outputs = dmatrix![1.0, 3.0, 50.0; 50.0, 2.0, 2.0];
    let targets = dmatrix![0.0, 4.0, f64::NAN; f64::NAN, 0.0, 4.0];
    let gaps = WithMissing(&targets);
    let scores = [rmse(&outputs, &gaps), mae(&outputs, &gaps), r2(&outputs, &gaps)];
    assert_close(&scores.map(Result::unwrap), &[1.5, 1.5, 0.375]);
    assert_refused!(rmse(&outputs, &targets), NonFiniteData { sample: 0, index: 1, .. });
    assert_refused!(mae(&[1.0], &WithMissing([f64::NAN])), EmptyData { .. });
}

#[test]
fn regression_scores_hold_at_any_scale() {
    for unit in [1e-200, 1e200] {
        let (outputs, targets) = ([unit, 3.0 * unit], [0.0, 4.0 * unit]);
        let scores = [rmse(&outputs, &targets).unwrap() / unit, r2(&outputs, &targets).unwrap()];
        assert_close(&scores, &[1.0, 0.75]);
    }
    assert_eq!(r2(&[0.2; 10], &[0.1; 10]).unwrap(), 0.0);
}

#[test]
fn shapes_never_broadcast() {
    let (column, row) = (dvector![1.0, 2.0, 3.0], dmatrix![1.0, 2.0, 3.0]);
    assert_refused!(rmse(&column, &row), Shape { expected: (3, 1), found: (1, 3), .. });
    assert_refused!(mae(&row, &[1.0, 2.0]), Length { expected: 3, found: 2, .. });
    assert_refused!(rmse(&column, &column), Incompatible { .. });
    assert_refused!(r2(&column, &column), TooFewSamples { .. });
    assert_refused!(rmse(&row, &[0, 1, 2]), Incompatible { .. });
    assert_refused!(accuracy(&[0, 1], &[0]), SampleCount { expected: 2, found: 1, .. });
    assert_refused!(roc_auc(&row, &[0, 1]), SampleCount { expected: 3, found: 2, .. });
}

#[test]
fn bad_labels_and_outputs_are_refused() {
    assert_refused!(accuracy(&[], &[0; 0]), EmptyData { .. });
    assert_refused!(label::<f32>(&[]), EmptyData { .. });
    assert_refused!(labels(&dmatrix![0.0, f32::NAN]), NonFiniteData { sample: 1, .. });
    assert_refused!(ConfusionMatrix::new(&[2], &[0], 2), LabelOutOfRange { label: 2, .. });
    assert_refused!(ConfusionMatrix::new(&[0], &[0], 0), LabelOutOfRange { .. });
    assert_refused!(ConfusionMatrix::new(&[0], &[0], usize::MAX), TooLarge { .. });
    assert_refused!(roc_auc(&[0.1, 0.9], &[1, 1]), EmptyData { .. });
    assert_refused!(roc_auc(&[0.1, 0.9], &[0, 2]), LabelOutOfRange { sample: 1, .. });
    assert_refused!(log_loss(&dmatrix![2.0; -1.0], &[0]), InvalidData { value: 2.0, .. });
    assert_refused!(log_loss(&dmatrix![0.2; 0.2], &[0]), InvalidData { expected: "1", .. });
}

#[test]
fn roc_auc_ties_signed_zeros_and_skips_absent_classes() {
    assert_eq!(roc_auc(&[-0.0, 0.0], &[0, 1]).unwrap(), 0.5);
    assert_eq!(roc_auc(&dmatrix![0.6, 0.1; 0.3, 0.3; 0.1, 0.6], &[0, 2]).unwrap(), 1.0);
}

#[test]
fn a_confusion_matrix_prints_as_a_table() {
    let table = ConfusionMatrix::new(&[0, 1, 1, 1], &[0, 0, 1, 1], 2).unwrap().to_string();
    let expected = [
        "actual 0 1  precision  recall     F1",
        "     0 1 1      1.000   0.500  0.667",
        "     1 0 2      0.667   1.000  0.800",
    ];
    assert_eq!(table, expected.join("\n"));
}

#[test]
fn a_single_logit_is_not_taken_for_a_probability() {
    let logits = dmatrix![-3.0, -0.2, 0.3, 4.0];
    assert_refused!(metrics::labels(&logits), InvalidData { sample: 0, .. });
    assert_refused!(metrics::label(&[4.0]), InvalidData { .. });
    assert_eq!(metrics::labels_from_logits(&logits).unwrap(), [0, 0, 1, 1]);
    assert_eq!(metrics::labels_from_logits(&dmatrix![-3.0, 9.0; -2.0, 1.0]).unwrap(), [1, 0]);
}
