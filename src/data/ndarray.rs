//! ndarray's arrays as tables and targets. As in NumPy, a sample is a row.

use alloc::vec::Vec;

use ndarray::{Array2, ArrayBase, ArrayView2, Axis, Data, Ix1, Ix2};

use super::checks::checked_len;
use super::columns::{Columns, List};
use super::rows::Rows;
use super::targets::{Given, Label, Targets, for_label_types};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::view::View;

pub(crate) fn to_columns<T: Float>(table: ArrayView2<'_, T>) -> Result<Columns<'_, T>> {
    let (samples, width) = table.dim();
    if let Some(values) = table.to_slice() {
        return Ok(Columns::Borrowed(View::of_slice(values, width, samples)));
    }
    checked_len("values in an array to copy", width, samples)?;
    Ok(Columns::of_vec(table.iter().copied().collect(), width, samples))
}

impl<T: Float, S: Data<Elem = T>> Rows<T> for ArrayBase<S, Ix2, T> {
    type Output = Array2<T>;

    fn to_columns(&self) -> Result<Columns<'_, T>> {
        to_columns(self.view())
    }

    fn output_from(values: Vec<T>, width: usize) -> Array2<T> {
        Array2::from_shape_vec((values.len() / width, width), values).expect("whole samples")
    }
}

impl<T: Float, S: Data<Elem = T>> Targets<T> for ArrayBase<S, Ix2, T> {
    fn as_targets(&self) -> Result<Given<'_, T>> {
        self.to_columns().map(Given::Samples)
    }
}

impl<T: Float, S: Data<Elem = T>> Targets<T> for ArrayBase<S, Ix1, T> {
    fn as_targets(&self) -> Result<Given<'_, T>> {
        to_columns(self.view().insert_axis(Axis(1))).map(Given::Samples)
    }
}

macro_rules! labels {
    ($label:ty) => {
        impl<T: Float, S: Data<Elem = $label>> Targets<T> for ArrayBase<S, Ix1, $label> {
            fn as_targets(&self) -> Result<Given<'_, T>> {
                checked_len("labels in an array to copy", 1, self.len())?;
                Ok(Given::Labels(List::Shared(Label::classes(&self.to_vec())?[..].into())))
            }
        }
    };
}

for_label_types!(labels);
