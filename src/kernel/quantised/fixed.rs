//! `W x + b` for one sample, with no heap and no padding. The loops are left to the compiler.

use super::PLAIN;
use super::grid::{Grids, extremes};
use crate::kernel::fixed::table::Table;
use crate::kernel::vector::MAX_LANES;

/// `rows` has an array of integers for each output. `terms` holds the scales, then the biases.
#[inline(always)]
pub fn affine<const I: usize, const O: usize>(
    rows: &[[i8; I]; O],
    terms: &[[f32; O]; 2],
    x: &Table<f32, I>,
    y: &mut [f32; O],
) {
    let mut centred = [0; I];
    let step = round(x.onward(0), &mut centred);
    for output in 0..O {
        let sum = rows[output].iter().zip(&centred).fold(0_i32, |sum, (&weight, &value)| {
            sum.wrapping_add(i32::from(weight) * i32::from(value))
        });
        y[output] = sum as f32 * terms[0][output] * step + terms[1][output];
    }
}

/// Writes `byte - zero` for each value of a padded sample, and returns the step. It is not
/// generic, so that firmware holds it once.
#[inline(never)]
fn round(sample: &[f32], centred: &mut [i16]) -> f32 {
    let ends = extremes::<_, 1>(PLAIN, sample, centred.len(), 0);
    let grids = Grids::new(PLAIN, ends.map(|[end]| [end; MAX_LANES]), 1);
    for (centred, value) in centred.iter_mut().zip(sample) {
        let byte = (value * grids.inverse[0] + grids.offset[0]) as i32;
        *centred = byte.wrapping_sub(grids.zero[0]) as i16;
    }
    grids.step[0]
}
