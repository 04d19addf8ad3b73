//! A moving average of the parameters over the steps.

use crate::float::Float;
use crate::network::Network;

#[derive(Clone, Debug)]
pub(crate) struct Average<T: Float> {
    pub network: Network<T>,
    /// The steps that it has counted.
    pub steps: u64,
}

impl<T: Float> Average<T> {
    /// Counts the step that has just changed `network`.
    pub fn add(average: &mut Option<Self>, network: &Network<T>, decay: f64) {
        // The caller may have set a scaling since, which changes what the weights mean.
        average.take_if(|own| {
            (own.network.input_scaling(), own.network.output_scaling())
                != (network.input_scaling(), network.output_scaling())
        });
        let Some(own) = average else {
            return *average = Some(Self { network: network.clone(), steps: 1 });
        };
        own.steps += 1;
        own.network.move_towards(network, (1.0 - decay).max(1.0 / own.steps as f64));
    }
}
