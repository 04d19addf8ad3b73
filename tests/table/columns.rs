//! How columns are understood, and found again.

use perceptra::table::{Kind, Model, Role};

use super::*;

#[test]
fn the_report_says_what_became_of_each_column() {
    let text = csv("order_id,code,shop,colour,day,price,length,note,y", 42, |row| {
        let colour = ["red", "blue", "Red", "?", "red", "NA"][row % 6];
        let y = if row < 40 { ["no", "yes"][usize::from(row % 4 == 0)] } else { "" };
        format!(
            "{row},K{row},main,{colour},2024-01-{:02},{},{} mm,n{},{y}",
            row % 28 + 1,
            1000 + 37 * row,
            row % 9,
            row % 2
        )
    });
    let (_, report) = Learner::new().ignore("note").classify(&read(&text), "y").unwrap();
    let (printed, expected) = (
        report.to_string(),
        "\
40 rows used, 2 without a target
  order_id  left out: identifier
  code      left out: identifier
  shop      left out: constant
  colour    category of 2, 13 missing, \"Red\" read as \"red\"
  day       date
  price     number
  length    number in \"mm\"
  note      left out: ignored
  y         target: category of 2, 2 missing
validation accuracy for \"y\": ",
    );
    assert!(printed.starts_with(expected), "{printed}");
    assert_eq!(report.scores[0].baseline, 0.75);

    let learner = Learner::new()
        .kind(1, Kind::Number)
        .kind("length", Kind::Category)
        .not_missing(["NA"])
        .case_sensitive();
    let (_, report) = learner.classify(&read(&text), 9).unwrap();
    assert_eq!(report.columns[0].role, Role::Input);
    assert_eq!((report.columns[3].categories, report.columns[3].missing), (4, 7));
    assert_eq!(report.columns[6].categories, 9);
}

#[test]
fn each_word_among_numbers_has_an_input_and_a_new_one_is_refused() {
    let table = read(&csv("x,y", 120, |row| match row % 4 {
        0 => ["-,50", "lost,-50", "<0.5,0"][row % 3].into(),
        _ => format!("{0},{0}", row % 10),
    }));
    let (model, report) = regress(&table);
    let words = [("-", 10), ("<0.5", 10), ("lost", 10)].map(|(word, count)| (word.into(), count));
    assert_eq!(
        (report.columns[0].kind, &report.columns[0].words[..]),
        (Some(Kind::Number), &words[..])
    );
    assert_near(&predict(&model, "x\n-\nLOST\n<0.5\n7").unwrap(), &[50.0, -50.0, 0.0, 7.0], 2.0);
    for word in ["found", "5 cm", "2024-01-01"] {
        assert!(matches!(
            refusal(predict(&model, &format!("x\n1\n{word}"))),
            TableError::Stray { line: 3, .. }
        ));
    }

    let (model, _) = Learner::new().missing(["lost", "9.0"]).regress(&table, ["y"]).unwrap();
    let answers = predict(&model, "x\nLOST\n9\nNA").unwrap();
    assert_eq!(answers, [answers[0]; 3]);
}

#[test]
fn a_numeric_target_never_turns_into_classes() {
    let fit = |odd: &str, usual: fn(usize) -> String| {
        let line = |row| format!("{row},{}", if row % 3 == 0 { odd.into() } else { usual(row) });
        Learner::new().fit(&read(&csv("x,y", 90, line)), "y")
    };
    for placeholder in ["-", "None", "#DIV/0!"] {
        let (model, report) = fit(placeholder, |row| row.to_string()).unwrap();
        assert!(matches!(model, Model::Regressor(_)) && report.rows_without_target == 30);
    }
    let error = refusal(fit("<20", |row| row.to_string()));
    assert!(matches!(error, TableError::Stray { line: 2, text, .. } if text == "<20"));
    let mixed = |row| format!("{row} {}", ["g", "kg"][row % 2]);
    assert!(matches!(refusal(fit("-", mixed)), TableError::Stray { .. }));
}

#[test]
fn codes_are_categories_and_yes_has_many_spellings() {
    let text = csv("zip,store_id,rooms,member,y", 80, |row| {
        format!(
            "{:05},{},{},{},{}",
            row % 5 * 700,
            row % 4,
            row % 7,
            ["no", "yes"][row / 40],
            row / 40 * 9
        )
    });
    let (model, report) = regress(&read(&text));
    let kinds: Vec<_> = report.columns[..3].iter().filter_map(|column| column.kind).collect();
    assert_eq!(kinds, [Kind::Category, Kind::Category, Kind::Number]);
    let answer = |member| predict(&model, &format!("00700,1,1,{member}")).unwrap()[0];
    assert_eq!(
        ["Y", "TRUE", "1", "n", "False", "0"].map(answer),
        ["yes", "yes", "yes", "no", "no", "no"].map(answer)
    );
    assert_near(&[answer("yes"), answer("no")], &[9.0, 0.0], 0.5);
}

#[test]
fn prediction_says_what_was_unfamiliar_and_errors_list_every_column() {
    let (model, _) = regress(&read(&csv("a,b,kind,y", 30, |row| {
        format!("{row},{},k{},{row}", row % 7, row % 2)
    })));
    let found = model.unfamiliar(&read("a,b,kind\n31,3,k9\n500,NA,k8\n-40,2,k1")).unwrap();
    let counts: Vec<_> =
        found.iter().map(|one| (&*one.column, one.unseen, one.outside, one.missing)).collect();
    assert_eq!(counts, [("a", 0, 2, 0), ("b", 0, 0, 1), ("kind", 2, 0, 0)]);
    let message = refusal(predict(&model, "a,b,kind\nlow,3,k1\n2,high,k1")).to_string();
    assert!(
        message.contains("line 2, column \"a\"") && message.contains("line 3, column \"b\""),
        "{message}"
    );
}

#[test]
fn columns_that_share_a_name_match_in_their_order() {
    let (model, _) = regress(&read(&csv("a,a,y", 20, |row| {
        format!("{},{},{}", row % 2, row / 10, 10 * (row % 2))
    })));
    assert_near(&predict(&model, "y,a,a\n,1,0\n,0,1").unwrap(), &[10.0, 0.0], 0.5);
    assert!(matches!(refusal(predict(&model, "a,y\n1,0")), TableError::MissingColumns { .. }));
}

#[test]
fn impossible_requests_name_their_cause() {
    let table = read("a,a,same,word,y\n1,2,0,u,1\n2,1,0,v,2\n3,3,0,u,\n");
    let learner = Learner::new();
    assert_eq!(
        refusal(learner.fit(&table, "z")).to_string(),
        r#"there is no column "z": give a number from 1 to 5, or one of "a", "a", "same", "word", "y""#
    );
    assert!(matches!(refusal(learner.fit(&table, 0)), TableError::UnknownColumn { .. }));
    assert!(matches!(
        refusal(learner.fit(&table, "a")),
        TableError::DuplicateName { first: 1, second: 2, .. }
    ));
    assert!(matches!(
        refusal(learner.classify(&table, "same")),
        TableError::ClassCount { found: 1, .. }
    ));
    assert!(matches!(
        refusal(learner.regress(&table, ["word"])),
        TableError::Stray { line: 2, .. }
    ));
    assert!(matches!(
        refusal(learner.regress(&table, ["y", "5"])),
        TableError::TargetReused { .. }
    ));
    assert!(matches!(learner.regress(&table, [""; 0]), Err(Error::EmptyData { .. })));
    assert!(matches!(
        refusal(learner.fit(&read("x,y\n1,2\n"), "y")),
        TableError::TooFewRows { found: 1, .. }
    ));
    let message = refusal(learner.ignore(1).ignore(2).ignore(4).fit(&table, "y")).to_string();
    assert!(
        message.contains("\"same\", left out: constant\n  \"word\", left out: ignored"),
        "{message}"
    );
    assert!(matches!(
        refusal(table.numbers("short", [1])),
        TableError::ColumnLength { expected: 3, found: 1, .. }
    ));
    assert!(matches!(
        refusal(Table::new().numbers("x", [1.0, f64::INFINITY])),
        TableError::Infinite { line: 2, .. }
    ));
}

#[test]
fn a_constant_column_has_no_effect_and_a_tiny_or_huge_one_is_scaled() {
    let fit = |unit: f64| {
        let table = |same: f64| {
            let x = (0..10).map(|row| f64::from(row % 3 + 1) * unit);
            Table::new().numbers("same", [same; 10])?.numbers("x", x.clone())?.numbers("y", x)
        };
        let (model, report) = regress(&table(0.1).unwrap());
        assert_eq!(report.columns[0].role, Role::Constant);
        let values = model.predict(&table(0.2).unwrap()).unwrap();
        assert_eq!(values, model.predict(&table(0.1).unwrap()).unwrap());
        values / unit
    };
    for unit in [1.0, 1e-12, 1e300] {
        assert_near(&fit(unit).as_slice()[..3], &[1.0, 2.0, 3.0], 0.05);
    }
}

#[test]
fn columns_match_by_name_or_else_by_position() {
    let line = |row| format!("{},{},{}", row % 4, 10 * (row % 4) + row % 5, row % 5);
    let (named, _) = regress(&read(&csv("a,y,b", 40, line)));
    let expected = predict(&named, "a,y,b\n3,0,1\n").unwrap();
    assert_near(&expected, &[31.0], 1.5);
    for text in ["b,a\n1,3", "B,other,A\n1,x,3", "a,y,b\n3,unknown,1", "3,,1", "3,1"] {
        assert_eq!(predict(&named, text).unwrap(), expected, "{text}");
    }
    assert_eq!(
        refusal(predict(&named, "a,y\n3,1")).to_string(),
        "the model needs columns that the table lacks: \"b\""
    );
    assert!(matches!(
        refusal(predict(&named, "1,2,3,4")),
        TableError::ColumnCount { with_targets: 3, found: 4, .. }
    ));
    assert!(predict(&named, "a,b\n").unwrap().is_empty());

    let (unnamed, _) = Learner::new().regress(&read(&csv("", 40, line)), [2]).unwrap();
    for text in ["3,0,1", "3,1", "3,0,1,", "p,q\n3,1"] {
        assert_eq!(predict(&unnamed, text).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_row_of_text_is_never_lost_as_a_header() {
    let text = csv("", 12, |row| ["flat,none,safe", "bell,foul,toxic"][row % 2].into());
    let (model, _) = Learner::new().classify(&read(&text), 3).unwrap();
    let new = "flat,none\nbell,foul\n";
    assert_eq!(
        model.predict(&model.reader().read_from(new.as_bytes()).unwrap()).unwrap(),
        ["safe", "toxic"]
    );
    assert!(matches!(refusal(model.predict(&read(new))), TableError::AmbiguousHeader));
}

#[test]
fn an_unseen_category_is_taken_for_no_other_and_rows_do_not_affect_each_other() {
    let (model, _) =
        regress(&read(&csv("colour,y", 20, |row| ["red,0", "blue,10"][row % 2].into())));
    let together = predict(&model, "colour\nred\ngreen\nblue").unwrap();
    assert_near(&[together[0], together[2]], &[0.0, 10.0], 0.3);
    assert!((1.0..9.0).contains(&together[1]), "{together:?}");
    let alone = ["red", "green", "blue"]
        .map(|colour| predict(&model, &format!("colour\n{colour}")).unwrap()[0]);
    assert_eq!(together, alone);
}

#[test]
fn rows_without_a_target_teach_nothing() {
    let text = csv("x,kind,y", 12, |row| format!("{row},k{},{}", row % 2, row * row));
    let bytes = |text: &str| regress(&read(text)).0.to_bytes().unwrap();
    assert!(bytes(&text) == bytes(&format!("{text}1000000,other,NA\n")));
}
