//! A region as a polynomial in its start `z` and in functions of such polynomials.
//!
//! Exporters order, group and scale the same formula in many ways, which all multiply out alike.
//! A kink at zero is removed by reading the region twice, once for each sign of `z`.

use std::{collections::BTreeSet, vec, vec::Vec};

use super::polynomial::Polynomial;
use super::region::Region;
use crate::activation::Function;
use crate::error::Result;
use crate::format::onnx::limits::Budget;
use crate::format::onnx::term::{Op, Primitive, SampleTerm};

/// No known formula multiplies out to more.
const MOST_PRODUCTS: usize = 64;
const HIGHEST_DEGREE: usize = 8;

/// The atom that stands for `z`.
pub const Z: usize = 0;

/// What makes an atom of its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Symbol {
    Start,
    Function(Function),
    Piece(Primitive),
}

pub struct Algebra {
    atoms: Vec<(Symbol, Vec<Polynomial>)>,
    /// Of `z`.
    width: usize,
    /// How far arguments may differ and still make the same atom.
    pub tolerance: f64,
}

impl Algebra {
    pub fn new(width: usize) -> Self {
        Self { atoms: vec![(Symbol::Start, Vec::new())], width, tolerance: 0.0 }
    }

    /// The arguments of the first atom that was made with `symbol`.
    pub fn arguments(&self, symbol: Symbol) -> Option<&[Polynomial]> {
        self.atoms.iter().find(|(known, _)| *known == symbol).map(|(_, arguments)| &arguments[..])
    }

    pub fn atom(&mut self, symbol: Symbol, arguments: &[&Polynomial]) -> Polynomial {
        let same = |(known, old): &(Symbol, Vec<Polynomial>)| {
            *known == symbol
                && old.iter().zip(arguments).all(|(a, b)| a.resembles(b, self.tolerance))
        };
        Polynomial::atom(self.atoms.iter().position(same).unwrap_or_else(|| {
            self.atoms.push((symbol, arguments.iter().copied().cloned().collect()));
            self.atoms.len() - 1
        }))
    }

    pub fn function(&mut self, function: Function, x: &Polynomial) -> Polynomial {
        self.atom(Symbol::Function(function), &[x])
    }

    pub fn piece(&mut self, piece: Primitive, x: &Polynomial) -> Polynomial {
        let negative = x.products().next().is_some_and(|(_, first)| first.at(0) < 0.0);
        match piece {
            Primitive::Exp if x.products().len() == 0 => Polynomial::constant(1.0),
            // The error function is odd.
            Primitive::Erf if negative => self.piece(piece, &x.scaled(-1.0)).scaled(-1.0),
            Primitive::Mean => self.mean(x),
            _ => self.atom(Symbol::Piece(piece), &[x]),
        }
    }

    /// The mean is linear, and factors that are the same across a sample move out of it.
    fn mean(&mut self, x: &Polynomial) -> Polynomial {
        let symbol = Symbol::Piece(Primitive::Mean);
        if self.width == 1 {
            return x.clone();
        }
        if x.products().any(|(_, coefficient)| coefficient.uniform().is_none()) {
            return self.atom(symbol, &[x]);
        }
        x.products().fold(Polynomial::default(), |sum, (atoms, coefficient)| {
            let (outside, inside): (Vec<_>, Vec<_>) =
                atoms.iter().partition(|&&atom| self.atoms[atom].0 == symbol);
            let outside = Polynomial::product(outside, coefficient.clone());
            if inside.is_empty() {
                return sum.plus(&outside);
            }
            sum.plus(&outside.times(&self.atom(symbol, &[&Polynomial::product(inside, 1.0)])))
        })
    }

    pub fn sum(&mut self, x: &Polynomial) -> Polynomial {
        self.mean(x).scaled(self.width as f64)
    }

    pub fn variance(&mut self) -> Polynomial {
        let centred = Polynomial::atom(Z).minus(&self.mean(&Polynomial::atom(Z)));
        self.mean(&centred.times(&centred))
    }

    /// The region where `z` is positive, or where it is negative.
    pub fn read(
        &mut self,
        region: &Region<'_, '_>,
        positive: bool,
        budget: &Budget,
    ) -> Result<Option<Polynomial>> {
        let (width, mut comparisons) = (self.width, BTreeSet::new());
        region.interpret(Polynomial::atom(Z), |term, operands| {
            let pairs: usize = operands.iter().map(|x| x.products().len().max(1)).take(2).product();
            let degree =
                operands.iter().flat_map(|x| x.products()).map(|(atoms, _)| atoms.len()).max();
            let partial = matches!(term.op, Op::Piece(Primitive::Mean | Primitive::Largest))
                && region.terms[term.operands[0]].width != width;
            // Two comparisons could single out `z = 0`, which neither reading sees.
            if let Op::Piece(Primitive::Where) = term.op {
                let condition = &region.terms[term.operands[0]];
                let negated = condition.origin.operator() == "Not";
                comparisons.insert(if negated { condition.operands[0] } else { term.operands[0] });
            }
            if pairs > MOST_PRODUCTS
                || degree > Some(HIGHEST_DEGREE)
                || partial
                || comparisons.len() > 1
                || ![1, width].contains(&term.width)
            {
                return Ok(None);
            }
            let result = self.evaluate(term, operands, positive);
            budget.spend(result.as_ref().map_or(0, Polynomial::size))?;
            Ok(result)
        })
    }

    fn evaluate(
        &mut self,
        term: &SampleTerm<'_>,
        operands: &[&Polynomial],
        positive: bool,
    ) -> Option<Polynomial> {
        let (x, sign) = (operands[0], self.sign(operands[0], positive));
        Some(match (&term.op, operands) {
            (Op::Affine(affine), _) => x.scaled(affine.scale.clone()).shifted(affine.shift.clone()),
            // In a formula, a selection only repeats a single value.
            (Op::Select(_), _) => x.clone(),
            (Op::Clip(clip), _) => {
                let mut x = x.clone();
                for (piece, limit, open) in [
                    (Primitive::Max, &clip.low, f64::NEG_INFINITY),
                    (Primitive::Min, &clip.high, f64::INFINITY),
                ] {
                    if !limit.is(open) {
                        x = self.extreme(
                            piece,
                            &x,
                            &Polynomial::constant(limit.clone()),
                            positive,
                        )?;
                    }
                }
                x
            }
            (&Op::Activation(function), _) => match (function, sign) {
                (
                    Function::Relu | Function::LeakyRelu { .. } | Function::Elu { .. },
                    Some(true),
                ) => x.clone(),
                (Function::Relu, Some(false)) => Polynomial::default(),
                (Function::LeakyRelu { slope }, Some(false)) => x.scaled(slope),
                (Function::Elu { alpha }, Some(false)) => {
                    self.piece(Primitive::Exp, x).shifted(-1.0).scaled(alpha)
                }
                _ => self.function(function, x),
            },
            (Op::Piece(Primitive::Add), [a, b]) => a.plus(b),
            (Op::Piece(Primitive::Mul), [a, b]) => a.times(b),
            (&Op::Piece(piece @ (Primitive::Max | Primitive::Min)), [a, b]) => {
                self.extreme(piece, a, b, positive)?
            }
            (Op::Piece(Primitive::Where), &[_, yes, no]) => match slope(x) {
                Some(_) => {
                    if sign? {
                        yes.clone()
                    } else {
                        no.clone()
                    }
                }
                None => self.atom(Symbol::Piece(Primitive::Where), operands),
            },
            (&Op::Piece(piece), [_]) => self.piece(piece, x),
            _ => return None,
        })
    }

    fn extreme(
        &mut self,
        piece: Primitive,
        a: &Polynomial,
        b: &Polynomial,
        positive: bool,
    ) -> Option<Polynomial> {
        let first_is_larger = self.sign(&a.minus(b), positive)?;
        Some(if first_is_larger == (piece == Primitive::Max) { a.clone() } else { b.clone() })
    }

    /// Whether `x` is at least zero, or else at most zero, if that follows from the sign of `z`.
    fn sign(&mut self, x: &Polynomial, positive: bool) -> Option<bool> {
        if x.products().len() == 0 {
            return Some(true);
        }
        if let Some(slope) = slope(x) {
            return Some((slope > 0.0) == positive);
        }
        // Keras and Flax guard a variance against rounding below zero.
        self.arguments(Symbol::Piece(Primitive::Mean))?;
        let variance = self.variance();
        let factor = x.relative_to(&variance)?.0.uniform()?;
        x.resembles(&variance.scaled(factor), 0.0).then_some(factor > 0.0)
    }
}

/// The `k` of `k z`, if that is all of `x`.
pub fn slope(x: &Polynomial) -> Option<f64> {
    x.coefficient(&[Z]).uniform().filter(|slope| slope.is_normal() && x.products().len() == 1)
}
