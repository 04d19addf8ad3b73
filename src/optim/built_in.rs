//! The built-in optimisers. Their formulas are in the kernel.

use super::{Optimizer, Step};
use crate::kernel::dispatch::Compiled;
use crate::kernel::element::Element;
use crate::kernel::update::{Columns, Rule, Run, Terms};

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
        if self.momentum == 0.0 {
            Rule::Descent
        } else {
            Rule::Momentum { momentum: self.momentum, nesterov: self.nesterov }
        }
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
                Rule::Adam { betas: self.betas, corrections: self.betas.map(|beta| 1.0 - power(beta, step)), epsilon: self.epsilon }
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
        Rule::RmsProp { alpha: self.alpha, epsilon: self.epsilon }
    }
}

macro_rules! optimizers {
    ($($kind:ident $(with $decay:ident)?),*) => {$(
        impl Optimizer for $kind {
            fn rate(&self) -> f64 {
                self.rate
            }
            fn update(&self, step: Step, parameter: f64, gradient: f64, state: &mut [f64]) -> f64 {
                update_one(self.rule_at(step.number), step.rate, parameter, gradient, state)
            }
            fn slots(&self) -> usize {
                self.rule_at(1).slots()
            }
            $(fn decay(&self) -> f64 {
                self.$decay
            })?
            fn rule(&self, step: u64) -> Option<Rule> {
                Some(self.rule_at(step))
            }
        }
    )*};
}

optimizers!(Sgd with decay, Adam, AdamW with decay, RmsProp with decay);

/// Runs the kernel on a line that holds one parameter. NaN if the state is too short or the
/// update overflows.
fn update_one(rule: Rule, rate: f64, parameter: f64, gradient: f64, state: &mut [f64]) -> f64 {
    const LINE: usize = <f64 as Element>::LINE;
    let Some(state) = state.get_mut(..rule.slots()) else { return f64::NAN };
    let (mut parameters, mut lines) = ([parameter; LINE], [[0.0; LINE]; 2]);
    lines.iter_mut().zip(&*state).for_each(|(line, &value)| line.fill(value));
    let terms = Terms { rate, scale: 1.0, l1: 0.0, l2: 0.0, shrink: 1.0 };
    let run = &mut Run {
        is_shared: false,
        parameters: &mut parameters,
        gradients: &[gradient; LINE],
        state: lines[..state.len()].as_flattened_mut(),
        columns: Columns::default(),
    };
    let sound = f64::kernel().update(&rule, &terms, run);
    state.iter_mut().zip(lines).for_each(|(value, line)| *value = line[0]);
    if sound { parameters[0] } else { f64::NAN }
}
