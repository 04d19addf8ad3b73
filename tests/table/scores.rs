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

#[test]
fn a_classifier_is_scored_class_by_class() {
    let table =
        read(&csv("x,y", 60, |row| format!("{row},{}", if row < 40 { "No" } else { "Yes" })));
    let (model, report) = Learner::new().classify(&table, "y").unwrap();
    assert!(report.to_string().contains("recall 1.000 for \"Yes\""), "{report}");

    // It answers no, no, no, yes, yes and yes. The last row has no target, and one class is new.
    let text = "y,x\nfalse,1\nno,5\nyes,10\nY,50\nmaybe,55\n,59";
    let test = model.reader().read_from(text.as_bytes()).unwrap();
    let score = &model.score(&test).unwrap()[0];
    assert_eq!((score.value, score.baseline), (0.6, 0.4));
    let by_class = score.classes.iter().map(|(_, own)| (own.precision, own.recall, own.support));
    assert_eq!(Vec::from_iter(by_class), [(2.0 / 3.0, 1.0, 2), (0.5, 0.5, 2)]);
    let shares = model.probabilities(&test).unwrap();
    let right = [shares[(0, 0)], shares[(1, 0)], shares[(2, 1)], shares[(3, 1)]];
    assert_near(&[score.log_loss.unwrap()], &[-right.iter().product::<f64>().ln() / 4.0], 1e-9);
    let one_class = &model.score(&read("x,y\n1,no")).unwrap()[0];
    assert_eq!((one_class.value, one_class.roc_auc, one_class.mae), (1.0, None, None));
    assert_eq!(model.score(&read("x,y\n1,no\n50,yes")).unwrap()[0].roc_auc, Some(1.0));
    assert!(matches!(model.score(&read("x,y\n1,")), Err(Error::EmptyData { .. })));
}

#[test]
fn a_saved_regressor_is_scored_in_the_notation_that_it_learned() {
    let (model, _) = regress(&read(&csv("x;y", 40, |row| format!("{row};{row},5 kg"))));
    let model = Regressor::from_bytes(&model.to_bytes().unwrap()).unwrap();
    // The errors are 1 and 7, and the truths lie 8 from their mean.
    let score = &model.score(&read("x;y\n10;11,500 kg\n20;27,500 kg")).unwrap()[0];
    assert_near(&[score.value, score.baseline, score.mae.unwrap()], &[5.0, 8.0, 4.0], 0.2);
    assert_near(&[score.r2.unwrap()], &[1.0 - 25.0 / 64.0], 0.04);
}
