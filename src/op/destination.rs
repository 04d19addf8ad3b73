//! The delta of a value, while the operations that read the value add their shares to it.

use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::matrix::Matrix;
use crate::kernel::product::Finish;
use crate::kernel::sweep::map;
use crate::kernel::tensor::Tensor;
use crate::kernel::transposed::TransposedProduct;

/// What a share is multiplied by. An activation that is [fused](super::fused) into its dense
/// operation has no backward rule of its own, so its slope is applied here. Any other value has `One`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slope {
    One,
    /// That of ReLU, which its values tell.
    WherePositive,
    Kept,
}

/// Room for intermediate results of a backward pass.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch<T: Float> {
    share: Matrix<T>,
    transposed: Matrix<T>,
}

impl<T: Float> Scratch<T> {
    /// Makes room for an operation's share in the delta of its input.
    pub fn reserve(&mut self, input_rows: usize, output_rows: usize, columns: usize) {
        self.share.resize(input_rows, columns);
        TransposedProduct::reserve(input_rows, output_rows, &mut self.transposed);
    }
}

pub(crate) struct Destination<'a, T: Float> {
    pub kernel: Kernel<T>,
    pub delta: &'a mut Matrix<T>,
    /// Whether the delta holds a share already. The first one overwrites it.
    pub is_started: &'a mut bool,
    pub rows: usize,
    /// The value may have a single column that stands for all of these.
    pub columns: usize,
    pub slope: Finish<'a, T>,
    pub scratch: &'a mut Scratch<T>,
    pub batch_len: usize,
    pub has_zeros: bool,
}

impl<T: Float> Destination<'_, T> {
    /// Adds the share that `write` writes.
    #[inline(always)]
    pub fn add(self, write: impl FnOnce(&mut Matrix<T>)) {
        let (kernel, slope) = (self.kernel, self.slope);
        self.add_finished(|share, _| {
            write(share);
            if !matches!(slope, Finish::Store) {
                kernel.finish(&mut share.panel_mut(), slope);
            }
        });
    }

    /// Adds `a ⊙ b`.
    pub fn add_product(self, a: &Matrix<T>, b: &Matrix<T>) {
        let kernel = self.kernel;
        if *self.is_started {
            return map!(kernel, [a, b] => self.delta, |[a, b], sum| sum + a.coarse_mul(b));
        }
        self.add(|share| map!(kernel, [a, b] => share, |[a, b]| a.coarse_mul(b)));
    }

    /// Adds `Wᵀ δ`.
    #[inline(always)]
    pub fn add_transposed_product(self, weights: &Tensor<T>, deltas: &Matrix<T>) {
        let Self { kernel, slope: finish, batch_len, has_zeros, .. } = self;
        let product =
            TransposedProduct { weights, deltas: deltas.panel(), finish, batch_len, has_zeros };
        self.add_finished(|share, transposed| {
            product.write(kernel, transposed, &mut share.panel_mut())
        });
    }

    /// Tells whether many of the deltas that it will be given are zero.
    #[inline(always)]
    pub fn expecting_zeros(self, has_zeros: bool) -> Self {
        Self { has_zeros, ..self }
    }

    /// Adds a share that includes the slope. `write` is also given scratch.
    #[inline(always)]
    fn add_finished(self, write: impl FnOnce(&mut Matrix<T>, &mut Matrix<T>)) {
        let (Scratch { share, transposed }, is_started) =
            (self.scratch, core::mem::replace(self.is_started, true));
        let target = if is_started { &mut *share } else { &mut *self.delta };
        write(target.resize(self.rows, self.columns), transposed);
        if is_started {
            accumulate(self.kernel, share, self.delta);
        }
    }
}

fn accumulate<T: Float>(kernel: Kernel<T>, share: &Matrix<T>, sum: &mut Matrix<T>) {
    map!(kernel, [share] => sum, |[share], sum| sum + share);
}
