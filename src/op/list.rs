//! Every operation as one type.

use super::operation::prelude::*;

macro_rules! operations {
    ($($variant:ident($file:ident::$kind:ident),)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum Op {
            /// A value that the caller gives.
            Input,
            $($variant(super::$file::$kind),)*
        }

        $(impl From<super::$file::$kind> for Op {
            fn from(op: super::$file::$kind) -> Self {
                Self::$variant(op)
            }
        })*

        /// A [`Builder`] for any operation.
        pub(super) trait AnyBuilder: $(Builder<super::$file::$kind> +)* {}

        impl Op {
            #[inline(always)]
            pub fn forward<T: Float>(&self, at: Forward<'_, T>) {
                match self {
                    Self::Input => {}
                    $(Self::$variant(op) => op.forward(at),)*
                }
            }

            #[inline(always)]
            pub fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
                match self {
                    Self::Input => {}
                    $(Self::$variant(op) => op.backward(at, to),)*
                }
            }

            #[inline(always)]
            pub fn gradient<'a, T: Float>(&self, role: Role, x: &'a Matrix<T>, delta: &'a Matrix<T>) -> Term<'a, T> {
                match self {
                    Self::Input => unreachable!("an input has no parameters"),
                    $(Self::$variant(op) => op.gradient(role, x, delta),)*
                }
            }

            pub(super) fn tangent(&self, at: Tangent, graph: &mut impl AnyBuilder) -> MaybeZero {
                match self {
                    Self::Input => None,
                    $(Self::$variant(op) => op.tangent(at, graph),)*
                }
            }
        }
    };
}

operations! {
    Scale(scale::Scale),
    Dense(dense::Dense),
    Standardise(standardise::Standardise),
    Gain(gain::Gain),
    Activate(activation::Activate),
    Softmax(softmax::SoftmaxOp),
    Dropout(dropout::Dropout),
    Add(add::Add),
    Multiply(multiply::Multiply),
    Sum(sum::Sum),
    Slice(slice::Slice),
    Join(join::Join),
    Embed(embed::Embed),
    Bag(bag::Bag),
    Unpack(unpack::Unpack),
    Fused(fused::Fused),
}
