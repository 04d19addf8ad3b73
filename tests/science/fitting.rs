//! Levenberg-Marquardt and L-BFGS as methods of the trainer.

use std::{f64::consts::TAU, time::Duration};

use perceptra::{Float, Method, Report, prelude::*};

use crate::derivatives::{assert_near, differences};
use crate::support::{assert_close, random_matrix, random_network};

const LM: LevenbergMarquardt = LevenbergMarquardt::new();

pub trait FullBatch: Method<'static> + Copy + Send + Sync {}
impl FullBatch for LevenbergMarquardt {}
impl FullBatch for Lbfgs {}

/// Declares a test for each full-batch method, from functions that take one.
#[macro_export]
macro_rules! with_both_methods {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn levenberg_marquardt() {
                super::$name(perceptra::LevenbergMarquardt::new());
            }
            #[test]
            fn lbfgs() {
                super::$name(perceptra::Lbfgs::new());
            }
        }
    )*};
}

with_both_methods!(
    a_linear_fit_is_the_weighted_ridge_solution,
    frozen_parameters_stay,
    a_perfect_fit_converges,
    single_precision_fits,
    early_stopping_keeps_the_best,
    callbacks_and_the_clock_stop_a_run,
    threads_do_not_change_the_bits,
    settings_for_descent_are_refused,
    an_overflowing_start_is_an_error,
);

pub fn median(mut values: [f64; 5]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[2]
}

/// Inputs, and a smooth function of them with some noise.
pub fn noisy_samples<T: Float>(inputs: usize, outputs: usize, len: usize) -> [DMatrix<T>; 2] {
    let x = random_matrix::<T>(inputs, len, 1);
    let y = random_network(&[inputs, 3, outputs], Tanh, 2).forward(&x).unwrap();
    [x, y + random_matrix::<T>(outputs, len, 3) * nalgebra::convert::<_, T>(0.2)]
}

fn damped_sine_error(method: impl FullBatch, epochs: usize) -> f64 {
    let [x, test_x] = [200, 1001]
        .map(|len| DMatrix::from_fn(1, len, |_, at| 2.0 * at as f64 / (len - 1) as f64 - 1.0));
    let f = |x: &DMatrix<f64>| x.map(|x| (TAU * x).sin() / x.exp());
    median([0, 1, 2, 3, 4].map(|seed| {
        let (mut network, y) = (random_network(&[1, 16, 1], Tanh, seed), f(&x));
        let mut trainer = Trainer::new(MeanSquaredError, method).epochs(epochs);
        let report = trainer.fit(&mut network, &Dataset::from_columns(&x, &y).unwrap()).unwrap();
        assert!(report.history.is_sorted_by(|one, next| next.loss < one.loss));
        (network.forward(&test_x).unwrap() - f(&test_x)).norm_squared() / 1001.0
    }))
}

#[test]
fn levenberg_marquardt_fits_the_damped_sine() {
    assert!(damped_sine_error(LM, 400) <= 1.5e-10);
}

#[test]
fn lbfgs_fits_the_damped_sine() {
    assert!(damped_sine_error(Lbfgs::new(), 5000) <= 1e-6);
}

/// Enough samples for several blocks, with weights and a missing target.
fn a_linear_fit_is_the_weighted_ridge_solution(method: impl FullBatch) {
    let ([x, mut y], l2) = (noisy_samples::<f64>(13, 2, 1100), 0.3);
    let weights = random_matrix::<f64>(1100, 1, 4).map(|weight| (weight + 0.8).max(0.0));
    y[(1, 5)] = f64::NAN;
    let targets = WithMissing(&y);
    let data =
        Dataset::from_columns(&x, &targets).unwrap().with_weights(weights.as_slice()).unwrap();
    let losses: [(Box<dyn Loss>, f64); 2] = [
        (Box::new(SumSquaredResiduals), 1.0),
        (Box::new(MeanSquaredError), 2.0 * weights.sum() - weights[5]),
    ];
    for (loss, divisor) in losses {
        let mut network = random_network(&[13, 2], Identity, 5);
        let report = Trainer::new(loss, method).l2(l2).fit(&mut network, &data).unwrap();
        assert_eq!(report.stop, Stop::Converged);
        let mut squares = 0.0;
        for output in 0..2 {
            let known = DMatrix::from_fn(1100, 1, |at, _| {
                if y[(output, at)].is_nan() { 0.0 } else { weights[at].sqrt() }
            });
            let design =
                DMatrix::from_fn(1100, 14, |at, row| known[at] * x.get((row, at)).unwrap_or(&1.0));
            let goal = DVector::from_fn(1100, |at, _| known[at] * y[(output, at)].max(-9.0));
            let ridge = DMatrix::from_fn(14, 14, |row, column| {
                f64::from(row == column && row < 13) * l2 * divisor / 2.0
            });
            let expected =
                (design.tr_mul(&design) + ridge).lu().solve(&design.tr_mul(&goal)).unwrap();
            let found = network.parameters().rows_with_step(output, 14, 1).into_owned();
            assert!((&found - expected).amax() < 1e-7);
            squares += (design * found - goal).norm_squared();
        }
        assert_close(&[report.loss().unwrap()], &[squares / divisor]);
    }
}

/// Where an epoch of Levenberg-Marquardt ends, by the textbook, and whether it was corrected.
pub fn textbook_step(
    start: &DVector<f64>,
    damping: f64,
    residuals: impl Fn(&DVector<f64>) -> DVector<f64>,
) -> (DVector<f64>, bool) {
    let (first, jacobian) = (residuals(start), differences(start, &residuals));
    let damped = jacobian.tr_mul(&jacobian) + DMatrix::identity(start.len(), start.len()) * damping;
    let solve =
        |errors: &DVector<f64>| -damped.clone().lu().solve(&jacobian.tr_mul(errors)).unwrap();
    let step = solve(&first);
    let plain = start + &step;
    let correction = solve(&(residuals(&plain) - first - &jacobian * &step));
    let corrected = &plain + &correction;
    let helps = correction.norm() <= step.norm() / 2.0
        && residuals(&corrected).norm() < residuals(&plain).norm();
    (if helps { corrected } else { plain }, helps)
}

#[test]
fn each_step_is_that_of_the_textbook() {
    let (x, labels) = (random_matrix::<f64>(2, 150, 1), [0, 1, 2].repeat(50));
    let layers = Network::builder(2).layer(3, Softmax).layer_norm();
    let mut network = layers.build(&mut StdRng::seed_from_u64(3)).unwrap();
    let one_hot = DMatrix::from_fn(3, 150, |class, at| f64::from(labels[at] == class));
    let (data, mut corrections) = (Dataset::from_columns(&x, &labels).unwrap(), 0);
    for _ in 0..6 {
        let start = network.clone();
        let mut trainer = Trainer::new(SumSquaredResiduals, LM.damping(0.1)).l2(0.5).epochs(1);
        let damping = trainer.fit(&mut network, &data).unwrap().history[0].rate;
        let (expected, corrected) = textbook_step(&start.parameters(), damping, |parameters| {
            let mut moved = start.clone();
            moved.set_parameters(parameters.as_slice()).unwrap();
            let (errors, decay) =
                (moved.forward(&x).unwrap() - &one_hot, parameters.rows(0, 6) / 2.0);
            DVector::from_iterator(456, errors.iter().chain(&decay).copied())
        });
        assert_near(network.parameters().as_slice(), expected.as_slice(), 1e-7, &network);
        corrections += usize::from(corrected);
    }
    assert!(corrections > 0);
}

fn frozen_parameters_stay(method: impl FullBatch) {
    let ([x, y], start) = (noisy_samples::<f64>(2, 1, 40), random_network(&[2, 3, 3, 1], Tanh, 0));
    let (mut network, data) = (start.clone(), Dataset::from_columns(&x, &y).unwrap());
    let trainer =
        Trainer::new(MeanSquaredError, method).l2(1e-3).epochs(5).freeze([Selection::Layer(0)]);
    let mut trainer = trainer
        .freeze([Selection::Weight { layer: 1, output: 2, input: 0 }])
        .freeze([Selection::Bias { layer: 2, output: 0 }]);
    trainer.fit(&mut network, &data).unwrap();
    let same: Vec<_> =
        (0..25).filter(|&at| network.parameters()[at] == start.parameters()[at]).collect();
    assert_eq!(same, [0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 24]);

    let mut trainer = trainer.epochs(8).freeze([Selection::Layer(1)]);
    assert_eq!(trainer.resume(&mut network, &data).unwrap().history.len(), 8);
    let report = trainer.freeze([Selection::Layer(2)]).fit(&mut network, &data).unwrap();
    assert_eq!((report.stop, report.steps), (Stop::Converged, 0));
}

fn a_perfect_fit_converges(method: impl FullBatch) {
    let (x, exact) = (random_matrix::<f64>(3, 20, 1), random_network(&[3, 2], Identity, 2));
    let y = exact.forward(&x).unwrap();
    let (data, mut trainer) =
        (Dataset::from_columns(&x, &y).unwrap(), Trainer::new(MeanSquaredError, method));
    for (mut network, at_once) in
        [(exact.clone(), true), (random_network(&[3, 2], Identity, 3), false)]
    {
        let report = trainer.fit(&mut network, &data).unwrap();
        assert_eq!((report.stop, report.steps == 0), (Stop::Converged, at_once));
        assert!(report.loss().unwrap() < 1e-28);
        assert_close(&network.parameters(), exact.parameters().as_slice());
    }
}

fn single_precision_fits(method: impl FullBatch) {
    let x = random_matrix::<f32>(2, 100, 1) * 50.0;
    let y = DMatrix::from_fn(1, 100, |_, at| x[(0, at)] * x[(1, at)] + 1e3);
    let (mut network, data) =
        (random_network(&[2, 8, 1], Tanh, 0), Dataset::from_columns(&x, &y).unwrap());
    let mut trainer =
        Trainer::new(MeanSquaredError, method).scale_inputs().scale_targets().epochs(500);
    let loss = trainer.fit(&mut network, &data).unwrap().loss().unwrap();
    assert!(loss < 1e-4 && (network.forward(&x).unwrap() - &y).amax() < 30.0, "{loss}");
}

#[test]
fn dependent_parameters_are_no_obstacle() {
    // Two equal inputs and one sample: J has rank 1.
    let mut network = random_network::<f64>(&[2, 4, 1], Identity, 0);
    let data = Dataset::from_slice(&[1.0, 1.0], 2, &[3.0]).unwrap();
    let report =
        Trainer::new(MeanSquaredError, LM.damping(1e-300)).fit(&mut network, &data).unwrap();
    assert_eq!(report.stop, Stop::Converged);
    assert_close(&network.forward(&[1.0, 1.0]).unwrap(), &[3.0]);
}

#[test]
fn a_singular_system_ends_with_its_reason() {
    // A dead neuron, then derivatives whose squares overflow.
    for (weight, input, stop) in [(-1.0, 1.0, Stop::Singular), (1e-200, 1e200, Stop::BadlyScaled)] {
        let start = Network::new([Layer::without_bias(dmatrix![weight], Relu).unwrap()]).unwrap();
        let (mut network, input) = (start.clone(), [input]);
        let data = Dataset::from_slice(&input, 1, &[3.0]).unwrap();
        let report = Trainer::new(MeanSquaredError, LM).fit(&mut network, &data).unwrap();
        assert_eq!((report.stop, network), (stop, start));
    }
}

/// Squared error, with a gradient that points the wrong way once the error is small.
struct Misleading;

impl Loss for Misleading {
    fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
        (outputs[0] - targets[0]).powi(2)
    }
    fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
        let error = outputs[0] - targets[0];
        gradient[0] = if error.abs() < 4.5 { 1.0 } else { 2.0 * error };
    }
}

#[test]
fn a_failed_line_search_keeps_the_best_weights() {
    let mut network =
        Network::new([Layer::without_bias(dmatrix![0.0], Identity).unwrap()]).unwrap();
    let data = Dataset::from_slice(&[1.0], 1, &[5.0]).unwrap();
    let report = Trainer::new(Misleading, Lbfgs::new()).fit(&mut network, &data).unwrap();
    assert_eq!((report.stop, report.loss()), (Stop::LineSearchFailed, Some(16.0)));
    assert_eq!(network.parameters(), dvector![1.0]);
}

#[test]
fn a_tolerance_ends_a_run_once_the_gradient_is_small() {
    let ([x, y], start) = (noisy_samples::<f64>(2, 1, 50), random_network(&[2, 3, 1], Tanh, 0));
    for trainer in [
        Trainer::new(MeanSquaredError, LM.tolerance(1e-3)),
        Trainer::new(MeanSquaredError, Lbfgs::new().tolerance(1e-3)),
    ] {
        let mut network = start.clone();
        let report =
            trainer.epochs(1000).fit(&mut network, &Dataset::from_columns(&x, &y).unwrap());
        let largest = network.backward(&x, &y, &MeanSquaredError).unwrap().1.parameters().amax();
        assert!(report.unwrap().stop == Stop::Converged && (1e-6..=1e-3).contains(&largest));
    }
}

fn early_stopping_keeps_the_best(method: impl FullBatch) {
    let ([x, y], mut network) =
        (noisy_samples::<f64>(2, 1, 60), random_network(&[2, 20, 1], Tanh, 0));
    let all = Dataset::from_columns(&x, &y).unwrap();
    let (train, test) = all.split(0.5, 0).unwrap();
    let mut trainer = Trainer::new(MeanSquaredError, method).validation(&test).early_stopping(5);
    let report = trainer.fit(&mut network, &train).unwrap();
    assert_eq!(
        (report.stop, report.history.len()),
        (Stop::EarlyStopping, report.best_epoch.unwrap() + 5)
    );
    let losses = [&train, &test].map(|data| network.loss(data, &MeanSquaredError).unwrap());
    assert_close(&losses, &[report.loss().unwrap(), report.validation_loss().unwrap()]);
}

fn try_fit(mut trainer: Trainer<f64>, network: &mut Network<f64>) -> Result<Report, Error> {
    let [x, y] = noisy_samples(network.inputs(), network.outputs(), 300);
    trainer.fit(network, &Dataset::from_columns(&x, &y).unwrap())
}

fn callbacks_and_the_clock_stop_a_run(method: impl FullBatch) {
    let trainer = || Trainer::new(MeanSquaredError, method);
    let third = trainer().on_epoch(|epoch, _| {
        if epoch.number < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    for (trainer, expected) in [
        (third, (Stop::Callback, 3)),
        (trainer().time_budget(Duration::ZERO), (Stop::TimeBudget, 1)),
    ] {
        let report = try_fit(trainer, &mut random_network(&[2, 3, 1], Tanh, 0)).unwrap();
        assert_eq!((report.stop, report.steps), expected);
    }
}

fn threads_do_not_change_the_bits(method: impl FullBatch) {
    let [one, three] = [1, 3].map(|threads| {
        let mut network = random_network(&[4, 64, 64, 1], Tanh, 0);
        let trainer =
            Trainer::new(MeanSquaredError, method).freeze([Selection::Layer(1)]).epochs(2);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        (pool.install(|| try_fit(trainer, &mut network)).unwrap(), network)
    });
    assert_eq!(one, three);
}

fn settings_for_descent_are_refused(method: impl FullBatch) {
    let (trainer, start) = (
        || Trainer::new(MeanSquaredError, method).scale_inputs(),
        random_network(&[2, 3, 1], Tanh, 0),
    );
    let dropping = Network::builder(2).dropout(0.1).layer(3, Tanh).layer(1, Identity);
    let dropping = dropping.build(&mut StdRng::seed_from_u64(0)).unwrap();
    for (trainer, start, cause) in [
        (trainer().batch_size(32), &start, "a batch size"),
        (trainer().shuffle(true), &start, "shuffling"),
        (trainer().schedule(Schedule::cosine(0.1)), &start, "schedule"),
        (trainer().clip_norm(1.0), &start, "clipping"),
        (trainer().l1(0.1), &start, "L1"),
        (trainer(), &dropping, "dropout"),
    ] {
        let mut network = start.clone();
        let error = try_fit(trainer, &mut network).unwrap_err();
        assert!(matches!(error, Error::Incompatible { .. }) && error.to_string().contains(cause));
        assert_eq!(&network, start);
    }
    let (mut network, data) = (start.clone(), Dataset::from_slice(&[1.0, 2.0], 2, &[3.0]).unwrap());
    assert!(matches!(trainer().step(&mut network, &data), Err(Error::Incompatible { .. })));
    assert!(matches!(
        trainer().apply(&mut network, &Gradients::zeros(&start)),
        Err(Error::Incompatible { .. })
    ));
}

#[test]
fn bad_settings_and_losses_are_named() {
    for (trainer, message) in [
        (
            Trainer::new(MeanSquaredError, LM.damping(0.0)),
            "the first damping must be finite and above 0, but is 0",
        ),
        (
            Trainer::new(MeanSquaredError, LM.tolerance(f64::NAN)),
            "the tolerance must be finite and at least 0, but is NaN",
        ),
        (
            Trainer::new(MeanSquaredError, Lbfgs::new().memory(0)),
            "the memory of L-BFGS must be finite and above 0, but is 0",
        ),
        (
            Trainer::new(Huber::new(1.0), LM),
            "Levenberg-Marquardt needs squared errors, not Huber: use L-BFGS (`Lbfgs`)",
        ),
    ] {
        let error = try_fit(trainer, &mut random_network(&[2, 1], Tanh, 0)).unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}

fn an_overflowing_start_is_an_error(method: impl FullBatch) {
    let mut network =
        Network::new([Layer::without_bias(dmatrix![1e200], Identity).unwrap()]).unwrap();
    let outcome = try_fit(Trainer::new(MeanSquaredError, method), &mut network);
    assert!(matches!(outcome, Err(Error::Diverged { step: 1 })));
}

#[test]
fn a_halt_far_from_the_optimum_is_not_called_convergence() {
    fn fit<T: perceptra::Float>(
        lbfgs: bool,
        widths: &[usize],
        (start, unit): (f64, f64),
        scaled: bool,
    ) -> (Stop, f64) {
        let x: Vec<_> = (0..20).map(|at| start + unit * f64::from(at)).collect();
        let y: Vec<_> = (0..20).map(|at| 2.0 * f64::from(at) + 1.0).collect();
        let [x, y] = [x, y].map(|all| crate::support::values::<T>(&all));
        let mut trainer = match lbfgs {
            true => Trainer::new(MeanSquaredError, Lbfgs::new()),
            false => Trainer::new(MeanSquaredError, LevenbergMarquardt::new()),
        };
        trainer = if scaled { trainer.scale_inputs() } else { trainer };
        let mut network = crate::support::random_network(widths, Tanh, 0);
        let report = trainer
            .epochs(2000)
            .fit(&mut network, &Dataset::from_slice(&x, 1, &y).unwrap())
            .unwrap();
        (report.stop, report.loss().unwrap())
    }
    // The targets have a variance of 133, and lie on a line.
    for inputs in [(2000.0, 1.0), (1.7e9, 128.0), (0.0, 1e-12), (1e5, 1e3), (0.0, 1.0)] {
        for lbfgs in [false, true] {
            for widths in [&[1, 1][..], &[1, 3, 1]] {
                for fit in [fit::<f32>, fit::<f64>] {
                    let (stop, loss) = fit(lbfgs, widths, inputs, false);
                    assert!(
                        stop != Stop::Converged || loss < 1.0,
                        "{inputs:?} {lbfgs} {widths:?}: {loss}"
                    );
                    let (stop, loss) = fit(lbfgs, widths, inputs, true);
                    assert!(stop != Stop::BadlyScaled && loss < 1.0);
                }
            }
        }
    }
    let (stop, loss) = fit::<f32>(false, &[1, 1], (2000.0, 1.0), false);
    assert!(stop == Stop::Converged && loss < 1e-6);
    assert_eq!(fit::<f32>(true, &[1, 3, 1], (2000.0, 1.0), false).0, Stop::BadlyScaled);
}

#[test]
fn the_optimum_of_a_noisy_line_is_convergence_at_any_scale() {
    let (x, y) = ([2000.0, 2001.0, 2002.0, 2003.0], [1.0, 0.0, 3.0, 2.0]);
    let mut network = crate::support::random_network::<f64>(&[1, 1], Tanh, 0);
    let mut trainer = Trainer::new(MeanSquaredError, LevenbergMarquardt::new());
    let report = trainer.fit(&mut network, &Dataset::from_slice(&x, 1, &y).unwrap()).unwrap();
    assert_eq!(report.stop, Stop::Converged);
    assert!((network.parameters()[0] - 0.6).abs() < 1e-6);
}
