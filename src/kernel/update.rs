//! The sweep of an optimiser over parameters, gradients and state.
//!
//! State is interleaved by cache line: a line of parameters has one line for each slot, side by
//! side. Any run of whole lines then has its state in one slice.

use fearless_simd::prelude::*;

use super::element::Element;
use super::lanes::Lanes;
use super::vector::{coarsener, lanes, prefetch_to_write, read, splat, write};

/// Vectors that a sweep takes at a time. They are whole lines at any level.
const GROUP: usize = 4;
/// Lines by which the requests for parameters run ahead.
const LOOKAHEAD: usize = 32;

/// What surrounds a rule: `g = scale g + l2 w + l1 sign(w)`, then `w = shrink w - rate rule(g)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Factors {
    pub rate: f64,
    pub scale: f64,
    pub l1: f64,
    pub l2: f64,
    pub shrink: f64,
}

impl Factors {
    /// A parameter and its gradient as a user's own rule is given them.
    #[inline(always)]
    pub fn prepare(&self, old: f64, gradient: f64) -> [f64; 2] {
        let lasso = if old == 0.0 { 0.0 } else { self.l1.copysign(old) };
        [old * self.shrink, gradient * self.scale + self.l2 * old + lasso]
    }
}

/// A value of state as it is stored, which is never near the subnormal range.
#[inline(always)]
pub fn kept<T: Element>(value: f64) -> T {
    T::of(if value.abs() < T::TINY.as_double() { 0.0 } else { value })
}

/// Where slot `slot` of parameter `index` lies in the state.
#[inline(always)]
pub fn state_index<T: Element>(index: usize, slot: usize, slots: usize) -> usize {
    (index / T::LINE * slots + slot) * T::LINE + index % T::LINE
}

/// Stored columns of a tensor, with their gradients and their state.
#[derive(Debug)]
pub struct Update<'a, T> {
    pub parameters: &'a mut [T],
    pub gradients: &'a [T],
    pub state: &'a mut [T],
    pub rows: usize,
    pub stride: usize,
    pub factors: &'a Factors,
    /// Whether other threads have read the parameters.
    pub is_shared: bool,
}

/// Updates the parameters by a rule with `SLOTS` numbers of state for each. `remember` takes the
/// gradient and the state, and gives the new state. `direction` takes the gradient and the new state.
///
/// Returns false, and keeps the old value, wherever a new one would not be finite.
#[inline(always)]
pub fn update<S: Simd, T: Element, const SLOTS: usize>(
    simd: S,
    update: &mut Update<'_, T>,
    remember: impl Fn(Lanes<S, T>, [Lanes<S, T>; SLOTS]) -> [Lanes<S, T>; SLOTS],
    direction: impl Fn(Lanes<S, T>, [Lanes<S, T>; SLOTS]) -> Lanes<S, T>,
) -> bool {
    let Update { ref mut parameters, gradients, ref mut state, rows, stride, factors, is_shared } =
        *update;
    let (len, zero, width) = (parameters.len(), splat(simd, T::ZERO), lanes::<S, T>());
    assert!(len.is_multiple_of(T::LINE) && gradients.len() == len && state.len() == len * SLOTS);
    assert!(0 < rows && rows <= stride && stride.is_multiple_of(T::LINE));
    let [rate, scale, l1, l2, shrink] =
        [factors.rate, factors.scale, factors.l1, factors.l2, factors.shrink].map(T::of);
    let adjusted = scale != T::ONE || l1 != T::ZERO || l2 != T::ZERO;
    let decays = adjusted || shrink != T::ONE;
    let (parameters, gradients, state) =
        (parameters.as_mut_ptr(), gradients.as_ptr(), state.as_mut_ptr());
    // Anything that is not finite turns these into NaN. An overflowed mean square counts, since it
    // would halt its parameter silently.
    let (mut value_probe, mut state_probe) = (zero, zero);
    // Each stage is done for all of `$count` vectors, so that their long chains of operations overlap.
    macro_rules! update_vectors {
        ($first:expr, $count:expr) => {{
            let (parameters, state) =
                (parameters.add($first), state.add(state_index::<T>($first, 0, SLOTS)));
            let mut g = [zero; $count];
            for v in 0..$count {
                g[v] = read(simd, gradients.add($first + v * width));
            }
            for v in 0..if adjusted { $count } else { 0 } {
                let w = read(simd, parameters.add(v * width));
                let lasso = w.simd_ne(zero).select(splat(simd, l1).copysign(w), zero);
                g[v] = g[v].mul_add(scale, w.mul_add(l2, lasso));
            }
            let mut new = g;
            for v in 0..$count {
                let mut slots: [Lanes<S, T>; SLOTS] = [Lanes(zero); SLOTS];
                for slot in 0..SLOTS {
                    slots[slot].0 = read(simd, state.add(state_index::<T>(v * width, slot, SLOTS)));
                }
                slots = remember(Lanes(g[v]), slots);
                for slot in 0..SLOTS {
                    write::<S, T>(
                        slots[slot].0,
                        state.add(state_index::<T>(v * width, slot, SLOTS)),
                    );
                }
                if let Some(last) = slots.last() {
                    state_probe = last.0.mul_add(zero, state_probe);
                }
                new[v] = direction(Lanes(g[v]), slots).0;
            }
            for v in 0..$count {
                let old = read(simd, parameters.add(v * width));
                // Decay alone would take an idle weight into the subnormal range.
                let new = match decays {
                    true => {
                        new[v].mul_add(-rate, old.mul_add(shrink, coarsener::<T>()))
                            - coarsener::<T>()
                    }
                    false => new[v].mul_add(-rate, old),
                };
                value_probe = new.mul_add(zero, value_probe);
                write::<S, T>(
                    new.abs().simd_lt(T::INFINITY).select(new, old),
                    parameters.add(v * width),
                );
            }
        }};
    }
    // Vectors of mere padding are passed over.
    let filled = rows.next_multiple_of(width);
    let (run, step) = if filled < stride { (filled, stride) } else { (len, len) };
    let mut start = 0;
    while start < len {
        let (mut first, end) = (start, (start + run).min(len));
        while first + GROUP * width <= end {
            // Stores alone would take the lines back from other cores one at a time.
            for line in 0..if is_shared { GROUP * width / T::LINE } else { 0 } {
                prefetch_to_write(
                    simd,
                    parameters.wrapping_add((first + (line + LOOKAHEAD) * T::LINE).min(len - 1)),
                );
            }
            // SAFETY: the lengths were checked, and the group starts on a line.
            unsafe { update_vectors!(first, GROUP) };
            first += GROUP * width;
        }
        while first < end {
            // SAFETY: the lengths were checked, and a vector never crosses a line.
            unsafe { update_vectors!(first, 1) };
            first += width;
        }
        start += step;
    }
    (value_probe + state_probe).simd_eq(zero).all_true()
}

/// `keep * sum + add * g`, never subnormal.
#[inline(always)]
pub fn running_sum<S: Simd, T: Element>(
    sum: Lanes<S, T>,
    keep: f64,
    g: Lanes<S, T>,
    add: f64,
) -> Lanes<S, T> {
    let coarsener = coarsener::<T>().as_double();
    sum.mul_add(keep, g.mul_add(add, coarsener)) - coarsener
}

/// `keep * mean + (1 - keep) * g²`. Adding the smallest normal number keeps it normal.
#[inline(always)]
pub fn running_square<S: Simd, T: Element>(
    mean: Lanes<S, T>,
    keep: f64,
    g: Lanes<S, T>,
) -> Lanes<S, T> {
    mean.mul_add(keep, (g * (1.0 - keep)).mul_add(g, T::SMALLEST.as_double()))
}
