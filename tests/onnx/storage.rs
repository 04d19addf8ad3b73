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

/// The fields that send a tensor's reader to another file.
fn elsewhere(entries: &[(&str, &str)]) -> Vec<u8> {
    let entry = |(key, value): &(&str, &str)| bytes(13, [bytes(1, key), bytes(2, value)].concat());
    entries.iter().flat_map(entry).chain(int(14, 1)).collect()
}

fn external(entries: &[(&str, &str)]) -> Graph {
    graph(&[N, 2], "y = MatMul x w").tensor("w", FLOAT, &[2, 1], elsewhere(entries))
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

#[test]
fn external_data_of_a_constant_node_counts_as_part_of_the_model() {
    let folder = tempfile::tempdir().unwrap();
    let weights = tensor("", FLOAT, &[1500, 1000], elsewhere(&[("location", "data")]));
    let value = [bytes(1, "value"), bytes(5, weights), int(20, 4)].concat();
    let node = [bytes(2, "w"), bytes(4, "Constant"), bytes(5, value)].concat();
    let model = graph(&[N, 1500], "y = MatMul x w").with(bytes(1, node));
    fs::write(folder.path().join("model"), model.bytes()).unwrap();
    fs::write(folder.path().join("data"), raw(&vec![0.5; 1_500_000])).unwrap();
    let network = Network::<f32>::load_onnx(folder.path().join("model")).unwrap();
    assert_eq!(network.forward(&[2.0; 1500]).unwrap(), [1500.0; 1000]);
}

#[cfg(unix)]
#[test]
fn a_model_and_its_data_may_be_links_into_one_folder() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    let link = |target, name| std::os::unix::fs::symlink(target, path(name)).unwrap();
    for folder in ["snapshot", "blobs/private"] {
        fs::create_dir_all(path(folder)).unwrap();
    }
    for file in ["blobs/weights", "blobs/private/key", "outside"] {
        fs::write(path(file), raw(&[1.0, 2.0])).unwrap();
    }
    fs::write(path("blobs/graph"), external(&[("location", "data")]).bytes()).unwrap();
    link("../blobs/graph", "snapshot/model.onnx");
    link("../outside", "blobs/onward");
    let with_data = |target| {
        link(target, "snapshot/data");
        let network = Network::load_onnx(path("snapshot/model.onnx"));
        fs::remove_file(path("snapshot/data")).unwrap();
        Ok(network?.forward(&[1.0, 10.0])?[0])
    };
    assert_eq!(with_data("../blobs/weights").unwrap(), 21.0);
    for target in ["../outside", "../blobs/onward", "../blobs/private/key"] {
        assert_refused(with_data(target), "not inside");
    }
}

#[test]
fn a_git_lfs_pointer_is_not_taken_for_weights() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("model")).unwrap();
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 8\n";
    fs::write(root.path().join("model/pointer"), pointer).unwrap();
    assert_refused(load(root.path(), &[("location", "pointer")]), "git lfs pull");
}
