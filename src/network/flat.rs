//! Lists of tensors, and their values in the public order.

use alloc::vec;

use nalgebra::DVector;

use crate::data::{Samples, copy_columns};
use crate::error::{Result, check_finite, check_length};
use crate::float::Float;
use crate::kernel::tensor::Tensor;
use crate::kernel::view::View;

impl<T: Float> Tensor<T> {
    /// Rounds `values`, which must have the tensor's shape.
    pub(crate) fn set<S: Float>(&mut self, values: View<'_, S>) {
        let (layout, own) = self.split_mut();
        copy_columns(
            if layout.transposed { values.transposed() } else { values },
            own,
            layout.stride(),
        );
    }

    pub(super) fn cast<U: Float>(&self, what: &'static str) -> Result<Tensor<U>> {
        let mut tensor = Tensor::zeros(*self.layout());
        tensor.set(self.view());
        tensor.check_finite(what).map(|()| tensor)
    }

    pub(crate) fn check_finite(&self, what: &'static str) -> Result<()> {
        if T::kernel().all_finite(self.values()) {
            Ok(())
        } else {
            check_finite_matrix(what, self.view())
        }
    }

    /// Fills the front of `flat`, and returns the rest.
    pub(crate) fn write_flat<'a>(&self, flat: &'a mut [T]) -> &'a mut [T] {
        copy_columns(self.view(), flat, self.layout().rows);
        &mut flat[self.layout().count()..]
    }

    /// Takes the front of `flat`, and returns the rest.
    pub(crate) fn read_flat<'a>(&mut self, flat: &'a [T]) -> &'a [T] {
        self.set(View::of_slice(flat, self.layout().rows, self.layout().columns));
        &flat[self.layout().count()..]
    }
}

pub(super) fn flatten<'a, T: Float>(
    count: usize,
    tensors: impl Iterator<Item = &'a Tensor<T>>,
) -> DVector<T> {
    let mut flat = vec![T::ZERO; count];
    tensors.fold(&mut flat[..], |rest, tensor| tensor.write_flat(rest));
    DVector::from_vec(flat)
}

/// Sets all `count` values of `tensors`, unless `flat` has another length or is not finite.
pub(super) fn unflatten<'a, T: Float>(
    what: &'static str,
    count: usize,
    flat: &[T],
    tensors: impl Iterator<Item = &'a mut Tensor<T>>,
) -> Result<()> {
    check_length(what, count, flat.len())?;
    check_finite_matrix(what, flat.as_view())?;
    tensors.fold(flat, |rest, tensor| tensor.read_flat(rest));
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
