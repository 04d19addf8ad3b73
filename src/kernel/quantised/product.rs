//! `W x + b` for a block of samples, in tiles whose sums stay in registers.
//!
//! A strip's sums fill one register with AVX-512, two with AVX2 and four otherwise. A tile also
//! holds a step's weights, which take twice as many, and two registers for a sample's bytes.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::dot::{add_dots, with_avx_vnni};
use super::rounded::{BLOCK, Rounded};
use super::skipping::{Columns, suits};
use super::weights::{DEPTH, Ending, STRIP, Step, Weights};
use crate::kernel::element::stride_for;
use crate::kernel::level::{Level, at_level};
use crate::kernel::vector::{at_least, lanes, load, outlined, registers, starts, store};

/// Replaces the packed panel of `samples` inputs in `values` by that of their outputs.
///
/// Any `columns` must be those of `weights`.
pub fn affine(
    level: Level,
    (weights, columns): (&Weights, Option<&mut Columns>),
    with_relu: bool,
    values: &mut [f32],
    samples: usize,
    rounded: &mut Rounded,
) {
    at_level!(level, |simd| {
        rounded.fill(simd, values, weights.inputs(), samples);
        let floor = if with_relu { 0.0 } else { f32::NEG_INFINITY };
        Product { simd, weights, rounded, samples, floor }.run(columns, values);
    });
}

/// Compiles `work` as a function of its own, with AVX-VNNI if `VEX`.
#[inline(always)]
fn apart<S: Simd, const VEX: bool>(simd: S, work: impl FnOnce()) {
    if VEX { with_avx_vnni(simd, work) } else { outlined(simd, work) }
}

#[derive(Clone, Copy)]
struct Product<'a, S> {
    simd: S,
    weights: &'a Weights,
    rounded: &'a Rounded,
    samples: usize,
    /// The least output.
    floor: f32,
}

impl<S: Simd> Product<'_, S> {
    #[inline(always)]
    fn run(self, columns: Option<&mut Columns>, results: &mut [f32]) {
        let Self { simd, weights, rounded, samples, .. } = self;
        if suits(simd)
            && let Some(columns) = columns.filter(|_| samples == 1 && rounded.corrections[0] == 0)
            && let Some(sums) =
                columns.sums(simd, &rounded.bytes.as_flattened()[..weights.inputs()])
        {
            for ((sums, ending), to) in sums.zip(weights.parts().1).zip(results.as_chunks_mut().0) {
                self.finish(i32x16::load_array_ref(simd, sums), ending, rounded.steps[0], to);
            }
            return;
        }
        if const { lanes::<S, f32>() == 16 } {
            // One sample waits for L2, which delivers one run of weights faster than several.
            self.in_tiles::<4, 4, 1, false>(results);
        } else if const { lanes::<S, f32>() == 8 } && rounded.has_avx_vnni {
            self.in_tiles::<1, 4, 4, true>(results);
        } else if const { lanes::<S, f32>() == 8 } {
            self.in_tiles::<1, 3, 4, false>(results);
        } else if const { registers::<S>() == 32 } {
            self.in_tiles::<1, 4, 2, false>(results);
        } else {
            self.in_tiles::<1, 2, 2, false>(results);
        }
    }

    /// Tiles are `H` strips by `N` samples, and `TALL` strips for each sample that those leave.
    #[inline(always)]
    fn in_tiles<const H: usize, const N: usize, const TALL: usize, const VEX: bool>(
        self,
        results: &mut [f32],
    ) {
        let (strips, whole) = (self.weights.outputs().div_ceil(STRIP), self.samples / N * N);
        self.cover::<H, N, VEX>([0, strips / H * H], [0, whole], results);
        if H > 1 {
            self.cover::<1, N, VEX>([strips / H * H, strips], [0, whole], results);
        }
        self.cover::<TALL, 1, VEX>([0, strips / TALL * TALL], [whole, self.samples], results);
        self.cover::<1, 1, VEX>([strips / TALL * TALL, strips], [whole, self.samples], results);
    }

    /// Covers ranges of strips and of samples, which must hold whole tiles.
    #[inline(always)]
    fn cover<const H: usize, const N: usize, const VEX: bool>(
        &self,
        [top, bottom]: [usize; 2],
        [left, right]: [usize; 2],
        results: &mut [f32],
    ) {
        if top == bottom || left == right {
            return;
        }
        apart::<S, VEX>(
            self.simd,
            #[inline(always)]
            move || {
                let (this, (steps, endings)) = (*self, self.weights.parts());
                let (inputs, stride) =
                    (this.weights.inputs(), stride_for::<f32>(this.weights.outputs()));
                let (depth, pitch) = (inputs.div_ceil(DEPTH), inputs.div_ceil(16) * 2);
                let bytes = this.rounded.bytes.as_flattened().as_chunks().0;
                assert!(bottom <= endings.len() && bottom * depth <= steps.len());
                assert!(right <= BLOCK && right * pitch <= bytes.len());
                assert!(right * stride <= results.len() && bottom * STRIP <= stride);
                for row in 0..(bottom - top) / H {
                    for column in 0..(right - left) / N {
                        let (strip, sample) = (top + row * H, left + column * N);
                        // SAFETY: the tile lies within the ranges, which were just checked.
                        unsafe {
                            this.tile::<H, N, VEX>(
                                (steps.as_ptr().add(strip * depth), depth),
                                &*endings.as_ptr().add(strip).cast(),
                                (bytes.as_ptr().add(sample * pitch), pitch),
                                sample,
                                (results.as_mut_ptr().add(sample * stride + strip * STRIP), stride),
                            );
                        }
                    }
                }
            },
        );
    }

    /// # Safety
    /// The weights must have `H` runs of `depth` steps. The bytes and the results must have room
    /// for `N` samples at their distances, and the block for `N` samples from `first` on.
    #[inline(always)]
    unsafe fn tile<const H: usize, const N: usize, const VEX: bool>(
        self,
        (weights, depth): (*const Step, usize),
        endings: &[Ending; H],
        (bytes, pitch): (*const [u8; DEPTH], usize),
        first: usize,
        (results, stride): (*mut f32, usize),
    ) {
        let (simd, zero) = (self.simd, i32x16::splat(self.simd, 0));
        let mut sums = [[zero; H]; N];
        // SAFETY: the caller's promise.
        unsafe {
            for n in 0..N {
                // After a ReLU, it is zero.
                let correction = *self.rounded.corrections.get_unchecked(first + n);
                if correction != 0 {
                    for h in 0..H {
                        sums[n][h] = i32x16::load_array_ref(simd, &endings[h].totals) * correction;
                    }
                }
            }
            for step in 0..depth {
                for n in 0..N {
                    for h in 0..H {
                        let (weights, bytes) =
                            (&*weights.add(h * depth + step), &*bytes.add(n * pitch + step));
                        // Fewer than eight registers of sums would wait for the latency of VNNI.
                        sums[n][h] = match H * N < 4 && VEX || H * N < 8 && lanes::<S, f32>() == 16
                        {
                            true => sums[n][h] + add_dots::<S, VEX>(zero, weights, bytes),
                            false => add_dots::<S, VEX>(sums[n][h], weights, bytes),
                        };
                    }
                }
            }
            for n in 0..N {
                let step = *self.rounded.steps.get_unchecked(first + n);
                for h in 0..H {
                    let to = &mut *results.add(n * stride + h * STRIP).cast();
                    self.finish(sums[n][h], &endings[h], step, to);
                }
            }
        }
    }

    /// Turns a strip's sums into its outputs.
    #[inline(always)]
    fn finish(self, sums: i32x16<S>, ending: &Ending, step: f32, to: &mut [f32; STRIP]) {
        let (simd, floor) = (self.simd, S::f32s::splat(self.simd, self.floor));
        let scaled = sums.to_float::<f32x16<S>>() * f32x16::load_array_ref(simd, &ending.scales);
        let y = scaled * step + f32x16::load_array_ref(simd, &ending.biases);
        for at in starts::<S, f32>(STRIP) {
            store::<S, f32>(at_least::<S, f32>(load(simd, y.as_slice(), at), floor), to, at);
        }
    }
}
