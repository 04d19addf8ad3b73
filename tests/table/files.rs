//! Saved models.

use perceptra::format::FileError;
use perceptra::table::{Classifier, Model};

use super::*;

/// Written by version 0.1.0. It must open in every later one, so it is never made again.
const KEPT: &[u8] = include_bytes!("version-1.safetensors");

#[test]
fn a_saved_model_predicts_the_same_bits() {
    let text = csv("x;kind;day;y", 60, |row| {
        format!("0,{row};k{};{}.02.2024;{}", row % 3, row % 28 + 1, row % 11)
    });
    let (model, _) = regress(&read(&text));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    model.save(&path).unwrap();
    assert_eq!(
        predict(&Regressor::load(&path).unwrap(), &text).unwrap(),
        predict(&model, &text).unwrap()
    );
    assert!(matches!(Model::load(&path).unwrap(), Model::Regressor(_)));
    assert!(matches!(Classifier::load(&path), Err(Error::File(FileError::Kind { .. }))));
}

#[test]
fn the_first_version_of_the_file_still_opens() {
    // It learned "high" for a mass above 5 kg, a red colour or a date in June, and otherwise "low".
    let model = Classifier::from_bytes(KEPT).unwrap();
    let table = read(
        "mass;colour;day\n9,5 kg;blue;03.01.2024\n1,5;red;03.01.2024\n1,5;blue;10.06.2024\n1,5;blue;06.01.2024\n-;blue;06.01.2024",
    );
    assert_eq!(model.predict(&table).unwrap(), ["high", "high", "high", "low", "low"]);
}

#[test]
fn a_file_that_is_cut_short_or_at_odds_with_itself_is_refused() {
    assert!((0..KEPT.len()).step_by(7).all(|len| Model::from_bytes(&KEPT[..len]).is_err()));
    for (old, new) in [
        (r#"\"column\":2"#, r#"\"column\":9"#),
        (r#"\"flag\":true"#, r#"\"flag\":null"#),
        (r#"\"blue\",\"red\""#, r#"\"blue_or__red\""#),
    ] {
        let mut bytes = KEPT[..KEPT.len() - 4].to_vec();
        let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
        let mut checksum = flate2::Crc::new();
        checksum.update(&bytes);
        bytes.extend(checksum.sum().to_le_bytes());
        assert!(
            matches!(Model::from_bytes(&bytes), Err(Error::File(FileError::Header { .. }))),
            "{new}"
        );
    }
}

#[test]
fn the_second_version_of_the_file_still_opens() {
    // It learned the mass, plus 10 for a red colour and 20 for an afternoon.
    let model = Regressor::from_bytes(include_bytes!("version-2.safetensors")).unwrap();
    let found = predict(&model, "mass;colour;time\n2,5 kg;blue;09:30\n7,5 kg;red;15:00").unwrap();
    assert_near(&found, &[2.5, 37.5], 1.5);
}

#[test]
fn the_third_version_of_the_file_still_opens() {
    // It learned the number of the shop, plus 30 for the word "urgent", with errors of up to 1.
    let model = Regressor::from_bytes(include_bytes!("version-3.safetensors")).unwrap();
    let table = read("shop,note\ns10,an urgent order\ns40,a usual order");
    let (found, [low, high]) =
        (model.predict(&table).unwrap(), model.intervals(&table, 0.9).unwrap());
    assert_near(found.as_slice(), &[40.0, 40.0], 3.0);
    assert!(low < found && found < high && (high - low).max() < 12.0);
}
