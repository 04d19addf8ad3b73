//! The two number types, as the kernel sees them.

use fearless_simd::SimdFloatElement;

/// Bytes in a cache line, and in the widest vector of any level.
pub const LINE_BYTES: usize = 64;

/// `f32` or `f64`.
pub trait Element: SimdFloatElement + Default + Send + Sync + 'static {
    /// Values in a cache line. Columns are padded to whole lines, on every CPU.
    const LINE: usize = LINE_BYTES / size_of::<Self>();
    const ZERO: Self;
    const ONE: Self;
    const INFINITY: Self;
    /// The smallest normal number.
    const SMALLEST: Self;
    /// Deltas and moments are rounded to multiples of this, so that their products with weights
    /// and rates stay clear of the subnormal range, which is slow on many CPUs.
    const TINY: Self;
    /// Stored bits of the significand.
    const FRACTION_BITS: u32;
    const PRECISION: f64;

    /// Rounds `value` to this type.
    fn of(value: f64) -> Self;
    fn as_double(self) -> f64;
    fn raw_bits(self) -> u64;
    fn of_raw_bits(bits: u64) -> Self;

    /// The value as an index, if it is whole and below `count`.
    #[inline(always)]
    fn as_index(self, count: usize) -> Option<usize> {
        let index = self.as_double() as usize;
        (index < count && index as f64 == self.as_double()).then_some(index)
    }

    /// Chooses a constant by precision.
    #[inline(always)]
    fn pick<C>(single: C, double: C) -> C {
        if size_of::<Self>() == 4 { single } else { double }
    }
}

macro_rules! element {
    ($float:ident) => {
        impl Element for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const INFINITY: Self = $float::INFINITY;
            const SMALLEST: Self = $float::MIN_POSITIVE;
            const TINY: Self = $float::MIN_POSITIVE / $float::EPSILON;
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const PRECISION: f64 = $float::EPSILON as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn as_double(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn raw_bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn of_raw_bits(bits: u64) -> Self {
                $float::from_bits(bits as _)
            }
        }
    };
}
element!(f32);
element!(f64);

/// `rows` rounded up to whole cache lines.
#[inline(always)]
pub fn padded<T: Element>(rows: usize) -> usize {
    rows.wrapping_add(T::LINE - 1) & !(T::LINE - 1)
}

/// The distance between columns of `rows` values. Multiples of eight lines get an extra line, because
/// columns that far apart compete for the same cache sets.
#[inline(always)]
pub fn stride_for<T: Element>(rows: usize) -> usize {
    let stride = padded::<T>(rows);
    if stride.is_multiple_of(8 * T::LINE) { stride + T::LINE } else { stride }
}
