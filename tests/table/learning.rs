//! What models learn, on tables whose truth is known.

use std::sync::Mutex;

use perceptra::table::Model;

use super::*;

#[test]
fn several_targets_are_learned_in_their_own_units_despite_gaps() {
    let table = |seed| {
        let (a, b) = (uniform(400, seed), uniform(400, seed + 1));
        let product: Vec<_> = a.iter().zip(&b).map(|(a, b)| 1e9 + a * b).collect();
        let wave = a
            .iter()
            .enumerate()
            .map(|(row, a)| if row % 3 == 0 { f64::NAN } else { 1e-3 * (3.0 * a).sin() });
        Table::new()
            .numbers("wave", wave)?
            .numbers("a", a)?
            .numbers("b", b)?
            .numbers("product", product)
    };
    let (model, report) = Learner::new().regress(&table(1).unwrap(), ["product", "wave"]).unwrap();
    assert_eq!(model.targets(), ["product", "wave"]);
    let values = model.predict(&read("a,b\n0.5,-0.6\n-0.2,-0.5")).unwrap();
    assert_near(&values.as_slice()[..2], &[1e9 - 0.3, 1e9 + 0.1], 0.04);
    assert_near(&values.as_slice()[2..], &[1e-3 * 1.5_f64.sin(), -1e-3 * 0.6_f64.sin()], 8e-5);
    // The product of two such numbers has a deviation of a third.
    assert_near(&[report.scores[0].baseline], &[1.0 / 3.0], 0.04);
    assert!(report.scores.iter().all(|score| score.value < 0.2 * score.baseline), "{report}");
    assert_eq!((report.rows, report.columns[0].missing), (400, 134));
}

#[test]
fn probabilities_are_near_the_true_ones_and_importance_finds_their_cause() {
    let chance = |x: f64| 1.0 / (1.0 + (-5.0 * x).exp());
    let x = uniform(2000, 1);
    let labels = x
        .iter()
        .zip(uniform(2000, 2))
        .map(|(&x, draw)| if draw < 2.0 * chance(x) - 1.0 { "yes" } else { "no" });
    let table = Table::new()
        .texts("y", labels)
        .unwrap()
        .numbers("x", x)
        .unwrap()
        .numbers("noise", uniform(2000, 3))
        .unwrap();
    let (model, report) = Learner::new().importance().classify(&table, "y").unwrap();

    let new = uniform(500, 4);
    let found = model
        .probabilities(
            &Table::new()
                .numbers("x", new.clone())
                .unwrap()
                .numbers("noise", uniform(500, 5))
                .unwrap(),
        )
        .unwrap();
    let error =
        new.iter().zip(found.column(1)).map(|(&x, found)| (chance(x) - found).abs()).sum::<f64>()
            / 500.0;
    assert!(error < 0.04, "{error}");
    assert_near(found.column_sum().as_slice(), &[1.0; 500], 1e-12);
    let importances: Vec<_> =
        report.columns.iter().filter_map(|column| column.importance).collect();
    assert!(importances[0] > 0.5 && importances[1].abs() < 0.03, "{report}");
}

#[test]
fn weekdays_and_missing_cells_carry_information() {
    // 1 January 2024 was a Monday.
    let text = csv("day,extra,y", 124, |row| {
        let (day, is_missing) = (row % 31, row / 31 % 2 == 0);
        format!(
            "2024-01-{:02},{},{}",
            day + 1,
            if is_missing { "" } else { "5" },
            10 * usize::from(day % 7 >= 5) + 20 * usize::from(is_missing)
        )
    });
    let (model, _) = regress(&read(&text));
    assert_near(
        &predict(&model, "day,extra\n2024-02-04,5\n2024-02-06,5\n2024-02-06,NaN").unwrap(),
        &[10.0, 0.0, 20.0],
        3.0,
    );
}

#[test]
fn free_text_counts_by_its_words() {
    let (x, picks) = (uniform(400, 1), uniform(1200, 2));
    let line = |row: usize| {
        let filler = |at: usize| {
            format!(
                "w{}",
                "abcdefghij".repeat(9).split_at((45.0 + 45.0 * picks[3 * row + at]) as usize).0
            )
        };
        let (word, y) =
            [("Broken", "bad"), ("late", "bad"), ("great,", "good"), ("fine", "good")][row % 4];
        format!("{},\"{} {word} {} {}\",{y}", x[row], filler(0), filler(1), filler(2))
    };
    let (model, report) =
        Learner::new().importance().classify(&read(&csv("x,review,y", 400, line)), "y").unwrap();
    assert_eq!(report.columns[1].kind, Some(perceptra::table::Kind::Text));
    let [noise, words] = [0, 1].map(|at| report.columns[at].importance.unwrap());
    assert!(noise < 0.05 && words > 1.0, "{report}");
    let new = read("x,review\n0,it came BROKEN\n0,simply great\n0,\n");
    assert_eq!(model.predict(&new).unwrap()[..2], ["bad", "good"]);
    assert_eq!(model.unfamiliar(&new).unwrap()[0].missing, 1);
}

#[test]
fn more_effort_gives_more_networks() {
    use perceptra::table::Effort;
    let table = read(&csv("x,y", 40, |row| format!("{row},{}", row * row)));
    let counts = [Effort::Quick, Effort::Normal, Effort::Thorough].map(|effort| {
        let (model, _) = Learner::new().effort(effort).regress(&table, ["y"]).unwrap();
        assert_near(&predict(&model, "x\n20.5").unwrap(), &[420.25], 15.0);
        model.networks().len()
    });
    assert_eq!(counts, [2, 16, 20]);
}

#[test]
fn labels_keep_their_spelling_and_decide_the_task() {
    let table = read(&csv("x,y", 30, |row| format!("{},{}", row % 3, ["10", "+2", "07"][row % 3])));
    let (Model::Classifier(model), _) = Learner::new().fit(&table, "y").unwrap() else {
        panic!("three codes are classes")
    };
    assert_eq!(model.classes(), ["+2", "07", "10"]);
    assert_eq!(model.predict(&read("x\n2\n0")).unwrap(), ["07", "10"]);
    let halves = read(&csv("x,y", 30, |row| format!("{0},{0}.5", row % 3)));
    assert!(matches!(Learner::new().fit(&halves, "y").unwrap().0, Model::Regressor(_)));
}

#[test]
fn labels_stay_text_in_csv() {
    let table = Table::new()
        .numbers("x", 0..5)
        .unwrap()
        .texts("y", ["=1+1", "-", "-3", "a,b", "@x"])
        .unwrap();
    let mut output = Vec::new();
    Learner::new()
        .classify(&table, "y")
        .unwrap()
        .0
        .write_probabilities(&table, &mut output)
        .unwrap();
    let output = String::from_utf8(output).unwrap();
    assert_eq!(output.lines().next(), Some("-,-3,'=1+1,'@x,\"a,b\""));
    assert_eq!(output.lines().count(), 6);
}

#[test]
fn the_model_depends_on_the_seed_and_not_on_the_threads() {
    let table = read(&csv("x,y", 50, |row| format!("{row},{}", row % 7 / 4)));
    let fit = |threads, seed| {
        let (pool, shares) = (
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap(),
            Mutex::new(Vec::new()),
        );
        let learner =
            Learner::new().seed(seed).on_progress(|share| shares.lock().unwrap().push(share));
        let bytes = pool.install(|| learner.classify(&table, "y")).unwrap().0.to_bytes().unwrap();
        let shares = shares.lock().unwrap();
        assert!(shares.is_sorted() && shares.last() == Some(&1.0));
        bytes
    };
    let one = fit(1, 0);
    assert!(one == fit(3, 0) && one != fit(1, u64::MAX));
}

#[test]
fn a_line_goes_on_past_the_range_and_a_plateau_does_not() {
    let fit = |y: fn(usize) -> usize| {
        regress(&read(&csv("x,y", 100, |row| format!("{row},{}", y(row))))).0
    };
    assert_near(
        &predict(&fit(|x| 2 * x), "x\n-50\n150\n400").unwrap(),
        &[-100.0, 300.0, 800.0],
        5.0,
    );
    assert_near(&predict(&fit(|x| x.min(40)), "x\n400").unwrap(), &[40.0], 3.0);
}

#[test]
fn one_wild_cell_does_little_harm() {
    let rows = csv("x,y", 12, |row| format!("{row},{}", 2 * row));
    for wild in ["1e9,10", "5,1e9"] {
        let (model, report) = regress(&read(&format!("{rows}{wild}")));
        assert_near(&predict(&model, "x\n2\n9").unwrap(), &[4.0, 18.0], 3.0);
        assert!(report.columns.iter().any(|column| column.wild_lines == [14]));
        assert!(predict(&model, "x\n1e12").unwrap()[0] < 30.0);
    }
}

#[test]
fn a_heavy_tail_is_right_at_both_ends() {
    let x: Vec<_> = uniform(600, 1).iter().map(|power| (7.0 * power).exp()).collect();
    let (model, _) = regress(&read(&csv("x,y", 600, |row| format!("{},{}", x[row], 2.0 * x[row]))));
    let found = predict(&model, "x\n0.1\n1\n500").unwrap();
    assert_near(&[found[0] / 0.2, found[1] / 2.0, found[2] / 1000.0], &[1.0; 3], 0.2);
}

#[test]
fn classes_that_are_the_same_number_stay_apart() {
    let labels = ["060", "60", "3.1", "3.10"];
    let table = read(&csv("x,y", 40, |row| format!("{},{}", row % 4, labels[row % 4])));
    let (model, _) = Learner::new().classify(&table, "y").unwrap();
    assert_eq!(model.predict(&read("x\n0\n1\n2\n3")).unwrap(), labels);
}
