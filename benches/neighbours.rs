//! What a `forward` once a millisecond costs the rest of a Linux machine, by the size of the pool:
//! the process's processor time, and the calls' 99th percentile beside a thread that is always busy.
//!
//! ```text
//! cargo bench --bench neighbours [-- BATCH]
//! ```

mod support;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, hint::black_box, thread};

use perceptra::{Result, prelude::*};
use support::Workload;

const CALLS: usize = 1000;
const PERIOD: Duration = Duration::from_millis(1);

fn main() -> Result<()> {
    let batch = support::arguments().first().map_or(64, |batch| batch.parse().expect("a number"));
    let network = Workload::of("infer 256,256,256,4 relu 1").network()?;
    let inputs =
        DMatrix::from_vec(256, batch, support::normal(256 * batch, &mut StdRng::seed_from_u64(1)));
    for threads in [1, 2, 8, 64] {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .expect("threads can start");
        thread::sleep(50 * PERIOD);
        let before = processor_seconds();
        pool.install(|| percentile(&network, &inputs))?;
        let (used, is_done) = (processor_seconds() - before, AtomicBool::new(false));
        let slowest = thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    black_box(())
                }
            });
            let slowest = pool.install(|| percentile(&network, &inputs));
            is_done.store(true, Relaxed);
            slowest
        })?;
        println!(
            "{threads:2} threads: {used:.3} s for {CALLS} calls; 99th percentile {slowest:.0?} beside a busy thread"
        );
    }
    Ok(())
}

fn percentile(network: &Network, inputs: &DMatrix<f32>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..CALLS {
        let start = Instant::now();
        black_box(network.forward(inputs)?);
        times.push(start.elapsed());
        thread::sleep(PERIOD.saturating_sub(start.elapsed()));
    }
    times.sort();
    Ok(times[CALLS * 99 / 100])
}

/// That of all threads that are alive.
fn processor_seconds() -> f64 {
    let threads = fs::read_dir("/proc/self/task").expect("the system is Linux").flatten();
    let counters = threads.flat_map(|thread| fs::read_to_string(thread.path().join("schedstat")));
    counters.filter_map(|line| line.split(' ').next()?.parse::<f64>().ok()).sum::<f64>() / 1e9
}
