//! The built-in optimisers, each as one sweep over parameters, gradients and state.
//!
//! State is interleaved by cache line: a line of parameters has one line for each slot, side by
//! side. Any run of whole lines then has its state in one slice.

use fearless_simd::prelude::*;

use super::element::Element;
use super::vector::{Vector, flush, lanes, outlined, read, splat, write};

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
#[derive(Clone, Copy, Debug)]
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

/// Updates whole lines of `parameters`. Returns false, and keeps the old value, wherever a new
/// one would not be finite.
#[inline(always)]
pub fn update<S: Simd, T: Element>(
    simd: S,
    rule: &Rule,
    terms: &Terms,
    parameters: &mut [T],
    gradients: &[T],
    state: &mut [T],
) -> bool {
    // Each arm rebuilds its variant, so that the match in `sweep` folds out of the loop.
    macro_rules! specialise {
        ($($variant:ident $({ $($field:ident),* })?),*) => {
            match *rule {
                $(Rule::$variant $({ $($field),* })? => outlined(
                    simd,
                    #[inline(always)]
                    move || sweep(simd, Rule::$variant $({ $($field),* })?, *terms, parameters, gradients, state),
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
    parameters: &mut [T],
    gradients: &[T],
    state: &mut [T],
) -> bool {
    let (len, slots) = (parameters.len(), rule.slots());
    assert!(len.is_multiple_of(T::LINE) && gradients.len() == len && state.len() == len * slots);
    let zero = splat(simd, T::ZERO);
    let [scale, l1, l2, shrink] = [terms.scale, terms.l1, terms.l2, terms.shrink].map(T::of);
    let adjusted = scale != T::ONE || l1 != T::ZERO || l2 != T::ZERO;
    // Squares of gradients below this would be flushed anyway, after a slow subnormal product.
    let squarable = T::of(T::pick(3e-16, 1e-146));
    let (rate, offset) = match rule {
        // m̂ / (√v̂ + ε), with both corrections moved into the constants.
        Rule::Adam { corrections: [first, second], epsilon, .. } => {
            let root = num_traits::Float::sqrt(second);
            (T::of(terms.rate * root / first), T::of(epsilon * root))
        }
        Rule::RmsProp { epsilon, .. } => (T::of(terms.rate), T::of(epsilon)),
        _ => (T::of(terms.rate), T::ZERO),
    };
    let mut sound = zero.is_finite();
    for vector in 0..len / lanes::<S, T>() {
        let at = vector * lanes::<S, T>();
        // SAFETY: the lengths were checked, and a vector never crosses a line.
        unsafe {
            let slot = state.as_mut_ptr().add(state_index::<T>(at, 0, slots).min(state.len()));
            let (old, mut g) =
                (read(simd, parameters.as_ptr().add(at)), read(simd, gradients.as_ptr().add(at)));
            if adjusted {
                let lasso = old.simd_eq(zero).select(zero, splat(simd, l1).copysign(old));
                g = g.mul_add(scale, old.mul_add(l2, lasso));
            }
            // An overflowed square would halt its parameter silently, so it counts as divergence.
            let mut square = zero;
            let direction = match rule {
                Rule::Descent => g,
                Rule::Momentum { momentum, nesterov } => {
                    let velocity = flush(read(simd, slot).mul_add(T::of(momentum), g), T::TINY);
                    write::<S, T>(velocity, slot);
                    if nesterov { velocity.mul_add(T::of(momentum), g) } else { velocity }
                }
                Rule::Adam { betas: [first, second], .. } => {
                    let mean = flush(
                        read(simd, slot).mul_add(T::of(first), g * T::of(1.0 - first)),
                        T::TINY,
                    );
                    write::<S, T>(mean, slot);
                    square = mean_square(simd, flush(g, squarable), second, slot.add(T::LINE));
                    mean / (square.sqrt() + offset)
                }
                Rule::RmsProp { alpha, .. } => {
                    square = mean_square(simd, flush(g, squarable), alpha, slot);
                    g / (square.sqrt() + offset)
                }
            };
            let mut new = direction.mul_add(-rate, old * shrink);
            if adjusted || shrink != T::ONE {
                // Decay alone would take an idle weight into the subnormal range.
                new = flush(new, T::TINY);
            }
            let finite = square.mul_add(zero, new).is_finite();
            sound &= finite;
            write::<S, T>(finite.select(new, old), parameters.as_mut_ptr().add(at));
        }
    }
    sound.all_true()
}

/// Moves the running mean of `g²` at `slot` on by one step, and returns it.
///
/// # Safety
/// A whole vector must be readable and writable at `slot`.
#[inline(always)]
unsafe fn mean_square<S: Simd, T: Element>(
    simd: S,
    g: Vector<S, T>,
    alpha: f64,
    slot: *mut T,
) -> Vector<S, T> {
    // SAFETY: the caller's promise.
    unsafe {
        let square = read(simd, slot).mul_add(T::of(alpha), g * T::of(1.0 - alpha) * g);
        let square = square.simd_lt(T::TINY).select(splat(simd, T::ZERO), square);
        write::<S, T>(square, slot);
        square
    }
}
