//! The scores in a report are those that new rows will get.

use super::*;

/// Coin flips for 150 people, each of whom has four rows. Their two measurements differ by up to `noise`.
fn flips(noise: f64) -> Table {
    let [a, b, coin, errors] = [1, 2, 3, 4].map(|seed| uniform(600, seed));
    read(&csv("person,a,b,y", 600, |row| {
        let who = row % 150;
        format!("p{who},{},{},{}", a[who] + noise * errors[row], b[who], coin[who] > 0.0)
    }))
}

#[test]
fn repeated_rows_and_stated_groups_are_held_out_together() {
    let accuracy =
        |learner: Learner, noise| learner.classify(&flips(noise), "y").unwrap().1.scores[0].value;
    assert!(accuracy(Learner::new(), 0.0) < 0.65);
    assert!(accuracy(Learner::new(), 1e-3) > 0.9);
    assert!(accuracy(Learner::new().group("person"), 1e-3) < 0.65);
}

#[test]
fn a_validation_table_gives_the_score() {
    let (table, other) =
        (read(&csv("x,y", 40, |row| format!("{row},{row}"))), read("y,x\n13,10\n17,20"));
    let (_, report) = Learner::new().validation(&other).regress(&table, ["y"]).unwrap();
    assert_near(&[report.scores[0].value], &[3.0], 0.3);
    let unlabelled = Learner::new().validation(&read("x\n1")).regress(&table, ["y"]);
    assert!(matches!(refusal(unlabelled), TableError::MissingColumns { .. }));
}

#[test]
fn the_latest_rows_show_what_a_model_could_not_foresee() {
    let line = |row: usize| {
        format!(
            "{}-{:02},{}",
            2000 + row / 12,
            row % 12 + 1,
            row % 12 + if row < 96 { 0 } else { 100 }
        )
    };
    let (_, report) = regress(&read(&csv("month,y", 120, line)));
    let (column, latest) = report.latest_scores.unwrap();
    assert_eq!(column, "month");
    assert_near(&[latest[0].value], &[100.0], 3.0);
    assert!(report.scores[0].value < 20.0);
}

#[test]
fn a_column_that_gives_the_target_away_is_pointed_out() {
    let (a, b) = (uniform(200, 1), uniform(200, 2));
    let line = |row: usize| format!("{},{},{}", a[row], (a[row] + b[row]).exp(), a[row] + b[row]);
    let (_, report) = regress(&read(&csv("a,leak,y", 200, line)));
    assert_eq!([0, 1].map(|column| report.columns[column].gives_target_away), [false, true]);
}
