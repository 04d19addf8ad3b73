//! Recognises activations and normalisations that are spelled out in smaller operators.

use core::f64::consts::FRAC_1_SQRT_2;
use std::{vec, vec::Vec};

use super::algebra::{Algebra, Symbol, Z, slope};
use super::polynomial::Polynomial;
use super::region::Region;
use crate::activation::Function;
use crate::activation::built_in::{GELU_CUBIC, SQRT_2_OVER_PI};
use crate::error::Result;
use crate::format::onnx::limits::Budget;
use crate::format::onnx::row::Affine;
use crate::format::onnx::term::{Op, Primitive};
use crate::format::onnx::value::ElementType;
use crate::format::tensor::Precision;
use crate::kernel::norm::Norm;

/// From here on, `softplus(z)` and `z` are the same `f32`. PyTorch switches at 20.
const SOFTPLUS_IS_LINEAR: f64 = 15.0;

/// `op(inner * z)`, and what it multiplies out to for positive and for negative `z`.
struct KnownFormula {
    inner: f64,
    op: Op<'static>,
    sides: [Polynomial; 2],
}

impl KnownFormula {
    fn smooth(inner: f64, op: Op<'static>, both: Polynomial) -> Self {
        Self { inner, op, sides: [both.clone(), both] }
    }
}

/// Each reads its parameters off the region. Whether the region is that formula is checked after.
type Candidate = fn(&mut Algebra, &[Polynomial; 2]) -> Option<KnownFormula>;

const CANDIDATES: [Candidate; 17] = [
    silu,
    gelu,
    gelu_tanh,
    mish,
    leaky_relu,
    elu,
    softsign,
    softplus_with_threshold,
    softplus_by_halves,
    silu_by_division,
    centre,
    layer_norm,
    rescale_by_variance,
    rms_norm,
    lower,
    share,
    log_softmax,
];

/// The steps that compute `region`, if it is a known formula with its result scaled and shifted.
pub fn recognise<'a>(region: &Region<'_, 'a>, budget: &Budget) -> Result<Option<Vec<Op<'a>>>> {
    let mut algebra = Algebra::new(region.terms[region.start].width);
    let (Some(above), Some(below)) =
        (algebra.read(region, true, budget)?, algebra.read(region, false, budget)?)
    else {
        return Ok(None);
    };
    if region.end().width != region.terms[region.start].width {
        return Ok(None);
    }
    // Constants such as √2 come rounded to the graph's type, or typed with six digits.
    algebra.tolerance = match region.end().kind {
        ElementType::Float(Precision::F16) => 2.0 * half::f16::EPSILON.to_f64(),
        ElementType::Float(Precision::BF16) => 2.0 * half::bf16::EPSILON.to_f64(),
        _ => 1e-6,
    };
    let sides = [above, below];
    Ok(CANDIDATES.iter().find_map(|candidate| {
        let formula = candidate(&mut algebra, &sides)?;
        let (scale, shift) = sides[0].relative_to(&formula.sides[0])?;
        let matches = |(side, known): (&Polynomial, &Polynomial)| {
            side.resembles(&known.scaled(scale.clone()).shifted(shift.clone()), algebra.tolerance)
        };
        sides.iter().zip(&formula.sides).all(matches).then(|| {
            vec![
                Op::Affine(Affine::new(formula.inner, 0.0)),
                formula.op,
                Op::Affine(Affine::new(scale, shift)),
            ]
        })
    }))
}

fn z() -> Polynomial {
    Polynomial::atom(Z)
}

/// The `k` of the region's `symbol(k z)`.
fn inner(algebra: &Algebra, symbol: Symbol) -> Option<f64> {
    slope(&algebra.arguments(symbol)?[0])
}

fn silu(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let k = inner(algebra, Symbol::Function(Function::Sigmoid))?;
    let x = z().scaled(k);
    Some(KnownFormula::smooth(
        k,
        Op::Activation(Function::Silu),
        x.times(&algebra.function(Function::Sigmoid, &x)),
    ))
}

fn silu_by_division(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let k = -inner(algebra, Symbol::Piece(Primitive::Exp))?;
    let divisor = algebra.piece(Primitive::Exp, &z().scaled(-k)).shifted(1.0);
    let gate = algebra.piece(Primitive::Reciprocal, &divisor);
    Some(KnownFormula::smooth(k, Op::Activation(Function::Silu), z().scaled(k).times(&gate)))
}

fn gelu(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let gate = algebra.piece(Primitive::Erf, &z().scaled(FRAC_1_SQRT_2)).shifted(1.0).scaled(0.5);
    Some(KnownFormula::smooth(1.0, Op::Activation(Function::Gelu), z().times(&gate)))
}

fn gelu_tanh(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let cubic = z().plus(&Polynomial::product(vec![Z; 3], GELU_CUBIC)).scaled(SQRT_2_OVER_PI);
    let gate = algebra.function(Function::Tanh, &cubic).shifted(1.0).scaled(0.5);
    Some(KnownFormula::smooth(1.0, Op::Activation(Function::GeluTanh), z().times(&gate)))
}

fn mish(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let softplus = match algebra.arguments(Symbol::Piece(Primitive::Log)) {
        Some(_) => log_one_plus_exp(algebra, 1.0),
        None => {
            thresholded(algebra, 1.0).unwrap_or_else(|| algebra.function(Function::Softplus, &z()))
        }
    };
    let gate = algebra.function(Function::Tanh, &softplus);
    Some(KnownFormula::smooth(1.0, Op::Activation(Function::Mish), z().times(&gate)))
}

fn leaky_relu(_: &mut Algebra, [above, below]: &[Polynomial; 2]) -> Option<KnownFormula> {
    let slope = below.coefficient(&[Z]).zip(&above.coefficient(&[Z]), |a, b| a / b).uniform()?;
    let function = match slope {
        0.0 => Function::Relu,
        1.0 => Function::Identity,
        _ => Function::LeakyRelu { slope },
    };
    Some(KnownFormula { inner: 1.0, op: Op::Activation(function), sides: [z(), z().scaled(slope)] })
}

fn elu(algebra: &mut Algebra, [above, below]: &[Polynomial; 2]) -> Option<KnownFormula> {
    let k = inner(algebra, Symbol::Piece(Primitive::Exp)).filter(|&k| k > 0.0)?;
    let curve = algebra.piece(Primitive::Exp, &z().scaled(k)).shifted(-1.0);
    let alpha = below.relative_to(&curve)?.0.at(0) * k / above.coefficient(&[Z]).at(0);
    let sides = [z().scaled(k), curve.scaled(alpha)];
    Some(KnownFormula { inner: k, op: Op::Activation(Function::Elu { alpha }), sides })
}

fn softsign(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let side =
        |sign| z().times(&algebra.piece(Primitive::Reciprocal, &z().scaled(sign).shifted(1.0)));
    Some(KnownFormula {
        inner: 1.0,
        op: Op::Activation(Function::Softsign),
        sides: [1.0, -1.0].map(side),
    })
}

/// `softplus(k z) / k`, replaced by `z` where the two no longer differ.
fn thresholded(algebra: &mut Algebra, k: f64) -> Option<Polynomial> {
    let condition = algebra.arguments(Symbol::Piece(Primitive::Where))?[0].clone();
    let (rise, offset) =
        (condition.coefficient(&[Z]).uniform()? / k, condition.coefficient(&[]).uniform()?);
    if condition.products().len() != 2 || rise <= 0.0 || -offset / rise < SOFTPLUS_IS_LINEAR {
        return None;
    }
    let curve = algebra.function(Function::Softplus, &z().scaled(k)).scaled(1.0 / k);
    Some(algebra.atom(Symbol::Piece(Primitive::Where), &[&condition, &z(), &curve]))
}

fn softplus_with_threshold(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let k = inner(algebra, Symbol::Function(Function::Softplus))?;
    Some(KnownFormula::smooth(
        k,
        Op::Activation(Function::Softplus),
        thresholded(algebra, k)?.scaled(k),
    ))
}

fn log_one_plus_exp(algebra: &mut Algebra, k: f64) -> Polynomial {
    let sum = algebra.piece(Primitive::Exp, &z().scaled(k)).shifted(1.0);
    algebra.piece(Primitive::Log, &sum)
}

/// `max(z, 0) + log(1 + exp(-|z|))`.
fn softplus_by_halves(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let sides = [z().plus(&log_one_plus_exp(algebra, -1.0)), log_one_plus_exp(algebra, 1.0)];
    Some(KnownFormula { inner: 1.0, op: Op::Activation(Function::Softplus), sides })
}

fn centred(algebra: &mut Algebra) -> Polynomial {
    z().minus(&algebra.piece(Primitive::Mean, &z()))
}

fn centre(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    Some(KnownFormula::smooth(1.0, Op::Piece(Primitive::Centre), centred(algebra)))
}

/// `1 / sqrt(spread + epsilon)` and its epsilon. The region may have a factor under the root.
fn inverse_deviation(algebra: &mut Algebra, spread: &Polynomial) -> Option<(Polynomial, f64)> {
    let (factor, offset) =
        algebra.arguments(Symbol::Piece(Primitive::Sqrt))?[0].relative_to(spread)?;
    let (factor, offset) = (factor.uniform().filter(|&factor| factor > 0.0)?, offset.uniform()?);
    let root = algebra.piece(Primitive::Sqrt, &spread.scaled(factor).shifted(offset));
    Some((algebra.piece(Primitive::Reciprocal, &root).scaled(factor.sqrt()), offset / factor))
}

fn layer_norm(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let variance = algebra.variance();
    let (inverse, epsilon) = inverse_deviation(algebra, &variance)?;
    let norm = Op::Norm(Norm { epsilon, is_centred: true });
    Some(KnownFormula::smooth(1.0, norm, centred(algebra).times(&inverse)))
}

fn rescale_by_variance(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let variance = algebra.variance();
    let (inverse, epsilon) = inverse_deviation(algebra, &variance)?;
    Some(KnownFormula::smooth(1.0, Op::Piece(Primitive::Rescale { epsilon }), z().times(&inverse)))
}

fn rms_norm(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let squares = algebra.piece(Primitive::Mean, &z().times(&z()));
    let (inverse, epsilon) = inverse_deviation(algebra, &squares)?;
    let norm = Op::Norm(Norm { epsilon, is_centred: false });
    Some(KnownFormula::smooth(1.0, norm, z().times(&inverse)))
}

fn lower(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    Some(KnownFormula::smooth(
        1.0,
        Op::Piece(Primitive::Lower),
        z().minus(&algebra.piece(Primitive::Largest, &z())),
    ))
}

fn share(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let sum = algebra.sum(&z());
    Some(KnownFormula::smooth(
        1.0,
        Op::Piece(Primitive::Share),
        z().times(&algebra.piece(Primitive::Reciprocal, &sum)),
    ))
}

fn log_softmax(algebra: &mut Algebra, _: &[Polynomial; 2]) -> Option<KnownFormula> {
    let powers = algebra.piece(Primitive::Exp, &z());
    let sum = algebra.sum(&powers);
    Some(KnownFormula::smooth(
        1.0,
        Op::Softmax { log: true },
        z().minus(&algebra.piece(Primitive::Log, &sum)),
    ))
}
