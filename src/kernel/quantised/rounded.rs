//! A block of samples, rounded to bytes.

use alloc::{vec, vec::Vec};

use fearless_simd::{f32x16, prelude::*};

use super::dot::{has_avx_vnni, shift, to_bytes};
use super::grid::{Grids, extremes};
use crate::kernel::element::stride_for;
use crate::kernel::vector::{MAX_LANES, lanes};

/// The most samples in a block: a multiple of every level's lanes and of every tile's width.
pub const BLOCK: usize = 48;
/// Samples that share a loop over their values, since a narrow one is over before it gets going.
const ABREAST: usize = 4;

/// The bytes of each sample, padded with any bytes to a multiple of 16, and its grid.
#[derive(Clone, Debug)]
pub struct Rounded {
    pub(super) bytes: Vec<[u8; 16]>,
    pub(super) steps: [f32; BLOCK],
    /// What each sum needs of its output's total: the level's shift less the sample's zero.
    pub(super) corrections: [i32; BLOCK],
    /// Whether products may use AVX-VNNI. Asking here keeps the first look at the CPU out of them.
    pub(super) has_avx_vnni: bool,
    inverses: [f32; BLOCK],
    offsets: [f32; BLOCK],
}

impl Rounded {
    /// With room for `samples` of up to `width` values.
    pub fn new(width: usize, samples: usize) -> Self {
        let (bytes, zeros) = (vec![[0; 16]; width.div_ceil(16) * samples], [0.0; BLOCK]);
        Self {
            bytes,
            steps: zeros,
            corrections: [0; BLOCK],
            has_avx_vnni: has_avx_vnni(),
            inverses: zeros,
            offsets: zeros,
        }
    }

    /// Rounds a packed panel of `samples` columns.
    #[inline(always)]
    pub(super) fn fill<S: Simd>(&mut self, simd: S, values: &[f32], rows: usize, samples: usize) {
        let whole = samples / lanes::<S, f32>();
        for group in 0..whole {
            self.find_grids::<S, ABREAST>(
                simd,
                values,
                rows,
                group * lanes::<S, f32>(),
                lanes::<S, f32>(),
            );
        }
        for sample in whole * lanes::<S, f32>()..samples {
            self.find_grids::<S, 1>(simd, values, rows, sample, 1);
        }
        for group in 0..samples / ABREAST {
            self.write_bytes::<S, ABREAST>(simd, values, rows, group * ABREAST);
        }
        for sample in samples / ABREAST * ABREAST..samples {
            self.write_bytes::<S, 1>(simd, values, rows, sample);
        }
    }

    /// For `count` samples, whose grids share a vector, and so one division and most shuffles.
    #[inline(always)]
    fn find_grids<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        values: &[f32],
        rows: usize,
        first: usize,
        count: usize,
    ) {
        let stride = stride_for::<f32>(rows);
        let mut ends = [[S::f32s::splat(simd, 0.0); MAX_LANES]; 2];
        for group in 0..count / N {
            let [highs, lows] =
                extremes::<S, N>(simd, &values[(first + group * N) * stride..], rows, stride);
            ends[0][group * N..][..N].copy_from_slice(&highs);
            ends[1][group * N..][..N].copy_from_slice(&lows);
        }
        let Grids { step, inverse, offset, zero } = Grids::new(simd, ends, count);
        self.steps[first..][..count].copy_from_slice(&step.as_slice()[..count]);
        self.inverses[first..][..count].copy_from_slice(&inverse.as_slice()[..count]);
        self.offsets[first..][..count].copy_from_slice(&offset.as_slice()[..count]);
        self.corrections[first..][..count]
            .copy_from_slice(&(-zero + shift(simd)).as_slice()[..count]);
    }

    #[inline(always)]
    fn write_bytes<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        values: &[f32],
        rows: usize,
        first: usize,
    ) {
        let (stride, lines) = (stride_for::<f32>(rows) / 16, rows.div_ceil(16));
        let values = &values.as_chunks().0[first * stride..][..(N - 1) * stride + lines];
        let bytes = &mut self.bytes[first * lines..][..N * lines];
        let (mut inverses, mut offsets) = ([0.0; N], [0.0; N]);
        inverses.copy_from_slice(&self.inverses[first..][..N]);
        offsets.copy_from_slice(&self.offsets[first..][..N]);
        for line in 0..lines {
            for n in 0..N {
                // SAFETY: both slices were just cut to end with the last sample's last line.
                unsafe {
                    let values =
                        f32x16::load_array_ref(simd, values.get_unchecked(n * stride + line));
                    *bytes.get_unchecked_mut(n * lines + line) =
                        to_bytes(values * inverses[n] + offsets[n]);
                }
            }
        }
    }
}
