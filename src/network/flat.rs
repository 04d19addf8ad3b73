//! Between a layer's padded buffer and plain values in the public order.

use alloc::vec;

use nalgebra::DVector;

use crate::data::{Samples, copy_columns};
use crate::error::{Result, check_finite, check_length};
use crate::float::Float;
use crate::kernel::parameters::Parameters;
use crate::kernel::view::View;

impl<T: Float> Parameters<T> {
    /// `weights` must be outputs by inputs.
    pub(super) fn copy_weights<S: Float>(&mut self, weights: View<'_, S>) {
        let (layout, values) = self.split_mut();
        let stored = if layout.transposed { weights.transposed() } else { weights };
        copy_columns(stored, values, layout.stride());
    }

    /// Fills the front of `flat`, and returns the rest.
    pub(crate) fn write_flat<'a>(&self, flat: &'a mut [T]) -> &'a mut [T] {
        let (layout, outputs) = (self.layout(), self.layout().outputs);
        copy_columns(View::of_matrix(&self.weights()), flat, outputs);
        layout.parts().fold(&mut flat[outputs * layout.inputs..], |flat, part| {
            let (own, rest) = flat.split_at_mut(outputs);
            own.copy_from_slice(&self.padded(part)[..outputs]);
            rest
        })
    }

    /// Takes the front of `flat`, and returns the rest.
    pub(crate) fn read_flat<'a>(&mut self, flat: &'a [T]) -> &'a [T] {
        let (layout, outputs) = (*self.layout(), self.layout().outputs);
        self.copy_weights(View::of_slice(flat, outputs, layout.inputs));
        layout.parts().fold(&flat[outputs * layout.inputs..], |flat, part| {
            let (own, rest) = flat.split_at(outputs);
            self.part_mut(part).copy_from_slice(own);
            rest
        })
    }
}

pub(super) fn flatten<'a, T: Float>(
    layers: impl Iterator<Item = &'a Parameters<T>> + Clone,
) -> DVector<T> {
    let mut flat = vec![T::ZERO; layers.clone().map(|layer| layer.layout().count()).sum()];
    layers.fold(&mut flat[..], |rest, layer| layer.write_flat(rest));
    DVector::from_vec(flat)
}

/// Sets all `count` values of `layers`, unless `flat` has another length or is not finite.
pub(super) fn unflatten<'a, T: Float>(
    what: &'static str,
    count: usize,
    flat: &[T],
    layers: impl Iterator<Item = &'a mut Parameters<T>>,
) -> Result<()> {
    check_length(what, count, flat.len())?;
    check_finite_matrix(what, flat.as_view())?;
    layers.fold(flat, |rest, layer| layer.read_flat(rest));
    Ok(())
}

/// [`check_finite`], by the kernel where the values are adjacent.
pub(crate) fn check_finite_matrix<T: Float>(what: &'static str, view: View<'_, T>) -> Result<()> {
    let (kernel, columns) = (T::kernel(), || 0..view.columns());
    let finite = |values: Option<&[T]>| values.is_some_and(|values| kernel.all_finite(values));
    if finite(view.as_slice()) || columns().all(|column| finite(view.contiguous_column(column))) {
        return Ok(());
    }
    let values = columns().flat_map(|column| view.column(column));
    check_finite(what, view.rows(), values.map(T::as_double))
}
