//! Sparse samples and embeddings against the same network on dense and one-hot inputs.

use std::{format, vec::Vec};

use super::*;

fn agree_with_dense_inputs<T: Float>() {
    let rng = &mut StdRng::seed_from_u64(6);
    for outputs in [1, 3, 9, 17, 40, 70, 150] {
        let (inputs, targets) =
            (uniform(60, 11, 0.1, rng).map(T::of), uniform(outputs, 11, 1.0, rng).map(T::of));
        let (network, mut samples) = (
            Network::<T>::builder(60).layer(outputs, Tanh).build(rng).unwrap(),
            SparseSamples::new(60),
        );
        inputs.column_iter().for_each(|sample| {
            samples.push_with_values(&Vec::from_iter(0..60), sample.as_slice()).unwrap()
        });

        let table = Network::<T>::builder(1).embedding(60, outputs).build(rng).unwrap();
        let as_layer =
            Network::new([
                Layer::without_bias(table.embeddings().next().unwrap(), Identity).unwrap()
            ])
            .unwrap();
        let one_hot =
            DMatrix::from_fn(60, 11, |row, sample| T::of(f64::from(row == sample * sample % 7)));
        let indices = DMatrix::from_fn(1, 11, |_, sample| T::of((sample * sample % 7) as f64));
        at_each_level(|level| {
            for (network, data, twin, dense) in [
                (&network, Dataset::from_sparse(&samples, &targets).unwrap(), &network, &inputs),
                (&table, Dataset::from_columns(&indices, &targets).unwrap(), &as_layer, &one_hot),
            ] {
                let (mut found, case) =
                    (Gradients::zeros(network), format!("{level:?}, {network}"));
                let loss = Trainer::new(MeanSquaredError, Sgd::new(0.1))
                    .gradient(network, &data, &mut found)
                    .unwrap();
                let (expected_loss, expected) =
                    twin.backward(dense, &targets, &MeanSquaredError).unwrap();
                assert_close(&[T::of(loss)], &[expected_loss], &case);
                assert_close(
                    found.parameters().as_slice(),
                    expected.parameters().map(T::as_double).as_slice(),
                    &case,
                );
            }
        });
    }
}

#[test]
fn lookups_agree_with_dense_inputs() {
    agree_with_dense_inputs::<f32>();
    agree_with_dense_inputs::<f64>();
}
