//! The sums of one sample that has many zeros, for a layer that fills the L2 cache.
//!
//! Such a layer takes as long as its weights take to arrive. A second copy of them, with a column
//! for each input, lets the sample read only the columns of the bytes that are not zero. Columns
//! must be interleaved for the dot product, which only AVX-512 does quickly enough to gain.

use alloc::{vec, vec::Vec};

use fearless_simd::{i8x64, i32x16, prelude::*, u8x16, u32x16};

use super::dot::{add_dots, interleave};
use super::weights::{DEPTH, STRIP, Step, Weights};
use crate::kernel::level::{Level, at_level};
use crate::kernel::vector::lanes;

/// Three quarters of the smallest L2 cache that goes with AVX-512.
const LEAST_WEIGHTS: usize = 3 << 18;
/// A shorter column ends before the CPU starts to prefetch it.
const LEAST_OUTPUTS: usize = 512;
/// Outputs in a [`Line`].
const HEIGHT: usize = 4 * STRIP;

/// One input's integers for four strips. Each 16 bytes hold four outputs of each strip, so that
/// interleaving four lines gives each strip half of a step.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
struct Line([i8; HEIGHT]);

/// A layer's integers by input, and the scratch that goes with them.
#[derive(Clone, Debug)]
pub struct Columns {
    lines: Vec<Line>,
    /// The inputs whose bytes are not zero, and room for a vector more.
    picked: Vec<u32>,
    sums: Vec<Sums>,
}

/// Those of a line's four strips.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
struct Sums([[i32; STRIP]; 4]);

impl Columns {
    /// The copy of `weights`, if it would pay at this level.
    pub fn if_quicker(level: Level, weights: &Weights) -> Option<Self> {
        let is_large = weights.inputs() * weights.outputs() >= LEAST_WEIGHTS
            && weights.outputs() >= LEAST_OUTPUTS;
        (is_large && at_level!(level, |simd| suits(simd))).then(|| Self::new(weights))
    }

    pub(super) fn new(weights: &Weights) -> Self {
        let (inputs, height) = (weights.inputs(), weights.outputs().div_ceil(HEIGHT));
        let mut columns = Self {
            lines: vec![Line([0; HEIGHT]); inputs * height],
            picked: vec![0; inputs + 16],
            sums: vec![Sums::default(); height],
        };
        columns.copy_from(weights);
        columns
    }

    /// Takes the integers of weights of the same shape, without allocating.
    pub fn copy_from(&mut self, weights: &Weights) {
        for output in 0..weights.outputs() {
            let place = output % STRIP / 4 * 16 + output % HEIGHT / STRIP * 4 + output % 4;
            let lines = self.lines[output / HEIGHT..].iter_mut().step_by(self.sums.len());
            lines.zip(weights.row(output)).for_each(|(line, integer)| line.0[place] = integer);
        }
    }

    /// `Σ integer byte` for each strip, unless there are too few zeros for this way to pay.
    #[inline(always)]
    pub(super) fn sums<S: Simd>(
        &mut self,
        simd: S,
        bytes: &[u8],
    ) -> Option<impl Iterator<Item = &[i32; STRIP]>> {
        let (height, mut count) = (self.sums.len(), 0);
        let mut inputs = u32x16::from_fn(simd, |lane| lane as u32);
        for run in bytes.chunks(16) {
            let mask = match run.first_chunk() {
                Some(run) => u8x16::load_array_ref(simd, run).simd_gt(0).to_bitmask(),
                None => run.iter().rev().fold(0, |mask, &byte| 2 * mask + u64::from(byte > 0)),
            };
            inputs
                .compress(SimdMask::from_bitmask(simd, mask))
                .store_slice(&mut self.picked[count..][..16]);
            (inputs, count) = (inputs + 16, count + mask.count_ones() as usize);
        }
        if 3 * count > 2 * bytes.len() {
            return None;
        }
        self.sums.fill(Sums::default());
        for picked in self.picked[..count].chunks(DEPTH) {
            let (mut columns, mut factors) = ([self.lines.as_ptr(); DEPTH], [0; DEPTH]);
            for (term, &input) in picked.iter().enumerate() {
                columns[term] = self.lines[input as usize * height..][..height].as_ptr();
                factors[term] = bytes[input as usize];
            }
            for (at, Sums(sums)) in self.sums.iter_mut().enumerate() {
                let mut steps = [Step([[0; HEIGHT]; 2]); 4];
                for half in 0..2 {
                    let mut lines = [i8x64::splat(simd, 0); 4];
                    for term in 0..4 {
                        // SAFETY: each column has a line for each element of `sums`.
                        lines[term] = i8x64::load_array_ref(simd, unsafe {
                            &(*columns[4 * half + term].add(at)).0
                        });
                    }
                    let lines = interleave(lines);
                    for strip in 0..4 {
                        steps[strip].0[half] = lines[strip].to_array();
                    }
                }
                for strip in 0..4 {
                    sums[strip] = add_dots::<S, false>(
                        i32x16::load_array(simd, sums[strip]),
                        &steps[strip],
                        &factors,
                    )
                    .to_array();
                }
            }
        }
        Some(self.sums.iter().flat_map(|sums| &sums.0))
    }
}

/// Whether the level may use [`Columns`]. Any inputs can meet in a group there, so the level must
/// add in 32 bits.
#[inline(always)]
pub(super) fn suits<S: Simd>(_: S) -> bool {
    lanes::<S, f32>() == 16
}
