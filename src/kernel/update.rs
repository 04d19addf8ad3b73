//! The built-in optimisers, each as one sweep over parameters, gradients and state.
//!
//! State is interleaved by cache line: a line of parameters has one line for each slot, side by
//! side. Any run of whole lines then has its state in one slice.

use fearless_simd::prelude::*;

use super::element::Element;
use super::vector::{Vector, coarsener, lanes, outlined, prefetch_to_write, read, splat, write};

/// Vectors that a sweep takes at a time.
const GROUP: usize = 8;
/// Lines by which the requests for shared parameters run ahead.
const LOOKAHEAD: usize = 32;

/// A built-in update rule with its constants for one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Descent,
    Momentum {
        momentum: f64,
        nesterov: bool,
    },
    /// `corrections` undo the moments' start from zero: `1 - βᵗ` for each.
    Adam {
        betas: [f64; 2],
        corrections: [f64; 2],
        epsilon: f64,
    },
    RmsProp {
        alpha: f64,
        epsilon: f64,
    },
}

impl Rule {
    #[inline(always)]
    pub fn slots(self) -> usize {
        match self {
            Self::Descent => 0,
            Self::Momentum { .. } | Self::RmsProp { .. } => 1,
            Self::Adam { .. } => 2,
        }
    }
}

/// What surrounds a rule: `g = scale g + l2 w + l1 sign(w)`, then `w = shrink w - rate rule(g)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub rate: f64,
    pub scale: f64,
    pub l1: f64,
    pub l2: f64,
    pub shrink: f64,
}

/// Where slot `slot` of parameter `index` lies in the state.
#[inline(always)]
pub fn state_index<T: Element>(index: usize, slot: usize, slots: usize) -> usize {
    (index / T::LINE * slots + slot) * T::LINE + index % T::LINE
}

/// Whole lines of parameters, with their gradients and their state.
#[derive(Debug)]
pub struct Run<'a, T> {
    pub parameters: &'a mut [T],
    pub gradients: &'a [T],
    pub state: &'a mut [T],
    pub columns: Columns,
    /// Whether other threads have read the parameters.
    pub is_shared: bool,
}

/// The first `len` values of a run are columns. Their vectors of mere padding are passed over.
#[derive(Clone, Copy, Debug, Default)]
pub struct Columns {
    pub len: usize,
    pub rows: usize,
    pub stride: usize,
}

/// Updates the parameters of `run`. Returns false, and keeps the old value, wherever a new
/// one would not be finite.
#[inline(always)]
pub fn update<S: Simd, T: Element>(
    simd: S,
    rule: &Rule,
    terms: &Terms,
    run: &mut Run<'_, T>,
) -> bool {
    // Each arm rebuilds its variant, so that the match in `sweep` folds out of the loop.
    macro_rules! specialise {
        ($($variant:ident $({ $($field:ident),* })?),*) => {
            match rule {
                $(Rule::$variant $({ $($field),* })? => outlined(
                    simd,
                    #[inline(always)]
                    move || sweep(simd, Rule::$variant $({ $($field: *$field),* })?, *terms, run),
                ),)*
            }
        };
    }
    specialise!(
        Descent,
        Momentum { momentum, nesterov },
        Adam { betas, corrections, epsilon },
        RmsProp { alpha, epsilon }
    )
}

#[inline(always)]
fn sweep<S: Simd, T: Element>(
    simd: S,
    rule: Rule,
    terms: Terms,
    Run { parameters, gradients, state, columns, is_shared }: &mut Run<'_, T>,
) -> bool {
    let (len, slots) = (parameters.len(), rule.slots());
    assert!(len.is_multiple_of(T::LINE) && gradients.len() == len && state.len() == len * slots);
    let is_shared = *is_shared;
    let (zero, width) = (splat(simd, T::ZERO), lanes::<S, T>());
    let [scale, l1, l2, shrink] = [terms.scale, terms.l1, terms.l2, terms.shrink].map(T::of);
    let adjusted = scale != T::ONE || l1 != T::ZERO || l2 != T::ZERO;
    let decays = adjusted || shrink != T::ONE;
    let (rate, offset) = match rule {
        // m̂ / (√v̂ + ε), with both corrections moved into the constants.
        Rule::Adam { corrections: [first, second], epsilon, .. } => {
            let root = splat(simd, second).sqrt()[0];
            (T::of(terms.rate * root / first), T::of(epsilon * root))
        }
        Rule::RmsProp { epsilon, .. } => (T::of(terms.rate), T::of(epsilon)),
        _ => (T::of(terms.rate), T::ZERO),
    };
    let (parameters, gradients, state) =
        (parameters.as_mut_ptr(), gradients.as_ptr(), state.as_mut_ptr());
    let slot = |at: usize, slot: usize| {
        // Vectors as wide as a line start on one.
        let at = if width == T::LINE {
            at * slots + slot * width
        } else {
            state_index::<T>(at, slot, slots)
        };
        state.wrapping_add(at)
    };
    macro_rules! gradient {
        ($at:expr) => {{
            let (g, w) = (read(simd, gradients.add($at)), read(simd, parameters.add($at)));
            if adjusted {
                g.mul_add(
                    scale,
                    w.mul_add(l2, w.simd_ne(zero).select(splat(simd, l1).copysign(w), zero)),
                )
            } else {
                g
            }
        }};
    }
    // Anything that is not finite turns these into NaN. An overflowed square counts, since it
    // would halt its parameter silently.
    let (mut value_probe, mut square_probe) = (zero, zero);
    let Columns { len: columns_len, rows, stride } = *columns;
    assert!(rows <= stride && stride.is_multiple_of(T::LINE));
    let has_gaps = columns_len > 0 && rows.next_multiple_of(width) < stride;
    let (mut first, mut gap) = (0, if has_gaps { rows.next_multiple_of(width) } else { len });
    while first < len {
        // The state of a few vectors is moved on before their parameters. That halves the chain of
        // dependent operations, so that the CPU can keep its divider busy.
        let end = (first + GROUP * width).min(gap).min(len);
        if is_shared {
            // A short product leaves lines unclaimed. Stores alone would ask for them one at a time.
            for at in (first..end).step_by(T::LINE) {
                prefetch_to_write(
                    simd,
                    parameters.wrapping_add((at + LOOKAHEAD * T::LINE).min(len - 1)),
                );
            }
        }
        // SAFETY: the lengths were checked, and a vector never crosses a line.
        unsafe {
            for at in (first..end).step_by(width) {
                let g = gradient!(at);
                match rule {
                    Rule::Descent => {}
                    Rule::Momentum { momentum, .. } => {
                        accumulate(simd, slot(at, 0), momentum, g, 1.0)
                    }
                    Rule::Adam { betas: [first, second], .. } => {
                        accumulate(simd, slot(at, 0), first, g, 1.0 - first);
                        accumulate_square(simd, slot(at, 1), second, g);
                    }
                    Rule::RmsProp { alpha, .. } => accumulate_square(simd, slot(at, 0), alpha, g),
                }
            }
            for at in (first..end).step_by(width) {
                let direction = match rule {
                    Rule::Descent => gradient!(at),
                    Rule::Momentum { nesterov: false, .. } => read(simd, slot(at, 0)),
                    Rule::Momentum { momentum, .. } => {
                        read(simd, slot(at, 0)).mul_add(T::of(momentum), gradient!(at))
                    }
                    Rule::Adam { .. } | Rule::RmsProp { .. } => {
                        let square = read(simd, slot(at, slots - 1));
                        square_probe = square.mul_add(zero, square_probe);
                        (if slots == 2 { read(simd, slot(at, 0)) } else { gradient!(at) })
                            / (square.sqrt() + offset)
                    }
                };
                let old = read(simd, parameters.add(at));
                // Decay alone would take an idle weight into the subnormal range.
                let new = match decays {
                    true => {
                        direction.mul_add(-rate, old.mul_add(shrink, coarsener::<T>()))
                            - coarsener::<T>()
                    }
                    false => direction.mul_add(-rate, old),
                };
                value_probe = new.mul_add(zero, value_probe);
                write::<S, T>(new.abs().simd_lt(T::INFINITY).select(new, old), parameters.add(at));
            }
        }
        first = end;
        if end == gap {
            first += stride - rows.next_multiple_of(width);
            gap = if first < columns_len { gap + stride } else { len };
        }
    }
    (value_probe + square_probe).simd_eq(zero).all_true()
}

/// `*slot = keep * *slot + add * g`, never subnormal.
///
/// # Safety
/// A whole vector must be readable and writable at `slot`.
#[inline(always)]
unsafe fn accumulate<S: Simd, T: Element>(
    simd: S,
    slot: *mut T,
    keep: f64,
    g: Vector<S, T>,
    add: f64,
) {
    let added = g.mul_add(T::of(add), coarsener::<T>());
    // SAFETY: the caller's promise.
    unsafe { write::<S, T>(read(simd, slot).mul_add(T::of(keep), added) - coarsener::<T>(), slot) };
}

/// Moves the running mean of `g²` at `slot` on. Adding the smallest normal number keeps it normal.
///
/// # Safety
/// As for [`accumulate`].
#[inline(always)]
unsafe fn accumulate_square<S: Simd, T: Element>(
    simd: S,
    slot: *mut T,
    keep: f64,
    g: Vector<S, T>,
) {
    let added = (g * T::of(1.0 - keep)).mul_add(g, T::SMALLEST);
    // SAFETY: the caller's promise.
    unsafe { write::<S, T>(read(simd, slot).mul_add(T::of(keep), added), slot) };
}
