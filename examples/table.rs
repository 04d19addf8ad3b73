//! Learns to predict a column of a CSV file, and predicts it for other files.

mod support;

use std::fs::canonicalize;
use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish};
use perceptra::table::{DateOrder, DecimalMark, Effort, Kind, Learner, Model, Reader, Table};
use support::{Outcome, exit_code};

/// Learns to predict a column of a CSV file. A COLUMN is a name, or a number from 1.
#[derive(Parser)]
#[command(name = "table")]
enum Command {
    /// Fits and saves a model, and prints a report
    Fit(Box<Fit>),
    /// Prints an answer for each row
    Predict {
        #[command(flatten)]
        files: Files,
        /// Print CSV with the probability of each class
        #[arg(long)]
        probabilities: bool,
        /// Follow each value with the ends of an interval that covers this share, such as 0.9
        #[arg(long, value_name = "SHARE", conflicts_with = "probabilities")]
        interval: Option<f64>,
    },
    /// Prints a model's scores on a file that has the target too
    Score(Files),
}

#[derive(Args)]
struct Fit {
    /// The column to predict. Repeat it to regress on several
    #[arg(long, value_name = "COLUMN", required = true)]
    target: Vec<String>,
    /// By default it follows from the target's values
    #[arg(long)]
    task: Option<Task>,
    /// Columns to leave out
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Columns to read as numbers
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    number: Vec<String>,
    /// Columns to read as categories
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    category: Vec<String>,
    /// Columns to read as dates
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    date: Vec<String>,
    /// Columns to read as free text
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    text: Vec<String>,
    /// A column that says how much each row counts
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// How much each row of a class counts. Repeat it for several
    #[arg(long, value_name = "LABEL=WEIGHT", value_parser = class_weight)]
    class_weight: Vec<(String, f64)>,
    /// Make all classes count the same
    #[arg(long)]
    balance_classes: bool,
    /// More takes longer, and is more accurate
    #[arg(long, value_parser = ["quick", "normal", "thorough"], default_value = "normal")]
    effort: String,
    /// Rows that agree in these columns are held out together
    #[arg(long, value_name = "COLUMN,..", value_delimiter = ',')]
    group: Vec<String>,
    /// A file to score the model on, in place of held-out rows
    #[arg(long, value_name = "FILE")]
    validation: Option<PathBuf>,
    /// Further marks for a missing cell
    #[arg(long, value_name = "MARK,..", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Marks such as NA that are values here
    #[arg(long, value_name = "MARK,..", value_delimiter = ',')]
    not_missing: Vec<String>,
    /// Tell categories apart by letter case
    #[arg(long)]
    case_sensitive: bool,
    /// Measure how much each column matters
    #[arg(long)]
    importance: bool,
    /// What the folds and the first weights are drawn from
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    files: Files,
}

#[derive(Args)]
struct Files {
    /// The CSV file
    data: PathBuf,
    /// The model's file
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// One character, `tab` or `space`
    #[arg(long, value_parser = separator, help_heading = FORM)]
    separator: Option<u8>,
    /// Such as utf-8, windows-1252 or shift_jis
    #[arg(long, help_heading = FORM)]
    encoding: Option<String>,
    /// Whether the columns have names
    #[arg(long, value_parser = ["yes", "no"], help_heading = FORM)]
    header: Option<String>,
    /// The decimal mark
    #[arg(long, value_parser = ["point", "comma"], help_heading = FORM)]
    decimal: Option<String>,
    /// How to read 01/02/03
    #[arg(long, value_parser = ["day-first", "month-first", "year-first"], help_heading = FORM)]
    dates: Option<String>,
}

const FORM: &str = "The form of the file, which is otherwise worked out";

#[derive(Clone, Copy, ValueEnum)]
enum Task {
    Classify,
    Regress,
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] => Ok(byte),
        _ => Err("give one ASCII character, `tab` or `space`"),
    }
}

fn class_weight(text: &str) -> Result<(String, f64), &'static str> {
    let pair = text
        .rsplit_once('=')
        .and_then(|(label, weight)| Some((label.into(), weight.parse().ok()?)));
    pair.ok_or("give a label and a number, as in spam=5")
}

impl Files {
    /// The model, and the data as it reads them.
    fn open(&self) -> Result<(Model, Table), perceptra::Error> {
        let model = Model::load(&self.model)?;
        let table = self.tell(model.reader()).read(&self.data)?;
        Ok((model, table))
    }

    fn tell(&self, mut reader: Reader) -> Reader {
        reader = self.separator.into_iter().fold(reader, Reader::separator);
        reader = self.encoding.as_deref().into_iter().fold(reader, Reader::encoding);
        for value in [&self.header, &self.decimal, &self.dates].into_iter().flatten() {
            reader = match value.as_str() {
                "point" => reader.decimal_mark(DecimalMark::Point),
                "comma" => reader.decimal_mark(DecimalMark::Comma),
                "day-first" => reader.date_order(DateOrder::DayFirst),
                "month-first" => reader.date_order(DateOrder::MonthFirst),
                "year-first" => reader.date_order(DateOrder::YearFirst),
                answer => reader.header(answer == "yes"),
            };
        }
        reader
    }
}

fn main() -> ExitCode {
    match Command::try_parse() {
        Ok(Command::Fit(options)) => exit_code(fit(&options)),
        Ok(Command::Predict { files, probabilities, interval }) => {
            exit_code(predict(&files, probabilities, interval))
        }
        Ok(Command::Score(files)) => exit_code(score(&files)),
        // Left to itself, clap exits with status 2.
        Err(message) => ExitCode::from(u8::from(message.print().is_err() || message.use_stderr())),
    }
}

fn fit(options: &Fit) -> Outcome {
    let Fit { files, validation, .. } = options;
    let is_model = |data: &&PathBuf| {
        canonicalize(&files.model)
            .is_ok_and(|model| canonicalize(data).is_ok_and(|data| data == model))
    };
    if let Some(data) = validation.iter().chain([&files.data]).find(is_model) {
        return Err(format!("the model would overwrite the data in {}", data.display()).into());
    }
    let reader = files.tell(Reader::new());
    let table = reader.read(&files.data)?;
    let validation = validation.as_ref().map(|path| reader.read(path)).transpose()?;

    let mut learner = Learner::new()
        .seed(options.seed)
        .effort(match options.effort.as_str() {
            "quick" => Effort::Quick,
            "thorough" => Effort::Thorough,
            _ => Effort::Normal,
        })
        .missing(&options.missing)
        .not_missing(&options.not_missing);
    learner = options.ignore.iter().fold(learner, Learner::ignore);
    learner = options.group.iter().fold(learner, Learner::group);
    learner = options.weights.iter().fold(learner, Learner::weights);
    for (label, weight) in &options.class_weight {
        learner = learner.class_weight(label, *weight);
    }
    if options.balance_classes {
        learner = learner.balance_classes();
    }
    learner = validation.iter().fold(learner, Learner::validation);
    for (columns, kind) in [
        (&options.number, Kind::Number),
        (&options.category, Kind::Category),
        (&options.date, Kind::Date),
        (&options.text, Kind::Text),
    ] {
        learner = columns.iter().fold(learner, |learner, column| learner.kind(column, kind));
    }
    if options.case_sensitive {
        learner = learner.case_sensitive();
    }
    if options.importance {
        learner = learner.importance();
    }
    let bar = ProgressBar::new(100).with_finish(ProgressFinish::AndClear);
    let learner = learner.on_progress(move |done| bar.set_position((100.0 * done) as u64));

    let (model, report) = match (options.task, &options.target[..]) {
        (None, [target]) => learner.fit(&table, target)?,
        (Some(Task::Classify), [target]) => learner
            .classify(&table, target)
            .map(|(model, report)| (Model::Classifier(model), report))?,
        (Some(Task::Classify), _) => return Err("a classifier has one target".into()),
        (_, targets) => learner
            .regress(&table, targets)
            .map(|(model, report)| (Model::Regressor(model), report))?,
    };
    drop(learner);
    model.save(&files.model)?;
    Ok(writeln!(stdout(), "{report}")?)
}

fn score(files: &Files) -> Outcome {
    let (model, table) = files.open()?;
    Ok(model.score(&table)?.iter().try_for_each(|score| writeln!(stdout(), "{score}"))?)
}

fn predict(files: &Files, probabilities: bool, interval: Option<f64>) -> Outcome {
    let (model, table) = files.open()?;
    for unfamiliar in model.unfamiliar(&table)? {
        eprintln!("{unfamiliar}");
    }
    let mut output = BufWriter::new(stdout().lock());
    match model {
        Model::Classifier(_) if interval.is_some() => {
            return Err("a classifier has no intervals".into());
        }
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
            let mut matrices = vec![model.predict(&table)?];
            if let Some(coverage) = interval {
                matrices.extend(model.intervals(&table, coverage)?);
            }
            let (rows, targets) = matrices[0].shape();
            for row in 0..rows {
                let cells = (0..targets)
                    .flat_map(|at| matrices.iter().map(move |own| own[(row, at)].to_string()));
                writeln!(output, "{}", Vec::from_iter(cells).join(","))?;
            }
        }
    }
    Ok(output.flush()?)
}
