//! Results have the same bits on any number of threads.

mod support;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use perceptra::prelude::*;
use support::{random_matrix, random_network};

fn with_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|_| "chosen".into())
        .build()
        .unwrap()
        .install(work)
}

#[test]
fn training_and_prediction_do_not_depend_on_the_thread_count() {
    let (inputs, labels): (_, Vec<usize>) =
        (random_matrix::<f32>(200, 700, 0), (0..700).map(|sample| sample % 5).collect());
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let builder = Network::builder(200)
        .layer(300, Relu)
        .dropout(0.2)
        .layer(130, Relu)
        .layer(40, Gelu)
        .layer_norm()
        .layer(5, Softmax);
    for clip in [false, true] {
        let run = || {
            let mut network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
            let trainer = Trainer::new(CrossEntropy, AdamW::default())
                .seed(3)
                .epochs(2)
                .batch_size(301)
                .validation_split(0.1);
            let report = if clip { trainer.clip_norm(0.1) } else { trainer }
                .fit(&mut network, &data)
                .unwrap();
            (
                network.forward(&inputs).unwrap(),
                network.backward(&inputs, &labels, &CrossEntropy).unwrap(),
                network,
                report,
            )
        };
        let alone = with_threads(1, run);
        assert!([2, 3, 7].into_iter().all(|threads| with_threads(threads, run) == alone));
        assert!(run() == alone, "from outside any pool");
    }
}

/// A long run times some of its steps on one thread, and may stay there.
#[test]
fn a_run_that_changes_its_number_of_threads_keeps_its_bits() {
    let (inputs, targets) = (random_matrix::<f32>(20, 240, 0), random_matrix(4, 240, 1));
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let run = || {
        let mut network = random_network(&[20, 200, 200, 200, 4], Relu, 0);
        let mut trainer = Trainer::new(MeanSquaredError, Adam::default()).batch_size(24).epochs(45);
        (trainer.fit(&mut network, &data).unwrap(), network)
    };
    assert!(with_threads(2, run) == with_threads(1, run));
}

/// Large steps exchange activations, whole gradients or the first layer's sums between threads,
/// depending on their shape. Each must give the gradient of the samples taken one by one.
#[test]
fn every_way_to_share_a_step_gives_the_same_gradient() {
    for (widths, samples) in
        [([300, 200, 150, 3], 90), ([20, 70, 50, 3], 700), ([700, 90, 30, 3], 41)]
    {
        let (inputs, targets) =
            (random_matrix::<f64>(widths[0], samples, 0), random_matrix(3, samples, 1));
        let mut start = random_network::<f64>(&widths, Relu, 0);
        let means = random_matrix(widths[0], 1, 2);
        start
            .set_input_scaling(Some(Scaling::new(means.as_slice(), &vec![2.0; widths[0]]).unwrap()))
            .unwrap();
        start.set_bias(0, random_matrix(widths[1], 1, 3).column(0)).unwrap();
        let step = || {
            let (mut network, data) =
                (start.clone(), Dataset::from_columns(&inputs, &targets).unwrap());
            Trainer::new(SumSquaredResiduals, Sgd::new(1.0)).step(&mut network, &data).unwrap();
            start.parameters() - network.parameters()
        };
        let one_by_one = (0..samples).map(|j| {
            start
                .backward(&inputs.column(j), &targets.column(j), &SumSquaredResiduals)
                .unwrap()
                .1
                .parameters()
        });
        let alone = with_threads(1, step);
        approx::assert_relative_eq!(alone, one_by_one.sum::<DVector<f64>>(), epsilon = 1e-10);
        assert!([2, 5].into_iter().all(|threads| with_threads(threads, step) == alone));
    }
}

/// Notes the name of each thread that calls it.
struct Witness(Arc<Mutex<HashSet<Option<String>>>>);

impl Activation for Witness {
    fn value(&self, z: f64) -> f64 {
        self.0.lock().unwrap().insert(std::thread::current().name().map(String::from));
        z
    }
    fn derivative(&self, _z: f64, _y: f64) -> f64 {
        1.0
    }
}

#[test]
fn work_stays_in_the_callers_pool() {
    let names = Arc::default();
    let network = random_network::<f32>(&[500, 20, 500], Witness(Arc::clone(&names)), 0);
    with_threads(3, || network.forward(&random_matrix(500, 2000, 0)).unwrap());
    assert_eq!(*names.lock().unwrap(), HashSet::from([Some("chosen".into())]));
}

/// The test runs itself again in a process that asks too much for each new thread's stack.
#[test]
#[cfg(target_os = "linux")]
fn where_no_thread_can_start_the_calling_one_does_the_work() {
    const STACK: &str = "1000000000000000";
    if std::env::var("RUST_MIN_STACK").as_deref() != Ok(STACK) {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["where_no_thread", "--test-threads=1"]).env("RUST_MIN_STACK", STACK);
        let output = child.output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
    assert!(std::thread::Builder::new().spawn(|| ()).is_err());
    let network =
        Network::new([Layer::without_bias(DMatrix::repeat(256, 256, 0.5), Relu).unwrap()]);
    let outputs = network.unwrap().forward(&DMatrix::repeat(256, 1024, 2.0)).unwrap();
    assert_eq!(outputs, DMatrix::repeat(256, 1024, 256.0));
    #[cfg(feature = "table")]
    {
        use perceptra::table::{Learner, Table};
        let table = Table::new().numbers("x", 0..20).unwrap().numbers("y", 20..40).unwrap();
        Learner::new().importance().regress(&table, ["y"]).unwrap();
    }
}
