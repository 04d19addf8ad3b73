//! Changes one field of a protocol buffer, and corrects the lengths of the messages around it.

use perceptra::rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{mutate_bytes, replace};

const VARINT: u64 = 0;
const DELIMITED: u64 = 2;
const EDGES: [i64; 12] = [0, 1, 2, 3, -1, -2, 1000, 1 << 16, 1 << 31, 1 << 32, i64::MAX, i64::MIN];

/// A key, and the bytes of its value without their length.
type Field = (u64, Vec<u8>);

/// For `fuzz_mutator!`. One call in four is left to libFuzzer, which also breaks the framing.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let rng = &mut StdRng::seed_from_u64(seed.into());
    let mutant = rng.random_ratio(3, 4).then(|| mutant(&data[..size], rng)).flatten();
    replace(data, size, max_size, mutant)
}

/// None if `message` is not one.
fn mutant(message: &[u8], rng: &mut StdRng) -> Option<Vec<u8>> {
    let mut fields = decode(message).filter(|fields| !fields.is_empty())?;
    // The longer of two, so that the graph is chosen more often than its producer's name.
    let [one, other] = [(); 2].map(|()| rng.random_range(0..fields.len()));
    let at = if fields[one].1.len() > fields[other].1.len() { one } else { other };
    let (key, value) = &mut fields[at];
    match (rng.random_range(0..20), *key & 7) {
        (0, _) => drop(fields.remove(at)),
        (1, _) => fields.insert(other, fields[at].clone()),
        (2, _) => fields.swap(one, other),
        (3, _) => *key = rng.random_range(1..24) << 3 | *key & 7,
        (..12, VARINT) => *value = varint(*EDGES.choose(rng)? as u64),
        (_, VARINT) => *value = varint(rng.random_range(0..32)),
        (_, DELIMITED) => match mutant(value, rng) {
            Some(inner) => *value = inner,
            None => mutate_bytes(value),
        },
        _ => {
            let len = value.len();
            mutate_bytes(value);
            value.resize(len, 0);
        }
    }
    Some(fields.into_iter().flat_map(encode).collect())
}

fn decode(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = take_varint(&mut bytes)?;
        let value = match key & 7 {
            VARINT => varint(take_varint(&mut bytes)?),
            DELIMITED => {
                let len = take_varint(&mut bytes)? as usize;
                bytes.split_off(..len)?.to_vec()
            }
            1 => bytes.split_off(..8)?.to_vec(),
            5 => bytes.split_off(..4)?.to_vec(),
            _ => return None,
        };
        fields.push((key, value));
    }
    Some(fields)
}

fn encode((key, value): Field) -> Vec<u8> {
    let len = if key & 7 == DELIMITED { varint(value.len() as u64) } else { Vec::new() };
    [varint(key), len, value].concat()
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let len = 1 + bytes.iter().take(10).position(|&byte| byte < 0x80)?;
    Some(
        bytes.split_off(..len)?.iter().rfold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)),
    )
}

fn varint(value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(value, &mut bytes);
    bytes
}
