//! A network in another precision.

use alloc::vec::Vec;

use super::{Draft, Layer, Network, Part, Scaling};
use crate::error::Result;
use crate::float::Float;

impl<T: Float> Network<T> {
    /// The same network in another precision. Where rounding would move the mean of an input
    /// scaling, the first layer's bias makes up for it.
    ///
    /// # Errors
    /// A value is too large for `U`, or a deviation too small. [`Error::LostPrecision`](crate::Error::LostPrecision): rounding
    /// would move a limit of the input scaling, or a mean when there is no bias, by more than a
    /// thousandth of the deviation.
    pub fn cast<U: Float>(&self) -> Result<Network<U>> {
        let mut layers: Vec<_> = self.layers.iter().map(Layer::cast).collect::<Result<_>>()?;
        if let Some(scaling) = &self.input_scaling {
            let mut readers = self.wiring().parts.iter().filter(|wired| wired.inputs.contains(&0));
            let is_sole_reader = matches!(self.wiring().parts[1].part, Part::Layer { .. })
                && readers.nth(1).is_none();
            let first = self
                .layers
                .first()
                .filter(|_| is_sole_reader)
                .and_then(|first| Some((first.weights(), first.bias()?)));
            if let Some((shifts, (weights, bias))) =
                scaling.rounding_shifts::<U>(first.is_some())?.zip(first)
            {
                let bias = weights.map(T::as_double) * shifts + bias.map(T::as_double);
                layers[0].set_bias(bias.map(U::of))?;
            }
        }
        let [inputs, outputs] = [&self.input_scaling, &self.output_scaling]
            .map(|scaling| scaling.as_ref().map(Scaling::cast).transpose());
        let is_inward = self.wiring().parts.iter().filter_map(|wired| {
            if let Part::Scaling { is_inward } = wired.part { Some(is_inward) } else { None }
        });
        let scalings = self.inner_scalings.iter().zip(is_inward).map(|(scaling, is_inward)| {
            is_inward.then(|| scaling.rounding_shifts::<U>(false)).transpose()?;
            scaling.cast()
        });
        let extras =
            self.extras.iter().map(|tensor| tensor.cast("a normalisation or an embedding"));
        let draft = Draft {
            wiring: self.wiring().clone(),
            layers,
            extras: extras.collect::<Result<_>>()?,
            scalings: scalings.collect::<Result<_>>()?,
        };
        Ok(Network::assemble(draft, inputs?, outputs?))
    }
}
