//! `W x + b` for a block of samples, in tiles whose sums stay in registers.
//!
//! A strip's sums fill one register with AVX-512, two with AVX2 and four otherwise. A tile also
//! holds a step's weights, which take twice as many, and two registers for a sample's bytes.

use alloc::{vec, vec::Vec};

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::dot::{add_dots, shift, to_bytes};
use super::grid::{Grids, extremes};
use super::weights::{DEPTH, Ending, STRIP, Step, Weights};
use crate::kernel::element::stride_for;
use crate::kernel::level::{Level, at_level};
use crate::kernel::vector::{MAX_LANES, at_least, lanes, load, outlined, registers, starts, store};

/// The most samples in a block: a multiple of every level's lanes and of every tile's width.
pub const BLOCK: usize = 48;

/// A block of samples, rounded.
#[derive(Clone, Debug)]
pub struct Rounded {
    bytes: Vec<[u8; 16]>,
    steps: [f32; BLOCK],
    /// What each sum needs of its output's total: the level's shift less the sample's zero.
    corrections: [i32; BLOCK],
}

impl Rounded {
    /// With room for `samples` of up to `width` values.
    pub fn new(width: usize, samples: usize) -> Self {
        let bytes = vec![[0; 16]; width.div_ceil(16) * samples];
        Self { bytes, steps: [0.0; BLOCK], corrections: [0; BLOCK] }
    }
}

/// Replaces the packed panel of `samples` inputs in `values` by that of their outputs.
pub fn affine(
    level: Level,
    weights: &Weights,
    with_relu: bool,
    values: &mut [f32],
    samples: usize,
    rounded: &mut Rounded,
) {
    at_level!(level, |simd| {
        round(simd, values, weights.inputs(), samples, rounded);
        let floor = if with_relu { 0.0 } else { f32::NEG_INFINITY };
        Product { simd, weights, rounded, samples, floor }.run(values);
    });
}

#[inline(always)]
fn round<S: Simd>(simd: S, values: &[f32], rows: usize, samples: usize, to: &mut Rounded) {
    let mut first = 0;
    while first + lanes::<S, f32>() <= samples {
        round_some(simd, values, rows, first, lanes::<S, f32>(), to);
        first += lanes::<S, f32>();
    }
    for sample in first..samples {
        round_some(simd, values, rows, sample, 1, to);
    }
}

/// Rounds `count` samples, whose grids share a vector, and so one division and most shuffles.
#[inline(always)]
fn round_some<S: Simd>(
    simd: S,
    values: &[f32],
    rows: usize,
    first: usize,
    count: usize,
    to: &mut Rounded,
) {
    let (stride, lines) = (stride_for::<f32>(rows), rows.div_ceil(16));
    let values = &values[first * stride..][..count * stride];
    let mut ends = [[S::f32s::splat(simd, 0.0); MAX_LANES]; 2];
    for sample in 0..count {
        [ends[0][sample], ends[1][sample]] = extremes(simd, &values[sample * stride..], rows);
    }
    let grids = Grids::new(simd, ends, count);
    let corrections = -grids.zero + shift(simd);
    to.steps[first..][..count].copy_from_slice(&grids.step.as_slice()[..count]);
    to.corrections[first..][..count].copy_from_slice(&corrections.as_slice()[..count]);
    for sample in 0..count {
        let (inverse, offset) = (grids.inverse[sample], grids.offset[sample]);
        let bytes = &mut to.bytes[(first + sample) * lines..][..lines];
        for (bytes, line) in bytes.iter_mut().zip(values[sample * stride..].as_chunks().0) {
            *bytes = to_bytes(f32x16::load_array_ref(simd, line) * inverse + offset);
        }
    }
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
    fn run(self, results: &mut [f32]) {
        if const { lanes::<S, f32>() == 16 } {
            self.in_tiles::<4, 4, 4>(results);
        } else if const { lanes::<S, f32>() == 8 } {
            self.in_tiles::<1, 3, 4>(results);
        } else if const { registers::<S>() == 32 } {
            self.in_tiles::<1, 4, 2>(results);
        } else {
            self.in_tiles::<1, 2, 2>(results);
        }
    }

    /// Tiles are `H` strips by `N` samples, and `TALL` strips for each sample that those leave.
    #[inline(always)]
    fn in_tiles<const H: usize, const N: usize, const TALL: usize>(self, results: &mut [f32]) {
        let (strips, whole) = (self.weights.outputs().div_ceil(STRIP), self.samples / N * N);
        self.cover::<H, N>([0, strips / H * H], [0, whole], results);
        if H > 1 {
            self.cover::<1, N>([strips / H * H, strips], [0, whole], results);
        }
        self.cover::<TALL, 1>([0, strips / TALL * TALL], [whole, self.samples], results);
        self.cover::<1, 1>([strips / TALL * TALL, strips], [whole, self.samples], results);
    }

    /// Covers ranges of strips and of samples, which must hold whole tiles.
    #[inline(always)]
    fn cover<const H: usize, const N: usize>(
        &self,
        [top, bottom]: [usize; 2],
        [left, right]: [usize; 2],
        results: &mut [f32],
    ) {
        if top == bottom || left == right {
            return;
        }
        outlined(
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
                            this.tile::<H, N>(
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
    unsafe fn tile<const H: usize, const N: usize>(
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
            for step in 0..depth {
                for n in 0..N {
                    for h in 0..H {
                        let (weights, bytes) =
                            (&*weights.add(h * depth + step), &*bytes.add(n * pitch + step));
                        // Fewer than eight sums would wait for the latency of VNNI.
                        sums[n][h] = match H * N < 8 && lanes::<S, f32>() == 16 {
                            true => sums[n][h] + add_dots(zero, weights, bytes),
                            false => add_dots(sums[n][h], weights, bytes),
                        };
                    }
                }
            }
            for n in 0..N {
                let step = *self.rounded.steps.get_unchecked(first + n);
                let correction = *self.rounded.corrections.get_unchecked(first + n);
                for h in 0..H {
                    let Ending { totals, scales, biases } = &endings[h];
                    let sum = sums[n][h] + i32x16::load_array_ref(simd, totals) * correction;
                    let y =
                        sum.to_float::<f32x16<S>>() * f32x16::load_array_ref(simd, scales) * step
                            + f32x16::load_array_ref(simd, biases);
                    let to = &mut *results.add(n * stride + h * STRIP).cast::<[f32; STRIP]>();
                    for at in starts::<S, f32>(STRIP) {
                        let floor = S::f32s::splat(simd, self.floor);
                        store::<S, f32>(
                            at_least::<S, f32>(load(simd, y.as_slice(), at), floor),
                            to,
                            at,
                        );
                    }
                }
            }
        }
    }
}
