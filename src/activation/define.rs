//! All that follows from the list of built-in activations: their types, names and sweeps.

use fearless_simd::Simd;

use crate::kernel::{
    element::Element, lanes::Lanes, panel::PanelMut, sweep::sweep, vector::outlined,
};

/// The variance of first weights that suits an activation. See [`Init`](crate::Init).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suits {
    He,
    LeCun,
    Glorot,
    Siren,
}

/// Whether an activation has a second derivative other than zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curvature {
    PiecewiseLinear,
    Curved,
}

macro_rules! public_type {
    ($(#[$doc:meta])* $kind:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $kind;
    };
    ($(#[$doc:meta])* $kind:ident $($parameter:ident = $default:literal)+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $kind {
            $($parameter: f64),+
        }

        impl $kind {
            #[doc = concat!("By default", $(", `", stringify!($parameter), "` is ", stringify!($default),)+ ".")]
            pub const fn new($($parameter: f64),+) -> Self {
                Self { $($parameter),+ }
            }
        }

        impl Default for $kind {
            fn default() -> Self {
                Self::new($($default),+)
            }
        }
    };
}
pub(super) use public_type;

/// Takes entries of the form `Type: name(z, parameter = default, ..) [Suits, Shape] { formula }`.
/// The formula gives the value at `z` and its first three derivatives. Whichever of them a caller
/// drops is never computed.
macro_rules! activations {
    ($(
        $(#[$doc:meta])*
        $kind:ident: $name:ident($z:ident $($(, $parameter:ident = $default:literal)+)?) [$suits:ident, $shape:ident] $formula:block
    )*) => {
        $(
            public_type!($(#[$doc])* $kind $($($parameter = $default)+)?);

            impl Activation for $kind {
                fn value(&self, z: f64) -> f64 {
                    Function::from(*self).at(z)[0]
                }

                fn derivative(&self, z: f64, _y: f64) -> f64 {
                    Function::from(*self).at(z)[1]
                }

                fn second_derivative(&self, z: f64, _y: f64) -> Option<f64> {
                    Some(Function::from(*self).at(z)[2])
                }

                fn third_derivative(&self, z: f64, _y: f64) -> Option<f64> {
                    Some(Function::from(*self).at(z)[3])
                }

                fn name(&self) -> &str {
                    stringify!($name)
                }

                #[cfg(feature = "alloc")]
                fn parameters(&self) -> alloc::vec::Vec<f64> {
                    Function::from(*self).parameters().map(|(_, value)| value).collect()
                }

                fn function(&self) -> Option<Function> {
                    Some(Function::from(*self))
                }
            }

            #[doc(hidden)]
            impl From<$kind> for Function {
                #[inline(always)]
                fn from($kind { $($($parameter),+)? }: $kind) -> Self {
                    Self::$kind $({ $($parameter),+ })?
                }
            }

            #[inline(always)]
            pub(crate) fn $name<S: Simd, T: Element>($z: Lanes<S, T> $($(, $parameter: f64)+)?) -> Derivatives<S, T> $formula
        )*

        /// A built-in element-wise activation with its parameters.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[allow(missing_docs, reason = "it is not exported")]
        pub enum Function {
            $($kind $({ $($parameter: f64),+ })?),*
        }

        #[cfg_attr(not(feature = "files"), allow(dead_code, reason = "not every feature needs all of it"))]
        impl Function {
            /// Each, with its default parameters.
            pub(crate) const ALL: &[Self] = &[$(Self::$kind $({ $($parameter: $default),+ })?),*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$kind { .. } => stringify!($name),)*
                }
            }

            pub(crate) fn suits(self) -> Suits {
                match self {
                    $(Self::$kind { .. } => Suits::$suits,)*
                }
            }

            pub(crate) fn shape(self) -> Curvature {
                match self {
                    $(Self::$kind { .. } => Curvature::$shape,)*
                }
            }

            /// The name and the value of each parameter, of which there are at most two.
            pub(crate) fn parameters(self) -> impl Iterator<Item = (&'static str, f64)> {
                let listed: &[(&str, f64)] = match self {
                    $(Self::$kind $({ $($parameter),+ })? => &[$($((concat!(stringify!($name), "'s ", stringify!($parameter)), $parameter)),+)?],)*
                };
                [listed.first().copied(), listed.get(1).copied()].into_iter().flatten()
            }

            #[inline(always)]
            pub(crate) fn evaluate<S: Simd, T: Element>(self, z: Lanes<S, T>) -> Derivatives<S, T> {
                match self {
                    $(Self::$kind $({ $($parameter),+ })? => $name(z $($(, $parameter)+)?),)*
                }
            }

            /// Replaces `values` by the derivative of this `order` there, and writes the next to `slopes`.
            ///
            /// Each arm has a loop of its own: inlining all formulas into one would triple the time to compile.
            #[inline(always)]
            pub(crate) fn apply<S: Simd, T: Element>(&self, simd: S, order: usize, values: &mut PanelMut<'_, T>, slopes: Option<&mut PanelMut<'_, T>>) {
                match *self {
                    $(Self::$kind $({ $($parameter),+ })? => apply(simd, order, values, slopes, #[inline(always)] move |z| $name(z $($(, $parameter)+)?)),)*
                }
            }
        }

        /// Calls the macro `$then` with `Type name(parameters),` for each built-in.
        macro_rules! with_built_ins {
            ($then:ident) => {
                $then! { $($kind $name($($($parameter),+)?),)* }
            };
        }
        pub(crate) use with_built_ins;
    };
}
pub(super) use activations;

/// A value and its first three derivatives.
pub type Derivatives<S, T> = [Lanes<S, T>; 4];

#[inline(always)]
pub(super) fn apply<S: Simd, T: Element>(
    simd: S,
    order: usize,
    values: &mut PanelMut<'_, T>,
    slopes: Option<&mut PanelMut<'_, T>>,
    formula: impl Fn(Lanes<S, T>) -> Derivatives<S, T>,
) {
    macro_rules! sweep {
        ($to:expr, |$old:pat_param| $new:expr) => {
            outlined(
                simd,
                #[inline(always)]
                move || {
                    sweep(
                        simd,
                        [],
                        $to,
                        #[inline(always)]
                        |[], $old| $new,
                    )
                },
            )
        };
    }
    match (order, slopes) {
        (0, None) => sweep!([values], |[z]| [formula(z)[0]]),
        (0, Some(slopes)) => sweep!([&mut values.reborrow(), &mut slopes.reborrow()], |[z, _]| {
            let [value, slope, ..] = formula(z);
            [value, slope]
        }),
        (_, None) => sweep!([values], |[z]| {
            let [_, first, second, _] = formula(z);
            [if order == 1 { first } else { second }]
        }),
        (_, Some(slopes)) => sweep!([&mut values.reborrow(), &mut slopes.reborrow()], |[z, _]| {
            let [_, first, second, third] = formula(z);
            if order == 1 { [first, second] } else { [second, third] }
        }),
    }
}
