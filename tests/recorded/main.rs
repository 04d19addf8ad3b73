//! Agreement with values recorded from PyTorch and scikit-learn. `record.py` makes them.

#[path = "../support/own_parts.rs"]
mod own_parts;
mod pytorch;
mod scikit_learn;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;

/// A recorded list of numbers, in which null is NaN.
fn numbers(list: &Value) -> Vec<f64> {
    let list = list.as_array().expect("a recorded list");
    list.iter().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect()
}

fn labels(list: &Value) -> Vec<usize> {
    serde_json::from_value(list.clone()).unwrap()
}
