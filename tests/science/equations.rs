//! Training on equations between a network's derivatives.
#![cfg(feature = "physics")]

use std::f64::consts::PI;

use perceptra::physics::{Derivative, DualNum, Equation, Equations};
use perceptra::{Checkpoint, Method, TrainingData, prelude::*, rand::RngExt};

const U: Derivative = Derivative::of(0);
const V: Derivative = Derivative::of(1);

fn rng(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

fn curve(width: usize) -> Network<f64> {
    Network::builder(1).layer(width, Tanh).layer(1, Identity).build(&mut rng(0)).unwrap()
}

fn line(count: u32) -> impl Iterator<Item = [f64; 1]> {
    (0..=count).map(move |at| [f64::from(at) / f64::from(count)])
}

fn loss_and_gradient(network: &Network<f64>, data: &impl TrainingData<f64>) -> (f64, DVector<f64>) {
    let mut gradients = Gradients::zeros(network);
    let loss =
        Trainer::new(MeanSquaredError, Sgd::new(1.0)).gradient(network, data, &mut gradients);
    (loss.unwrap(), gradients.parameters())
}

#[test]
fn a_system_beside_data_has_pytorchs_loss_and_gradient() {
    let recorded: serde_json::Value = serde_json::from_str(include_str!("equations.json")).unwrap();
    let list = |name| {
        DVector::from_vec(serde_json::from_value::<Vec<f64>>(recorded[name].clone()).unwrap())
    };
    let builder = Network::builder(2)
        .layer(4, Tanh)
        .residual(|block| block.layer(3, Silu).layer(4, Identity));
    let mut network: Network<f64> = builder.layer(2, Identity).build(&mut rng(0)).unwrap();
    network
        .set_parameters(&Vec::from_iter(
            (1..=network.parameter_count()).map(|at| 0.7 * (at as f64).sin()),
        ))
        .unwrap();
    network.set_input_scaling(Scaling::new(&[1.0, -2.0], &[2.0, 0.5]).ok()).unwrap();
    network.set_output_scaling(Scaling::new(&[0.5, -1.0], &[3.0, 0.25]).ok()).unwrap();

    let (inside, wanted) = (
        [[0.3, -1.8], [1.9, -2.4], [-0.7, -2.1]],
        [U, U.by(1), U.by(0), U.by(0).by(0), V, V.by(1).by(0)],
    );
    let found = network
        .derivatives(&DMatrix::from_column_slice(2, 3, inside.as_flattened()), &wanted)
        .unwrap();
    assert!((DVector::from_column_slice(found.as_slice()) - list("derivatives")).amax() < 1e-9);

    let system = Equation::new(inside, wanted, |point, [u, u_t, u_x, u_xx, v, v_xt]| {
        [u_t + u * u_x - u_xx * 0.1, v_xt.sin() - v * point[0]]
    });
    let edge =
        Equation::new([[0.0, -2.0], [2.0, -2.0]], [U], |_, [u]| u - 1.0).unwrap().weight(3.0);
    let data = Dataset::from_slice(&[1.0, -1.5], 2, &[2.0, -0.5]).unwrap();
    let equations =
        Equations::new([system.unwrap(), edge.unwrap()]).unwrap().with_data(data).unwrap();
    let (loss, gradient) = loss_and_gradient(&network, &equations);
    assert!((loss - recorded["loss"].as_f64().unwrap()).abs() < 1e-9, "{loss}");
    assert!((gradient - list("gradient")).amax() < 1e-9);
}

/// A random smooth network of four inputs and two outputs, and equations on it. Every other one has
/// first derivatives of one output by all inputs, which are found by rows.
fn random_case(seed: u64) -> (Network<f64>, Equations<'static, f64>) {
    let rng = &mut rng(seed);
    let smooth: [AnyActivation; 8] = [
        Tanh.into(),
        Sigmoid.into(),
        Softplus.into(),
        Silu.into(),
        Gelu.into(),
        GeluTanh.into(),
        Mish.into(),
        Sine::default().into(),
    ];
    let mut builder = Network::builder(4).layer(5, smooth[seed as usize % 8].clone());
    for _ in 0..rng.random_range(0..3) {
        let activation = smooth[rng.random_range(0..8)].clone();
        builder = match rng.random_range(0..4) {
            0 => builder.residual(|block| block.layer(3, activation).layer(5, Identity)),
            1 => builder.layer(5, activation).layer_norm(),
            2 => builder.branch(|gate| gate.layer(5, activation)).branch(|same| same).multiply(),
            _ => builder.rms_norm().layer(5, activation),
        };
    }
    let last: AnyActivation = if seed.is_multiple_of(5) { Softmax.into() } else { Identity.into() };
    let mut network = builder.layer(2, last).build(rng).unwrap();
    if seed % 3 == 1 && !seed.is_multiple_of(5) {
        network
            .set_input_scaling(Scaling::new(&[0.1, 0.0, -0.3, 0.2], &[2.0, 0.5, 1.0, -1.5]).ok())
            .unwrap();
        network.set_output_scaling(Scaling::new(&[1.0, -2.0], &[0.5, 2.0]).ok()).unwrap();
    }
    let points = Vec::from_iter(
        (0..rng.random_range(1..20)).map(|_| [(); 4].map(|()| rng.random_range(-1.0..1.0))),
    );
    let [a, b, c] = [(); 3].map(|()| rng.random_range(0..4));
    let equation = match seed / 8 % 2 {
        0 => {
            Equation::new(&points, [U, V.by(a), U.by(b).by(c), V.by(a).by(a)], |x, [u, p, q, r]| {
                [u * p + q - x[0], r.tanh() * u]
            })
        }
        _ => {
            Equation::new(&points, [U, V.by(0), V.by(1), V.by(2), V.by(3)], |_, [u, p, q, r, s]| {
                p * p + q * q + r * s - u
            })
        }
    };
    let edge = Equation::new(&points[..1], [V], |_, [v]| v - 0.5).unwrap().weight(0.3).unwrap();
    (network, Equations::new([equation.unwrap(), edge]).unwrap())
}

#[test]
fn gradients_agree_with_finite_differences() {
    for seed in 0..48 {
        let (mut network, equations) = random_case(seed);
        let (start, (_, gradient)) =
            (network.parameters(), loss_and_gradient(&network, &equations));
        for at in 0..start.len() {
            let [ahead, behind] = [1e-6, -1e-6].map(|step| {
                let mut moved = start.clone();
                moved[at] += step;
                network.set_parameters(moved.as_slice()).unwrap();
                loss_and_gradient(&network, &equations).0
            });
            let difference = (ahead - behind) / 2e-6;
            assert!(
                (difference - gradient[at]).abs() < 1e-6 * (1.0 + gradient.amax()),
                "seed {seed}, parameter {at}"
            );
        }
    }
}

#[test]
fn a_heavily_damped_step_of_levenberg_marquardt_follows_the_gradient() {
    for seed in 0..16 {
        let (mut network, equations) = random_case(seed);
        let (start, (_, gradient)) =
            (network.parameters(), loss_and_gradient(&network, &equations));
        let method = LevenbergMarquardt::new().damping(1e7);
        Trainer::new(MeanSquaredError, method).epochs(1).fit(&mut network, &equations).unwrap();
        assert!(
            ((start - network.parameters()).normalize() - gradient.normalize()).norm() < 1e-4,
            "seed {seed}"
        );
    }
}

#[test]
fn derivatives_of_a_batch_are_those_of_each_sample() {
    for seed in 0..8 {
        let network = random_case(seed).0;
        let inputs = DMatrix::from_fn(4, 700, |row, column| ((4 * column + row) as f64).sin());
        let jacobians = network.jacobians(&inputs).unwrap();
        let seconds = network.derivatives(&inputs, &[V.by(3).by(1), V.by(2).by(2)]).unwrap();
        for at in [0, 511, 512, 699] {
            let (input, hessian) =
                (inputs.column(at), network.hessian(&inputs.column(at), 1).unwrap());
            assert!((&jacobians[at] - network.jacobian(&input).unwrap()).amax() < 1e-12);
            assert!(
                (seconds.column(at) - dvector![hessian[(1, 3)], hessian[(2, 2)]]).amax() < 1e-12
            );
        }
    }
}

/// u'' = -π² sin(π x) with zero ends, whose solution is sin(π x).
fn poisson() -> Equations<'static, f64> {
    let inside =
        Equation::new(line(60), [U.by(0).by(0)], |x, [u_xx]| u_xx + PI * PI * (PI * x[0]).sin());
    let ends = Equation::new(line(1), [U], |_, [u]| u);
    Equations::new([inside.unwrap(), ends.unwrap()]).unwrap()
}

fn poisson_error(network: &Network<f64>) -> f64 {
    line(997)
        .map(|x| (network.forward(&x).unwrap()[0] - (PI * x[0]).sin()).abs())
        .fold(0.0, f64::max)
}

#[test]
fn every_method_solves_poissons_equation() {
    fn error<'a>(method: impl Method<'a>, with: fn(Trainer<'a, f64>) -> Trainer<'a, f64>) -> f64 {
        let mut network = curve(12);
        with(Trainer::new(MeanSquaredError, method).scale_inputs())
            .fit(&mut network, &poisson())
            .unwrap();
        poisson_error(&network)
    }
    let errors = [
        error(LevenbergMarquardt::new(), |trainer| trainer.epochs(500)),
        error(Lbfgs::new(), |trainer| trainer.epochs(1000)),
        error(Adam::new(0.01), |trainer| {
            trainer.epochs(1500).batch_size(16).schedule(Schedule::cosine(0.0))
        }),
    ];
    assert!(errors[0] < 1e-7 && errors[1] < 1e-4 && errors[2] < 1e-2, "{errors:?}");
}

#[test]
fn a_diffusivity_is_recovered_from_samples() {
    let (rng, diffusivity) = (&mut rng(0), 0.07);
    let points = Vec::from_iter((0..200).map(|_| [rng.random::<f64>(), rng.random()]));
    let wave =
        |[x, t]: [f64; 2], k: f64| (k * PI * x).sin() * (-diffusivity * k * k * PI * PI * t).exp();
    let targets = Vec::from_iter(
        points.iter().flat_map(|&point| [wave(point, 1.0) + 0.5 * wave(point, 2.0), f64::NAN]),
    );
    let targets = WithMissing(targets);
    let data = Dataset::from_slice(points.as_flattened(), 2, &targets).unwrap();
    let heat =
        Equation::new(&points, [U.by(1), U.by(0).by(0), V], |_, [u_t, u_xx, k]| u_t - k * u_xx)
            .unwrap();
    let equations = Equations::new([heat]).unwrap().with_data(data).unwrap();

    let builder =
        Network::builder(2).head("u", |u| u.layer(10, Tanh).layer(10, Tanh).layer(1, Identity));
    let mut network = builder.head("k", |k| k.constant(1.0)).build(rng).unwrap();
    let mut trainer =
        Trainer::new(MeanSquaredError, LevenbergMarquardt::new()).scale_inputs().scale_targets();
    trainer.fit(&mut network, &equations).unwrap();
    let found = network.forward(&[0.0, 0.0]).unwrap()[1];
    assert!((found / diffusivity - 1.0).abs() < 1e-3, "{found}");
}

#[test]
fn a_classifier_can_be_made_monotone_and_is_scaled_by_all_points() {
    // Class 1 grows rarer, so the best probability that never falls is its share of all.
    let (x, labels) = ([0.0, 0.1, 0.2, 0.3], [1, 1, 0, 1]);
    let rising =
        Equation::new(
            line(40),
            [U.by(0)],
            |_, [slope]| if slope.re < 0.0 { slope } else { slope * 0.0 },
        );
    let equations = Equations::new([rising.unwrap().weight(100.0).unwrap()]).unwrap();
    let equations = equations.with_data(Dataset::from_slice(&x, 1, &labels).unwrap()).unwrap();
    let mut network = Network::builder(1).layer(1, Sigmoid).build(&mut rng(0)).unwrap();
    Trainer::new(BinaryCrossEntropy, Lbfgs::new())
        .epochs(1000)
        .scale_inputs()
        .fit(&mut network, &equations)
        .unwrap();
    let shares = x.map(|x| network.forward(&[x]).unwrap()[0]);
    assert!(shares.iter().all(|share| (share - 0.75).abs() < 1e-3), "{shares:?}");
    assert!((network.input_scaling().unwrap().mean()[0] - 21.1 / 45.0).abs() < 1e-12);
}

#[test]
fn a_run_on_fresh_points_goes_on_from_a_checkpoint_at_any_number_of_threads() {
    let run = |pause: Option<u64>, threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            let new = || Trainer::new(MeanSquaredError, Adam::new(0.01)).batch_size(500);
            let builder = Network::builder(1).layer(48, Tanh).layer(48, Tanh).layer(1, Identity);
            let (mut network, mut trainer, mut equations) =
                (builder.build(&mut rng(0)).unwrap(), new(), poisson());
            for epoch in 0..6 {
                let mut rng = rng(epoch);
                equations.set_points(0, (0..900).map(|_| [rng.random()])).unwrap();
                trainer.partial_fit(&mut network, &equations).unwrap();
                if pause == Some(epoch) {
                    let bytes = trainer.checkpoint(&network).unwrap().to_bytes().unwrap();
                    trainer = new();
                    network = trainer.restore(Checkpoint::from_bytes(&bytes).unwrap()).unwrap();
                }
            }
            network
        })
    };
    assert!(run(None, 1) == run(Some(2), 3));
}

#[test]
fn held_out_points_give_a_validation_loss() {
    let mut trainer =
        Trainer::new(MeanSquaredError, LevenbergMarquardt::new()).epochs(30).validation_split(0.2);
    let report = trainer.fit(&mut curve(8), &poisson()).unwrap();
    let losses = [0, 29].map(|at| report.history[at].validation_loss.unwrap());
    assert!(losses[1] < 1e-2 * losses[0], "{losses:?}");
}

#[test]
fn what_would_train_nothing_or_means_nothing_is_refused() {
    #[derive(Debug)]
    struct Square;
    impl Activation for Square {
        fn value(&self, z: f64) -> f64 {
            z * z
        }
        fn derivative(&self, z: f64, _: f64) -> f64 {
            2.0 * z
        }
        fn second_derivative(&self, _: f64, _: f64) -> Option<f64> {
            Some(2.0)
        }
    }
    let fit = |activation: AnyActivation, wanted| {
        let mut network =
            Network::builder(1).layer(3, activation).layer(1, Identity).build(&mut rng(0)).unwrap();
        let equations =
            Equations::new([Equation::new(line(3), [wanted], |_, [value]| value - 1.0).unwrap()]);
        Trainer::new(MeanSquaredError, Adam::new(0.01))
            .epochs(1)
            .fit(&mut network, &equations.unwrap())
    };
    assert!(fit(Relu.into(), U.by(0)).is_ok() && fit(Square.into(), U.by(0)).is_ok());
    assert!(matches!(fit(Relu.into(), U.by(0).by(0)), Err(Error::NoCurvature { layer: 0, .. })));
    assert!(matches!(
        fit(Square.into(), U.by(0).by(0)),
        Err(Error::NoThirdDerivative { layer: 0, .. })
    ));
    assert!(matches!(fit(Tanh.into(), U.by(0).by(0).by(0)), Err(Error::TooLarge { .. })));
    for wanted in [V, U.by(1)] {
        assert!(matches!(fit(Tanh.into(), wanted), Err(Error::OutOfRange { .. })));
    }

    let mut equations = poisson();
    let before = loss_and_gradient(&curve(3), &equations);
    assert!(
        equations.set_points(2, line(3)).is_err() && equations.set_points(0, [[f64::NAN]]).is_err()
    );
    assert!(
        equations.set_points(0, [[0.0, 1.0]]).is_err()
            && equations.set_points(0, line(3).take(0)).is_err()
    );
    assert_eq!(loss_and_gradient(&curve(3), &equations), before);
    assert!(
        Trainer::new(MeanSquaredError, Lbfgs::new())
            .scale_targets()
            .fit(&mut curve(3), &equations)
            .is_err()
    );
}
