//! CSV files: reading, the typing of columns, and prediction with a stored model.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use perceptra::table::{DateOrder, DecimalMark, Kind, Learner, Model, Reader, Table};
use perceptra_fuzz::{accepted, predict, reload};

/// It reads a number with a unit, a category and a date.
static MODEL: LazyLock<Model> = LazyLock::new(|| {
    Model::from_bytes(include_bytes!("../../tests/table/version-1.safetensors")).unwrap()
});

/// A fit takes as long as thousands of reads, so only one input in this many gets one.
const FIT_EVERY: u32 = 8192;

fuzz_target!(|bytes: &[u8]| {
    if let Some(table) = accepted(MODEL.reader().read_from(bytes)) {
        predict(&MODEL, &table);
    }
    // The length chooses the settings, so that an input is a plain CSV file.
    let reader = match bytes.len() % 8 {
        0 => Reader::new().header(true).decimal_mark(DecimalMark::Comma),
        1 => Reader::new().header(false).date_order(DateOrder::MonthFirst),
        2 => Reader::new().separator(b' '),
        _ => Reader::new(),
    };
    let Some(table) = accepted(reader.read_from(bytes)) else { return };
    let learner = match bytes.len() % 7 {
        0 => Learner::new().kind(1, Kind::Date),
        1 => Learner::new().kind(1, Kind::Number).missing(["-", "-999"]),
        2 => Learner::new().kind(1, Kind::Category).case_sensitive(),
        _ => Learner::new(),
    };
    if crc32fast::hash(bytes) % FIT_EVERY == 1 && table.names().len() <= 16 {
        fit(learner, &table);
    } else {
        type_columns(learner, table);
    }
});

/// Columns are typed from first to last, so a faulty one at the end stops a fit before it trains.
fn type_columns(learner: Learner<'_>, table: Table) {
    let (rows, width) = (table.rows(), table.names().len());
    let Some(table) = accepted(table.texts("fault", vec!["no number"; rows])) else { return };
    accepted(learner.kind("fault", Kind::Number).fit(&table, width));
}

fn fit(learner: Learner<'_>, table: &Table) {
    let Some((model, report)) = accepted(learner.fit(table, table.names().len())) else { return };
    assert!(!report.to_string().is_empty());
    predict(&model, table);
    reload(&model);
}
