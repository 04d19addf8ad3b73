//! The update of a layer's weights as one matrix.

use alloc::vec::Vec;
use core::ops::Range;

use nalgebra::{DMatrixView, DMatrixViewMut};

use super::orthogonal::OrthogonalScratch;
use super::{Optimizer, Step};
use crate::float::Float;
use crate::kernel::tensor::{Layout, Tensor};
use crate::kernel::update::{Factors, kept, state_index};

/// What [`Optimizer::update_matrix`] works on. Each matrix has a row for each output.
#[derive(Debug)]
pub struct WeightMatrix<'a> {
    /// After any weight decay.
    pub weights: DMatrixViewMut<'a, f64>,
    /// After any clipping, and with any penalties.
    pub gradient: DMatrixView<'a, f64>,
    /// A matrix like the weights for each of the optimiser's slots, side by side. They start at zero.
    pub state: DMatrixViewMut<'a, f64>,
    /// Whether the network is in `f32`, so that a built-in need not compute in more.
    pub(super) is_single: bool,
    pub(super) scratch: &'a mut OrthogonalScratch,
}

/// One thread's room for a [`WeightMatrix`].
#[derive(Debug, Default)]
pub(crate) struct MatrixScratch {
    /// The weights, their gradient and their state.
    doubles: Vec<f64>,
    orthogonal: OrthogonalScratch,
}

impl MatrixScratch {
    /// Returns false, and changes nothing, if a new value is not finite.
    pub(super) fn update<T: Float>(
        &mut self,
        (optimizer, step, factors): (&dyn Optimizer, Step, &Factors),
        weights: &mut Tensor<T>,
        gradient: &Tensor<T>,
        state: &mut [T],
    ) -> bool {
        let (layout, slots) = (*weights.layout(), optimizer.slots());
        let (rows, columns, count) = (layout.rows, layout.columns, layout.count());
        self.doubles.resize((2 + slots) * count, 0.0);
        let (own, rest) = self.doubles.split_at_mut(count);
        let (slopes, memories) = rest.split_at_mut(count);
        for (stored, flat) in runs::<T>(layout) {
            let (values, given) =
                (&weights.values()[stored.clone()], &gradient.values()[stored.clone()]);
            let doubles = own[flat.clone()].iter_mut().zip(&mut slopes[flat.clone()]);
            for ((own, slope), (value, given)) in doubles.zip(values.iter().zip(given)) {
                [*own, *slope] = factors.prepare(value.as_double(), given.as_double());
            }
            for slot in 0..slots {
                let state = &state[state_index::<T>(stored.start, slot, slots)..];
                let memories = &mut memories[slot * count..][flat.clone()];
                memories.iter_mut().zip(state).for_each(|(own, value)| *own = value.as_double());
            }
        }
        let matrix = WeightMatrix {
            weights: DMatrixViewMut::from_slice(own, rows, columns),
            gradient: DMatrixView::from_slice(slopes, rows, columns),
            state: DMatrixViewMut::from_slice(memories, rows, slots * columns),
            is_single: T::pick(true, false),
            scratch: &mut self.orthogonal,
        };
        optimizer.update_matrix(step, matrix);

        // Without a branch for each value, the check runs on vectors.
        let are_finite =
            |values: &[f64]| values.iter().fold(true, |all, &value| all & T::of(value).is_finite());
        if !are_finite(own) || !are_finite(memories) {
            return false;
        }
        let values = weights.values_mut();
        for (stored, flat) in runs::<T>(layout) {
            let pairs = values[stored.clone()].iter_mut().zip(&own[flat.clone()]);
            pairs.for_each(|(value, &own)| *value = T::of(own));
            for slot in 0..slots {
                let state = &mut state[state_index::<T>(stored.start, slot, slots)..];
                let memories = &memories[slot * count..][flat.clone()];
                state.iter_mut().zip(memories).for_each(|(value, &own)| *value = kept(own));
            }
        }
        true
    }
}

/// The runs of values that are neighbours in a tensor, in its state and in a plain matrix: where each
/// is stored, and where it lies in that matrix.
fn runs<T: Float>(layout: Layout) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let longest = if layout.transposed { 1 } else { T::LINE };
    let (mut row, mut column) = (0, 0);
    core::iter::from_fn(move || {
        let (stored, flat) = (layout.index(row, column), column * layout.rows + row);
        let len = longest.min(layout.rows - row);
        (row, column) = if row + len < layout.rows { (row + len, column) } else { (0, column + 1) };
        (flat < layout.count()).then_some((stored..stored + len, flat..flat + len))
    })
}
