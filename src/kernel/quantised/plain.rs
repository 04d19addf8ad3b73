//! Element-wise formulas with the same bits on every CPU.

use fearless_simd::Fallback;

use super::PLAIN;
use crate::kernel::lanes::Lanes;
use crate::kernel::level::{Level, at_level};
use crate::kernel::panel::PanelMut;
use crate::kernel::vector::splat;

/// A number, in the arithmetic of the [scalar level](PLAIN).
pub type Plain = Lanes<Fallback, f32>;

/// Replaces each value by a formula of it and of its row's entry in each of `with`, which are padded.
///
/// The formula is given one value at a time. The compiler makes vectors of that loop with the
/// instructions of `level`, and does so without changing a result.
#[inline(always)]
pub fn map<const N: usize>(
    level: Level,
    values: &mut PanelMut<'_, f32>,
    with: [&[f32]; N],
    formula: impl Fn(Plain, [Plain; N]) -> Plain,
) {
    at_level!(level, |_simd| {
        for column in 0..values.columns() {
            let lines = values.padded_column(column).as_chunks_mut::<16>().0;
            for (index, line) in lines.iter_mut().enumerate() {
                let mut operands = [[0.0; 16]; N];
                for n in 0..N {
                    operands[n] = with[n].as_chunks().0[index];
                }
                for lane in 0..16 {
                    let mut entries = [Lanes(splat(PLAIN, 0.0_f32)); N];
                    for n in 0..N {
                        entries[n] = Lanes(splat(PLAIN, operands[n][lane]));
                    }
                    line[lane] = formula(Lanes(splat(PLAIN, line[lane])), entries).0[0];
                }
            }
        }
    });
}
