//! Cholesky's factorisation of damped normal equations.
//!
//! It goes panel by panel, so that nearly all the work is one matrix product for each.
//! nalgebra's goes column by column, without the CPU's wide vectors.

use nalgebra::{ComplexField, DVector};

use super::normal::NormalEquations;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Compiled;
use crate::kernel::element::{Element, stride_for};
use crate::kernel::product::{Finish, Product, Start};

#[derive(Debug)]
pub(super) struct Cholesky {
    /// `L`. The right side is factorised along as a last row, which turns it into `L⁻¹ Jᵀr`.
    factor: Buffer<f64>,
    /// What the columns before a panel take away from it.
    earlier: Buffer<f64>,
    panel_width: usize,
}

impl Cholesky {
    pub fn new(unknowns: usize) -> Self {
        // Wide panels read the factor less often, but more of their work is outside the product.
        let panel_width = f64::LINE * (1 + unknowns / 512).min(4);
        let room = |columns| Buffer::zeros(stride_for::<f64>(unknowns + 1) * columns);
        Self { factor: room(unknowns), earlier: room(panel_width), panel_width }
    }

    /// Solves `(JᵀJ + damping I) step = -Jᵀr`. Returns whether the matrix was positive definite.
    pub fn solve(
        &mut self,
        equations: &NormalEquations,
        damping: f64,
        step: &mut DVector<f64>,
    ) -> bool {
        let (unknowns, step) = (equations.unknowns(), step.as_mut_slice());
        let mut panels = (0..unknowns).step_by(self.panel_width);
        if !panels.all(|first| self.factorise_panel(equations, damping, first)) {
            return false;
        }
        let factor = self.factor.panel(unknowns + 1, unknowns);
        for index in (0..unknowns).rev() {
            let column = factor.column(index);
            let known = column[index + 1..unknowns].iter().zip(&step[index + 1..]);
            // Adding the newest unknown last lets one row's sum start before the last has ended.
            let sum = known.rev().fold(column[unknowns], |sum, (factor, x)| sum + factor * x);
            step[index] = -sum / column[index];
        }
        true
    }

    fn factorise_panel(&mut self, equations: &NormalEquations, damping: f64, first: usize) -> bool {
        let rows = equations.unknowns() + 1;
        let (end, stride) = ((first + self.panel_width).min(rows - 1), stride_for::<f64>(rows));
        if first == 0 {
            self.earlier.fill(0.0);
        } else {
            let done = self.factor.panel(rows, first);
            let (a, b) = (done.row_range(first..rows), done.row_range(first..end));
            let product =
                Product { a, b, transpose_b: true, start: Start::Zero, finish: Finish::Store };
            f64::kernel().multiply(&product, self.earlier.panel_mut(rows - first, end - first));
        }
        let earlier = self.earlier.panel(rows - first, end - first);
        for index in first..end {
            let (before, own) = self.factor.split_at_mut(index * stride);
            let column = &mut own[index..rows];
            let given =
                equations.column(index).iter().zip(&earlier.column(index - first)[index - first..]);
            column.iter_mut().zip(given).for_each(|(own, (given, earlier))| *own = given - earlier);
            for other in before[first * stride..].chunks_exact(stride) {
                let factor = other[index];
                column
                    .iter_mut()
                    .zip(&other[index..])
                    .for_each(|(own, other)| *own -= factor * other);
            }
            column[0] += damping;
            if !(column[0] > 0.0 && column[0].is_finite()) {
                return false;
            }
            let inverse = 1.0 / ComplexField::sqrt(column[0]);
            column.iter_mut().for_each(|own| *own *= inverse);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn steps_solve_the_damped_equations_at_panel_and_strip_edges() {
        let mut rng = StdRng::seed_from_u64(0);
        for unknowns in [1, 7, 8, 9, 23, 24, 25, 49, 127, 530] {
            let rows = DMatrix::from_fn(60, unknowns + 1, |_, _| rng.random_range(-1.0..1.0));
            let mut equations = NormalEquations::new(unknowns);
            for block in [rows.rows(0, 47), rows.rows(47, 13)] {
                let mut padded = Buffer::zeros(stride_for::<f64>(47) * (unknowns + 1));
                let mut panel = padded.panel_mut(block.nrows(), unknowns + 1);
                for (index, column) in block.column_iter().enumerate() {
                    panel.column(index).copy_from_slice(column.as_slice());
                }
                equations.add_rows(panel.shared());
            }
            let (mut cholesky, mut step) = (Cholesky::new(unknowns), DVector::zeros(unknowns));
            assert!(!cholesky.solve(&equations, -1e3, &mut step));
            assert!(cholesky.solve(&equations, 0.5, &mut step));
            let jacobian = rows.columns(0, unknowns);
            let gradient =
                jacobian.tr_mul(&(jacobian * &step + rows.column(unknowns))) + step * 0.5;
            assert!(gradient.amax() < 1e-11, "{unknowns} unknowns");
        }
    }
}
