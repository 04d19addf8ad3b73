//! Activation functions: the [`Activation`] trait and the built-in ones.
//!
//! Built-ins run vectorised. All of them pass NaN through, and none but [`Exp`] overflows for a large input.

#[cfg(feature = "alloc")]
mod any;
pub(crate) mod built_in;
mod define;

#[cfg(feature = "alloc")]
pub(crate) use any::check_limits;
#[cfg(feature = "files")]
pub(crate) use any::fingerprint;
#[cfg(feature = "alloc")]
pub use any::{AnyActivation, LogSoftmax, Softmax};
pub(crate) use built_in::Function;
#[cfg(feature = "alloc")]
pub(crate) use {
    any::Kind,
    define::{Curvature, Suits},
};

macro_rules! export {
    ($($kind:ident $name:ident $parameters:tt,)*) => {
        pub use built_in::{$($kind),*};
    };
}
built_in::with_built_ins!(export);

/// A function applied to each of a layer's sums, with its derivative.
///
/// It is written in `f64` and serves networks of either precision. Check a new one with
/// [`check_gradients`](crate::check_gradients).
///
/// ```
/// use perceptra::prelude::*;
///
/// struct Squash;
///
/// impl Activation for Squash {
///     fn value(&self, z: f64) -> f64 {
///         z / (1.0 + z.abs())
///     }
///     fn derivative(&self, _z: f64, y: f64) -> f64 {
///         (1.0 - y.abs()).powi(2)
///     }
/// }
///
/// let network = Network::new([Layer::without_bias(dmatrix![1.5], Squash)?])?;
/// assert_eq!(network.forward(&[2.0])?, [0.75]);
/// # Ok::<(), Error>(())
/// ```
pub trait Activation: Send + Sync + 'static {
    /// The activation of the sum `z`.
    fn value(&self, z: f64) -> f64;

    /// The derivative at `z`. `y` is `value(z)`, which many derivatives can reuse.
    fn derivative(&self, z: f64, y: f64) -> f64;

    /// The second derivative at `z`, where `y` is `value(z)`. By default there is none, and
    /// [Hessians](crate::Network::hessian) and training on Jacobians give an error.
    ///
    /// Every built-in has one. At a kink, such as ReLU's, it is that of one side.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// assert_eq!(Softplus.second_derivative(0.0, Softplus.value(0.0)), Some(0.25));
    /// ```
    fn second_derivative(&self, _z: f64, _y: f64) -> Option<f64> {
        None
    }

    /// The third derivative at `z`, where `y` is `value(z)`. By default there is none. Only training
    /// on second derivatives needs it.
    fn third_derivative(&self, _z: f64, _y: f64) -> Option<f64> {
        None
    }

    /// The name shown for the activation. By default, the name of the type.
    fn name(&self) -> &str {
        crate::name::of::<Self>()
    }

    /// The numbers that set this activation apart from others of its name. A model file keeps
    /// them, and hands them to [`Loader::with_parameters`](crate::format::Loader::with_parameters).
    /// By default there are none.
    #[cfg(feature = "alloc")]
    fn parameters(&self) -> alloc::vec::Vec<f64> {
        alloc::vec::Vec::new()
    }

    /// The vectorised form of a built-in.
    #[doc(hidden)]
    fn function(&self) -> Option<Function> {
        None
    }

    /// With one dynamic call: replaces `values` by the derivative of this `order` there, and writes
    /// the next to `slopes`. One that is missing is NaN.
    #[doc(hidden)]
    fn apply_run(&self, order: usize, values: &mut [f64], slopes: Option<&mut [f64]>) {
        let derivative = |order, z, y| match order {
            0 => y,
            1 => self.derivative(z, y),
            2 => self.second_derivative(z, y).unwrap_or(f64::NAN),
            _ => self.third_derivative(z, y).unwrap_or(f64::NAN),
        };
        match slopes {
            None => values.iter_mut().for_each(|z| *z = derivative(order, *z, self.value(*z))),
            Some(slopes) => values.iter_mut().zip(slopes).for_each(|(z, slope)| {
                let y = self.value(*z);
                (*z, *slope) = (derivative(order, *z, y), derivative(order + 1, *z, y));
            }),
        }
    }
}
