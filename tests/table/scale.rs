//! Tables that are large in one way.

use perceptra::table::{Kind, Role};

use super::*;

#[test]
fn many_categories_give_few_inputs() {
    // Only the first rows have a target, which keeps the fit short. All are read and predicted.
    let text = csv("shop,y", 100_000, |row| {
        if row < 4200 { format!("s{},{}", row / 2, row % 9) } else { format!("s{row},") }
    });
    let (model, report) = regress(&read(&text));
    assert_eq!((report.columns[0].categories, report.columns[0].rare_categories), (2100, 52));
    assert_eq!(model.networks()[0].inputs(), 2048);
    assert_eq!(predict(&model, &text).unwrap().len(), 100_000);
}

#[test]
fn a_row_far_down_a_long_file_is_read_as_it_would_be_alone() {
    let line = |row: usize| format!("{},5;{:05};{}", row % 5000, row % 9000, row % 7);
    let learner = Learner::new().kind("code", Kind::Category);
    let text = csv("x;code;y", 40, |row| line(8990 + row % 4 + row / 4 * 9000));
    let (model, report) = learner.regress(&read(&text), ["y"]).unwrap();
    assert_eq!(report.columns[1].role, Role::Input);

    let long = csv("x;code;y", 9000, line);
    assert_eq!(predict(&model, &long).unwrap()[8991], predict(&model, &line(8991)).unwrap()[0]);
    let error = refusal(predict(&model, &format!("{long}oops;1;1")));
    assert!(matches!(error, TableError::Stray { line: 9002, text, .. } if text == "oops"));
}
