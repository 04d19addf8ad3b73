//! A file of another format is named, with the way to convert it.

use perceptra::format::{FileError, FileFormat, StateDict};
use perceptra::prelude::*;

const NETWORK: &[u8] = include_bytes!("version-1/network.safetensors");

/// The start of a zip archive whose first file is called `name`.
fn zip(name: &str) -> Vec<u8> {
    let len = (name.len() as u16).to_le_bytes();
    [b"PK\x03\x04".as_slice(), &[0; 22], &len, &[0; 2], name.as_bytes(), b"contents"].concat()
}

/// The errors of the loaders that take safetensors.
fn refusals(bytes: &[u8]) -> Vec<Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut errors = vec![
        Network::<f32>::load(&file).unwrap_err(),
        Network::<f32>::from_bytes(bytes).unwrap_err(),
        Network::<f32>::read_from(bytes).unwrap_err(),
        Checkpoint::<f32>::load(&file).unwrap_err(),
    ];
    match StateDict::new([]).load::<f32>(&file).unwrap_err() {
        // With the feature, this loader goes on to find that the archive is cut off.
        Error::File(FileError::Archive { .. }) if cfg!(feature = "archives") => {}
        error => errors.push(error),
    }
    errors
}

#[track_caller]
fn assert_named(error: &Error, format: FileFormat, advice: &str) {
    let named = matches!(error, Error::File(FileError::OtherFormat { found }) if *found == format);
    assert!(named && error.to_string().contains(advice), "{error}");
}

#[test]
fn every_loader_names_the_format() {
    for (bytes, format, advice) in [
        (&b"\x89HDF\r\n\x1a\n\0\0"[..], FileFormat::Hdf5, "model.export"),
        (&zip("metadata.json"), FileFormat::Keras, "model.export"),
        (&zip("policy/data.pkl"), FileFormat::PyTorch, "feature `archives`"),
        (&zip("scripted/data/0"), FileFormat::PyTorch, "torch.onnx.export"),
        (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", FileFormat::OldPyTorch, "save it again"),
        (b"\x80\x04\x95\x10\x01\0\0\0\0\0\0", FileFormat::Pickle, "skl2onnx"),
        (&zip("0.weight.npy"), FileFormat::NumPy, "feature `archives`"),
        (b"\x93NUMPY\x01\0v\0{'descr'", FileFormat::NumPyArray, "numpy.savez"),
        (&zip("data"), FileFormat::Zip, "unpack"),
        (&zip("cut off")[..20], FileFormat::Zip, "unpack"),
        (b"\x1c\0\0\0TFL3\x14\0", FileFormat::TensorFlowLite, "tf2onnx"),
        (b"version https://git-lfs.github.com/spec/v1\n", FileFormat::GitLfsPointer, "lfs pull"),
    ] {
        refusals(bytes).iter().for_each(|error| assert_named(error, format, advice));
        #[cfg(feature = "onnx")]
        assert_named(&Network::<f32>::from_onnx(bytes).unwrap_err(), format, advice);
    }
    for error in refusals(b"neither a model nor an archive") {
        assert!(error.to_string().ends_with("this is not a safetensors file"), "{error}");
    }
}

#[test]
fn a_file_given_to_the_wrong_loader_is_sent_to_the_right_one() {
    for error in refusals(b"\x08\x0a\x12\x07pytorch") {
        assert_named(&error, FileFormat::Onnx, "load_onnx");
    }
    let error = StateDict::new([]).from_bytes::<f32>(NETWORK).unwrap_err();
    assert_named(&error, FileFormat::Perceptra, "Network::load");
    #[cfg(feature = "onnx")]
    assert_named(
        &Network::<f32>::from_onnx(NETWORK).unwrap_err(),
        FileFormat::Safetensors,
        "StateDict",
    );
}

#[test]
fn a_header_length_that_reads_like_a_pickle_is_still_a_length() {
    let header = r#"{"weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]}}"#;
    let bytes = crate::with_header(&format!("{header:640}"), &crate::singles(&[2.0]));
    assert!(bytes.starts_with(b"\x80\x02"));
    assert!(StateDict::new([Relu.into()]).from_bytes::<f32>(&bytes).is_ok());
}
