//! Learns to predict a column of a CSV file, and predicts it for other files.

mod support;

use std::io::{BufWriter, Write, stdout};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish};
use perceptra::table::{DateOrder, DecimalMark, Kind, Learner, Model, Reader};
use support::{Outcome, exit_code};

const USAGE: &str = "usage:
  table fit DATA --model FILE --target COLUMN [--target COLUMN].. [--task classify|regress]
      [--ignore COLUMN,..] [--number COLUMN,..] [--category COLUMN,..] [--date COLUMN,..]
      [--missing MARK,..] [--seed N] [--case-sensitive] [--importance]
  table predict DATA --model FILE [--probabilities]
Both take [--header yes|no] [--decimal point|comma] [--dates day-first|month-first].
A COLUMN is a name, or a number from 1.";

const SWITCHES: [&str; 3] = ["--case-sensitive", "--importance", "--probabilities"];

/// Each option with its value, which is empty for a switch.
type Options<'a> = [(&'a str, &'a str)];

fn main() -> ExitCode {
    exit_code(run())
}

fn run() -> Outcome {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.into_string());
    let arguments = arguments
        .collect::<Result<Vec<_>, _>>()
        .map_err(|text| format!("{text:?} is not UTF-8"))?;
    let [command, data, rest @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let (mut rest, mut options, mut file) = (rest.iter().map(String::as_str), Vec::new(), None);
    while let Some(name) = rest.next() {
        let value = if SWITCHES.contains(&name) { Some("") } else { rest.next() };
        match (name, value.ok_or(format!("{name} needs a value\n{USAGE}"))?) {
            ("--model", path) => file = Some(path),
            option => options.push(option),
        }
    }
    match (command.as_str(), file) {
        ("fit", Some(file)) => fit(data, file, &options),
        ("predict", Some(file)) => predict(data, file, &options),
        _ => Err(USAGE.into()),
    }
}

fn fit(data: &str, file: &str, options: &Options) -> Outcome {
    if std::fs::canonicalize(file)
        .is_ok_and(|file| std::fs::canonicalize(data).is_ok_and(|data| data == file))
    {
        return Err(format!("the model would overwrite the data in {data}").into());
    }
    let bar = ProgressBar::new(100).with_finish(ProgressFinish::AndClear);
    let mut learner =
        Learner::new().on_progress(move |done| bar.set_position((100.0 * done) as u64));
    let (mut reader, mut targets, mut task) = (Reader::new(), Vec::new(), None);
    for &(name, value) in options {
        let list = value.split(',');
        let read_as = |learner, kind| {
            list.clone().fold(learner, |learner: Learner, column| learner.kind(column, kind))
        };
        match name {
            "--target" => targets.push(value),
            "--task" => task = Some(value),
            "--ignore" => learner = list.fold(learner, Learner::ignore),
            "--number" => learner = read_as(learner, Kind::Number),
            "--category" => learner = read_as(learner, Kind::Category),
            "--date" => learner = read_as(learner, Kind::Date),
            "--missing" => learner = learner.missing(list),
            "--seed" => {
                learner =
                    learner.seed(value.parse().map_err(|error| format!("--seed {value}: {error}"))?)
            }
            "--case-sensitive" => learner = learner.case_sensitive(),
            "--importance" => learner = learner.importance(),
            _ => reader = tell(reader, name, value)?,
        }
    }
    let table = reader.read(data)?;
    let (model, report) = match (task, &targets[..]) {
        (None, [target]) => learner.fit(&table, target)?,
        (Some("classify"), [target]) => learner
            .classify(&table, target)
            .map(|(model, report)| (Model::Classifier(model), report))?,
        (None | Some("regress"), [_, ..]) => learner
            .regress(&table, targets)
            .map(|(model, report)| (Model::Regressor(model), report))?,
        _ => {
            return Err(
                format!("give one target to classify, or one or more to regress\n{USAGE}").into()
            );
        }
    };
    drop(learner);
    model.save(file)?;
    Ok(writeln!(stdout(), "{report}")?)
}

fn predict(data: &str, file: &str, options: &Options) -> Outcome {
    let model = Model::load(file)?;
    let (mut reader, mut probabilities) = (model.reader(), false);
    for &(name, value) in options {
        match name {
            "--probabilities" => probabilities = true,
            _ => reader = tell(reader, name, value)?,
        }
    }
    let (table, mut output) = (reader.read(data)?, BufWriter::new(stdout().lock()));
    match model {
        Model::Classifier(model) if probabilities => {
            model.write_probabilities(&table, &mut output)?
        }
        Model::Classifier(model) => {
            for label in model.predict(&table)? {
                writeln!(output, "{}", label.replace('\n', " "))?;
            }
        }
        Model::Regressor(_) if probabilities => {
            return Err("a regressor has no probabilities".into());
        }
        Model::Regressor(model) => {
            for row in model.predict(&table)?.row_iter() {
                writeln!(
                    output,
                    "{}",
                    row.iter().map(f64::to_string).collect::<Vec<_>>().join(",")
                )?;
            }
        }
    }
    Ok(output.flush()?)
}

/// Applies an option about the form of the file.
fn tell(reader: Reader, name: &str, value: &str) -> Outcome<Reader> {
    Ok(match (name, value) {
        ("--header", "yes" | "no") => reader.header(value == "yes"),
        ("--decimal", "point") => reader.decimal_mark(DecimalMark::Point),
        ("--decimal", "comma") => reader.decimal_mark(DecimalMark::Comma),
        ("--dates", "day-first") => reader.date_order(DateOrder::DayFirst),
        ("--dates", "month-first") => reader.date_order(DateOrder::MonthFirst),
        _ => return Err(format!("unknown option: {name} {value}\n{USAGE}").into()),
    })
}
