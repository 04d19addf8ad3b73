//! Sums of products of numbered atoms, in one normal form however they were put together.

use std::collections::BTreeMap;
use std::{vec, vec::Vec};

use crate::format::onnx::row::PerValue;

/// The coefficient of each product. A product lists its atoms in order, and no coefficient is zero.
#[derive(Clone, Default)]
pub struct Polynomial(BTreeMap<Vec<usize>, PerValue>);

impl Polynomial {
    pub fn product(atoms: Vec<usize>, coefficient: impl Into<PerValue>) -> Self {
        let mut single = Self::default();
        single.accumulate(atoms, &coefficient.into());
        single
    }

    pub fn constant(value: impl Into<PerValue>) -> Self {
        Self::product(Vec::new(), value)
    }

    pub fn atom(atom: usize) -> Self {
        Self::product(vec![atom], 1.0)
    }

    pub fn products(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&[usize], &PerValue)> + ExactSizeIterator {
        self.0.iter().map(|(atoms, coefficient)| (atoms.as_slice(), coefficient))
    }

    pub fn coefficient(&self, atoms: &[usize]) -> PerValue {
        self.0.get(atoms).cloned().unwrap_or(PerValue::Uniform(0.0))
    }

    /// The numbers and atoms that are held.
    pub fn size(&self) -> usize {
        self.products().map(|(atoms, coefficient)| atoms.len() + coefficient.held().len()).sum()
    }

    fn accumulate(&mut self, mut atoms: Vec<usize>, coefficient: &PerValue) {
        atoms.sort_unstable();
        match self.coefficient(&atoms).zip(coefficient, |a, b| a + b) {
            sum if sum.is(0.0) => self.0.remove(&atoms),
            sum => self.0.insert(atoms, sum),
        };
    }

    pub fn plus(&self, other: &Self) -> Self {
        let mut sum = self.clone();
        other
            .products()
            .for_each(|(atoms, coefficient)| sum.accumulate(atoms.to_vec(), coefficient));
        sum
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.scaled(-1.0))
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        for (left, a) in self.products() {
            for (right, b) in other.products() {
                product.accumulate([left, right].concat(), &a.zip(b, |a, b| a * b));
            }
        }
        product
    }

    pub fn scaled(&self, factor: impl Into<PerValue>) -> Self {
        self.times(&Self::constant(factor))
    }

    pub fn shifted(&self, shift: impl Into<PerValue>) -> Self {
        self.plus(&Self::constant(shift))
    }

    /// Whether each coefficient is within the share `tolerance` of the other's.
    pub fn resembles(&self, other: &Self, tolerance: f64) -> bool {
        let close = |a: f64, b: f64| (a - b).abs() <= tolerance * a.abs().min(b.abs());
        let agree = |a: &PerValue, b: &PerValue| {
            (0..a.held().len().max(b.held().len())).all(|at| close(a.at(at), b.at(at)))
        };
        self.0.keys().eq(other.0.keys())
            && self.0.values().zip(other.0.values()).all(|(a, b)| agree(a, b))
    }

    /// The scale and shift that would turn `pattern` into this, judged by one product.
    pub fn relative_to(&self, pattern: &Self) -> Option<(PerValue, PerValue)> {
        let (atoms, unit) =
            pattern.products().next_back().filter(|(atoms, _)| !atoms.is_empty())?;
        let scale = self.coefficient(atoms).zip(unit, |a, b| a / b);
        let offset = pattern.coefficient(&[]).zip(&scale, |a, b| a * b);
        Some((scale, self.coefficient(&[]).zip(&offset, |a, b| a - b)))
    }
}
