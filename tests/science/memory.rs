//! What derivatives and the full-batch methods allocate.

use perceptra::prelude::*;

use crate::counting::usage_of;
use crate::fitting::{FullBatch, noisy_samples};
use crate::support::{all_activations, random_matrix, random_network};

crate::with_both_methods!(scratch_does_not_grow_with_the_samples);

#[test]
fn a_differentiator_never_allocates() {
    for activation in all_activations() {
        for [inputs, outputs] in [[1, 7], [7, 1], [300, 30], [30, 300]] {
            let layers =
                Network::<f32>::builder(inputs).layer(7, Tanh).layer(outputs, activation.clone());
            let first_order = activation.name().contains("softmax");
            let layers = if first_order { layers.layer_norm() } else { layers };
            let network = layers.build(&mut StdRng::seed_from_u64(0)).unwrap();
            let (x, mut y, mut v) = (vec![0.1; inputs], vec![0.0; outputs], vec![0.0; inputs]);
            let [mut jacobian, mut hessian] =
                [outputs, inputs].map(|rows| DMatrix::zeros(rows, inputs));
            let mut differentiator = network.differentiator();
            let usage = usage_of(|| {
                differentiator.jacobian(&x, &mut jacobian).unwrap();
                differentiator.jacobian_vector(&x, &x, &mut y).unwrap();
                differentiator.vector_jacobian(&x, &y, &mut v).unwrap();
                if !first_order {
                    differentiator.hessian(&x, 0, &mut hessian).unwrap();
                }
                differentiator.update(&network).unwrap();
            });
            assert_eq!(usage.calls, 0, "{network}");
        }
    }
}

/// The work is too small for threads, so the test's own thread allocates everything.
fn scratch_does_not_grow_with_the_samples(method: impl FullBatch) {
    let [short, long] = [2_000, 20_000].map(|len| {
        let ([x, y], mut network) =
            (noisy_samples::<f64>(2, 1, len), random_network(&[2, 4, 1], Tanh, 0));
        let jacobians = core::iter::repeat_n(random_matrix::<f64>(1, 2, 0), len);
        let data = Dataset::from_columns(&x, &y).unwrap().with_jacobians(jacobians).unwrap();
        let mut trainer = Trainer::new(MeanSquaredError, method).epochs(2);
        usage_of(|| drop(trainer.fit(&mut network, &data).unwrap())).peak
    });
    assert!(long <= short, "{long} bytes against {short}");
}

#[test]
fn too_many_parameters_are_refused_before_allocating() {
    let ([x, y], mut network) =
        (noisy_samples::<f32>(9, 1, 5), random_network(&[9, 100, 100, 1], Tanh, 0));
    let data = Dataset::from_columns(&x, &y).unwrap();
    let mut trainer = Trainer::new(MeanSquaredError, LevenbergMarquardt::new()).epochs(1);
    let mut outcome = None;
    let usage = usage_of(|| outcome = trainer.fit(&mut network, &data).err());
    assert!(usage.peak < 4096, "{usage:?}");
    assert_eq!(
        outcome.unwrap().to_string(),
        "Levenberg-Marquardt takes at most 5000 free parameters, but there are 11201: use L-BFGS (`Lbfgs`), or freeze some layers"
    );
    assert!(trainer.freeze([0, 1].map(Selection::Layer)).fit(&mut network, &data).is_ok());
}
