//! The update of a layer's weights as one matrix.

use alloc::vec::Vec;

use nalgebra::{DMatrixView, DMatrixViewMut};

use super::orthogonal::OrthogonalScratch;
use super::{Optimizer, Step};
use crate::float::Float;
use crate::kernel::tensor::Tensor;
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
        layout.flat_order().enumerate().for_each(|(at, index)| {
            [own[at], slopes[at]] = factors
                .prepare(weights.values()[index].as_double(), gradient.values()[index].as_double());
            (0..slots).for_each(|slot| {
                memories[slot * count + at] =
                    state[state_index::<T>(index, slot, slots)].as_double()
            });
        });
        let matrix = WeightMatrix {
            weights: DMatrixViewMut::from_slice(own, rows, columns),
            gradient: DMatrixView::from_slice(slopes, rows, columns),
            state: DMatrixViewMut::from_slice(memories, rows, slots * columns),
            is_single: T::pick(true, false),
            scratch: &mut self.orthogonal,
        };
        optimizer.update_matrix(step, matrix);

        if !own.iter().chain(&*memories).all(|&value| T::of(value).is_finite()) {
            return false;
        }
        let values = weights.values_mut();
        layout.flat_order().enumerate().for_each(|(at, index)| {
            values[index] = T::of(own[at]);
            (0..slots).for_each(|slot| {
                state[state_index::<T>(index, slot, slots)] = kept(memories[slot * count + at])
            });
        });
        true
    }
}
