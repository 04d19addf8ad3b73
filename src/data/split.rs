//! Shuffled, stratified splits of a dataset.

use alloc::vec::Vec;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::{Dataset, TargetView};
use crate::error::{Allowed, Error, Result};
use crate::float::Float;

impl<T: Float> Dataset<'_, T> {
    /// Holds out a random `share` of the samples, and returns `(kept, held_out)`.
    ///
    /// With labels the split is stratified: each class is shared out in proportion, and one with
    /// at least two samples is on both sides.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let data = Dataset::from_slice(&[0.0_f32; 10], 1, &[0, 0, 0, 0, 0, 1, 1, 1, 1, 1])?;
    /// let (train, test) = data.split(0.2, 7)?;
    /// assert_eq!((train.len(), test.len()), (8, 2));
    /// assert_eq!(test.indices().filter(|&index| index < 5).count(), 1);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// `share` is not strictly between 0 and 1, or a side would be empty.
    pub fn split(&self, share: f64, seed: u64) -> Result<(Dataset<'_, T>, Dataset<'_, T>)> {
        self.split_by(share, seed, self.has_labels())
    }

    /// Deals the samples into `count` folds at random, and yields `(rest, fold)` for each. With
    /// labels, each class is spread evenly over the folds.
    ///
    /// # Errors
    /// `count` is below 2 or above the number of samples.
    pub fn folds(
        &self,
        count: usize,
        seed: u64,
    ) -> Result<impl Iterator<Item = (Dataset<'_, T>, Dataset<'_, T>)>> {
        self.folds_by(count, seed, self.has_labels())
    }

    pub(crate) fn has_labels(&self) -> bool {
        matches!(self.targets(), TargetView::Labels(_))
    }

    pub(crate) fn split_by(
        &self,
        share: f64,
        seed: u64,
        stratify: bool,
    ) -> Result<(Dataset<'_, T>, Dataset<'_, T>)> {
        Allowed::Share.check("the held-out share", share)?;
        let (mut kept, mut held, mut seen) = (Vec::new(), Vec::new(), 0);
        for members in self.shuffled(seed, stratify).chunk_by(|one, other| one.0 == other.0) {
            seen += members.len();
            // Rounding the running total keeps many small classes from adding up their errors.
            let due = ((seen as f64 * share + 0.5) as usize).saturating_sub(held.len());
            let (out, rest) = members.split_at(due.max(1).min(members.len() - 1));
            held.extend(out.iter().map(|&(_, sample)| sample));
            kept.extend(rest.iter().map(|&(_, sample)| sample));
        }
        if held.is_empty() {
            let what = if stratify { "a split, in some class," } else { "a split" };
            return Err(Error::TooFewSamples { what, needed: 2, found: 1 });
        }
        Ok((self.select_sorted(kept), self.select_sorted(held)))
    }

    pub(crate) fn folds_by(
        &self,
        count: usize,
        seed: u64,
        stratify: bool,
    ) -> Result<impl Iterator<Item = (Dataset<'_, T>, Dataset<'_, T>)>> {
        if count < 2 {
            return Err(Error::InvalidSetting {
                name: "the number of folds",
                expected: "at least 2",
                value: count as f64,
            });
        }
        if count > self.len() {
            return Err(Error::TooFewSamples {
                what: "cross-validation",
                needed: count,
                found: self.len(),
            });
        }
        // Each sample with its fold. Sorted once, they give sorted sides for every fold.
        let mut dealt = self.shuffled(seed, stratify);
        dealt.iter_mut().zip((0..count).cycle()).for_each(|(sample, fold)| sample.0 = fold);
        dealt.sort_unstable_by_key(|&(_, sample)| sample);
        Ok((0..count).map(move |fold| {
            let (mut rest, mut held) = (Vec::with_capacity(dealt.len()), Vec::new());
            for &(own, sample) in &dealt {
                if own == fold { held.push(sample) } else { rest.push(sample) }
            }
            (self.select(rest), self.select(held))
        }))
    }

    /// The stored samples in random order, each after its class and grouped by it. Unless
    /// `stratify`, all are of class 0.
    fn shuffled(&self, seed: u64, stratify: bool) -> Vec<(usize, u32)> {
        let mut order = Vec::new();
        self.shuffle_into(&mut order, seed);
        let class = |sample| if stratify { self.class(sample as usize) } else { 0 };
        let mut order: Vec<_> = order.into_iter().map(|sample| (class(sample), sample)).collect();
        order.sort_by_key(|&(class, _)| class);
        order
    }

    /// Fills `order` with the stored samples, in an order that depends on `seed` alone.
    pub(crate) fn shuffle_into(&self, order: &mut Vec<u32>, seed: u64) {
        order.clear();
        order.extend(self.indices().map(|sample| sample as u32));
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    }

    fn select_sorted(&self, mut samples: Vec<u32>) -> Dataset<'_, T> {
        samples.sort_unstable();
        self.select(samples)
    }
}
