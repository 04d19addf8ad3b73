//! All that follows from the definitions of the built-in losses.

use super::built_in::*;
use super::{Loss, Reads, Reduction};
use crate::data::PROBABILITY_SLACK;
use crate::error::Result;
use crate::kernel::dispatch::{Compiled, Kernel};
use crate::kernel::element::Element;
use crate::kernel::level::at_level;
use crate::kernel::matrix::Matrix;
use crate::kernel::score::Scoring;

macro_rules! losses {
    ($($kind:ident),*; $($alias:ident = $same:expr),*) => {
        /// A built-in loss with its settings.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[allow(missing_docs, reason = "it is not exported")]
        pub enum Formula {
            $($kind($kind)),*
        }

        impl Formula {
            #[inline]
            pub(crate) fn traits(self) -> Traits {
                match self {
                    $(Self::$kind(loss) => loss.traits(),)*
                }
            }

            #[inline]
            fn check_settings(self) -> Result<()> {
                match self {
                    $(Self::$kind(loss) => loss.check_settings(),)*
                }
            }

            pub(crate) fn score<T: Element>(&self, kernel: Kernel<T>, scoring: Scoring<'_, T>) {
                match *self {
                    $(Self::$kind(loss) => at_level!(kernel.level(), |simd| loss.score(simd, scoring)),)*
                }
            }
        }

        $(implement!($kind, |loss| Formula::$kind(loss));)*
        $(implement!($alias, |_loss| Formula::Smoothed($same));)*
    };
}

macro_rules! implement {
    ($kind:ident, |$loss:ident| $formula:expr) => {
        #[doc(hidden)]
        impl From<$kind> for Formula {
            fn from($loss: $kind) -> Self {
                $formula
            }
        }

        impl Loss for $kind {
            fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
                Formula::from(*self).score_one(outputs, targets, None)
            }
            fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
                Formula::from(*self).score_one(outputs, targets, Some(gradient));
            }
            fn reads(&self) -> Reads {
                Formula::from(*self).traits().reads
            }
            fn reduction(&self) -> Reduction {
                Formula::from(*self).traits().reduction
            }
            fn target_width(&self, outputs: usize) -> usize {
                outputs / Formula::from(*self).traits().outputs_per_target
            }
            fn allows_target_scaling(&self) -> bool {
                Formula::from(*self).traits().targets.is_none()
            }
            fn check(&self) -> Result<()> {
                Formula::from(*self).check_settings()
            }
            fn formula(&self) -> Option<Formula> {
                Some(Formula::from(*self))
            }
        }
    };
}

losses!(
    SumSquaredResiduals, MeanSquaredError, MeanAbsoluteError, Quantile, Huber, Poisson, GaussianNll, Smoothed;
    CrossEntropy = CrossEntropy.smoothed(0.0), BinaryCrossEntropy = BinaryCrossEntropy.smoothed(0.0)
);

impl Formula {
    fn score_one(self, outputs: &[f64], targets: &[f64], gradient: Option<&mut [f64]>) -> f64 {
        let Traits { reads, outputs_per_target, targets: range, .. } = self.traits();
        let fits = !targets.is_empty()
            && outputs.len() == targets.len() * outputs_per_target
            && gradient.as_ref().is_none_or(|gradient| gradient.len() == outputs.len())
            && range.is_none_or(|(highest, _)| {
                targets.iter().all(|&target| !(target < 0.0 || target > highest))
            })
            && (reads != Reads::SoftmaxLogits
                || (targets.iter().sum::<f64>() - 1.0).abs() <= PROBABILITY_SLACK);
        if !fits || self.check_settings().is_err() {
            gradient.into_iter().for_each(|gradient| gradient.fill(f64::NAN));
            return f64::NAN;
        }
        let [outputs, targets, mut gradients] = [outputs, targets, outputs].map(|values| {
            let mut column = Matrix::zeros(values.len(), 1);
            column.column_mut(0).copy_from_slice(values);
            column
        });
        let mut loss = [1.0];
        let scoring = Scoring {
            outputs: outputs.panel(),
            targets: targets.panel(),
            losses: &mut loss,
            gradients: gradients.panel_mut(),
        };
        self.score(f64::kernel(), scoring);
        gradient.into_iter().for_each(|gradient| gradient.copy_from_slice(gradients.column(0)));
        loss[0]
    }
}
