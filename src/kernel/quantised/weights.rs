//! A layer's weights as integers: the limits that keep every sum exact, and their layout.
//!
//! The *reach* of some integers is the sum of the positive ones or that of the negative ones,
//! whichever is larger in size. Their dot product with bytes is at most 255 times that.
//!
//! AVX2 and NEON add four products in 16 bits: those of inputs 0, 1, 4 and 5 of every eight, and
//! those of inputs 2, 3, 6 and 7. Such a *group* may reach 128. That costs the weights about a bit,
//! and makes AVX2 twice as fast as it is with integers widened to 16 bits.

use alloc::{vec, vec::Vec};

/// Outputs that are stored together.
pub const STRIP: usize = 16;
/// Inputs that one step of a product takes.
pub const DEPTH: usize = 8;

const GROUPS: [[usize; 4]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];
const GROUP_REACH: f64 = (i16::MAX / 255) as f64;
/// Only a row of more than 263,000 inputs can pass this.
const ROW_REACH: f64 = (i32::MAX / 255) as f64;

/// The weights of one step: for each half of [`DEPTH`] inputs, four integers for each output.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Step(pub [[i8; 4 * STRIP]; 2]);

/// What turns the sums of a strip into its outputs.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Ending {
    /// The sum of each output's integers.
    pub totals: [i32; STRIP],
    pub scales: [f32; STRIP],
    pub biases: [f32; STRIP],
}

/// A layer's integers, scales and biases, padded with zeros to whole strips and steps.
#[derive(Clone)]
pub struct Weights {
    inputs: usize,
    outputs: usize,
    /// Those of the first strip, then those of the next.
    steps: Vec<Step>,
    endings: Vec<Ending>,
}

impl Weights {
    /// Rounds finite `weights`, which have a row for each bias.
    pub fn rounded(weights: &[f32], biases: &[f32]) -> Self {
        let (inputs, mut integers) = (weights.len() / biases.len(), vec![0; weights.len()]);
        let rows = weights.chunks(inputs).zip(integers.chunks_mut(inputs));
        let scales = Vec::from_iter(rows.map(|(row, integers)| round_row(row, integers)));
        Self::packed(&integers, &scales, biases)
    }

    /// `integers` has a row for each scale and bias. The error is the first row past the limits.
    #[cfg(feature = "files")]
    pub fn new(integers: &[i8], scales: &[f32], biases: &[f32]) -> Result<Self, usize> {
        match integers
            .chunks(integers.len() / scales.len())
            .position(|row| smallest_scale(row) > 1.0)
        {
            Some(row) => Err(row),
            None => Ok(Self::packed(integers, scales, biases)),
        }
    }

    fn packed(integers: &[i8], scales: &[f32], biases: &[f32]) -> Self {
        let (inputs, outputs) = (integers.len() / scales.len(), scales.len());
        let (strips, depth) = (outputs.div_ceil(STRIP), inputs.div_ceil(DEPTH));
        let mut steps = vec![Step([[0; 4 * STRIP]; 2]); strips * depth];
        let mut endings = vec![Ending::default(); strips];
        for (output, row) in integers.chunks(inputs).enumerate() {
            let (strip, lane) = (output / STRIP, output % STRIP);
            for (index, four) in row.chunks(4).enumerate() {
                let half = &mut steps[strip * depth + index / 2].0[index % 2];
                half[4 * lane..][..four.len()].copy_from_slice(four);
            }
            endings[strip].totals[lane] = row.iter().copied().map(i32::from).sum();
            endings[strip].scales[lane] = scales[output];
            endings[strip].biases[lane] = biases[output];
        }
        Self { inputs, outputs, steps, endings }
    }

    #[inline(always)]
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    #[inline(always)]
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    #[inline(always)]
    pub(super) fn parts(&self) -> (&[Step], &[Ending]) {
        (&self.steps, &self.endings)
    }

    /// The integers of one output.
    pub fn row(&self, output: usize) -> impl Iterator<Item = i8> {
        let steps = &self.steps[output / STRIP * self.inputs.div_ceil(DEPTH)..];
        let halves = steps.iter().flat_map(|step| &step.0);
        halves.flat_map(move |half| half.as_chunks::<4>().0[output % STRIP]).take(self.inputs)
    }

    pub fn scales(&self) -> impl Iterator<Item = f32> {
        self.endings.iter().flat_map(|ending| ending.scales).take(self.outputs)
    }

    pub fn biases(&self) -> impl Iterator<Item = f32> {
        self.endings.iter().flat_map(|ending| ending.biases).take(self.outputs)
    }

    /// Takes the values of weights of the same shape, without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.steps.copy_from_slice(&other.steps);
        self.endings.copy_from_slice(&other.endings);
    }
}

/// Rounds one output's finite weights to integers within the limits, and returns their scale.
fn round_row(row: &[f32], integers: &mut [i8]) -> f32 {
    let largest = row.iter().fold(0.0, |largest: f32, weight| largest.max(weight.abs()));
    let mut scale = (smallest_scale(row) as f32).max(largest / 127.0).max(f32::MIN_POSITIVE);
    loop {
        for (integer, weight) in integers.iter_mut().zip(row) {
            *integer = num_traits::Float::round(weight / scale) as i8;
        }
        // Rounding can carry a sum past its limit.
        if smallest_scale(integers) <= 1.0 {
            return scale;
        }
        scale *= 1.0 + 1.0 / 256.0;
    }
}

/// The least that `row` must be divided by to keep the limits.
fn smallest_scale<T: Copy + Into<f64>>(row: &[T]) -> f64 {
    let groups = row.chunks(DEPTH).flat_map(|step| {
        GROUPS.map(|group| reach(group.into_iter().filter_map(|input| step.get(input))))
    });
    (groups.fold(0.0, f64::max) / GROUP_REACH).max(reach(row.iter()) / ROW_REACH)
}

fn reach<'a, T: Copy + Into<f64> + 'a>(values: impl Iterator<Item = &'a T>) -> f64 {
    let (above, below) = values.fold((0.0, 0.0), |(above, below), &value| {
        (above + value.into().max(0.0), below - value.into().min(0.0))
    });
    above.max(below)
}
