//! The archive of `torch.save`: a pickle that describes the tensors, and a file for each storage.
//!
//! The pytorch-reader crate is not used because it passes over unknown Python objects, takes whole
//! modules, and lets a tiny file expand to gigabytes.

use alloc::{borrow::Cow, format, string::String, vec::Vec};

use super::pickle::{Pickle, Value};
use super::{MAX_AXES, Strided, Unpacked, Zip, invalid, nesting, shortened};
use crate::error::{Result, check_size};
use crate::format::safetensors::MAX_HEADER_BYTES;
use crate::format::tensor::Precision;

const PICKLE: &str = "data.pkl";
/// PyTorch does not compress its pickle, but an archive may have been packed anew.
const MAX_PICKLE_GROWTH: u64 = 16;
const OTHER_TYPES: &str = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 complex32 \
    complex64 complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu \
    BoolStorage ByteStorage CharStorage ShortStorage IntStorage LongStorage ComplexFloatStorage \
    ComplexDoubleStorage";

/// The Python names that a file may use.
#[derive(Clone, Copy)]
enum Global<'a> {
    Tensor,
    /// A tensor whose storage has no type.
    TensorWithType,
    Parameter,
    Type(Result<Precision, &'a str>),
    /// A container, or a setting that checkpoints often hold.
    Plain,
}

fn known<'a>(module: &str, name: &'a str) -> Option<Global<'a>> {
    Some(match (module, name) {
        ("torch._utils", "_rebuild_tensor_v2") => Global::Tensor,
        ("torch._utils", "_rebuild_tensor_v3") => Global::TensorWithType,
        ("torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state") => {
            Global::Parameter
        }
        ("torch", "DoubleStorage" | "float64") => Global::Type(Ok(Precision::F64)),
        ("torch", "FloatStorage" | "float32") => Global::Type(Ok(Precision::F32)),
        ("torch", "HalfStorage" | "float16") => Global::Type(Ok(Precision::F16)),
        ("torch", "BFloat16Storage" | "bfloat16") => Global::Type(Ok(Precision::BF16)),
        ("collections", "OrderedDict" | "Counter")
        | ("builtins" | "__builtin__", "set")
        | ("_codecs", "encode")
        | ("numpy", "dtype")
        | ("numpy.core.multiarray" | "numpy._core.multiarray", "scalar")
        | ("torch.storage", "UntypedStorage")
        | ("torch.torch_version", "TorchVersion")
        | ("torch", "Size" | "device") => Global::Plain,
        ("torch", _) if OTHER_TYPES.split(' ').any(|it| it == name) => Global::Type(Err(name)),
        _ => return None,
    })
}

pub(super) fn read(zip: &mut Zip<'_>, unpacked: &mut Unpacked) -> Result<()> {
    // All lies in one folder, which is named after the file as it was saved.
    let folder = zip.names().find_map(|name| {
        name.split_once('/').filter(|(_, file)| *file == PICKLE).map(|it| String::from(it.0))
    });
    let folder = folder.ok_or_else(|| invalid(format!("it has no file {PICKLE:?}")))?;
    let [pickle, order] = [PICKLE, "byteorder"].map(|file| format!("{folder}/{file}"));
    let big_endian = zip.size_of(&order).is_some() && *zip.read(&order)? == *b"big";
    let limit = MAX_HEADER_BYTES.min(MAX_PICKLE_GROWTH * zip.len());
    check_size("bytes in the pickle", zip.size_of(&pickle).unwrap_or(0), limit)?;
    let bytes = zip.read(&pickle)?;
    let pickle = Pickle::parse(&bytes, known)?;

    let mut tensors = nesting::model_tensors(&pickle, |value| match value {
        Value::Call(Global::Tensor | Global::TensorWithType | Global::Parameter, _) => {
            let tensor = tensor(&pickle, value, big_endian);
            tensor.map(Some).ok_or_else(|| invalid("the description of a tensor is damaged"))
        }
        _ => Ok(None),
    })?;
    // Tensors can share a storage, which is then read once.
    tensors.sort_by_key(|tensor| tensor.storage);
    for sharing in tensors.chunk_by(|one, other| one.storage == other.storage) {
        let storage = if sharing.iter().any(|tensor| tensor.view.precision.is_ok()) {
            zip.read(&format!("{folder}/data/{}", sharing[0].storage))?
        } else {
            Cow::default()
        };
        for tensor in sharing {
            unpacked.add(&tensor.name, &tensor.view, &storage)?;
        }
    }
    Ok(())
}

/// The key of a tensor's storage, and its view of it.
fn tensor<'a>(
    pickle: &Pickle<'a, Global<'a>>,
    value: Value<'a, Global<'a>>,
    big_endian: bool,
) -> Option<(&'a str, Strided)> {
    let value = match value {
        Value::Call(Global::Parameter, arguments) => *pickle.items(arguments).first()?,
        _ => value,
    };
    let Value::Call(function, arguments) = value else { return None };
    let [Value::Persistent(storage), offset, shape, strides, _requires_grad, _hooks, ref rest @ ..] =
        *pickle.items(arguments)
    else {
        return None;
    };
    let [Value::Text("storage"), storage_type, Value::Text(key), ..] = *pickle.items(storage)
    else {
        return None;
    };
    let (dtype, flags) = match function {
        Global::Tensor => (&storage_type, rest),
        Global::TensorWithType => rest.split_first()?,
        _ => return None,
    };
    let precision = match (*dtype, flags) {
        // The one flag of a real tensor says that its stored values have the wrong sign.
        (Value::Global(Global::Type(Ok(_))), &[Value::Dict(flags)])
            if !pickle.items(flags).is_empty() =>
        {
            Err("negated view (see `resolve_neg`)")
        }
        (Value::Global(Global::Type(precision)), _) => precision,
        _ => return None,
    };
    let index = |value: &Value<'_, _>| match *value {
        Value::Int(index) => usize::try_from(index).ok(),
        _ => None,
    };
    let [shape, strides] = [shape, strides].map(|axes| match axes {
        Value::List(axes) if pickle.items(axes).len() as u64 <= MAX_AXES => {
            pickle.items(axes).iter().map(index).collect::<Option<Vec<_>>>()
        }
        _ => None,
    });
    let (offset, shape, strides) = (index(&offset)?, shape?, strides?);
    let view =
        Strided { precision: precision.map_err(shortened), big_endian, offset, shape, strides };
    (view.shape.len() == view.strides.len()).then_some((key, view))
}
