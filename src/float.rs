//! The number types that networks compute in.

use nalgebra::RealField;

use crate::kernel::dispatch::Compiled;

/// `f32` or `f64`. The trait is sealed.
///
/// `f32` is about twice as fast and suits most training. `f64` suits gradient checks and precise fits.
pub trait Float: RealField + Copy + Compiled {
    #[doc(hidden)]
    fn entry_point<E: EntryPoint>() -> E::Function<Self>;
}

/// A function that is compiled in this crate, for both number types.
pub trait EntryPoint {
    type Function<T: Float>;

    fn single() -> Self::Function<f32>;
    fn double() -> Self::Function<f64>;
}

impl Float for f32 {
    #[inline(always)]
    fn entry_point<E: EntryPoint>() -> E::Function<Self> {
        E::single()
    }
}

impl Float for f64 {
    #[inline(always)]
    fn entry_point<E: EntryPoint>() -> E::Function<Self> {
        E::double()
    }
}

/// Turns a closure that is generic over `T`, and captures nothing, into a pointer to this crate's
/// own copy of it.
///
/// A generic function is otherwise compiled in the crate that calls it, and is slow in a debug
/// build however the dependencies are built. Every public call that does heavy work goes through this.
macro_rules! compiled {
    ($(for<$life:lifetime>)? |$($name:ident: $kind:ty),+ $(,)?| -> $result:ty $body:block) => {{
        struct Entry;

        impl $crate::float::EntryPoint for Entry {
            type Function<T: $crate::float::Float> = $(for<$life>)? fn($($kind),+) -> $result;

            #[inline(never)]
            fn single() -> Self::Function<f32> {
                #[allow(dead_code, reason = "the body need not name it")]
                type T = f32;
                |$($name),+| $body
            }

            #[inline(never)]
            fn double() -> Self::Function<f64> {
                #[allow(dead_code, reason = "the body need not name it")]
                type T = f64;
                |$($name),+| $body
            }
        }
        T::entry_point::<Entry>()
    }};
}
pub(crate) use compiled;
