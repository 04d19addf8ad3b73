//! The optimisers' sweeps against their formulas on one parameter at a time.

use std::{boxed::Box, format, vec, vec::Vec};

use super::*;

/// What is subtracted from a parameter at step `t`, for a rate of 1.
type Direction = fn(t: i32, g: f64, state: &mut [f64; 2]) -> f64;

const RATE: f64 = 0.01;

fn optimizers(decay: f64) -> [(Box<dyn Optimizer>, Direction); 5] {
    fn velocity(g: f64, [v, _]: &mut [f64; 2]) -> f64 {
        *v = 0.8 * *v + g;
        *v
    }
    let adam = |t, g, [m, v]: &mut [f64; 2]| {
        (*m, *v) = (0.9 * *m + 0.1 * g, 0.999 * *v + 0.001 * g * g);
        *m / (1.0 - 0.9_f64.powi(t)) / ((*v / (1.0 - 0.999_f64.powi(t))).sqrt() + 0.01)
    };
    let rms_prop = |_, g, [v, _]: &mut [f64; 2]| {
        *v = 0.99 * *v + 0.01 * g * g;
        g / (v.sqrt() + 0.01)
    };
    let sgd = Sgd::new(RATE).weight_decay(decay);
    [
        (Box::new(sgd), |_, g, _| g),
        (Box::new(sgd.momentum(0.8)), |_, g, state| velocity(g, state)),
        (Box::new(sgd.nesterov(0.8)), |_, g, state| g + 0.8 * velocity(g, state)),
        (Box::new(AdamW::new(RATE).epsilon(0.01).weight_decay(decay)), adam),
        (Box::new(RmsProp::new(RATE).epsilon(0.01).weight_decay(decay)), rms_prop),
    ]
}

fn follow_their_formulas<T: Float>() {
    let rng = &mut StdRng::seed_from_u64(5);
    // Columns that fill a vector, part of one, or leave whole vectors of padding, stored either way.
    for [inputs, outputs] in
        [[1, 1], [3, 4], [5, 9], [2, 17], [7, 128], [40, 2], [130, 3], [300, 24]]
    {
        let start =
            Network::<T>::builder(inputs).layer(outputs, Tanh).layer_norm().build(rng).unwrap();
        let gradients: Vec<_> =
            (0..3).map(|_| uniform(start.parameter_count(), 1, 0.9, rng)).collect();
        let [l1, l2, decay] = pick(rng, [[0.0; 3], [0.0, 0.0, 0.5], [0.1, 0.2, 0.5]]);
        at_each_level(|level| {
            for (optimizer, direction) in optimizers(decay) {
                let (mut network, mut given) = (start.clone(), Gradients::zeros(&start));
                let mut trainer = Trainer::without_loss(optimizer).l1(l1).l2(l2);
                let mut expected = start.parameters().map(T::as_double);
                let mut state = vec![[0.0; 2]; expected.len()];
                for (t, gradient) in (1..).zip(&gradients) {
                    given.set_parameters(gradient.map(T::of).as_slice()).unwrap();
                    trainer.apply(&mut network, &given).unwrap();
                    for (index, w) in expected.iter_mut().enumerate() {
                        let is_weight = f64::from(index < inputs * outputs);
                        let g = gradient[index] + is_weight * (l1 * w.signum() + l2 * *w);
                        *w -= RATE * (is_weight * decay * *w + direction(t, g, &mut state[index]));
                    }
                }
                let case = format!("{level:?}, {trainer:?}, {network}");
                assert_close(network.parameters().as_slice(), expected.as_slice(), &case);
            }
        });
    }
}

#[test]
fn sweeps_follow_their_formulas() {
    follow_their_formulas::<f32>();
    follow_their_formulas::<f64>();
}
