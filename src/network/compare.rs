//! Exact and approximate equality. Values are compared with the tolerance, structure exactly.

use approx::{AbsDiffEq, RelativeEq, UlpsEq};

use super::{Gradients, Layer, LayerGradients, Network, Scaling};
use crate::float::Float;
use crate::kernel::tensor::Tensor;

type Close<'a, T> = &'a dyn Fn(&T, &T) -> bool;

trait Compare<T> {
    fn matches(&self, other: &Self, close: Close<'_, T>) -> bool;
}

fn all_match<T, C: Compare<T>>(one: &[C], other: &[C], close: Close<'_, T>) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| one.matches(other, close))
}

/// Equal values match first, since the difference of two infinite limits is NaN.
fn values_match<T: Float>(one: &[T], other: &[T], close: Close<'_, T>) -> bool {
    one.len() == other.len()
        && one.iter().zip(other).all(|(one, other)| one == other || close(one, other))
}

impl<T: Float> Compare<T> for Tensor<T> {
    fn matches(&self, other: &Self, close: Close<'_, T>) -> bool {
        self.layout() == other.layout() && values_match(self.values(), other.values(), close)
    }
}

impl<T: Float> Compare<T> for Scaling<T> {
    fn matches(&self, other: &Self, close: Close<'_, T>) -> bool {
        let vectors = |scaling| {
            let (low, high) = Scaling::<T>::limits(scaling).unwrap_or_default();
            [scaling.mean(), scaling.deviation(), low, high]
        };
        vectors(self)
            .into_iter()
            .zip(vectors(other))
            .all(|(one, other)| values_match(one, other, close))
    }
}

impl<T: Float> Compare<T> for Layer<T> {
    fn matches(&self, other: &Self, close: Close<'_, T>) -> bool {
        let epsilon = |layer: &Self| T::of(layer.layer_norm().map_or(0.0, |norm| norm.epsilon));
        (self.activation(), self.dropout()) == (other.activation(), other.dropout())
            && close(&epsilon(self), &epsilon(other))
            && all_match(self.tensors(), other.tensors(), close)
    }
}

impl<T: Float> Compare<T> for Network<T> {
    fn matches(&self, other: &Self, close: Close<'_, T>) -> bool {
        self.wiring() == other.wiring()
            && all_match(&self.layers, &other.layers, close)
            && all_match(&self.extras, &other.extras, close)
            && all_match(&self.inner_scalings, &other.inner_scalings, close)
            && all_match(self.input_scaling.as_slice(), other.input_scaling.as_slice(), close)
            && all_match(self.output_scaling.as_slice(), other.output_scaling.as_slice(), close)
    }
}

impl<T: Float> Compare<T> for LayerGradients<T> {
    fn matches(&self, other: &Self, close: Close<'_, T>) -> bool {
        all_match(&self.0, &other.0, close)
    }
}

impl<T: Float> Compare<T> for Gradients<T> {
    fn matches(&self, other: &Self, close: Close<'_, T>) -> bool {
        all_match(self.layers(), other.layers(), close)
            && all_match(&self.extras, &other.extras, close)
            && values_match(self.inputs().as_slice(), other.inputs().as_slice(), close)
    }
}

macro_rules! equality {
    ($($kind:ident),*) => {$(
        impl<T: Float> PartialEq for $kind<T> {
            fn eq(&self, other: &Self) -> bool {
                self.matches(other, &|one, other| one == other)
            }
        }

        impl<T: Float> AbsDiffEq for $kind<T> {
            type Epsilon = T;

            fn default_epsilon() -> T {
                T::default_epsilon()
            }

            fn abs_diff_eq(&self, other: &Self, epsilon: T) -> bool {
                self.matches(other, &|one, other| one.abs_diff_eq(other, epsilon))
            }
        }

        impl<T: Float> RelativeEq for $kind<T> {
            fn default_max_relative() -> T {
                T::default_max_relative()
            }

            fn relative_eq(&self, other: &Self, epsilon: T, max_relative: T) -> bool {
                self.matches(other, &|one, other| one.relative_eq(other, epsilon, max_relative))
            }
        }

        impl<T: Float> UlpsEq for $kind<T> {
            fn default_max_ulps() -> u32 {
                T::default_max_ulps()
            }

            fn ulps_eq(&self, other: &Self, epsilon: T, max_ulps: u32) -> bool {
                self.matches(other, &|one, other| one.ulps_eq(other, epsilon, max_ulps))
            }
        }
    )*};
}

equality!(Scaling, Layer, Network, LayerGradients, Gradients);
