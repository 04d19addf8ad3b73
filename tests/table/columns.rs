//! How columns are understood, and found again.

use perceptra::table::{Kind, Role};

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
        .missing(["?"])
        .case_sensitive();
    let (_, report) = learner.classify(&read(&text), 9).unwrap();
    assert_eq!(report.columns[0].role, Role::Input);
    assert_eq!((report.columns[3].categories, report.columns[3].missing), (4, 7));
    assert_eq!(report.columns[6].categories, 9);
}

#[test]
fn a_stray_word_is_refused_unless_the_user_explains_it() {
    let table = read(&csv("x,y", 20, |row| {
        if row == 7 { "lost,1".into() } else { format!("{},{}", row % 10, row + 10) }
    }));
    let error = refusal(Learner::new().regress(&table, ["y"]));
    assert!(
        error
            .to_string()
            .starts_with("line 9, column \"x\": expected a number, but found \"lost\"")
    );
    let (model, report) = Learner::new().missing(["lost", "9.0"]).regress(&table, ["y"]).unwrap();
    assert_eq!(report.columns[0].missing, 3);
    assert_eq!(predict(&model, "x\nLOST").unwrap(), predict(&model, "x\n9").unwrap());
    for word in ["inf", "5 cm", "2024-01-01"] {
        assert!(matches!(
            refusal(predict(&model, &format!("x\n1\n{word}"))),
            TableError::Stray { line: 3, .. }
        ));
    }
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
        refusal(learner.fit(&table, "y")),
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
    assert!(matches!(
        refusal(learner.ignore(1).ignore(2).ignore(4).fit(&table, "y")),
        TableError::NoInputs
    ));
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
