//! Cholesky's factorisation of damped normal equations.
//!
//! It goes panel by panel, so that nearly all the work is one matrix product for each.
//! nalgebra's goes column by column, without the CPU's wide vectors.

use nalgebra::ComplexField;

use super::normal::NormalEquations;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Compiled;
use crate::kernel::element::{Element, stride_for};
use crate::kernel::product::{Finish, Product, Start};

#[derive(Debug)]
pub(super) struct Cholesky {
    /// The lower triangle `L`, with the reciprocals of its diagonal, so that solving never divides.
    factor: Buffer<f64>,
    /// What the columns before a panel take away from it.
    earlier: Buffer<f64>,
    panel_width: usize,
}

impl Cholesky {
    pub fn new(unknowns: usize) -> Self {
        // Wide panels read the factor less often, but more of their work is outside the product.
        let panel_width = f64::LINE * (1 + unknowns / 512).min(4);
        let room = |columns| Buffer::zeros(stride_for::<f64>(unknowns) * columns);
        Self { factor: room(unknowns), earlier: room(panel_width), panel_width }
    }

    /// Factorises `JᵀJ + damping I`, and returns whether it was positive definite.
    pub fn factorise(&mut self, equations: &NormalEquations, damping: f64) -> bool {
        let mut panels = (0..equations.unknowns()).step_by(self.panel_width);
        panels.all(|first| self.factorise_panel(equations, damping, first))
    }

    /// Multiplies `values` by the inverse of the matrix that was factorised.
    pub fn solve(&self, values: &mut [f64]) {
        let factor = self.factor.panel(values.len(), values.len());
        for index in 0..values.len() {
            let (column, (own, later)) =
                (&factor.column(index)[index..], values[index..].split_at_mut(1));
            own[0] *= column[0];
            subtract(later, own[0], &column[1..]);
        }
        for index in (0..values.len()).rev() {
            let column = &factor.column(index)[index..];
            // Taking the newest unknown last lets one row's sum start before the last has ended.
            let known = column[1..].iter().zip(&values[index + 1..]).rev();
            values[index] =
                known.fold(values[index], |rest, (factor, x)| rest - factor * x) * column[0];
        }
    }

    fn factorise_panel(&mut self, equations: &NormalEquations, damping: f64, first: usize) -> bool {
        let rows = equations.unknowns();
        let (end, stride) = ((first + self.panel_width).min(rows), stride_for::<f64>(rows));
        if first == 0 {
            self.earlier.fill(0.0);
        } else {
            let done = self.factor.panel(rows, first);
            let (a, b) = (done.row_range(first..rows), done.row_range(first..end));
            let product =
                Product { a, b, transpose_b: true, start: Start::Zero, finish: Finish::Store };
            f64::kernel()
                .multiply(&product, &mut self.earlier.panel_mut(rows - first, end - first));
        }
        let earlier = self.earlier.panel(rows - first, end - first);
        for index in first..end {
            let (before, own) = self.factor.split_at_mut(index * stride);
            let column = &mut own[index..rows];
            let given =
                equations.column(index).iter().zip(&earlier.column(index - first)[index - first..]);
            column.iter_mut().zip(given).for_each(|(own, (given, earlier))| *own = given - earlier);
            for other in before[first * stride..].chunks_exact(stride) {
                subtract(column, other[index], &other[index..]);
            }
            column[0] += damping;
            if !(column[0] > 0.0 && column[0].is_finite()) {
                return false;
            }
            let inverse = 1.0 / ComplexField::sqrt(column[0]);
            column.iter_mut().for_each(|own| *own *= inverse);
            column[0] = inverse;
        }
        true
    }
}

#[inline]
fn subtract(from: &mut [f64], factor: f64, values: &[f64]) {
    from.iter_mut().zip(values).for_each(|(own, value)| *own -= factor * value);
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::solver::RowSums;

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
            let mut cholesky = Cholesky::new(unknowns);
            assert!(!cholesky.factorise(&equations, -1e3) && cholesky.factorise(&equations, 0.5));
            let mut step = -DVector::from_iterator(unknowns, equations.right_side());
            cholesky.solve(step.as_mut_slice());
            let jacobian = rows.columns(0, unknowns);
            let gradient =
                jacobian.tr_mul(&(jacobian * &step + rows.column(unknowns))) + step * 0.5;
            assert!(gradient.amax() < 1e-11, "{unknowns} unknowns");
        }
    }
}
