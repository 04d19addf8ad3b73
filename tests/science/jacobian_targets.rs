//! Training on targets for the Jacobian.

use perceptra::{WithJacobians, prelude::*};

use crate::derivatives::{Cube, assert_near, differences};
use crate::fitting::{FullBatch, median, noisy_samples, textbook_step};
use crate::support::{assert_close, pass_through, random_matrix, random_network};

crate::with_both_methods!(jacobians_alone_fix_a_function_up_to_a_constant);

/// The loss and its gradient, from one step of plain descent at rate 1.
pub fn loss_and_gradient(
    network: &Network<f64>,
    loss: impl Loss,
    data: &WithJacobians<f64>,
) -> (f64, DVector<f64>) {
    let mut moved = network.clone();
    let loss = Trainer::new(loss, Sgd::new(1.0)).step(&mut moved, data).unwrap();
    (loss, network.parameters() - moved.parameters())
}

pub fn random_jacobians(outputs: usize, inputs: usize, len: u64) -> Vec<DMatrix<f64>> {
    (0..len).map(|seed| random_matrix(outputs, inputs, seed)).collect()
}

/// A scaled network with weighted samples, in two blocks, of which one entry is missing.
struct Problem {
    network: Network<f64>,
    samples: [DMatrix<f64>; 2],
    jacobians: Vec<DMatrix<f64>>,
    weights: Vec<f64>,
}

impl Problem {
    fn new(widths: &[usize]) -> Self {
        let (inputs, outputs) = (widths[0], widths[widths.len() - 1]);
        let mut network = random_network(widths, Silu, 0);
        let scaling =
            |width, deviation| Scaling::new(&vec![0.1; width], &vec![deviation; width]).ok();
        network.set_input_scaling(scaling(inputs, 0.5)).unwrap();
        network.set_output_scaling(scaling(outputs, 3.0)).unwrap();
        let mut jacobians = random_jacobians(outputs, inputs, 130);
        jacobians[4][1] = f64::NAN;
        let weights = (0..130).map(|sample| f64::from(sample % 3)).collect();
        Self { network, samples: noisy_samples(inputs, outputs, 130), jacobians, weights }
    }

    fn values(&self) -> Dataset<'_, f64> {
        Dataset::from_columns(&self.samples[0], &self.samples[1])
            .unwrap()
            .with_weights(&self.weights)
            .unwrap()
    }

    fn data(&self) -> WithJacobians<'_, f64> {
        self.values().with_partial_jacobians(&self.jacobians).unwrap().jacobian_weight(0.7).unwrap()
    }

    /// The residuals whose squares add up to the mean loss.
    fn residuals(&self, parameters: &DVector<f64>) -> DVector<f64> {
        let (mut network, [x, y]) = (self.network.clone(), &self.samples);
        network.set_parameters(parameters.as_slice()).unwrap();
        let (total, mut found) = (self.weights.iter().sum::<f64>(), self.jacobians[0].clone());
        let (mut differentiator, mut residuals) = (network.differentiator(), Vec::new());
        for (at, weight) in self.weights.iter().enumerate() {
            let outputs = differentiator.jacobian(x.column(at).as_slice(), &mut found).unwrap();
            let root = (weight / total / outputs.len() as f64).sqrt();
            residuals.extend(
                outputs.iter().zip(&y.column(at)).map(|(output, y)| root * (output - y) / 3.0),
            );
            let root = (0.7 * weight / (total * found.len() as f64 - self.weights[4])).sqrt();
            let errors = (&found - &self.jacobians[at]) * (root * 0.5 / 3.0);
            residuals.extend(errors.iter().filter(|error| !error.is_nan()));
        }
        residuals.into()
    }
}

#[test]
fn gradients_and_steps_agree_with_finite_differences() {
    for widths in [&[2, 5, 3][..], &[3, 4, 4, 2], &[2, 17, 1], &[11, 3, 10], &[15, 2, 9]] {
        let problem = Problem::new(widths);
        let (network, start) = (&problem.network, problem.network.parameters());
        let (residuals, jacobian) =
            (problem.residuals(&start), differences(&start, |at| problem.residuals(at)));
        let (loss, gradient) = loss_and_gradient(network, MeanSquaredError, &problem.data());
        assert_close(&[loss], &[residuals.norm_squared()]);
        assert_near(
            gradient.as_slice(),
            (jacobian.tr_mul(&residuals) * 2.0).as_slice(),
            1e-8,
            network,
        );

        let mut moved = network.clone();
        let mut trainer = Trainer::new(MeanSquaredError, LevenbergMarquardt::new()).epochs(1);
        let epoch = trainer.fit(&mut moved, &problem.data()).unwrap().history[0];
        let (expected, _) = textbook_step(&start, epoch.rate, |at| problem.residuals(at));
        assert_near(moved.parameters().as_slice(), expected.as_slice(), 1e-6, network);
        assert_close(&[epoch.loss], &[problem.residuals(&moved.parameters()).norm_squared()]);
    }
}

#[test]
fn frozen_layers_do_not_change_the_gradient_of_the_others() {
    for problem in [Problem::new(&[2, 4, 4, 3]), Problem::new(&[3, 4, 4, 2])] {
        let (mut network, mut expected) = (
            problem.network.clone(),
            loss_and_gradient(&problem.network, MeanSquaredError, &problem.data()).1,
        );
        Trainer::new(MeanSquaredError, Sgd::new(1.0))
            .freeze([Selection::Layer(0)])
            .step(&mut network, &problem.data())
            .unwrap();
        expected.rows_mut(0, 4 * (network.inputs() + 1)).fill(0.0);
        assert_close(&(problem.network.parameters() - network.parameters()), expected.as_slice());
    }
}

#[test]
fn epochs_validation_and_folds_count_the_jacobians() {
    let problem = Problem::new(&[2, 5, 3]);
    let (mut network, data) = (problem.network.clone(), problem.data());
    let expected = problem.residuals(&network.parameters()).norm_squared();
    // Steps too small to matter leave the loss the same in every batch.
    let still = || Trainer::new(MeanSquaredError, Sgd::new(1e-30)).batch_size(7).epochs(1);
    let epoch = still().validation(&data).fit(&mut network, &data).unwrap().history[0];
    assert_close(&[epoch.loss, epoch.validation_loss.unwrap()], &[expected; 2]);

    for fold in still().cross_validate(&network, &data, 2).unwrap() {
        let weights: Vec<_> = (0..130)
            .map(|at| problem.weights[at] * f64::from(fold.held_out.contains(&at)))
            .collect();
        let held_out = Problem { weights, ..Problem::new(&[2, 5, 3]) };
        assert_close(&[fold.loss], &[held_out.residuals(&network.parameters()).norm_squared()]);
    }
}

fn franke(x: f64, y: f64) -> f64 {
    let (x, y) = (9.0 * x, 9.0 * y);
    let bump = |a: f64, b: f64, width: f64| (-((x - a).powi(2) + (y - b).powi(2)) / width).exp();
    0.75 * bump(2.0, 2.0, 4.0)
        + 0.75 * (-(x + 1.0).powi(2) / 49.0 - (y + 1.0) / 10.0).exp()
        + 0.5 * bump(7.0, 3.0, 4.0)
        - 0.2 * bump(4.0, 7.0, 1.0)
}

fn halton(index: usize, base: usize) -> f64 {
    if index == 0 {
        0.0
    } else {
        ((index % base) as f64 + halton(index / base, base)) / base as f64
    }
}

#[test]
fn derivatives_cut_the_error_on_frankes_function_tenfold() {
    let x = DMatrix::from_fn(2, 25, |row, at| halton(at + 1, row + 2));
    let grid = DMatrix::from_fn(2, 41 * 41, |row, at| [at / 41, at % 41][row] as f64 / 40.0);
    let [y, truth] =
        [&x, &grid].map(|x| DMatrix::from_fn(1, x.ncols(), |_, at| franke(x[(0, at)], x[(1, at)])));
    let slopes =
        x.column_iter().map(|at| differences(&at.into(), |at| dvector![franke(at[0], at[1])]));
    let values = Dataset::from_columns(&x, &y).unwrap();
    let both = values.clone().with_jacobians(slopes).unwrap();
    let [alone, together] = [false, true].map(|with_slopes| {
        median([0, 1, 2, 3, 4].map(|seed| {
            let mut network = random_network(&[2, 12, 12, 1], Tanh, seed);
            let mut trainer = Trainer::new(MeanSquaredError, LevenbergMarquardt::new())
                .scale_inputs()
                .scale_targets()
                .epochs(100);
            if with_slopes {
                trainer.fit(&mut network, &both)
            } else {
                trainer.fit(&mut network, &values)
            }
            .unwrap();
            (network.forward(&grid).unwrap() - &truth).norm_squared() / truth.len() as f64
        }))
    });
    println!("test mse: {alone:.2e} from values, {together:.2e} with derivatives");
    assert!(together <= alone / 10.0);
}

fn jacobians_alone_fix_a_function_up_to_a_constant(method: impl FullBatch) {
    let (x, unknown) = (random_matrix::<f64>(2, 40, 0), WithMissing([f64::NAN; 40]));
    let forces = x.column_iter().map(|at| dmatrix![2.0 * at[0], -1.0]);
    let data = Dataset::from_columns(&x, &unknown).unwrap().with_jacobians(forces).unwrap();
    let mut network = random_network(&[2, 8, 1], Tanh, 1);
    Trainer::new(MeanSquaredError, method).epochs(300).fit(&mut network, &data).unwrap();
    let energies = network.forward(&dmatrix![0.0, 0.5; 0.0, -0.5]).unwrap();
    assert!((energies[1] - energies[0] - 0.75).abs() < 1e-2);
}

#[test]
fn bad_targets_are_named() {
    let values = || Dataset::from_slice(&[1.0, 2.0], 2, &[0.5, 0.5]).unwrap();
    let message =
        |jacobians: &[DMatrix<f64>]| values().with_jacobians(jacobians).unwrap_err().to_string();
    assert_eq!(message(&[]), "there are 1 samples, but Jacobians for 0");
    assert_eq!(message(&[DMatrix::zeros(2, 3)]), "a Jacobian target must be 2 x 2, but is 2 x 3");
    assert_eq!(
        message(&[dmatrix![0.0, f64::NAN]]),
        "Jacobian entry 1 of sample 0 must be finite, but is NaN"
    );
    let square = [DMatrix::zeros(2, 2)];
    assert!(values().subset(&[0]).unwrap().with_jacobians(&square).is_err());
    assert!(values().with_jacobians(&square).unwrap().jacobian_weight(0.0).is_err());

    let dropping = Network::builder(2).dropout(0.5).layer(2, Tanh).layer(2, Tanh);
    for (mut network, jacobians, cause) in [
        (pass_through(2, Tanh), &[DMatrix::zeros(1, 2)], "must be 2 x 2, but is 1 x 2"),
        (pass_through(2, Cube { curved: false }), &square, "Cube, for which"),
        (dropping.build(&mut StdRng::seed_from_u64(0)).unwrap(), &square, "with dropout"),
    ] {
        let (data, start) = (values().with_jacobians(jacobians).unwrap(), network.clone());
        let error = Trainer::new(MeanSquaredError, Lbfgs::new())
            .scale_inputs()
            .fit(&mut network, &data)
            .unwrap_err();
        assert!(error.to_string().contains(cause) && network == start, "{error}");
    }
}
