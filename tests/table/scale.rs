//! Tables that are large in one way.

use perceptra::table::{Effort, Kind, Role};

use super::*;

#[test]
fn many_categories_give_one_input() {
    // Only the first rows have a target, which keeps the fit short. All are read and predicted.
    let text = csv("shop,y", 100_000, |row| {
        if row < 4200 { format!("s{},{}", row / 2, row % 9) } else { format!("s{row},") }
    });
    let (model, report) =
        Learner::new().effort(Effort::Quick).regress(&read(&text), ["y"]).unwrap();
    assert_eq!((report.columns[0].categories, report.columns[0].rare_categories), (2100, 0));
    assert_eq!(model.networks()[0].inputs(), 1);
    assert_eq!(predict(&model, &text).unwrap().len(), 100_000);
}

#[test]
fn a_thousand_shops_each_get_their_own_level() {
    let (levels, x, noise) = (uniform(1000, 1), uniform(12_000, 2), uniform(12_000, 3));
    let y = |row: usize| 170.0 * levels[row % 1000] + 50.0 * x[row] + 17.0 * noise[row];
    let table = |rows: std::ops::Range<usize>| {
        let line = |at| rows.start + at;
        read(&csv("shop,x,y", rows.len(), |at| {
            format!("s{},{},{}", line(at) % 1000, x[line(at)], y(line(at)))
        }))
    };
    let (model, report) = Learner::new().importance().regress(&table(0..10_000), ["y"]).unwrap();
    // The mean of a shop's ten rows adds a tenth to the variance of the noise.
    let best = 17.0 * (1.1_f64 / 3.0).sqrt();
    let error = model.score(&table(10_000..12_000)).unwrap()[0].value;
    assert!(error < 1.2 * best, "{error} against {best}");
    // Shuffling a column costs twice its share of the variance.
    let shares = [170.0_f64, 50.0]
        .map(|size| 2.0 * size * size / (170.0 * 170.0 + 50.0 * 50.0 + 17.0 * 17.0));
    assert_near(&[0, 1].map(|at| report.columns[at].importance.unwrap()), &shares, 0.15);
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
