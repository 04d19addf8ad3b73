//! The ways in which a file can hold its weights.

use std::{fs, path::Path};

use perceptra::{format::onnx::OnnxError, prelude::*};

use crate::counting::usage_of;
use crate::graph::*;

#[test]
fn every_encoding_of_floats_is_read() {
    let doubles = [1.5f64.to_le_bytes(), (-2f64).to_le_bytes()].concat();
    for (data_type, data) in [
        (FLOAT, bytes(9, raw(&[1.5, -2.0]))),
        (FLOAT, bytes(4, raw(&[1.5, -2.0]))),
        (FLOAT, [float(4, 1.5), float(4, -2.0)].concat()),
        (11, bytes(9, &doubles)),
        (11, bytes(10, &doubles)),
        (10, bytes(9, [0x00, 0x3e, 0x00, 0xc0])),
        (10, [int(5, 0x3e00), int(5, 0xc000)].concat()),
        (16, bytes(9, [0xc0, 0x3f, 0x00, 0xc0])),
    ] {
        let weights = |model: Graph| model.tensor("w", data_type, &[2, 1], data.clone());
        weights(typed_graph(data_type, &[N, 2], "y = MatMul x w")).gives(&[1.0, 2.0], &[-2.5]);
        weights(graph(&[N, 2], "c = Cast w to=1; y = MatMul x c")).gives(&[1.0, 2.0], &[-2.5]);
    }
}

#[test]
fn a_matrix_of_any_shape_arrives_in_order_and_is_held_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    for (inputs, outputs) in [(1, 1), (3, 40), (40, 3), (17, 1), (33, 17), (256, 256), (700, 900)] {
        for transposed in [0, 1] {
            let values: Vec<f32> = (0..inputs * outputs).map(|index| index as f32).collect();
            let (dims, expected) = match transposed {
                0 => ([inputs, outputs], DMatrix::from_column_slice(outputs, inputs, &values)),
                _ => ([outputs, inputs], DMatrix::from_row_slice(outputs, inputs, &values)),
            };
            let model = graph(&[N, inputs as i64], &format!("y = Gemm x w transB={transposed}"))
                .tensor("w", FLOAT, &dims.map(|dim| dim as i64), bytes(9, raw(&values)));
            fs::write(&path, model.bytes()).unwrap();
            let mut loaded = None;
            let peak = usage_of(|| loaded = Some(Network::<f32>::load_onnx(&path).unwrap())).peak;
            assert!((peak as usize) < 5 * values.len() + 100_000, "{peak} bytes for {dims:?}");
            assert_eq!(loaded.unwrap().layers()[0].weights(), expected);
            assert_eq!(model.network().layers()[0].weights(), expected.cast::<f64>());
        }
    }
}

fn external(entries: &[(&str, &str)]) -> Graph {
    let entry = |(key, value): &(&str, &str)| bytes(13, [bytes(1, key), bytes(2, value)].concat());
    let data = entries.iter().flat_map(entry).chain(int(14, 1)).collect();
    graph(&[N, 2], "y = MatMul x w").tensor("w", FLOAT, &[2, 1], data)
}

/// Loads `root/model/model.onnx`. There are weights in `root`, and in a folder beside the model.
fn load(root: &Path, entries: &[(&str, &str)]) -> Result<f32, Error> {
    fs::create_dir_all(root.join("model/data")).unwrap();
    for file in ["outside", "model/data/inside"] {
        fs::write(root.join(file), raw(&[1.0, 2.0, 3.0])).unwrap();
    }
    fs::write(root.join("model/model.onnx"), external(entries).bytes()).unwrap();
    Ok(Network::load_onnx(root.join("model/model.onnx"))?.forward(&[1.0, 10.0])?[0])
}

#[track_caller]
fn assert_refused(outcome: Result<f32, Error>, cause: &str) {
    let error = outcome.unwrap_err();
    let refused = matches!(&error, Error::Onnx(OnnxError::ExternalData { problem, .. }) if problem.contains(cause));
    assert!(refused, "{error}");
}

#[test]
fn external_data_is_read_at_its_offset() {
    let (root, inside) = (tempfile::tempdir().unwrap(), ("location", "./data/inside"));
    assert_eq!(load(root.path(), &[inside]).unwrap(), 21.0);
    assert_eq!(load(root.path(), &[inside, ("offset", "4"), ("length", "8")]).unwrap(), 32.0);
    for wrong in
        [("offset", "8"), ("offset", "-4"), ("offset", "18446744073709551615"), ("length", "12")]
    {
        assert_refused(load(root.path(), &[inside, wrong]), "offset and length");
    }
    for unreadable in ["missing", "data", ""] {
        assert!(matches!(load(root.path(), &[("location", unreadable)]), Err(Error::Io { .. })));
    }
    assert_refused(Err(external(&[inside]).error()), "loaded by its path");
}

#[test]
fn external_data_cannot_leave_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let absolute = root.path().join("outside");
    for location in ["../outside", "data/../../outside", absolute.to_str().unwrap()] {
        assert_refused(load(root.path(), &[("location", location)]), "not inside");
    }
    #[cfg(unix)]
    {
        let link =
            |target, name| std::os::unix::fs::symlink(target, root.path().join(name)).unwrap();
        link("../outside", "model/file");
        link("..", "model/folder");
        link("data/inside", "model/harmless");
        assert_refused(load(root.path(), &[("location", "file")]), "not inside");
        assert_refused(load(root.path(), &[("location", "folder/outside")]), "not inside");
        assert_eq!(load(root.path(), &[("location", "harmless")]).unwrap(), 21.0);
    }
}
