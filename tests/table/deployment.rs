//! A model as one network. With the feature `onnx`, `tests/onnx/runtime.py` gets to check it too.

use perceptra::nalgebra::DMatrix;
use perceptra::table::{Content, Effort, Model};

use super::*;

/// Every kind of column, with gaps and words, and targets with a trend, a bound and a heavy tail.
/// `stretch` takes the first column past its range.
fn orders(rows: usize, stretch: f64) -> String {
    let [a, b, c] = [1, 2, 3].map(|seed| uniform(rows, seed));
    csv("size,age,day,time,colour,shop,note,y,capped,tail,class", rows, |row| {
        let age = match row % 11 {
            0 => String::new(),
            1 => "new".into(),
            _ => format!("{:.3}", 40.0 * b[row]),
        };
        let day = format!("2023-{:02}-{:02} {:02}:30", row % 12 + 1, row % 27 + 1, row % 23);
        let (colour, shop) = (["red", "green", "", "blue"][row % 4], row * 7 % 60);
        let note =
            format!("order {} for a {} box", ["one", "two", "six"][row % 3], "x".repeat(row));
        let y = 2.0 * a[row] + (row % 12) as f64 / 6.0 + f64::from(colour == "red") + 0.1 * c[row];
        let targets = format!("{y},{},{},k{}", y.min(1.0), (3.0 * y).exp() / 1e5, y as i32);
        format!(
            "{},{age},{day},{}:15,{colour},s{shop},{note},{targets}",
            stretch * a[row],
            row % 9 + 8
        )
    })
}

/// Rows like the training ones, beyond their range and beyond a trend's reach, and unseen values.
fn new_orders() -> Table {
    let below = |text: String| text.split_once('\n').unwrap().1.to_string();
    let unseen = "0.5,,2024-02-29 10:00,09:00,pink,s99,,,,,\n";
    read(&(orders(40, 1.0) + &below(orders(20, 5.0)) + &below(orders(20, 60.0)) + unseen))
}

fn answers(model: &Model, table: &Table) -> DMatrix<f64> {
    match model {
        Model::Classifier(model) => model.probabilities(table).unwrap().transpose(),
        Model::Regressor(model) => model.predict(table).unwrap().transpose(),
    }
}

#[track_caller]
fn assert_network_agrees(name: &str, model: &Model, table: &Table) {
    let (samples, expected) = (model.network_samples(table).unwrap(), answers(model, table));
    let exact = model.to_network::<f64>().unwrap().forward(&samples).unwrap();
    assert_near(exact.as_slice(), expected.as_slice(), 2e-5);
    let network = model.to_network::<f32>().unwrap();
    let rounded = network.forward(&samples.clone().cast::<f32>()).unwrap().cast::<f64>();
    assert_near(rounded.as_slice(), expected.as_slice(), 1e-4);

    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("onnx");
    std::fs::create_dir_all(&folder).unwrap();
    let case = serde_json::json!({
        "inputs": samples.as_slice(), "outputs": expected.as_slice(), "heads": [], "tolerance": 1e-4,
    });
    std::fs::write(folder.join(format!("table-{name}.json")), case.to_string()).unwrap();
    #[cfg(feature = "onnx")]
    network.save_onnx(folder.join(format!("table-{name}.onnx"))).unwrap();
}

#[test]
fn the_network_gives_the_models_answers() {
    let table = read(&orders(240, 1.0));
    let regressor = Learner::new().ignore("class").regress(&table, ["y", "capped", "tail"]);
    assert_network_agrees("regressor", &Model::Regressor(regressor.unwrap().0), &new_orders());
    let learner = ["y", "capped", "tail"].into_iter().fold(Learner::new(), Learner::ignore);
    assert_network_agrees("classifier", &learner.fit(&table, "class").unwrap().0, &new_orders());
}

#[test]
fn a_model_of_one_column_of_any_kind_has_a_network() {
    let table = read(&orders(240, 1.0));
    for kept in ["size", "colour", "shop", "note"] {
        let others = table.names().into_iter().filter(|name| name != kept && name != "y");
        let learner = others.fold(Learner::new().effort(Effort::Quick), Learner::ignore);
        assert_network_agrees(kept, &learner.fit(&table, "y").unwrap().0, &new_orders());
    }
}

#[test]
fn the_network_runs_as_generated_source() {
    let learner = Learner::new().effort(Effort::Quick).ignore("class");
    let (model, _) = learner.regress(&read(&orders(240, 1.0)), ["y", "capped", "tail"]).unwrap();
    let source = model.to_network::<f32>().unwrap().to_rust_source("model").unwrap();
    let sample = model.network_samples(&new_orders()).unwrap().column(45).into_owned();
    let main = format!(
        "fn main() {{ for y in model(&{:?}).unwrap() {{ println!(\"{{y}}\") }} }}",
        sample.as_slice()
    );
    let output = rustc::compile("table_model", &(source + &main), &[]).output().unwrap();
    let found = Vec::from_iter(
        String::from_utf8_lossy(&output.stdout).lines().map(|line| line.parse().unwrap()),
    );
    assert_near(&found, model.predict(&new_orders()).unwrap().row(45).transpose().as_slice(), 1e-4);
}

#[test]
fn models_of_earlier_versions_have_networks() {
    let first = Model::from_bytes(include_bytes!("version-1.safetensors")).unwrap();
    let table =
        read("mass;colour;day\n9,5 kg;blue;03.01.2024\n1,5;red;10.06.2024\n-;pink;06.01.2025");
    assert_network_agrees("version-1", &first, &table);
    let second = Model::from_bytes(include_bytes!("version-2.safetensors")).unwrap();
    let table = read("mass;colour;time\n2,5 kg;blue;09:30\n17,5 kg;red;15:00");
    assert_network_agrees("version-2", &second, &table);
}

#[test]
fn the_inputs_are_what_their_descriptions_say() {
    let line = |row: usize| {
        let age = if row.is_multiple_of(5) { String::new() } else { row.to_string() };
        format!(
            "{row}%,2024-01-{:02},{},{age},{}",
            10 + row % 9,
            ["Red", "Red", "Blue"][row % 3],
            row % 7
        )
    };
    let table = read(&csv("share,day,colour,age,y", 45, line));
    let (model, _) = Learner::new().effort(Effort::Quick).regress(&table, ["y"]).unwrap();
    // The mean day is 14 January 2024, which is 19,736 days or 54 mean years and 12.905 days after 1970.
    let contents = [
        ("share", Content::Number),
        ("day", Content::SecondsSince(19_736.0 * 86_400.0)),
        ("day", Content::DayOfYear),
        ("day", Content::Weekday),
        ("colour", Content::Index(vec!["red".into(), "blue".into()])),
        ("age", Content::Number),
        ("age", Content::Index(vec![])),
    ];
    let inputs = model.network_inputs();
    assert_eq!(
        Vec::from_iter(inputs.iter().map(|own| (&*own.column, own.content.clone()))),
        contents
    );
    assert!(inputs.iter().enumerate().all(|(at, own)| own.rows == (at..at + 1)));

    let samples = model
        .network_samples(&read("share,day,colour,age\n12%,2024-01-15,blue,7\n5%,2024-01-14,pink,"));
    let expected =
        [[0.12, 86_400.0, 13.905, 0.0, 1.0, 7.0, 0.0], [0.05, 0.0, 12.905, 6.0, 2.0, 0.0, 1.0]];
    assert_near(samples.unwrap().as_slice(), expected.as_flattened(), 1e-9);
    let gap = model.network_samples(&read("share,day,colour,age\n,2024-01-15,blue,7"));
    assert!(matches!(refusal(gap), TableError::NewGap { line: 2, .. }));
}
