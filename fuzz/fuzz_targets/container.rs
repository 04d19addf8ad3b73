//! The crate's own files: networks, checkpoints and table models, from bytes and from a stream.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use perceptra::format::{Loader, Stored};
use perceptra::table::Model;
use perceptra::{Float, prelude::*};
use perceptra_fuzz::{accepted, predict, reload, safetensors, use_network};

/// For the columns of the model among the seeds: by name, by position, and without the target.
const TABLES: [&str; 3] = [
    "mass;colour;day;y\n9,5 kg;blue;13.01.2024;low\n-;red;;high\n",
    "1;2;2024-01-31;4\n-1e300;;;\n",
    "1;2;3\n",
];

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    safetensors::mutate(data, size, max_size, seed)
});

fuzz_target!(|bytes: &[u8]| {
    accepted(Network::<f64>::from_bytes(bytes));
    let bytes = &resealed(bytes);
    load::<Network<f32>>(bytes).inspect(use_network);
    load::<Network<f64>>(bytes).inspect(use_network);
    load::<Checkpoint<f32>>(bytes).inspect(use_checkpoint);
    load::<Checkpoint<f64>>(bytes).inspect(use_checkpoint);
    load::<QuantisedNetwork>(bytes).inspect(|model| {
        model.predictor().predict(&vec![1.0; model.inputs()]).unwrap();
    });
    load::<Model>(bytes).inspect(use_model);
});

/// With the right checksum, so that the code behind it is reached.
fn resealed(bytes: &[u8]) -> Vec<u8> {
    let Some((body, _)) = bytes.split_last_chunk::<4>() else { return bytes.into() };
    [body, &crc32fast::hash(body).to_le_bytes()].concat()
}

/// A stream may go on after its file, so it is accepted whenever the bytes are, and more often.
fn load<S: Stored>(bytes: &[u8]) -> Option<S> {
    let loader = Loader::new(|_| None);
    let streamed = accepted(loader.read_from(bytes));
    assert!(accepted(loader.from_bytes::<S>(bytes)).is_none() || streamed.is_some());
    streamed
}

/// Goes on for one epoch with each trainer that the checkpoint accepts.
fn use_checkpoint<T: Float>(checkpoint: &Checkpoint<T>) {
    let network = checkpoint.network();
    use_network(network);
    let bytes = checkpoint.to_bytes().unwrap();
    assert!(Checkpoint::<T>::from_bytes(&bytes).unwrap().to_bytes().unwrap() == bytes);

    let [inputs, targets] = [network.inputs(), network.outputs()].map(|len| vec![T::one(); len]);
    let data = Dataset::from_slice(&inputs, inputs.len(), &targets).unwrap();
    let adam = || Trainer::new(SumSquaredResiduals, Adam::new(0.1));
    for trainer in [
        adam().schedule(Schedule::plateau(0, 0.5)),
        adam().schedule(Schedule::cosine(0.1)),
        Trainer::new(SumSquaredResiduals, Lbfgs::new()),
        Trainer::new(SumSquaredResiduals, LevenbergMarquardt::new()),
    ] {
        let trainer = trainer.validation(&data).early_stopping(2).epochs(5);
        let mut trainer = trainer.on_epoch(|_, _| ControlFlow::Break(()));
        // Levenberg-Marquardt's time is cubic in the parameters.
        if network.parameter_count() <= 200
            && let Some(mut network) = accepted(trainer.restore(checkpoint.clone()))
        {
            accepted(trainer.resume(&mut network, &data));
            use_network(&network);
        }
    }
}

fn use_model(model: &Model) {
    assert!(!model.targets().is_empty());
    for text in TABLES {
        accepted(model.reader().read_from(text.as_bytes())).inspect(|table| predict(model, table));
    }
    reload(model);
}
