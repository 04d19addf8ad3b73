//! A moving average of the parameters over the steps.

use super::trainer::Trainer;
use crate::float::Float;
use crate::network::Network;

impl<T: Float> Trainer<'_, T> {
    /// Keeps an average of the parameters, in which each step's weight shrinks by the factor `decay`
    /// with each later step. It smooths out the noise of batches. `decay` is at least 0 and below 1,
    /// and 0.99 spans about a hundred steps. Until there are that many, all count alike.
    ///
    /// Validation, early stopping and callbacks see the average, and [`fit`](Self::fit) leaves the
    /// network with it. [`resume`](Self::resume) and checkpoints go on from the last step's own
    /// weights. In a loop that you drive, the network keeps those, and [`average`](Self::average)
    /// has the average. Every parameter is averaged in every step, also on sparse samples.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// // Each step moves the weight all the way to its target.
    /// let mut network = Network::new([Layer::without_bias(dmatrix![0.0], Identity)?])?;
    /// let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.5)).average_weights(0.9);
    /// for target in [2.0, 6.0] {
    ///     trainer.step(&mut network, &Dataset::from_slice(&[1.0], 1, &[target])?)?;
    /// }
    /// assert_eq!(network.parameters(), dvector![6.0]);
    /// assert_eq!(trainer.average().unwrap().parameters(), dvector![4.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn average_weights(mut self, decay: f64) -> Self {
        self.settings.averaging = Some(decay);
        self
    }

    /// The network with the [averaged](Self::average_weights) parameters, once there has been a step.
    pub fn average(&self) -> Option<&Network<T>> {
        Some(&self.run.as_ref()?.average.as_ref()?.network)
    }
}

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
