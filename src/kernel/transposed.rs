//! The backward product, `Wᵀ δ`.

use alloc::boxed::Box;
use core::ops::Range;

use super::dispatch::{Compiled, Kernel};
use super::element::Element;
use super::matrix::Matrix;
use super::panel::{Panel, PanelMut};
use super::product::{Finish, Product, Start};
use super::tensor::{Role, Tensor};
use super::thresholds::{band_rows, prefers_dots};

/// The operands of `finish(Wᵀ δ)`.
pub struct TransposedProduct<'a, T: Element> {
    pub weights: &'a Tensor<T>,
    pub deltas: Panel<'a, T>,
    pub finish: Finish<'a, T>,
    /// The columns of the batch that the deltas are a block of. They choose the method, and so the
    /// order of the sums, which must not depend on how the batch was cut.
    pub batch_len: usize,
    /// Whether many deltas are likely to be zero.
    pub has_zeros: bool,
}

impl<T: Element> TransposedProduct<'_, T> {
    /// Makes `band` large enough for weights of this shape.
    pub fn reserve(inputs: usize, outputs: usize, band: &mut Matrix<T>) {
        bands::<T>(inputs, outputs).for_each(|rows| _ = band.resize(rows.len(), outputs));
    }

    /// `band` is scratch.
    #[inline(always)]
    pub fn write(&self, kernel: Kernel<T>, band: &mut Matrix<T>, result: &mut PanelMut<'_, T>) {
        match self.finish {
            // A product cannot end with one column of slopes that stands for all.
            Finish::Times(slopes) | Finish::WherePositive(slopes)
                if slopes.columns() != result.columns() =>
            {
                self.multiply(kernel, Finish::Store, band, result);
                kernel.finish(result, self.finish);
            }
            finish => self.multiply(kernel, finish, band, result),
        }
    }

    #[inline(always)]
    fn multiply(
        &self,
        kernel: Kernel<T>,
        finish: Finish<'_, T>,
        band: &mut Matrix<T>,
        result: &mut PanelMut<'_, T>,
    ) {
        let (stored, b, start) = (self.weights.panel(), self.deltas, Start::Zero);
        let (outputs, inputs) = (self.weights.layout().rows, self.weights.layout().columns);
        // A kept transpose must not change the method, and with it the bits.
        if !self.weights.layout().transposed
            && prefers_dots::<T>(outputs, inputs, self.batch_len, self.has_zeros)
        {
            result.clear_padding();
            kernel.dot(stored, b, None, result.reborrow());
            return kernel.finish(result, finish);
        }
        if let Some(a) = self.weights.transpose() {
            return kernel.multiply(&Product { a, b, transpose_b: false, start, finish }, result);
        }
        // Each thread transposes for itself: a shared copy would cost more to pass between caches.
        for rows in bands::<T>(inputs, outputs) {
            kernel.transpose(
                stored.column_range(rows.clone()),
                band.resize(rows.len(), outputs).panel_mut(),
            );
            let (a, finish) = (band.panel(), finish.row_range(rows.clone()));
            kernel.multiply(
                &Product { a, b, transpose_b: false, start, finish },
                &mut result.row_range(rows),
            );
        }
    }
}

impl<T: Compiled> Tensor<T> {
    /// Takes the values of a tensor of the same layout, without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        let (mut transpose, packed) = (self.transpose.take(), self.packed.take());
        self.values_mut().copy_from_slice(other.values());
        transpose
            .iter_mut()
            .for_each(|transpose| T::kernel().transpose(self.panel(), transpose.panel_mut()));
        self.transpose = transpose;
        packed.into_iter().for_each(|packed| self.pack_into(packed));
    }

    /// Spares weights that seldom change their transposition in each backward pass.
    pub fn keep_transpose(&mut self) {
        if self.layout().role == Role::Weights && !self.layout().transposed {
            let mut transpose = Matrix::zeros(self.layout().columns, self.layout().rows);
            T::kernel().transpose(self.panel(), transpose.panel_mut());
            self.transpose = Some(Box::new(transpose));
        }
    }
}

/// The rows of `Wᵀ` in runs.
#[inline(always)]
fn bands<T: Element>(inputs: usize, outputs: usize) -> impl Iterator<Item = Range<usize>> {
    let from = move |first: usize| {
        (first < inputs).then(|| first..first + band_rows::<T>(outputs, inputs - first))
    };
    core::iter::successors(from(0), move |last| from(last.end))
}
