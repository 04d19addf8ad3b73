//! A model reads later cells in the notation of its training table.

use perceptra::table::Kind;

use super::*;

/// Learns that `y` is the number from 1 to 28 that `spell` writes in the column `name`.
fn counter(name: &str, spell: impl Fn(usize) -> String) -> (Regressor, Report) {
    regress(&read(&csv(&format!("{name};y"), 56, |row| {
        format!("{};{}", spell(row % 28 + 1), row % 28 + 1)
    })))
}

#[test]
fn another_currency_or_a_lost_per_cent_sign_is_refused() {
    let (dollars, _) = counter("x", |number| format!("${number}"));
    assert_eq!(predict(&dollars, "x\n$5").unwrap(), predict(&dollars, "x\n5").unwrap());
    assert!(matches!(refusal(predict(&dollars, "x\n€5")), TableError::Stray { line: 2, .. }));
    let (shares, _) = counter("x", |number| format!("{number}%"));
    assert!(matches!(refusal(predict(&shares, "x\n5%\n5")), TableError::Stray { line: 3, .. }));
}

#[test]
fn a_cell_is_read_as_it_would_be_alone_or_the_table_is_refused() {
    let (model, _) = counter("d", |day| format!("{day:02}/03/2023"));
    let iso = predict(&model, "d\n2023-03-05\n2023-03-25").unwrap();
    assert_eq!(predict(&model, "d\n05/03/2023\n25/03/23").unwrap(), iso);
    assert_eq!(predict(&model, "d\n03/25/2023").unwrap(), iso[1..]);
    let mixed = refusal(predict(&model, "d\n05/03/2023\n03/25/2023"));
    assert!(matches!(mixed, TableError::MixedNotation { line: 3, .. }));

    let (model, _) = counter("x", |number| format!("{number}.125"));
    assert_near(&predict(&model, "x;note\n9.125;1,5").unwrap(), &[9.0], 0.5);
}

#[test]
fn numbers_are_dates_only_under_a_name_that_says_so() {
    // 1 March 2023 is day 44,986 of a spreadsheet, and began at 1,677,628,800 seconds.
    let spellings: [fn(usize) -> usize; 3] =
        [|day| 20_230_300 + day, |day| 44_985 + day, |day| 1_677_542_400 + 86_400 * day];
    for spell in spellings {
        let (model, _) = counter("date", |day| spell(day).to_string());
        assert_eq!(
            predict(&model, &format!("date\n{}", spell(9))).unwrap(),
            predict(&model, "date\n9 March 2023").unwrap()
        );
        assert_eq!(
            counter("price", |day| spell(day).to_string()).1.columns[0].kind,
            Some(Kind::Number)
        );
    }
}

#[test]
fn the_century_is_that_of_the_training_years() {
    let (model, _) = counter("born", |number| format!("{}-06-15", 1940 + number));
    assert_near(&predict(&model, "born\n15 Jun 50").unwrap(), &[10.0], 1.0);
}

#[test]
fn a_time_keeps_the_clock_that_was_written() {
    // The two clocks show the same instants, twelve hours apart.
    let line = |row: usize| {
        format!("2024-05-{:02}T{}", row / 2 + 1, ["06:00-06:00,0", "18:00+06:00,10"][row % 2])
    };
    let (model, _) = regress(&read(&csv("at,y", 56, line)));
    assert_near(
        &predict(&model, "at\n2024-05-09T06:00+09:00\n2024-05-09T18:00Z").unwrap(),
        &[0.0, 10.0],
        1.0,
    );
}
