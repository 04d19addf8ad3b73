//! A damaged file gives an error or a valid network: never a panic, and never an outsized allocation.

use perceptra::format::{FileError, StateDict};
use perceptra::{prelude::*, rand::RngExt};

use crate::counting::usage_of;
use crate::quantised::FIXTURE as QUANTISED;
use crate::{resealed, safetensors, singles, split, with_header};

const NETWORK: &[u8] = include_bytes!("version-1/network.safetensors");
const CHECKPOINT: &[u8] = include_bytes!("version-1/checkpoint.safetensors");

/// Whether any reader takes the bytes. What they give must be usable.
fn opens(bytes: &[u8]) -> bool {
    let (mut networks, mut quantised) = (Vec::new(), None);
    let usage = usage_of(|| {
        quantised = QuantisedNetwork::from_bytes(bytes).ok();
        networks.extend(Network::<f64>::from_bytes(bytes));
        networks.extend(Network::<f64>::read_from(bytes));
        networks.extend(StateDict::new([Relu.into(), Identity.into()]).from_bytes(bytes));
        if let Ok(checkpoint) = Checkpoint::from_bytes(bytes) {
            networks.push(checkpoint.network().clone());
            let data = Dataset::from_slice(&[2.0, 3.0], 2, &[1.0, 0.0, -1.0]).unwrap();
            let mut trainer = Trainer::new(SumSquaredResiduals, Adam::new(0.1))
                .schedule(Schedule::plateau(0, 0.5))
                .validation(&data)
                .early_stopping(2)
                .epochs(5);
            _ = trainer
                .restore(checkpoint)
                .and_then(|mut network| trainer.resume(&mut network, &data));
        }
    });
    assert!(
        usage.peak < 64 * 1024 + 32 * bytes.len() as isize,
        "{usage:?} for {} bytes",
        bytes.len()
    );
    for network in &networks {
        assert!(network.parameters().iter().all(|value| value.is_finite()));
        assert_eq!(network.forward(&vec![0.5; network.inputs()]).unwrap().len(), network.outputs());
    }
    if let Some(model) = &quantised {
        assert_eq!(model.forward(&vec![0.5; model.inputs()]).unwrap().len(), model.outputs());
    }
    !networks.is_empty() || quantised.is_some()
}

fn state_dict() -> Vec<u8> {
    safetensors(&[
        ("0.weight", "F32", &[3, 2], singles(&[0.5; 6])),
        ("0.bias", "F16", &[3], vec![0; 6]),
        ("2.weight", "F32", &[1, 3], singles(&[2.0; 3])),
    ])
}

#[test]
fn a_file_cut_off_or_extended_is_an_error() {
    for file in [NETWORK, CHECKPOINT, QUANTISED, &state_dict()] {
        assert!(opens(file));
        assert!((0..file.len()).all(|len| !opens(&file[..len])));
    }
    assert!(matches!(
        Network::<f32>::from_bytes(&[NETWORK, b"\n"].concat()),
        Err(Error::File(FileError::Length { .. }))
    ));
}

#[test]
fn a_flipped_bit_is_an_error() {
    for file in [NETWORK, CHECKPOINT, QUANTISED] {
        for at in 0..file.len() {
            let mut bytes = file.to_vec();
            bytes[at] ^= 1 << (at % 8);
            assert!(!opens(&bytes), "byte {at}");
        }
    }
}

#[test]
fn changes_behind_a_valid_checksum_never_panic() {
    let numbers = [
        "0",
        "1",
        "2",
        "-1",
        "1e308",
        "4294967296",
        "9007199254740991",
        "18446744073709551615",
        "null",
    ];
    let (mut rng, mut opened) = (StdRng::seed_from_u64(0), 0);
    for file in [NETWORK, CHECKPOINT, QUANTISED, &state_dict()].into_iter().cycle().take(9000) {
        let (header, data) = split(file);
        let (mut header, mut data) = (header.to_string(), data.to_vec());
        let digits: Vec<_> =
            header.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at).collect();
        let (digit, letter, byte) = (
            digits[rng.random_range(0..digits.len())],
            rng.random_range(0..header.len()),
            rng.random_range(0..data.len()),
        );
        match rng.random_range(0..3) {
            0 => header.replace_range(digit..=digit, numbers[rng.random_range(0..numbers.len())]),
            1 => header.replace_range(
                letter..=letter,
                &char::from(rng.random_range(b' '..=b'~')).to_string(),
            ),
            _ => data[byte..].iter_mut().take(2).for_each(|byte| *byte = rng.random::<u8>() | 0xf0),
        }
        opened += usize::from(opens(&resealed(with_header(&header, &data))));
    }
    assert!(
        (1000..8000).contains(&opened),
        "{opened} opened, so the changes do not test both outcomes"
    );
}

#[test]
fn sizes_in_a_header_are_not_trusted() {
    let tensor = |name: usize, dtype, shape: &str, [start, end]: [u64; 2]| {
        format!(
            r#""{name}.weight":{{"dtype":"{dtype}","shape":[{shape}],"data_offsets":[{start},{end}]}}"#
        )
    };
    let eighth = (1_u64 << 61) - 1;
    let nearly_wrapping: Vec<_> = (0..8)
        .map(|index| {
            tensor(
                index as usize,
                "U8",
                &eighth.to_string(),
                [index * eighth, (index + 1) * eighth],
            )
        })
        .collect();
    let headers = [
        tensor(0, "F32", "65536,65536", [0, 1 << 34]),
        tensor(0, "F32", "32768,32768", [0, 1 << 32]),
        tensor(0, "F32", "4294967296,4294967296", [0, 0]),
        [tensor(0, "F32", "0,4294967296", [0, 0]), tensor(1, "F32", "4294967296,0", [0, 0])]
            .join(","),
        nearly_wrapping.join(","),
        format!(r#""deep":{}"#, "[".repeat(100_000)),
    ];
    assert!(headers.iter().all(|header| !opens(&with_header(&format!("{{{header}}}"), &[]))));
    assert!(!opens(&[u64::MAX.to_le_bytes(), [0; 8]].concat()));
}
