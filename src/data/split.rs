//! Shuffled, stratified splits of a dataset.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::{Dataset, TargetView};
use crate::error::{Allowed, Error, Result};
use crate::float::{Float, compiled};
use crate::kernel::view::View;

/// Which samples a split must share out evenly.
pub(crate) struct Strata<F> {
    pub by_class: bool,
    /// Whether a stored sample adds anything to the loss.
    pub counts: F,
}

/// Samples that are alike for a split. Those that add nothing to the loss come last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stratum {
    is_idle: bool,
    class: usize,
    rarest_known: Option<usize>,
}

/// The two sides of each fold.
pub(crate) struct Folds<'a, T: Float> {
    data: Dataset<'a, T>,
    /// Each stored sample with its fold. Sorted once, they give sorted sides for every fold.
    dealt: Vec<(u32, usize)>,
    left: Range<usize>,
}

impl<'a, T: Float> Iterator for Folds<'a, T> {
    type Item = (Dataset<'a, T>, Dataset<'a, T>);

    fn next(&mut self) -> Option<Self::Item> {
        let fold = self.left.next()?;
        let (mut rest, mut held) = (Vec::with_capacity(self.dealt.len()), Vec::new());
        for &(sample, own) in &self.dealt {
            if own == fold { held.push(sample) } else { rest.push(sample) }
        }
        Some((self.data.select(rest), self.data.select(held)))
    }
}

impl<'a, T: Float> Dataset<'a, T> {
    /// Holds out a random `share` of the samples, and returns `(kept, held_out)`.
    ///
    /// The split is stratified. Each class of the labels is shared out in proportion, and one with
    /// at least two samples is on both sides. So are the samples that have a weight above 0, and
    /// those that have a target which others miss.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let labels = [0, 0, 0, 0, 0, 1, 1, 1, 1, 1];
    /// let (train, test) = Dataset::from_slice(&[0.0_f32; 10], 1, &labels)?.split(0.2, 7)?;
    /// assert_eq!((train.len(), test.len()), (8, 2));
    /// assert_eq!(test.indices().filter(|&index| index < 5).count(), 1);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// `share` is not strictly between 0 and 1, or a side would have nothing to score.
    pub fn split(&self, share: f64, seed: u64) -> Result<(Self, Self)> {
        self.split_by(share, seed, self.strata())
    }

    /// Deals the samples into `count` folds at random, and yields `(rest, fold)` for each. Each
    /// kind of sample that [`split`](Self::split) shares out is spread evenly over the folds.
    ///
    /// # Errors
    /// `count` is below 2, or above the number of samples that have a weight and a known target.
    pub fn folds(
        &self,
        count: usize,
        seed: u64,
    ) -> Result<impl Iterator<Item = (Self, Self)> + use<'a, T>> {
        self.folds_by(count, seed, self.strata())
    }

    pub(crate) fn has_labels(&self) -> bool {
        matches!(self.targets(), TargetView::Labels(_))
    }

    fn strata(&self) -> Strata<impl Fn(usize) -> bool> {
        let counts = |sample| self.weight(sample) * self.known_share(sample) > 0.0;
        Strata { by_class: self.has_labels(), counts }
    }

    pub(crate) fn split_by(
        &self,
        share: f64,
        seed: u64,
        strata: Strata<impl Fn(usize) -> bool>,
    ) -> Result<(Self, Self)> {
        Allowed::Share.check("the held-out share", share)?;
        let (mut kept, mut held, mut seen) = (Vec::new(), Vec::new(), 0);
        for members in self.shuffled(seed, &strata).chunk_by(|one, other| one.0 == other.0) {
            seen += members.len();
            // Rounding the running total keeps many small classes from adding up their errors.
            let due = ((seen as f64 * share + 0.5) as usize).saturating_sub(held.len());
            let (out, rest) = members.split_at(due.max(1).min(members.len() - 1));
            held.extend(out.iter().map(|&(_, sample)| sample));
            kept.extend(rest.iter().map(|&(_, sample)| sample));
        }
        if !held.iter().any(|&sample| (strata.counts)(sample as usize)) {
            let what = if strata.by_class { "a split, in some class," } else { "a split" };
            let found = kept.iter().any(|&sample| (strata.counts)(sample as usize)).into();
            return Err(Error::TooFewSamples { what, needed: 2, found });
        }
        Ok((self.select_sorted(kept), self.select_sorted(held)))
    }

    pub(crate) fn folds_by<F: Fn(usize) -> bool>(
        &self,
        count: usize,
        seed: u64,
        strata: Strata<F>,
    ) -> Result<Folds<'a, T>> {
        if count < 2 {
            return Err(Error::InvalidSetting {
                name: "the number of folds",
                expected: "at least 2",
                value: count as f64,
            });
        }
        let shuffled = self.shuffled(seed, &strata);
        let found = shuffled.partition_point(|(stratum, _)| !stratum.is_idle);
        if count > found {
            return Err(Error::TooFewSamples { what: "cross-validation", needed: count, found });
        }
        let mut dealt: Vec<_> =
            shuffled.into_iter().map(|(_, sample)| sample).zip((0..count).cycle()).collect();
        dealt.sort_unstable();
        Ok(Folds { data: self.select(Vec::new()), dealt, left: 0..count })
    }

    /// The stored samples in random order, grouped by stratum.
    fn shuffled(&self, seed: u64, strata: &Strata<impl Fn(usize) -> bool>) -> Vec<(Stratum, u32)> {
        compiled!(|data: &Dataset<'_, T>,
                   seed: u64,
                   strata: Strata<&dyn Fn(usize) -> bool>|
         -> Vec<(Stratum, u32)> { data.shuffle_strata(seed, strata) })(
            self,
            seed,
            Strata { by_class: strata.by_class, counts: &strata.counts },
        )
    }

    fn shuffle_strata(
        &self,
        seed: u64,
        strata: Strata<&dyn Fn(usize) -> bool>,
    ) -> Vec<(Stratum, u32)> {
        let (mut order, rarest_known) = (Vec::new(), self.rarest_known());
        self.shuffle_into(&mut order, seed);
        let stratum = |sample| match (strata.counts)(sample) {
            true => Stratum {
                is_idle: false,
                class: if strata.by_class { self.class(sample) } else { 0 },
                rarest_known: rarest_known(sample),
            },
            false => Stratum { is_idle: true, class: 0, rarest_known: None },
        };
        let mut order: Vec<_> =
            order.into_iter().map(|sample| (stratum(sample as usize), sample)).collect();
        order.sort_by_key(|&(stratum, _)| stratum);
        order
    }

    /// For each sample, which of its known targets the fewest other samples have.
    fn rarest_known(&self) -> impl Fn(usize) -> Option<usize> {
        let targets = match self.targets() {
            TargetView::Values(view) if self.has_missing() => view,
            _ => View::of_slice(&[], 0, 0),
        };
        let known = move |sample| {
            (0..targets.rows()).filter(move |&row| targets.get(row, sample).is_finite())
        };
        let mut counts = vec![0_usize; targets.rows()];
        let weighty = self.indices().filter(|&sample| self.weight(sample) > 0.0);
        weighty.flat_map(known).for_each(|row| counts[row] += 1);
        move |sample| known(sample).min_by_key(|&row| counts[row])
    }

    /// Fills `order` with the stored samples, in an order that depends on `seed` alone.
    pub(crate) fn shuffle_into(&self, order: &mut Vec<u32>, seed: u64) {
        order.clear();
        order.extend(self.indices().map(|sample| sample as u32));
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    }

    fn select_sorted(&self, mut samples: Vec<u32>) -> Self {
        sort(&mut samples);
        self.select(samples)
    }
}

/// Not generic, so that a debug build of the caller finds it optimised.
fn sort(samples: &mut [u32]) {
    samples.sort_unstable();
}
