//! Metrics against scikit-learn's, on data with ties, certain mistakes and unpredicted classes.

use perceptra::{Float, metrics::*, prelude::*};
use serde_json::Value;

use crate::support::{assert_close, values};
use crate::{in_both_precisions, numbers};

in_both_precisions!(classification);

fn record(name: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("scikit_learn.json")).unwrap()[name].take()
}

fn matrix<T: Float>(list: &Value, rows: usize) -> DMatrix<T> {
    let list = numbers(list);
    DMatrix::from_vec(rows, list.len() / rows, values(&list))
}

#[track_caller]
fn assert_recorded(record: &Value, name: &str, found: perceptra::Result<f64>) {
    assert_close(&[found.unwrap()], &[record[name].as_f64().unwrap()]);
}

fn classification<T: Float>() {
    for (name, rows) in [("one_output", 1), ("four_classes", 4), ("class_never_predicted", 4)] {
        let record = record(name);
        let (outputs, actual) =
            (matrix::<T>(&record["outputs"], rows), crate::labels(&record["actual"]));
        let predicted = labels(&outputs).unwrap();
        assert_eq!(predicted, crate::labels(&record["predicted"]));
        assert_recorded(&record, "accuracy", accuracy(&predicted, &actual));
        assert_recorded(&record, "roc_auc", roc_auc(&outputs, &actual));
        // The floor under a probability depends on the precision, and the record is of `f64`.
        assert_recorded(
            &record,
            "log_loss",
            log_loss(&matrix::<f64>(&record["outputs"], rows), &actual),
        );

        let confusion = ConfusionMatrix::new(&predicted, &actual, rows.max(2)).unwrap();
        assert_eq!(confusion.counts().transpose().as_slice(), crate::labels(&record["confusion"]));
        let listed = |of: ClassScores| [of.precision, of.recall, of.f1, of.support as f64];
        let per_class: Vec<_> = confusion.per_class().into_iter().flat_map(listed).collect();
        assert_close(&per_class, &numbers(&record["per_class"]));
        // Classes that neither occur nor are predicted leave the averages alone.
        for confusion in [confusion, ConfusionMatrix::new(&predicted, &actual, 9).unwrap()] {
            assert_close(&listed(confusion.macro_average())[..3], &numbers(&record["macro"]));
            assert_close(&listed(confusion.weighted_average())[..3], &numbers(&record["weighted"]));
        }
    }
}

#[test]
fn two_classes_as_a_slice_or_as_two_outputs() {
    let record = record("one_output");
    let (single, actual) = (numbers(&record["outputs"]), crate::labels(&record["actual"]));
    let both = DMatrix::from_fn(2, single.len(), |row, at| [1.0 - single[at], single[at]][row]);
    assert_recorded(&record, "roc_auc", roc_auc(&single, &actual));
    assert_recorded(&record, "roc_auc", roc_auc(&both, &actual));
    assert_recorded(&record, "log_loss", log_loss(&single, &actual));
    assert_recorded(&record, "log_loss", log_loss(&both, &actual));
}

#[test]
fn regression() {
    for (name, rows) in [("one_value", 1), ("three_values", 3), ("constant_targets", 3)] {
        let record = record(name);
        let [outputs, targets] = ["outputs", "targets"].map(|of| matrix::<f64>(&record[of], rows));
        assert_recorded(&record, "rmse", rmse(&outputs, &targets));
        assert_recorded(&record, "mae", mae(&outputs, &targets));
        assert_recorded(&record, "r2", r2(&outputs, &targets));
        assert_recorded(&record, "r2", r2(&outputs, targets.as_slice()));
    }
}
