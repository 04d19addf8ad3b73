//! Files as people save them.

use std::io::{Read, repeat};

use perceptra::table::{Aside, DateOrder, DecimalMark, MAX_CELL_BYTES, MAX_COLUMNS, Reader};

use super::*;

fn clean() -> String {
    csv("size,town,day,y", 24, |row| {
        let town = ["Évry", "Graz", "\"Rio de Janeiro\""][row % 3];
        format!("{}.25,{town},2024-03-{:02},{}.5", row * 7 % 10, row + 1, row % 5)
    })
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn every_form_of_a_file_gives_the_same_predictions() {
    let clean = clean();
    let (model, _) = regress(&read(&clean));
    let expected = predict(&model, &clean).unwrap();
    assert_eq!(expected.len(), 24);
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect()
    };
    let texts = [
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', "|"),
        clean.replace(',', ";").replace('.', ","),
        clean.replace(',', " , "),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n  \n") + ",,,\n",
        clean.replace(',', "   "),
        format!("# Sales\n# {clean}"),
        csv("\"size\",\"town\",\"day\",\"y\"", 24, |row| {
            format!("\"{}\",{}", row + 1, clean.lines().nth(row + 1).unwrap())
        }),
        format!("Sales in March\n{}", clean.split_once('\n').unwrap().1),
        clean.replace('\n', ",\n"),
        clean.replacen('\n', ",\n", 1),
        clean.replace('É', "E\u{301}"),
        clean.replace("Graz", "Graz."),
        clean.replace("2024-03-", "2024/3/"),
        clean.to_uppercase(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
        format!("Sales in March\nExported,2024-04-01\n\n{clean}"),
        format!("Sales in March,,,\n{clean}"),
        clean.split_once('\n').unwrap().1.into(),
        format!("Sales in March,,,\n,,,\n{}", clean.split_once('\n').unwrap().1),
        each_line(&clean.replace('"', ""), |line| {
            format!("\"{}\"", line.replace(',', "\",\"").replace('.', ","))
        }),
        each_line(&clean, |line| line.rsplit(',').collect::<Vec<_>>().join(",")),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        clean.chars().map(|sign| sign as u8).collect(),
    ]) {
        let table = Reader::new().read_from(&bytes[..]).unwrap();
        assert_eq!(
            model.predict(&table).unwrap().as_slice(),
            expected,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }

    let foreign = format!(
        "Title\n{}",
        each_line(&clean.to_uppercase(), |line| line
            .rsplit(',')
            .collect::<Vec<_>>()
            .join(";")
            .replace('.', ",")
            + ";")
    );
    let (twin, report) = regress(&read(&foreign));
    assert_eq!(predict(&twin, &clean).unwrap(), expected);
    assert_eq!(report.title_lines, [1]);
}

#[test]
fn a_header_is_told_from_data() {
    for (text, first, rows) in [
        ("a,b\n1,2\n", "a", 1),
        ("1,2\n3,4\n", "column 1", 2),
        ("x,1\nx,2\ny,3\n", "column 1", 3),
        ("?,x\n2,x\n3,y\n", "column 1", 3),
        ("cap,smell\nflat,none\nflat,foul\n", "cap", 2),
        ("flat,none\nflat,foul\nbell,none\n", "column 1", 3),
        ("0,1,2,y\n5,3,9,1\n4,4,2,0\n", "0", 2),
        (",a\n0,5\n1,3\n", "column 1", 2),
        ("1,5;2,5\n3,5;4,5\n", "column 1", 2),
        ("a,b\n", "a", 0),
        ("z,,\nx,1,2\ny,3,4\n", "column 1", 3),
    ] {
        let table = read(text);
        assert_eq!((&*table.names()[0], table.rows()), (first, rows), "{text}");
    }
    assert_eq!(read("1,5;2,5\n3,5;4,5\n").names().len(), 2);
    let told = Reader::new().header(true).separator(b' ').read_from(&b"7 3\n1 2\n"[..]).unwrap();
    assert_eq!(told.names(), ["7", "3"]);
}

#[test]
fn malformed_files_are_refused_at_the_right_line() {
    for end in ["\n", "\r\n", "\r"] {
        let refuse =
            |text: &str| refusal(Reader::new().read_from(text.replace('\n', end).as_bytes()));
        let start = "a,b,c\n1,\"two\nlines\",3\n\n4,x,6\n\n";
        assert_eq!(
            refuse(&format!("{start}7,8")).to_string(),
            "line 7 is ragged: the table has 3 columns, but this row has 2"
        );
        assert!(matches!(
            refuse(&format!("{start}7,8,9,\n")),
            TableError::Ragged { line: 7, found: 4, .. }
        ));
        assert!(matches!(refuse("1,2\n1,2,3\n4,5,6\n7,8,9\n"), TableError::Ragged { line: 1, .. }));
        assert!(matches!(
            refuse(&format!("{start}7,8,\"9\n1,2,3\n")),
            TableError::UnclosedQuote { line: 7, column: 3 }
        ));
        assert!(matches!(
            refuse(&format!("{start}7,\"8,9\n1,\"x\",3\n")),
            TableError::UnclosedQuote { line: 7, column: 2 }
        ));
        assert!(matches!(refuse(" \n\n"), TableError::Empty));
    }
    let latin1 =
        |encoding| Reader::new().encoding(encoding).read_from(&b"a,b\n1,x\n2,caf\xe9\n"[..]);
    assert!(matches!(refusal(latin1("utf-8")), TableError::NotText { line: 3, column: 2 }));
    assert!(matches!(refusal(latin1("morse")), TableError::UnknownEncoding { .. }));
    assert!(Table::read("absent.csv").unwrap_err().to_string().contains("absent.csv"));
}

#[test]
fn limits_stop_a_stream_that_never_ends() {
    let cell = refusal(Reader::new().read_from(b"a,b\n1,".chain(repeat(b'x'))));
    assert!(matches!(cell, TableError::Limit { line: 2, column: 2, limit: MAX_CELL_BYTES, .. }));
    let columns = refusal(Reader::new().read_from(repeat(b',')));
    assert!(matches!(columns, TableError::Limit { line: 1, limit: MAX_COLUMNS, .. }), "{columns}");
    assert_eq!(read(&vec!["1"; MAX_COLUMNS].join(",")).names().len(), MAX_COLUMNS);
    assert_eq!(read(&format!("a,b\n1,{}", "x".repeat(MAX_CELL_BYTES))).rows(), 1);
}

#[test]
fn no_text_causes_a_panic() {
    let (model, _) = regress(&read(&clean()));
    let pieces = [
        ",", ",", ";", "\n", "\n", "\r", "\"", " ", "1", "2.5", "-", "é", "y", "size", "town",
        "day", "1/2/2024", "NA", "%",
    ];
    let (mut rng, mut tables) = (StdRng::seed_from_u64(1), 0);
    for len in 0..5000 {
        let text: String =
            (0..len % 25).map(|_| pieces[rng.random_range(0..pieces.len())]).collect();
        if let Ok(table) = model.reader().read_from(text.as_bytes()) {
            assert!(model.predict(&table).ok().is_none_or(|values| values.nrows() == table.rows()));
            tables += 1;
        }
    }
    assert!(tables > 500);
}

#[test]
fn ambiguous_dates_and_commas_are_refused_until_they_are_explained() {
    let dates = csv("day,y", 12, |row| format!("01/{:02}/2024,{row}", row + 1));
    let error = refusal(Learner::new().regress(&read(&dates), ["y"]));
    assert!(error.to_string().starts_with(
        "line 3, column \"day\": day and month cannot be told apart in \"01/02/2024\""
    ));
    let (model, _) = regress(
        &Reader::new().date_order(DateOrder::DayFirst).read_from(dates.as_bytes()).unwrap(),
    );
    assert_eq!(
        predict(&model, "day\n01/05/2024").unwrap(),
        predict(&model, "day\n2024-05-01").unwrap()
    );

    let commas = csv("x;y", 9, |row| format!("{};{},250", row, row + 1));
    assert!(matches!(
        refusal(Learner::new().regress(&read(&commas), ["y"])),
        TableError::AmbiguousNumber { line: 2, .. }
    ));
    let mixed = read("a;b;y\n1,5;2.25;1.250\n2,5;3.25;2.250");
    assert!(matches!(
        refusal(Learner::new().regress(&mixed, ["y"])),
        TableError::AmbiguousNumber { line: 2, .. }
    ));
    let (grouped, _) = regress(&read("a;y\n1,5;1.250\n2,5;1.250"));
    assert_eq!(predict(&grouped, "a\n2").unwrap(), [1250.0]);
    for (mark, expected) in [(DecimalMark::Comma, 5.25), (DecimalMark::Point, 5250.0)] {
        let (model, _) =
            regress(&Reader::new().decimal_mark(mark).read_from(commas.as_bytes()).unwrap());
        assert_near(&predict(&model, "x\n4").unwrap(), &[expected], 0.2 * expected);
    }
}

#[test]
fn a_legacy_encoding_is_named_and_can_be_overruled() {
    // In Windows-1251, these bytes spell two Russian cities.
    let rows: &[u8] = b"\xcc\xee\xf1\xea\xe2\xe0,1\n\xd1\xe0\xec\xe0\xf0\xe0,2\n";
    let bytes = [b"town,y\n", &rows.repeat(5)[..]].concat();
    let classes = |reader: Reader| {
        let (model, report) =
            Learner::new().classify(&reader.read_from(&bytes[..]).unwrap(), "town").unwrap();
        (model.classes()[0].clone(), report.encoding.unwrap())
    };
    assert_eq!(classes(Reader::new()), ("Москва".into(), "windows-1251"));
    assert_eq!(classes(Reader::new().encoding("latin1")), ("Ìîñêâà".into(), "windows-1252"));
}

#[test]
fn text_between_tabs_may_open_with_a_quotation() {
    let text = csv("label\ttext", 30, |row| {
        if row == 9 { "a\t\"Yes\", he said".into() } else { format!("b\tline {row}") }
    });
    assert_eq!(read(&text).rows(), 30);
}

#[test]
fn totals_and_second_headers_are_reported_and_never_learned() {
    let rows = csv("", 30, |row| format!("s{},{},{}", row % 3, row + 1, 2 * row + 2));
    let (clean, _) = regress(&read(&format!("shop,x,y\n{rows}")));
    for (text, left_out) in [
        (format!("shop,x,y\n{rows}Total,,930\n"), (32, Aside::Totals)),
        (format!("shop,x,y\n{rows},465,930\n"), (32, Aside::Totals)),
        (format!("shop,x,y\n,kg,EUR\n{rows}"), (2, Aside::Header)),
        (format!("shop,x,y\n{}", rows.replacen("s0,4", "shop,x,y\ns0,4", 1)), (5, Aside::Header)),
        (format!("shop,x,y\n{rows}\nSource: own counts\n"), (33, Aside::Note)),
    ] {
        let (model, report) = regress(&read(&text));
        assert_eq!(report.left_out_lines, [left_out]);
        assert_eq!(predict(&model, &rows).unwrap(), predict(&clean, &rows).unwrap());
    }

    let answers = |row: usize| {
        format!(
            "{},{},{}",
            ["yes", "no"][row % 2],
            ["a", "b"][row / 2 % 2],
            ["u", "v"][row / 4 % 2]
        )
    };
    let survey = read(&csv("p,q,r\nResponse,Response,Response", 40, answers));
    assert_eq!(Learner::new().classify(&survey, "r").unwrap().0.classes(), ["u", "v"]);
}

#[test]
fn answers_never_shift_past_a_row_of_empty_cells() {
    let (model, _) = regress(&read(&clean().replace('\n', "\n,,,\n")));
    let error = refusal(predict(&model, &clean().replacen(".5\n", ".5\n,,,\n", 1)));
    assert!(matches!(error, TableError::EmptyRow { line: 3 }));
    let (single, _) = regress(&read(&csv("x,y", 9, |row| format!("{row},{row}"))));
    assert!(matches!(refusal(predict(&single, "x\n1\n\n2")), TableError::EmptyRow { line: 3 }));
}
