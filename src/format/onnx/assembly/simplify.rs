//! Merges neighbouring steps, so that they come in the order in which a layer applies them.

use std::{vec, vec::Vec};

use super::runs::RunStep;
use crate::activation::Function;
use crate::error::Result;
use crate::format::onnx::limits::Budget;
use crate::format::onnx::row::{Affine, Clip, PerValue};
use crate::format::onnx::term::{Op, Primitive, WeightProduct, compose};
use crate::kernel::norm::Norm;

/// Every rewrite shortens the run, or moves a selection or a mean towards the input, so this ends.
pub fn simplify<'a>(mut waiting: Vec<RunStep<'a>>, budget: &Budget) -> Result<Vec<RunStep<'a>>> {
    let mut done: Vec<RunStep<'a>> = Vec::with_capacity(waiting.len());
    waiting.reverse();
    while let Some(step) = waiting.pop() {
        let (width, origin) = (step.width, step.origin);
        let following = waiting.last().map(|step| &step.op);
        let Some((replaced, ops)) = rewrite(&done, &step, following) else {
            done.push(step);
            continue;
        };
        budget.spend(width)?;
        // An operation that a selection moves past still answers for itself.
        let passed = done
            .last()
            .filter(|_| matches!(step.op, Op::Select(_)))
            .map_or(origin, |last| last.origin);
        done.truncate(done.len() - replaced);
        waiting.extend(ops.into_iter().rev().map(|op| RunStep {
            origin: if matches!(op, Op::Select(_)) { origin } else { passed },
            op,
            width,
        }));
    }
    Ok(done)
}

/// How many steps at the end of `done` go together with `next`, and what replaces them all.
fn rewrite<'a>(
    done: &[RunStep<'a>],
    step: &RunStep<'a>,
    following: Option<&Op<'a>>,
) -> Option<(usize, Vec<Op<'a>>)> {
    use Function::{Identity, Relu, Sigmoid, Sine, Softplus};
    use {Op::Activation, Primitive::*};
    let back = |count: usize| done.len().checked_sub(count).map(|index| &done[index].op);
    let negate = || Op::Affine(Affine::new(-1.0, 0.0));
    let one_plus_exp = matches!((back(2), back(1)), (Some(Op::Piece(Exp)), Some(Op::Affine(it))) if it.scale.is(1.0) && it.shift.is(1.0));
    // Adding zeros gives a layer a bias that can be trained. Multiplying by one does not.
    let (next, operator) = (&step.op, step.origin.operator());
    let adds = matches!(operator, "Add" | "Gemm" | "Conv" | "LinearClassifier" | "LinearRegressor");
    let is_bias = |affine: &Affine| affine.scale.is(1.0) && (adds || !affine.shift.is(0.0));
    // A binary classifier's `[1 - p, p]` is a selection of `p` twice, and then this scaling.
    let two_classes = matches!(following, Some(Op::Affine(it)) if is_complement(it));
    let merged = |op| Some((1, vec![op]));
    match (back(1), next) {
        (Some(Op::Dense(dense)), Op::Affine(bias)) if !dense.has_bias && is_bias(bias) => {
            merged(Op::Dense(WeightProduct {
                after: dense.after.then(bias),
                has_bias: true,
                ..dense.clone()
            }))
        }
        (_, Op::Affine(affine)) if affine.is_identity() => Some((0, Vec::new())),
        (_, Activation(Identity)) => Some((0, Vec::new())),
        // A factor just before a sine is left to become its frequency.
        (_, Op::Affine(it))
            if matches!(following, Some(Activation(Sine { .. })))
                && it.shift.is(0.0)
                && it.scale.uniform().is_some() =>
        {
            None
        }
        (Some(Op::Affine(first)), Op::Affine(second)) if first.must_precede(second) => {
            let centred = || first.then(second).centred().map(Op::Affine).into();
            (!first.only_centres()).then(|| (1, centred()))
        }
        (Some(Op::Affine(first)), Op::Affine(second)) => merged(Op::Affine(first.then(second))),
        (Some(Op::Clip(first)), Op::Clip(second)) => merged(Op::Clip(first.then(second))),
        (Some(Op::Clip(clip)), Activation(Relu))
            if clip.low.uniform().and(clip.high.uniform()).is_some() =>
        {
            merged(Op::Clip(clip.then(&Clip::at_least(0.0))))
        }
        (Some(Activation(Relu)), Op::Clip(clip))
            if clip.low.uniform().and(clip.high.uniform()).is_some() =>
        {
            merged(Op::Clip(Clip::at_least(0.0).then(clip)))
        }
        (Some(Op::Affine(affine)), Activation(Sine { frequency })) if affine.shift.is(0.0) => {
            merged(Activation(Sine { frequency: frequency * affine.scale.uniform()? }))
        }

        (_, Op::Piece(Log)) if one_plus_exp => Some((2, vec![Activation(Softplus)])),
        (_, Op::Piece(Reciprocal)) if one_plus_exp => {
            Some((2, vec![negate(), Activation(Sigmoid)]))
        }
        (Some(Activation(Sigmoid)), Op::Piece(Log)) => {
            Some((1, vec![negate(), Activation(Softplus), negate()]))
        }
        (
            Some(Op::Piece(Centre)),
            &Op::Piece(Rescale { epsilon }) | &Op::Norm(Norm { epsilon, .. }),
        ) => merged(Op::Norm(Norm { epsilon, is_centred: true })),
        (Some(Op::Piece(Exp) | Op::Softmax { log: false }), Op::Piece(Share))
        | (Some(Op::Softmax { log: true }), Op::Piece(Exp)) => merged(Op::Softmax { log: false }),
        // One class against the rest: the shares of sigmoids are the softmax of their logarithms.
        (Some(Activation(Sigmoid)), Op::Piece(Share)) => {
            Some((1, vec![negate(), Activation(Softplus), negate(), Op::Softmax { log: false }]))
        }
        (Some(Op::Softmax { log: false }), Op::Piece(Log)) => merged(Op::Softmax { log: true }),
        (Some(Op::Piece(Lower | Centre) | Op::Softmax { log: true }), Op::Softmax { .. }) => {
            merged(next.clone())
        }

        // `[1 - p, p]` with `p = sigmoid(z)` is `softmax([0, z])`, which can be trained further.
        (Some(Activation(Sigmoid)), Op::Select(indices))
            if two_classes && indices[..] == [0, 0] =>
        {
            let logits = Affine::new(PerValue::new([0.0, 1.0].into()), 0.0);
            // The complement that follows is undone, which is exact.
            let undo =
                Affine::new(PerValue::new([-1.0, 1.0].into()), PerValue::new([1.0, 0.0].into()));
            Some((
                1,
                vec![
                    next.clone(),
                    Op::Affine(logits),
                    Op::Softmax { log: false },
                    Op::Affine(undo),
                ],
            ))
        }
        (Some(before), Op::Select(indices)) => Some((1, select_first(before, indices)?)),
        _ => None,
    }
}

fn is_complement(affine: &Affine) -> bool {
    affine.scale.held() == [-1.0, 1.0] && affine.shift.held() == [1.0, 0.0]
}

/// Steps that give the values of `op` at `indices`, and compute no others.
fn select_first<'a>(op: &Op<'a>, indices: &[usize]) -> Option<Vec<Op<'a>>> {
    let select = || Op::Select(indices.to_vec());
    Some(match op {
        Op::Dense(dense) => {
            let mut dense = dense.clone();
            dense.select(indices.to_vec());
            vec![Op::Dense(dense)]
        }
        Op::Select(first) => vec![Op::Select(compose(first, indices))],
        Op::Affine(affine) => vec![select(), Op::Affine(affine.select(indices))],
        Op::Clip(clip) => vec![select(), Op::Clip(clip.select(indices))],
        Op::Activation(_) => vec![select(), op.clone()],
        _ => return None,
    })
}
