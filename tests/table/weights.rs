//! Rows and classes that count more than others.

use perceptra::table::{Effort, Role};

use super::*;

fn quick() -> Learner<'static> {
    Learner::new().effort(Effort::Quick)
}

#[test]
fn a_regressor_answers_with_the_weighted_mean() {
    // Of the rows that count, a weight of 1 says 0 and a weight of 3 says 8.
    let x = uniform(900, 1);
    let line = |row: usize| format!("{},{},{}", x[row], [1, 3, 0][row % 3], [0, 8, 500][row % 3]);
    let (model, report) =
        quick().weights("w").regress(&read(&csv("x,w,y", 900, line)), ["y"]).unwrap();
    assert_near(&predict(&model, "x\n-0.5\n0.5").unwrap(), &[6.0; 2], 0.6);
    assert_eq!((report.rows, report.columns[1].role), (600, Role::Weight));
}

#[test]
fn class_weights_change_the_odds_by_their_ratio() {
    let x = uniform(1000, 1);
    let table = read(&csv("x,y", 1000, |row| {
        format!("{},{}", x[row], if row % 10 == 0 { "Yes" } else { "No" })
    }));
    let share = |learner: Learner| {
        learner.classify(&table, "y").unwrap().0.probabilities(&table).unwrap().column(1).mean()
    };
    let learners = [
        quick(),
        quick().class_weight("TRUE", 3.0),
        quick().balance_classes(),
        quick().balance_classes().class_weight("no", 3.0),
    ];
    assert_near(&learners.map(share), &[0.1, 0.25, 0.5, 0.25], 0.04);
}

#[test]
fn weights_that_mean_nothing_are_refused() {
    let table = |last: &str| read(&(csv("x,w,y", 30, |row| format!("{row},1,{}", row % 2)) + last));
    for cell in ["-1", "", "heavy"] {
        let error = refusal(quick().weights("w").classify(&table(&format!("5,{cell},1")), "y"));
        assert!(matches!(
            error,
            TableError::Weight { line: 32, .. } | TableError::Stray { line: 32, .. }
        ));
    }
    let table = table("");
    assert!(matches!(
        refusal(quick().class_weight(2, 5.0).classify(&table, "y")),
        TableError::UnknownClass { .. }
    ));
    assert!(matches!(
        refusal(quick().weights("y").classify(&table, "y")),
        TableError::TargetReused { .. }
    ));
    for learner in [quick().balance_classes(), quick().class_weight(1, 5.0)] {
        assert!(matches!(refusal(learner.regress(&table, ["y"])), TableError::NoClasses { .. }));
    }
    assert!(matches!(
        quick().class_weight(1, f64::NAN).classify(&table, "y"),
        Err(Error::InvalidSetting { .. })
    ));
    let none = quick().class_weight(0, 0.0).class_weight(1, 0.0).classify(&table, "y");
    assert!(matches!(none, Err(Error::EmptyData { .. })));
}
