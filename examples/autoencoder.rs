//! Squeezes 64-pixel digits into 8 numbers and back, with two networks that are trained as a
//! chain. An optional argument is the seed.

mod support;

use std::process::ExitCode;

use perceptra::{prelude::*, rand::seq::SliceRandom};
use support::Outcome;

const CODE: usize = 8;
const EPOCHS: usize = 100;
const BATCH: usize = 32;

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    let mut rng = StdRng::seed_from_u64(support::seed(1)?);
    let [train, test] = support::digits()?.map(|images| images.pixels);
    let mut encoder =
        Network::builder(64).layer(128, Relu).layer(CODE, Identity).build(&mut rng)?;
    let mut decoder = Network::builder(CODE).layer(128, Relu).layer(64, Sigmoid).build(&mut rng)?;

    // A trainer holds the optimiser's state for one network, so each gets its own.
    let trainer = || Trainer::without_loss(Adam::new(3e-3));
    let (mut encoder_trainer, mut decoder_trainer) = (trainer(), trainer());
    let (mut pass, mut by_encoder) = (encoder.pass(), Gradients::zeros(&encoder));
    let mut order: Vec<usize> = (0..train.ncols()).collect();
    for epoch in 1..=EPOCHS {
        order.shuffle(&mut rng);
        let mut total = 0.0;
        for batch in order.chunks(BATCH) {
            let images = train.select_columns(batch);
            let codes = pass.forward(&encoder, &images)?;
            let (loss, by_decoder) = decoder.backward(codes, &images, &MeanSquaredError)?;
            // The decoder's inputs are the encoder's outputs: this is the chain rule.
            pass.backward(&encoder, by_decoder.inputs(), &mut by_encoder)?;
            decoder_trainer.apply(&mut decoder, &by_decoder)?;
            encoder_trainer.apply(&mut encoder, &by_encoder)?;
            total += loss * batch.len() as f64;
        }
        if epoch % 10 == 0 {
            eprintln!("epoch {epoch}/{EPOCHS}: loss {:.4}", total / order.len() as f64);
        }
    }

    let rebuilt = decoder.forward(&encoder.forward(&test)?)?;
    draw("unseen digits", &test);
    draw("rebuilt from their codes", &rebuilt);
    println!("test rmse: {:.4}", metrics::rmse(rebuilt.as_slice(), test.as_slice())?);
    Ok(())
}

/// Prints the first few images side by side.
fn draw(title: &str, images: &DMatrix<f32>) {
    println!("{title}:");
    for row in 0..8 {
        let lines = images.view((8 * row, 0), (8, 8));
        let shades = lines.iter().map(|pixel| [' ', '.', '+', '#'][(pixel * 3.0).round() as usize]);
        println!("{}", String::from_iter(shades));
    }
}
