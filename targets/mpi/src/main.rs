//! Data-parallel training on MPI: `mpirun -np 3 cluster CASE`.
//!
//! | case | what every process checks |
//! |---|---|
//! | `match` | it ends as one process does on the joined batches |
//! | `bad-data`, `no-data`, `diverge`, `panic` | it ends with an error when that happens to the last process |

use std::panic::{AssertUnwindSafe, catch_unwind};

use mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};
use perceptra::approx::assert_abs_diff_eq;
use perceptra::{WorkerError, prelude::*};

const BATCH_SIZE: usize = 16;

/// All that MPI adds to a trainer.
fn on_mpi(trainer: Trainer<'_, f64>) -> Trainer<'_, f64> {
    let (world, mut own) = (SimpleCommunicator::world(), Vec::new());
    trainer.data_parallel(world.rank() as usize, world.size() as usize, move |values| {
        own.clear();
        own.extend_from_slice(values);
        // A communicator is not `Send`, so the closure asks for it. If the sum fails, MPI ends the job.
        SimpleCommunicator::world().all_reduce_into(&own[..], values, SystemOperation::sum());
        Ok(())
    })
}

fn trainer<'a>() -> Trainer<'a, f64> {
    Trainer::new(MeanSquaredError, Adam::new(0.02))
        .batch_size(BATCH_SIZE)
        .shuffle(false)
        .schedule(Schedule::plateau(1, 0.5))
        .clip_norm(1.0)
        .scale_inputs()
        .scale_targets()
        .early_stopping(3)
}

fn network() -> Result<Network<f64>, Error> {
    let hidden = Network::builder(2).dropout(0.1).layer(16, Tanh);
    hidden.layer(1, Identity).build(&mut StdRng::seed_from_u64(0))
}

/// The weighted samples that have these numbers. A real worker would read its own file.
fn samples(numbers: &[usize]) -> Result<Dataset<'static, f64>, Error> {
    let input = |row: usize, at: usize| 5.0 + ((row + 1) as f64 * numbers[at] as f64).sin();
    let inputs = DMatrix::from_fn(2, numbers.len(), input);
    let targets: Vec<f64> = inputs.column_iter().map(|x| x[0] * x[1]).collect();
    let weights: Vec<f64> = numbers.iter().map(|number| (number % 4) as f64).collect();
    Ok(Dataset::from_columns(&inputs, &targets)?.with_weights(&weights)?.into_owned())
}

/// The numbers of a worker's training samples, and of its validation samples.
fn shard(worker: usize) -> [Vec<usize>; 2] {
    let first = 1000 * worker;
    [first..first + 23 + 41 * worker, first + 900..first + 907 + worker].map(Vec::from_iter)
}

/// The samples of the joined batches, by the rule in the manual.
fn joined(shards: &[Vec<usize>]) -> Vec<usize> {
    let len_from = |worker: usize| shards[worker..].iter().map(Vec::len).sum::<usize>();
    let (mut order, mut given) = (Vec::new(), vec![0; shards.len()]);
    while order.len() < len_from(0) {
        let mut rest = len_from(0).min(order.len() + BATCH_SIZE);
        for (worker, shard) in shards.iter().enumerate() {
            let share = rest * shard.len() / len_from(worker);
            order.extend(&shard[given[worker]..share]);
            (given[worker], rest) = (share, rest - share);
        }
    }
    order
}

fn matches_one_process(worker: usize, workers: usize) -> Result<String, Error> {
    let [training, validation] = shard(worker).map(|numbers| samples(&numbers));
    let mut shared = network()?;
    let report = on_mpi(trainer().validation(&validation?)).fit(&mut shared, &training?)?;

    let (training, validation): (Vec<_>, Vec<_>) = (0..workers).map(|at| shard(at).into()).unzip();
    let (training, validation) = (samples(&joined(&training))?, samples(&validation.concat())?);
    let mut alone = network()?;
    let expected = trainer().validation(&validation).fit(&mut alone, &training)?;

    assert_abs_diff_eq!(shared, alone, epsilon = 1e-9);
    assert_eq!((report.stop, report.steps), (expected.stop, expected.steps));
    for (found, expected) in report.history.iter().zip(&expected.history) {
        let losses = |epoch: &perceptra::Epoch| [epoch.loss, epoch.validation_loss.unwrap()];
        assert_abs_diff_eq!(losses(found)[..], losses(expected)[..], epsilon = 1e-9);
    }
    let gap = (shared.parameters() - alone.parameters()).amax();
    Ok(format!("within {gap:.1e} of one process after {} steps", report.steps))
}

fn ends_with_the_last(case: &str, worker: usize, last: usize) -> Result<String, Error> {
    let mut trainer = on_mpi(Trainer::new(MeanSquaredError, Sgd::new(0.01)));
    let mut data = samples(&shard(worker)[0])?;
    match case {
        _ if worker != last => {}
        "bad-data" => data = Dataset::from_slice(&[1.0; 3], 3, &[1.0])?,
        "no-data" => return trainer.withdraw().map(|()| "withdrew".into()),
        "diverge" => data = Dataset::from_slice(&[1.0; 2], 2, &[1e200])?,
        "panic" => trainer = trainer.on_epoch(|_, _| panic!("as planned")),
        _ => panic!("there is no case {case:?}"),
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| trainer.fit(&mut network()?, &data)));
    let Ok(outcome) = outcome else {
        assert_eq!((case, worker), ("panic", last));
        return Ok("panicked".into());
    };
    let error = outcome.expect_err("the run must fail");
    let is_expected = match error {
        Error::Diverged { .. } => case == "diverge",
        Error::InputWidth { .. } => (case, worker) == ("bad-data", last),
        Error::Workers(WorkerError::Failed { worker }) => case != "diverge" && worker == last,
        _ => false,
    };
    if is_expected { Ok(error.to_string()) } else { Err(error) }
}

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI starts only once");
    let (worker, workers) = (universe.world().rank() as usize, universe.world().size() as usize);
    let verdict = match std::env::args().nth(1).as_deref() {
        None | Some("match") => matches_one_process(worker, workers)?,
        Some(case) => ends_with_the_last(case, worker, workers - 1)?,
    };
    println!("worker {worker} of {workers}: {verdict}");
    Ok(())
}
