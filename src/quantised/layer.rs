//! One layer of a quantised network, on a block of samples.

use crate::activation::{AnyActivation, Function, Kind, built_in, built_in::with_built_ins};
use crate::kernel::level::Level;
use crate::kernel::norm::{Norm, standardise};
use crate::kernel::panel::PanelMut;
use crate::kernel::quantised::{PLAIN, plain::map, weights::Weights};
use crate::kernel::quantised::{product::affine, rounded::Rounded, skipping::Columns};
use crate::kernel::softmax::softmax;
use crate::kernel::tensor::{Role, Tensor};
use crate::network::Layer;

#[derive(Clone)]
pub(super) struct QuantisedLayer {
    pub weights: Weights,
    /// The epsilon, the gain and the shift.
    pub norm: Option<(f64, [Tensor<f32>; 2])>,
    pub activation: AnyActivation,
}

impl QuantisedLayer {
    pub fn new(layer: &Layer, weights: Weights) -> Self {
        let norm = layer.layer_norm().map(|norm| {
            let vectors = [norm.gain, norm.shift];
            (
                norm.epsilon,
                vectors.map(|vector| Tensor::of_vector(Role::Constant, vector.iter().copied())),
            )
        });
        Self { weights, norm, activation: layer.activation().clone() }
    }

    /// Replaces the packed panel of `samples` inputs in `values` by that of their outputs.
    #[inline]
    pub fn forward(
        &self,
        level: Level,
        columns: Option<&mut Columns>,
        values: &mut [f32],
        samples: usize,
        rounded: &mut Rounded,
    ) {
        let with_relu = self.norm.is_none() && self.activation.is_relu();
        affine(level, (&self.weights, columns), with_relu, values, samples, rounded);
        if self.norm.is_some() || !(with_relu || self.activation.is_identity()) {
            self.finish(level, &mut PanelMut::packed(values, self.weights.outputs(), samples));
        }
    }

    fn finish(&self, level: Level, sums: &mut PanelMut<'_, f32>) {
        if let Some((epsilon, vectors)) = &self.norm {
            standardise(PLAIN, Norm { epsilon: *epsilon, is_centred: true }, sums.reborrow(), None);
            map(level, sums, vectors.each_ref().map(Tensor::values), |x, [gain, shift]| {
                x.mul_add(gain, shift)
            });
        }
        match &self.activation.0 {
            Kind::BuiltIn(function) => activate(level, *function, sums),
            Kind::Softmax { log } => softmax(PLAIN, *log, sums.reborrow()),
            Kind::Custom(custom) => (0..sums.columns()).for_each(|sample| {
                sums.column(sample).iter_mut().for_each(|z| *z = custom.value((*z).into()) as f32);
            }),
        }
    }

    /// What keeps this layer from taking the values of `other`, if anything does.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let shape = |layer: &Self| (layer.weights.inputs(), layer.weights.outputs());
        let epsilon = |layer: &Self| layer.norm.as_ref().map(|norm| norm.0);
        (shape(self) != shape(other))
            .then_some("widths")
            .or((epsilon(self) != epsilon(other)).then_some("normalisations"))
            .or((self.activation != other.activation).then_some("activations"))
    }

    /// Takes the values of a layer that has no [`difference`](Self::difference), without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.weights.copy_from(&other.weights);
        if let (Some((_, own)), Some((_, new))) = (&mut self.norm, &other.norm) {
            own.iter_mut()
                .zip(new)
                .for_each(|(own, new)| own.values_mut().copy_from_slice(new.values()));
        }
    }
}

macro_rules! activations {
    ($($kind:ident $name:ident($($($parameter:ident),+)?),)*) => {
        fn activate(level: Level, function: Function, sums: &mut PanelMut<'_, f32>) {
            match function {$(
                Function::$kind $({ $($parameter),+ })? => {
                    map(level, sums, [], #[inline(always)] move |z, []| built_in::$name(z $($(, $parameter)+)?)[0])
                }
            )*}
        }
    };
}
with_built_ins!(activations);
