//! Changes one value in a safetensors header, and lays the data out to fit the new header.

use perceptra::rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom, seq::IteratorRandom};
use serde_json::{Value, json};

use crate::{mutate_bytes, replace};

const EDGES: &str = "0 1 2 3 17 65 -1 0.5 1e-320 1e-46 1e39 1e308 -1e308 4294967296 \
                     9007199254740991 18446744073709551615 null true false []";
const TYPES: [(&str, u64); 5] = [("F64", 8), ("F32", 4), ("F16", 2), ("BF16", 2), ("U8", 1)];

/// For `fuzz_mutator!`. Every second call is left to libFuzzer, which also changes the data.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let rng = &mut StdRng::seed_from_u64(seed.into());
    let mutant = rng.random_bool(0.5).then(|| mutant(&data[..size], max_size, rng)).flatten();
    replace(data, size, max_size, mutant)
}

fn mutant(file: &[u8], max_size: usize, rng: &mut StdRng) -> Option<Vec<u8>> {
    let (len, rest) = file.split_first_chunk()?;
    let (header, old) = rest.split_at_checked(u64::from_le_bytes(*len) as usize)?;
    let mut header: Value = serde_json::from_slice(header).ok()?;
    match header.pointer_mut("/__metadata__/description").filter(|_| rng.random_ratio(2, 3)) {
        Some(text) => {
            let mut description = serde_json::from_str(text.as_str()?).ok()?;
            change(&mut description, rng)?;
            *text = description.to_string().into();
        }
        None => change(&mut header, rng)?,
    }

    let mut tensors: Vec<_> =
        header.as_object_mut()?.iter_mut().filter(|(name, _)| *name != "__metadata__").collect();
    tensors.sort_by_key(|(name, _)| *name == "checksum");
    let mut data = Vec::new();
    for (_, tensor) in tensors {
        let (_, size) = TYPES.into_iter().find(|(name, _)| tensor["dtype"] == *name)?;
        let mut shape = tensor["shape"].as_array()?.iter();
        let len = shape.try_fold(size, |len, axis| len.checked_mul(axis.as_u64()?))? as usize;
        let (start, from) = (data.len(), tensor["data_offsets"][0].as_u64().unwrap_or(0) as usize);
        data.extend(old.get(from..)?.iter().cycle().take(len.min(max_size)));
        tensor["data_offsets"] = json!([start, start.checked_add(len)?]);
    }
    let header = header.to_string();
    Some([&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat())
}

fn change(value: &mut Value, rng: &mut StdRng) -> Option<()> {
    match (rng.random_range(0..16), &mut *value) {
        (0, Value::Object(map)) => drop(map.remove(&map.keys().choose(rng)?.clone())),
        (1, Value::Object(map)) => {
            let (key, copy) = map.iter().choose(rng)?;
            map.insert(changed_text(key), copy.clone());
        }
        (_, Value::Object(map)) => change(map.values_mut().choose(rng)?, rng)?,
        (..2, Value::Array(items)) => drop(items.remove((0..items.len()).choose(rng)?)),
        (..4, Value::Array(items)) => items.push(items.choose(rng).cloned().unwrap_or(json!(1))),
        (_, Value::Array(items)) => change(items.iter_mut().choose(rng)?, rng)?,
        (..2, Value::String(text)) => *text = TYPES.choose(rng)?.0.into(),
        (_, Value::String(text)) => *text = changed_text(text),
        _ => *value = serde_json::from_str(EDGES.split(' ').choose(rng)?).ok()?,
    }
    Some(())
}

fn changed_text(text: &str) -> String {
    let mut bytes = text.into();
    mutate_bytes(&mut bytes);
    String::from_utf8_lossy(&bytes).into()
}
