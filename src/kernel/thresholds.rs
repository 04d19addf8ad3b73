//! Every size at which one method gives way to another, with its reason.
//!
//! They follow from 16 or 32 vector registers, and from caches of at least 32 kB and 512 kB. One
//! that decides the order of a sum depends on shapes alone, never on the CPU or the data.

use fearless_simd::Simd;

use super::element::{Element, LINE_BYTES, padded};
use super::panel::Panel;
use super::vector::lanes;

/// Terms that a dense tile adds in one go: a strip of `A` then stays in L1 while the columns pass over it.
pub const DENSE_DEPTH: usize = 128;

/// A result of this size fills most of L2, so it leaves that cache between rounds of terms.
pub const LARGE_RESULT_BYTES: usize = 384 << 10;

/// From this size on, a matrix to transpose is unlikely to be in L1 or the near part of L2.
pub const FAR_BYTES: usize = 128 << 10;

/// Below this percentage of non-zeros, a column has too few terms to repay loading its sums again.
pub const SCARCE_PERCENT: usize = 8;

/// Transposing a vector takes about as long as this many multiply-adds.
pub const TRANSPOSITION_COST: usize = 9;

/// Multiply-adds that repay one more thread: about 15 microseconds of work.
pub const WORK_PER_THREAD: usize = 2_000_000;

/// Multiply-adds that repay waking threads for one call: about a millisecond of work.
#[cfg(feature = "threads")]
pub const LONG_WORK: usize = 64 * WORK_PER_THREAD;

/// An optimiser takes about as long for one parameter as this many multiply-adds.
pub const UPDATE_COST: usize = 64;

/// A value that is read by index is seldom in the cache, and costs about this many multiply-adds.
pub const LOOKUP_COST: usize = 32;

/// The most stored columns whose gradient is made at once, so that it is still in L2 for its update.
pub const PIECE_COLUMNS: usize = 128;

/// The percentage of non-zeros in `B` below which skipping zeros beats the dense tile, as measured.
#[inline(always)]
pub fn break_even(vectors: usize, depth: usize, is_one_column: bool) -> usize {
    match (vectors, depth) {
        // One column fills too little of a dense tile to hide the latency of a tall result.
        (5.., 16..) if is_one_column => 100,
        (_, 64..) if is_one_column => 65,
        // With few terms, finding the zeros costs more than skipping them saves.
        (_, ..24) | (1, ..64) => 0,
        (1, _) => 6,
        (2, _) => 20,
        (3, _) | (4 | 5, ..48) => 35,
        (_, ..48) => 58,
        _ => 65,
    }
}

/// With fewer, summing the lanes takes longer than a dot product's terms.
pub const FEWEST_TRANSPOSED_INPUTS: usize = 12;

/// Whether a layer's weights are stored transposed, and multiplied by dot products.
pub fn stores_transposed<T: Element>(outputs: usize, inputs: usize) -> bool {
    // A sample's cost in vector operations, by dot products (three more to sum the lanes) and by
    // broadcasts. Long broadcast chains also wait on their latency, hence their handicap. With
    // short ones it is close, so it counts that dot products come in fours.
    let counted = if inputs < 64 && outputs > 4 { outputs.next_multiple_of(4) } else { outputs };
    let (dots, broadcasts) =
        (counted * (inputs.div_ceil(T::LINE) + 3), inputs * outputs.div_ceil(T::LINE));
    2 * outputs <= 3 * T::LINE && inputs >= FEWEST_TRANSPOSED_INPUTS && 4 * dots < 5 * broadcasts
}

/// Whether `Wᵀ δ` is taken by dot products. They need no transposition, and waste no lanes on few
/// inputs. But they take three more operations for each input and sample, and cannot skip zeros.
#[inline(always)]
pub fn prefers_dots<T: Element>(
    outputs: usize,
    inputs: usize,
    samples: usize,
    has_zeros: bool,
) -> bool {
    let [input_lines, output_lines] = [inputs, outputs].map(|width| width.div_ceil(T::LINE));
    let is_short = samples <= (2 * output_lines).min(if has_zeros { 12 } else { 48 });
    // Results of up to three lines gain little by skipping.
    let may_skip = has_zeros && input_lines > 3;
    // Dot products read the deltas many times, so those must fit L2.
    let is_cheaper =
        output_lines <= 64 && 10 * inputs * (output_lines + 3) < 9 * outputs * input_lines;
    is_short || is_cheaper && !may_skip
}

/// How many of the rows of `Wᵀ` that are `left` to transpose next: 256 kB, which stay in L2 until
/// they are used, in multiples of the eight lines that fill a strip. The last band takes up a thin rest.
#[inline(always)]
pub fn band_rows<T: Element>(outputs: usize, left: usize) -> usize {
    if 2 * left < 3 * 8 * T::LINE {
        return left;
    }
    let usual = T::LINE * ((256 << 10) / LINE_BYTES / outputs).next_multiple_of(8).max(8);
    if 2 * left < 3 * usual { left } else { usual }
}

/// Whether one sample's product gains by a copy of the weights without the line between columns.
/// The CPU fetches that line too, which takes up to an eighth of L2. CPUs whose vectors are a whole
/// line have more L2, and lose by the copy.
#[inline(always)]
pub fn repays_packing<S: Simd, T: Element>(
    _: S,
    rows: usize,
    stride: usize,
    columns: usize,
) -> bool {
    lanes::<S, T>() < T::LINE
        && padded::<T>(rows) < stride
        && stride <= 17 * T::LINE
        && columns * stride * size_of::<T>() > 32 << 10
}

/// Whether a gradient has enough samples and columns to repay being computed as its transpose.
#[inline(always)]
pub fn may_swap_factors<T: Element>(samples: usize, columns: usize) -> bool {
    samples >= 32 && columns > T::LINE
}

/// A gradient's product keeps 64 columns of each factor in use. On more than about 96 pages they
/// overflow the first-level TLB, which costs it a sixth of its speed, so `across` is compacted.
#[inline(always)]
pub fn spans_too_many_pages<T: Element>(down: Panel<'_, T>, across: Panel<'_, T>) -> bool {
    const PAGE: usize = 4096;
    let pages = |stride: usize| 64 * (stride * size_of::<T>()).min(PAGE) / PAGE;
    pages(down.stride()) + pages(across.stride()) > 96 && 2 * across.rows() <= across.stride()
}

/// The most samples in a block. With few weights, short blocks keep the activations in L1. With
/// many, long blocks repay fetching the weights from further away. A very wide layer bounds the scratch.
#[inline(always)]
pub fn longest_block(weight_bytes: usize, widest: usize) -> usize {
    let usual = if weight_bytes <= 256 << 10 { 64 } else { 256 };
    if widest <= 4096 { usual } else { (usual * 4096 / widest).max(1) }
}
