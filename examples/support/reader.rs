//! A digit reader that is small enough for a microcontroller.

use perceptra::prelude::*;

use crate::support::Images;

/// Trains a 64-32-10 network. All its randomness comes from `seed`.
pub fn train(images: &Images, seed: u64) -> Result<Network, Error> {
    let builder = Network::builder(64).layer(32, Relu).layer(10, Softmax);
    let mut network = builder.build(&mut StdRng::seed_from_u64(seed))?;
    Trainer::new(CrossEntropy, Adam::new(1e-2))
        .epochs(30)
        .seed(seed)
        .fit(&mut network, &Dataset::from_columns(&images.pixels, &images.labels)?)?;
    Ok(network)
}
