//! The ranges of the optimisers' settings.

use super::{MAX_SLOTS, Optimizer};
use crate::error::{Allowed, Result, check_size};
use crate::kernel::update::Rule;

pub(crate) fn check_settings(optimizer: &dyn Optimizer) -> Result<()> {
    Allowed::NonNegative.check("the learning rate", optimizer.rate())?;
    Allowed::NonNegative.check("the weight decay", optimizer.decay())?;
    match optimizer.rule(1) {
        Some(Rule::Descent) => Ok(()),
        Some(Rule::Momentum { momentum, .. }) => Allowed::BelowOne.check("the momentum", momentum),
        Some(Rule::Adam { betas, epsilon, .. }) => {
            betas
                .into_iter()
                .try_for_each(|beta| Allowed::BelowOne.check("each of Adam's betas", beta))?;
            Allowed::Positive.check("Adam's epsilon", epsilon)
        }
        Some(Rule::RmsProp { alpha, epsilon }) => {
            Allowed::BelowOne.check("RMSprop's alpha", alpha)?;
            Allowed::Positive.check("RMSprop's epsilon", epsilon)
        }
        None => check_size("optimiser slots", optimizer.slots() as u64, MAX_SLOTS as u64),
    }
}
