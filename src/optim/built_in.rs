//! The built-in optimisers, each beside its formula.

use fearless_simd::Simd;
use nalgebra::ComplexField;

use super::{Optimizer, Step};
use crate::error::{Allowed, Result};
use crate::kernel::dispatch::{Compiled, Kernel};
use crate::kernel::element::Element;
use crate::kernel::level::at_level;
use crate::kernel::update::{Factors, Update, running_square, running_sum, update};

/// Defines a sweep by how the gradient `g` changes the state, and by the direction that follows from both.
macro_rules! rule {
    ($simd:ident, $run:ident, |$g:ident, $state:pat_param| $new_state:expr, $direction:expr) => {{
        #[allow(unused_variables, reason = "each formula needs only some of its operands")]
        update(
            $simd,
            $run,
            #[inline(always)]
            |$g, $state| $new_state,
            #[inline(always)]
            |$g, $state| $direction,
        )
    }};
}

/// Gradient descent: `w -= rate * g`.
///
/// With momentum, `v = momentum * v + g` takes the place of `g`. With Nesterov's form as well,
/// `g + momentum * v` does.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Sgd {
    rate: f64,
    momentum: f64,
    nesterov: bool,
    decay: f64,
}

impl Sgd {
    /// Plain descent at the learning rate `rate`.
    pub const fn new(rate: f64) -> Self {
        Self { rate, momentum: 0.0, nesterov: false, decay: 0.0 }
    }

    /// Adds momentum, at least 0 and below 1. A usual value is 0.9.
    pub const fn momentum(self, momentum: f64) -> Self {
        Self { momentum, nesterov: false, ..self }
    }

    /// Adds momentum in Nesterov's form.
    pub const fn nesterov(self, momentum: f64) -> Self {
        Self { momentum, nesterov: true, ..self }
    }

    /// Adds [decoupled weight decay](Optimizer::decay). PyTorch's option of this name is not
    /// decoupled: for that, use [`Trainer::l2`](crate::Trainer::l2).
    pub const fn weight_decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    fn rule_at(&self, _step: u64) -> Rule {
        Rule::Sgd(*self)
    }

    fn slot_count(&self) -> usize {
        usize::from(self.momentum != 0.0)
    }

    fn check_ranges(&self) -> Result<()> {
        Allowed::BelowOne.check("the momentum", self.momentum)
    }

    #[inline(always)]
    fn sweep<S: Simd, T: Element>(self, simd: S, run: &mut Update<'_, T>) -> bool {
        let Self { momentum, nesterov, .. } = self;
        if momentum == 0.0 {
            return rule!(simd, run, |g, []| [], g);
        }
        rule!(
            simd,
            run,
            |g, [v]| [running_sum(v, momentum, g, 1.0)],
            if nesterov { v.mul_add(momentum, g) } else { v }
        )
    }
}

/// Adam (Kingma and Ba, 2015), the usual first choice.
///
/// At step `t`: `m = β₁ m + (1 - β₁) g`, `v = β₂ v + (1 - β₂) g²`, and
/// `w -= rate * (m / (1 - β₁ᵗ)) / (sqrt(v / (1 - β₂ᵗ)) + epsilon)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Adam {
    rate: f64,
    betas: [f64; 2],
    epsilon: f64,
}

/// [`Adam`] with [decoupled weight decay](Optimizer::decay) (Loshchilov and Hutter, 2019).
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct AdamW {
    rate: f64,
    betas: [f64; 2],
    epsilon: f64,
    decay: f64,
}

impl Adam {
    /// With betas 0.9 and 0.999, and epsilon 1e-8. A usual rate is 1e-3.
    pub const fn new(rate: f64) -> Self {
        Self { rate, betas: [0.9, 0.999], epsilon: 1e-8 }
    }
}

impl AdamW {
    /// With the defaults of [`Adam`], and a decay of 0.01.
    pub const fn new(rate: f64) -> Self {
        let Adam { betas, epsilon, .. } = Adam::new(rate);
        Self { rate, betas, epsilon, decay: 0.01 }
    }

    /// Sets the decay. Unlike PyTorch's, it leaves biases and normalisations alone.
    pub const fn weight_decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }
}

macro_rules! adam_like {
    ($($kind:ident),*) => {$(
        impl $kind {
            /// Sets how slowly the two moments forget. Each is at least 0 and below 1.
            pub const fn betas(self, first: f64, second: f64) -> Self {
                Self { betas: [first, second], ..self }
            }

            /// Sets the positive number that keeps the divisor away from zero.
            pub const fn epsilon(self, epsilon: f64) -> Self {
                Self { epsilon, ..self }
            }

            fn rule_at(&self, step: u64) -> Rule {
                Rule::Adam(AdamStep::new(self.betas, self.epsilon, step))
            }

            fn slot_count(&self) -> usize {
                2
            }

            fn check_ranges(&self) -> Result<()> {
                self.betas.into_iter().try_for_each(|beta| Allowed::BelowOne.check("each of Adam's betas", beta))?;
                Allowed::Positive.check("Adam's epsilon", self.epsilon)
            }
        }

        /// At the rate 1e-3.
        impl Default for $kind {
            fn default() -> Self {
                Self::new(1e-3)
            }
        }
    )*};
}

adam_like!(Adam, AdamW);

/// Adam at one step, with both corrections for the moments' start from zero moved into constants.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    betas: [f64; 2],
    /// What the rate is multiplied by.
    boost: f64,
    epsilon: f64,
}

impl AdamStep {
    fn new(betas: [f64; 2], epsilon: f64, step: u64) -> Self {
        let [first, second] = betas.map(|beta| 1.0 - power(beta, step));
        let root = ComplexField::sqrt(second);
        Self { betas, boost: root / first, epsilon: epsilon * root }
    }

    #[inline(always)]
    fn sweep<S: Simd, T: Element>(self, simd: S, run: &mut Update<'_, T>) -> bool {
        let Self { betas: [first, second], epsilon, .. } = self;
        rule!(
            simd,
            run,
            |g, [m, v]| [running_sum(m, first, g, 1.0 - first), running_square(v, second, g)],
            m / (v.sqrt() + epsilon)
        )
    }
}

/// `baseⁿ` by squaring, which is several times quicker than `powf`. Below e⁻⁴⁰ it is zero.
fn power(mut base: f64, mut n: u64) -> f64 {
    if n as f64 * (1.0 - base) > 40.0 {
        return 0.0;
    }
    let mut result = 1.0;
    while n > 0 {
        result *= if n % 2 == 1 { base } else { 1.0 };
        (base, n) = (base * base, n / 2);
    }
    result
}

/// RMSprop: `v = alpha * v + (1 - alpha) g²` and `w -= rate * g / (sqrt(v) + epsilon)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct RmsProp {
    rate: f64,
    alpha: f64,
    epsilon: f64,
    decay: f64,
}

impl RmsProp {
    /// With alpha 0.99 and epsilon 1e-8.
    pub const fn new(rate: f64) -> Self {
        Self { rate, alpha: 0.99, epsilon: 1e-8, decay: 0.0 }
    }

    /// Sets how slowly the mean square forgets, at least 0 and below 1.
    pub const fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// Sets the positive number that keeps the divisor away from zero.
    pub const fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// Adds [decoupled weight decay](Optimizer::decay). PyTorch's option of this name is not
    /// decoupled: for that, use [`Trainer::l2`](crate::Trainer::l2).
    pub const fn weight_decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    fn rule_at(&self, _step: u64) -> Rule {
        Rule::RmsProp(*self)
    }

    fn slot_count(&self) -> usize {
        1
    }

    fn check_ranges(&self) -> Result<()> {
        Allowed::BelowOne.check("RMSprop's alpha", self.alpha)?;
        Allowed::Positive.check("RMSprop's epsilon", self.epsilon)
    }

    #[inline(always)]
    fn sweep<S: Simd, T: Element>(self, simd: S, run: &mut Update<'_, T>) -> bool {
        rule!(simd, run, |g, [v]| [running_square(v, self.alpha, g)], g / (v.sqrt() + self.epsilon))
    }
}

/// A built-in optimiser with its constants for one step.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Sgd(Sgd),
    Adam(AdamStep),
    RmsProp(RmsProp),
}

impl Rule {
    /// The rate that its sweep takes, for this learning rate.
    pub(super) fn rate(&self, rate: f64) -> f64 {
        if let Self::Adam(adam) = self { rate * adam.boost } else { rate }
    }

    /// Returns false if a new value was not finite. That parameter keeps its old one.
    pub(super) fn sweep<T: Element>(&self, kernel: Kernel<T>, run: &mut Update<'_, T>) -> bool {
        match self {
            Self::Sgd(rule) => at_level!(kernel.level(), |simd| rule.sweep(simd, run)),
            Self::Adam(rule) => at_level!(kernel.level(), |simd| rule.sweep(simd, run)),
            Self::RmsProp(rule) => at_level!(kernel.level(), |simd| rule.sweep(simd, run)),
        }
    }

    /// Sweeps a line that holds one parameter. NaN if the update overflows.
    fn update_one(&self, rate: f64, parameter: f64, gradient: f64, state: &mut [f64]) -> f64 {
        const LINE: usize = <f64 as Element>::LINE;
        let (mut parameters, mut lines) = ([parameter; LINE], [[0.0; LINE]; 2]);
        lines.iter_mut().zip(&*state).for_each(|(line, &value)| line.fill(value));
        let run = &mut Update {
            parameters: &mut parameters,
            gradients: &[gradient; LINE],
            state: lines[..state.len()].as_flattened_mut(),
            rows: LINE,
            stride: LINE,
            factors: &Factors { rate: self.rate(rate), scale: 1.0, l1: 0.0, l2: 0.0, shrink: 1.0 },
            is_shared: false,
        };
        let is_sound = self.sweep(f64::kernel(), run);
        state.iter_mut().zip(lines).for_each(|(value, line)| *value = line[0]);
        if is_sound { parameters[0] } else { f64::NAN }
    }
}

macro_rules! optimizers {
    ($($kind:ident $(with $decay:ident)?),*) => {$(
        impl Optimizer for $kind {
            fn rate(&self) -> f64 {
                self.rate
            }
            fn update(&self, step: Step, parameter: f64, gradient: f64, state: &mut [f64]) -> f64 {
                match state.get_mut(..self.slot_count()).filter(|_| self.check_ranges().is_ok()) {
                    Some(state) => self.rule_at(step.number).update_one(step.rate, parameter, gradient, state),
                    None => f64::NAN,
                }
            }
            fn slots(&self) -> usize {
                self.slot_count()
            }
            $(fn decay(&self) -> f64 {
                self.$decay
            })?
            fn check(&self) -> Result<()> {
                self.check_ranges()
            }
            fn rule(&self, step: u64) -> Option<Rule> {
                Some(self.rule_at(step))
            }
        }
    )*};
}

optimizers!(Sgd with decay, Adam, AdamW with decay, RmsProp with decay);
