//! The settings that each kind of call cannot honour. None is ever passed over in silence.

use super::settings::{ClassWeights, Settings, Validation};
use crate::error::{Conflict, Result, Setting};
use crate::float::Float;
use crate::network::Network;

/// A call that runs one epoch of a loop which the caller drives.
#[derive(Clone, Copy)]
pub(super) enum Call {
    PartialFit,
    Step {
        samples: usize,
    },
    Gradient {
        samples: usize,
    },
    /// The settings for samples have been honoured if the trainer made the gradient.
    Apply {
        follows_gradient: bool,
    },
}

impl Call {
    #[inline]
    pub fn name(self) -> &'static str {
        match self {
            Self::PartialFit => "`partial_fit`",
            Self::Step { .. } => "`step`",
            Self::Gradient { .. } => "`gradient`",
            Self::Apply { .. } => "`apply`",
        }
    }
}

/// What a call's refusals depend on, beside the settings.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    pub finished_epochs: usize,
    /// Whether `fit` began the run, and so has honoured the settings for its epochs.
    pub follows_fit: bool,
    pub has_callbacks: bool,
}

macro_rules! refuse {
    ($call:expr; $($applies:expr => $setting:ident, $remedy:expr;)*) => {{
        $(if $applies {
            return Err(Conflict::Setting { call: $call, setting: Setting::$setting, remedy: $remedy }.into());
        })*
    }};
}

impl<T: Float> Settings<'_, T> {
    /// For Levenberg-Marquardt and L-BFGS, which go by `method`.
    pub(super) fn check_full_batch(&self, method: &'static str) -> Result<()> {
        const DESCENT: &str = "leave it out, or use an optimiser such as Adam";
        refuse! { method;
            self.batch_size.is_some() => BatchSize, DESCENT;
            self.shuffle.is_some() => Shuffle, DESCENT;
            !self.schedule.is_constant() => Schedule, DESCENT;
            self.clip_norm.is_some() => ClipNorm, DESCENT;
            self.averaging.is_some() => AverageWeights, DESCENT;
            self.penalties[0] > 0.0 => L1, "it is not smooth, so use `l2`";
        }
        Ok(())
    }

    pub(super) fn check_call(
        &self,
        call: Call,
        network: &Network<T>,
        at: Circumstances,
    ) -> Result<()> {
        const SCALINGS: &str =
            "one batch may not stand for all the data, so call `fit_scalings` first";
        const OWN_LOOP: &str = "use `fit`, or do that in your own loop";
        let (name, is_shard) = (call.name(), matches!(call, Call::PartialFit));
        let is_spent = self.epochs.is_some_and(|epochs| at.finished_epochs >= epochs);
        let validates = matches!(self.validation, Validation::Data(_));
        refuse! { name;
            self.scale_inputs && network.input_scaling().is_none() => ScaleInputs, SCALINGS;
            self.scale_targets && network.output_scaling().is_none() => ScaleTargets, SCALINGS;
            self.patience.is_some() => EarlyStopping, OWN_LOOP;
            matches!(self.validation, Validation::Split(_)) => ValidationSplit, "use `fit`, or give `partial_fit` validation data";
            validates && !is_shard => Validation, "use `fit` or `partial_fit`";
            matches!(self.class_weights, ClassWeights::Balanced) => BalanceClasses, "it does not see all the data, so give `class_weights`";
            matches!((call, &self.class_weights), (Call::Apply { follows_gradient: false }, ClassWeights::Given(_))) => ClassWeights, "it sees no samples, so weigh the gradients";
            self.schedule.needs_losses() && !validates => Schedule, "the noise between batches would pass for a plateau, so use a cosine, or `partial_fit` with validation data";
            self.schedule.needs_length() && self.epochs.is_none() => Schedule, "a cosine needs `epochs` set to the number of calls";
            self.schedule.needs_length() && is_spent => Schedule, "the cosine has run out, so raise `epochs`";
        }
        if at.follows_fit && !is_shard {
            return Ok(());
        }
        let overfills = |size| match call {
            Call::PartialFit => false,
            Call::Step { samples } | Call::Gradient { samples } => samples > size,
            Call::Apply { follows_gradient } => !follows_gradient,
        };
        refuse! { name;
            is_spent => Epochs, "each call counts as an epoch, so raise the limit or leave it out";
            self.batch_size.is_some_and(overfills) => BatchSize, "it takes one step on all that it is given, so use `partial_fit`";
            self.shuffle == Some(true) && !is_shard => Shuffle, "use `partial_fit`";
            self.time_budget.is_some() => TimeBudget, OWN_LOOP;
            at.has_callbacks => OnEpoch, OWN_LOOP;
        }
        Ok(())
    }
}
