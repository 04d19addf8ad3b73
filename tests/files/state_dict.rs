use perceptra::format::{FileError, StateDict};
use perceptra::{Result, prelude::*};

use crate::{safetensors, singles};

/// A file of 1 x 1 layers, as `(name, weight, bias)`.
fn scalars(layers: &[(&str, f32, f32)]) -> Vec<u8> {
    let names: Vec<_> = layers
        .iter()
        .map(|(name, ..)| [format!("{name}.weight"), format!("{name}.bias")])
        .collect();
    let tensors = layers.iter().zip(&names).flat_map(|(&(_, weight, bias), names)| {
        [
            (names[0].as_str(), "F32", [1, 1].as_slice(), singles(&[weight])),
            (&names[1], "F32", &[1], singles(&[bias])),
        ]
    });
    safetensors(&tensors.collect::<Vec<_>>())
}

fn linear(layers: usize) -> StateDict {
    StateDict::new(vec![Identity.into(); layers])
}

fn at_one(state_dict: StateDict, bytes: &[u8]) -> Result<f32> {
    Ok(state_dict.from_bytes::<f32>(bytes)?.forward(&[1.0])?[0])
}

#[test]
fn layers_are_ordered_by_number_not_by_text() {
    for [a, b, c] in
        [["0", "2", "10"], ["net.9.fc1", "net.10.fc1", "net.100.fc1"], ["fc01", "fc02", "fc10"]]
    {
        assert_eq!(
            at_one(linear(3), &scalars(&[(c, 2.0, 0.0), (a, 1.0, 0.0), (b, 1.0, 1.0)])).unwrap(),
            4.0
        );
    }
}

#[test]
fn an_unclear_order_is_refused_unless_listed() {
    for [one, other] in [
        ["hidden", "output"],
        ["fc", "fc2"],
        ["fc1", "out2"],
        ["0.1", "1.0"],
        ["1", "01"],
        ["a1", "a2.b"],
    ] {
        let bytes = scalars(&[(one, 1.0, 1.0), (other, 2.0, 0.0)]);
        assert!(
            matches!(at_one(linear(2), &bytes), Err(Error::File(FileError::LayerOrder { .. }))),
            "{one} {other}"
        );
        assert_eq!(at_one(linear(2).layers([one, other]), &bytes).unwrap(), 4.0);
        assert_eq!(at_one(linear(2).layers([other, one]), &bytes).unwrap(), 3.0);
    }
    let with_critic = scalars(&[("actor.0", 1.0, 1.0), ("critic.0", 9.0, 9.0), ("head", 2.0, 0.0)]);
    assert_eq!(at_one(linear(2).layers(["actor.0", "head"]), &with_critic).unwrap(), 4.0);
    assert!(matches!(
        at_one(linear(1).layers(["actor"]), &with_critic),
        Err(Error::File(FileError::MissingTensor { .. }))
    ));
}

#[test]
fn nothing_is_left_out_silently() {
    let with = |extra| {
        safetensors(&[
            ("0.weight", "F32", &[1, 1], singles(&[1.0])),
            (extra, "F32", &[1], singles(&[1.0])),
        ])
    };
    for (state_dict, extra) in [
        (linear(1), "1.weight"),
        (linear(1), "log_std"),
        (linear(1).layers(["0"]), "0.weight_mask"),
    ] {
        assert!(
            matches!(at_one(state_dict, &with(extra)), Err(Error::File(FileError::UnusedTensor { name })) if name == extra)
        );
    }
    assert_eq!(
        at_one(linear(2), &with("0.bias")).unwrap_err().to_string(),
        "the file has 1 layers [\"0\"], but 2 activations were given"
    );
}

#[test]
fn every_precision_is_read() {
    // 1.5 and -2, in each type's own bits.
    let doubles = [1.5_f64, -2.0].map(f64::to_le_bytes).concat();
    for (dtype, bytes) in [
        ("F64", doubles),
        ("F32", singles(&[1.5, -2.0])),
        ("F16", vec![0x00, 0x3e, 0x00, 0xc0]),
        ("BF16", vec![0xc0, 0x3f, 0x00, 0xc0]),
    ] {
        let network = linear(1)
            .from_bytes::<f64>(&safetensors(&[("weight", dtype, &[1, 2], bytes)]))
            .unwrap();
        assert_eq!(network.layers()[0].weights(), dmatrix![1.5, -2.0]);
    }
    let refused = |dtype, bytes| {
        at_one(linear(1), &safetensors(&[("weight", dtype, &[1, 1], bytes)])).unwrap_err()
    };
    assert!(matches!(refused("I8", vec![1]), Error::File(FileError::TensorType { .. })));
    assert!(matches!(refused("F32", singles(&[f32::NAN])), Error::NonFiniteParameter { .. }));
}
