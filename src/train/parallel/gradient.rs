//! The sum of the workers' gradients.
//!
//! A tensor that is read by index has a gradient only in the columns that some worker has read.
//! Just those are sent, and just those are then updated, as they would be in one process.

use alloc::vec::Vec;

use super::link::Link;
use crate::data::copy_columns;
use crate::error::Result;
use crate::float::Float;
use crate::kernel::view::View;
use crate::network::{Gradients, Network};
use crate::op::Purpose;
use crate::pass::tape::Wanted;
use crate::train::task::Task;

pub(super) struct JoinedGradient<T: Float> {
    /// This worker's gradient, and then that of all.
    pub gradients: Gradients<T>,
    /// For each tensor, the columns that are sent, unless all are.
    columns: Vec<Option<Vec<u32>>>,
    /// Whether any tensor that is not frozen is read by index.
    has_lookups: bool,
    /// What this worker sends, and what it gathers.
    flat: Vec<f64>,
    readings: Vec<f64>,
}

impl<T: Float> JoinedGradient<T> {
    pub fn new(network: &Network<T>, task: &Task<'_, T>, wanted: Wanted<'_>) -> Self {
        let purpose = Purpose::Gradients { with_dropout: true };
        let is_sparse = task.batch.data.inputs().is_sparse();
        let looked_up = &task.objective.program(network, purpose, is_sparse).is_looked_up;
        // With conditions, every column is updated.
        let is_looked_up =
            |number| task.examples.conditions.is_none() && looked_up.get(number) == Some(&true);
        let numbers = 0..network.layouts().places().len();
        Self {
            gradients: Gradients::zeros(network),
            has_lookups: numbers
                .clone()
                .any(|number| wanted.tensor(number) && is_looked_up(number)),
            columns: numbers
                .map(|number| (is_looked_up(number) || !wanted.tensor(number)).then(Vec::new))
                .collect(),
            flat: Vec::new(),
            readings: Vec::new(),
        }
    }

    /// Gives this worker the gradient of no samples.
    pub fn clear(&mut self) {
        let none = Vec::new();
        self.gradients.overwrite(|_| Some(Some(&none))).for_each(drop);
    }

    /// Sums the gradients, and in the same exchange some `other` numbers, which it returns.
    pub fn add_up(&mut self, link: &mut Link<'_>, other: [f64; 3]) -> Result<[f64; 3]> {
        if self.has_lookups {
            self.unite_columns(link)?;
        }
        self.pack();
        self.flat.extend(other);
        link.sum(&mut self.flat)?;
        self.unpack();
        Ok(*self.flat.last_chunk().expect("the other numbers were appended"))
    }

    /// Lists the columns that any worker has read.
    fn unite_columns(&mut self, link: &mut Link<'_>) -> Result<()> {
        let Self { gradients, columns, flat, readings, .. } = self;
        flat.clear();
        for (number, list) in columns.iter_mut().enumerate() {
            let Some(list) = list else { continue };
            list.clear();
            let own = gradients.columns(number).unwrap_or_default();
            flat.extend(own.iter().flat_map(|&column| [number as f64, f64::from(column)]));
        }
        link.gather(flat, readings)?;
        for &[number, column] in readings.as_chunks().0 {
            columns[number as usize].iter_mut().for_each(|list| list.push(column as u32));
        }
        for list in columns.iter_mut().flatten() {
            list.sort_unstable();
            list.dedup();
        }
        Ok(())
    }

    fn pack(&mut self) {
        self.flat.clear();
        for (tensor, columns) in self.gradients.tensors().zip(&self.columns) {
            let mut append = |values: View<'_, T>| {
                let start = self.flat.len();
                self.flat.resize(start + values.rows() * values.columns(), 0.0);
                copy_columns(values, &mut self.flat[start..], values.rows());
            };
            let Some(columns) = columns else {
                append(tensor.view());
                continue;
            };
            for column in columns.iter().map(|&column| column as usize) {
                append(tensor.view().column_range(column..column + 1));
            }
        }
    }

    fn unpack(&mut self) {
        let tensors = self.gradients.overwrite(|number| Some(self.columns[number].as_ref()));
        let mut rest = &self.flat[..];
        for (tensor, columns) in tensors.zip(&self.columns) {
            let layout = *tensor.layout();
            let count = columns.as_ref().map_or(layout.columns, Vec::len);
            let own;
            (own, rest) = rest.split_at(layout.rows * count);
            let Some(columns) = columns else {
                tensor.set(View::of_slice(own, layout.rows, count));
                continue;
            };
            for (&column, sums) in columns.iter().zip(own.chunks(layout.rows)) {
                for (row, &sum) in sums.iter().enumerate() {
                    tensor.values_mut()[layout.index(row, column as usize)] = T::of(sum);
                }
            }
        }
    }
}
