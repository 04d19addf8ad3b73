//! Adds the parts that a run comes down to.

use std::vec::Vec;

use super::layers;
use super::queue::StepQueue;
use super::weights;
use crate::activation::Identity;
use crate::error::Result;
use crate::float::Float;
use crate::format::onnx::limits::{self, Budget};
use crate::format::onnx::row::{Affine, PerValue};
use crate::format::onnx::term::{Op, Primitive, WeightProduct};
use crate::network::{Draft, Network, Part, Scaling, Wiring};

/// Each method that adds parts returns the value of the last.
pub struct Assembler<'b, T: Float> {
    draft: Draft<T>,
    budget: &'b Budget,
}

impl<'b, T: Float> Assembler<'b, T> {
    pub fn new(wiring: Wiring, budget: &'b Budget) -> Self {
        Self { draft: Draft::new(wiring), budget }
    }

    pub fn width(&self, value: usize) -> usize {
        self.draft.wiring.width(value)
    }

    pub fn finish(mut self) -> Result<Network<T>> {
        // A graph may do nothing but scale, and a network needs a part.
        if self.draft.wiring.output() == 0 {
            self.push(Part::Activation(Identity.into()), &[0])?;
        }
        self.draft.finish()
    }

    /// Makes a whole network of layers, with identity weights where a step has none to follow.
    pub fn chain(&mut self, mut queue: StepQueue<'_, '_>) -> Result<usize> {
        let mut value = 0;
        while value == 0 || !queue.is_empty() {
            value = self.draft.layer(layers::take(&mut queue)?, value)?;
        }
        Ok(value)
    }

    /// Makes a layer of each product with weights, and parts of their own of the other steps.
    pub fn run(&mut self, mut queue: StepQueue<'_, '_>, mut value: usize) -> Result<usize> {
        while !queue.is_empty() {
            value = match layers::is_next(&queue) {
                true => self.draft.layer(layers::take(&mut queue)?, value)?,
                false => self.free_standing(&mut queue, value)?,
            };
        }
        Ok(value)
    }

    pub fn meeting(&mut self, part: Part, sources: &[usize], width: usize) -> Result<usize> {
        if part == Part::Join {
            return self.push(part, sources);
        }
        let sources = [self.spread(sources[0], width)?, self.spread(sources[1], width)?];
        self.push(part, &sources)
    }

    /// An embedding reads neighbouring inputs, so `rows` that lie apart each get a copy of the table.
    pub fn embedding(&mut self, table: &WeightProduct<'_>, rows: &[usize]) -> Result<usize> {
        let mut vectors = Vec::new();
        for rows in rows.chunk_by(|a, b| a + 1 == *b) {
            let indices = self.slice(0, rows)?;
            self.budget.spend(rows.len().saturating_mul(table.outputs))?;
            let table = weights::table(table, self.budget)?;
            vectors.push(self.draft.embedding(table.view(), indices)?);
        }
        self.join(&vectors)
    }

    /// Takes at least one step.
    fn free_standing(&mut self, queue: &mut StepQueue<'_, '_>, x: usize) -> Result<usize> {
        let (width, origin) = (queue.width(), queue.origin());
        if let Some(indices) = queue.selection() {
            return self.select(x, &indices);
        }
        if let Some((norm, Affine { scale, shift })) = queue.norm::<T>()? {
            self.budget.spend(limits::PART_VALUES + 3 * width)?;
            let shift = (norm.is_centred || !shift.is(0.0)).then(|| vector(&shift, width));
            return self.draft.norm(norm, &vector(&scale, width), shift.as_deref(), x);
        }
        if let Some(activation) = queue.activation()? {
            return self.push(Part::Activation(activation), &[x]);
        }
        if matches!(queue.peek(0), Some(Op::Affine(_) | Op::Clip(_))) {
            return self.scale(queue, x);
        }
        match queue.take(|op| if let Op::Piece(piece) = op { Some(*piece) } else { None }) {
            Some(Primitive::Mean) => {
                // Any selection from one value repeats it.
                queue.selection();
                let factor = queue.take(|op| match op {
                    Op::Affine(it) if it.shift.is(0.0) => it.scale.uniform(),
                    _ => None,
                });
                let factor = factor.unwrap_or(1.0) / width as f64;
                if !T::of(factor).as_double().is_finite() {
                    return Err(origin.unsupported("is scaled by a value that is not finite"));
                }
                self.push(Part::Sum { factor, width: queue.width() }, &[x])
            }
            Some(Primitive::Centre) => {
                let mean = self.push(Part::Sum { factor: 1.0 / width as f64, width }, &[x])?;
                self.push(Part::Add([1.0, -1.0]), &[x, mean])
            }
            Some(Primitive::Whole) => Err(origin.unsupported("rounds a sample's values")),
            _ => Err(origin.unsupported("is not part of any built-in activation or normalisation")),
        }
    }

    /// Takes one scaling and the clip after it. Several stay apart, as a large mean needs.
    fn scale(&mut self, queue: &mut StepQueue<'_, '_>, x: usize) -> Result<usize> {
        let (width, Affine { scale, shift }) = (queue.width(), queue.affine());
        self.budget.spend(2 * limits::PART_VALUES + 5 * width)?;
        let vector = |row| vector::<T>(row, width);
        let mut scaling = Scaling::with_any_deviation(&vector(&shift), &vector(&scale))?;
        let clip = queue.take(|op| if let Op::Clip(clip) = op { Some(clip.clone()) } else { None });
        if let Some(clip) = &clip {
            scaling = scaling.with_limits(&vector(&clip.low), &vector(&clip.high))?;
        }
        self.draft.scaling(scaling, false, x)
    }

    fn select(&mut self, x: usize, indices: &[usize]) -> Result<usize> {
        if indices.iter().all(|&index| index == indices[0]) {
            let single = self.slice(x, &indices[..1])?;
            return self.spread(single, indices.len());
        }
        let slices = indices.chunk_by(|a, b| a + 1 == *b).map(|rows| self.slice(x, rows));
        let slices = slices.collect::<Result<Vec<_>>>()?;
        self.join(&slices)
    }

    /// `rows` follow each other.
    fn slice(&mut self, x: usize, rows: &[usize]) -> Result<usize> {
        if rows.len() == self.width(x) {
            return Ok(x);
        }
        self.push(Part::Slice(rows[0]..rows[0] + rows.len()), &[x])
    }

    fn join(&mut self, values: &[usize]) -> Result<usize> {
        if let [only] = values { Ok(*only) } else { self.push(Part::Join, values) }
    }

    /// `x` has `width` values already, or a single one.
    fn spread(&mut self, x: usize, width: usize) -> Result<usize> {
        if self.width(x) == width {
            Ok(x)
        } else {
            self.push(Part::Sum { factor: 1.0, width }, &[x])
        }
    }

    fn push(&mut self, part: Part, inputs: &[usize]) -> Result<usize> {
        let value = self.draft.wiring.push(part, inputs)?;
        self.budget.spend(self.width(value).saturating_add(limits::PART_VALUES))?;
        Ok(value)
    }
}

fn vector<T: Float>(row: &PerValue, width: usize) -> Vec<T> {
    (0..width).map(|index| T::of(row.at(index))).collect()
}
