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

/// A file of ones. `fc:3x2` is a `Linear` from 2 to 3 values, `bn:3` a module with vectors of 3,
/// and `mean=3` a lone tensor.
fn modules(modules: &str) -> Vec<u8> {
    let mut tensors: Vec<(String, Vec<usize>)> = Vec::new();
    for module in modules.split(' ') {
        let (name, shape) = module.split_once([':', '=']).unwrap();
        let shape: Vec<usize> = shape.split('x').map(|dim| dim.parse().unwrap()).collect();
        if module.contains('=') {
            tensors.push((name.into(), shape));
        } else {
            tensors.push((format!("{name}.bias"), vec![shape[0]]));
            tensors.push((format!("{name}.weight"), shape));
        }
    }
    let ones = |shape: &[usize]| singles(&vec![1.0; shape.iter().product()]);
    let tensors = tensors.iter().map(|(name, shape)| (&**name, "F32", &**shape, ones(shape)));
    safetensors(&tensors.collect::<Vec<_>>())
}

fn listed(layers: &str) -> StateDict {
    linear(layers.split(' ').count()).layers(layers.split(' '))
}

#[test]
fn a_module_that_may_act_on_the_listed_layers_is_refused() {
    for (file, layers, culprit) in [
        ("0:3x1 1:3 1.running_mean=3 1.running_var=3 3:1x3", "0 3", "1."),
        ("net.0:3x1 net.1.weight=1 net.2:1x3", "net.0 net.2", "net.1."),
        ("0:4x1 2:2 4:1x4", "0 4", "2."),
        ("0:1 1:3x1 3:1x3", "1 3", "0."),
        ("0:3x1 2:2x3 3:2", "0 2", "3."),
        ("0:3x1 1:3 3:2x3", "0", "1."),
        ("fc1:3x1 bn1:3 fc2:1x3 value:1x3", "fc1 fc2", "bn1."),
        ("body.0:3x1 body.1:3 head:1x3", "body.0 head", "body.1."),
        ("0.fc:3x1 0.norm:3 1.fc:1x3", "0.fc 1.fc", "0.norm."),
        ("fc1:3x1 act.weight=1 fc2:1x3", "fc1 fc2", "act."),
        ("fc1:3x1 lstm.weight_ih_l0=12x3 fc2:1x3", "fc1 fc2", "lstm."),
        ("scaler.mean=1 actor.0:3x1 critic.0:3x1", "actor.0", "scaler."),
        ("mean=1 std=1 fc:1x1", "fc", "mean"),
    ] {
        let outcome = at_one(listed(layers), &modules(file));
        let Err(Error::File(FileError::UnusedTensor { name })) = &outcome else {
            panic!("{file}: {outcome:?}");
        };
        assert!(name.starts_with(culprit), "{file}: {name}");
    }
}

#[test]
fn layers_of_other_heads_and_of_either_end_may_be_left_out() {
    let policy = "log_std=2 mlp.pi.0:3x1 mlp.pi.2:3x3 mlp.vf.0:3x1 mlp.vf.2:3x3 action:2x3 v:1x3";
    // Three ones and a bias make each layer `3 x + 1`, after a first layer that gives 2.
    for (file, layers, expected) in [
        (policy, "mlp.pi.0 mlp.pi.2 action", 22.0),
        (policy, "mlp.vf.0 mlp.vf.2 v", 22.0),
        ("actor.0:3x1 actor.2:2x3 critic.0:3x1 critic.1:3 critic.3:1x3", "actor.0 actor.2", 7.0),
        ("l1:3x1 l2:3x3 l3:1x3 l4:3x1 l5:3x3 l6:1x3", "l4 l5 l6", 22.0),
        ("fc1:3x1 fc21:2x3 fc22:2x3", "fc1 fc22", 7.0),
        ("fc:3x1 heads.0.0:3x3 heads.0.1:3 heads.0.3:2x3 heads.1:1x3", "fc heads.1", 7.0),
        ("0:3x1 2:2x3 4:3x2 5:3 7:1x3", "0 2", 7.0),
        ("0:3 1:1x3 3:3x1 5:2x3", "3 5", 7.0),
        ("fc:3x1 policy:2x3 value:5x3 value_norm:5", "fc policy", 7.0),
    ] {
        let outcome = at_one(listed(layers), &modules(file));
        assert!(matches!(outcome, Ok(found) if found == expected), "{file}: {outcome:?}");
    }
}

#[test]
fn a_layer_between_the_listed_ones_is_refused() {
    for (file, layers, culprit) in [
        ("0:3x1 2:3x3 4:1x3", "0 4", "2"),
        ("net.9:3x1 net.10:5x3 net.11:3x5 net.12:1x3", "net.9 net.12", "net.10"),
        ("0:3x1 2:1x1x1 4:1x3", "0 4", "2"),
        ("fc1:1x1 fc2:1x1 fc3:1x1", "fc1 fc3", "fc2"),
        ("body.0:3x1 body.2:3x3 head:1x3 value:1x3", "body.0 head", "body.2"),
        ("body:3x1 head.0:3x3 head.2:1x3", "body head.2", "head.0"),
        ("b.0.fc:3x1 b.1.up:6x3 b.1.down:3x6 b.2.fc:1x3", "b.0.fc b.2.fc", "b.1"),
        ("input:3x1 hidden:3x3 output:1x3", "input output", "hidden"),
    ] {
        let outcome = at_one(listed(layers), &modules(file));
        assert!(
            matches!(&outcome, Err(Error::File(FileError::SkippedLayer { name, .. })) if name == culprit),
            "{file}: {outcome:?}"
        );
    }
}

#[test]
fn what_is_ignored_by_name_is_left_out() {
    let file = modules("fc1:3x1 fc2:1x3 value:1x3 value_norm:3 steps=1");
    let ignoring = |names: &[&str]| at_one(linear(2).ignore(names.iter().copied()), &file);
    assert_eq!(ignoring(&["value", "value_norm", "steps"]).unwrap(), 7.0);
    let message = ignoring(&["value", "steps"]).unwrap_err().to_string();
    assert!(message.contains("\"value_norm.bias\"") && message.contains("ONNX"), "{message}");
    assert_eq!(at_one(listed("fc1 fc2").ignore(["value_norm", "steps"]), &file).unwrap(), 7.0);
}
