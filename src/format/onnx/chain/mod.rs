//! From the terms of a graph to the layers of a network.

mod algebra;
mod ends;
mod formula;
mod layers;
mod polynomial;
mod region;
mod simplify;
mod weights;

use std::{vec, vec::Vec};

use super::limits::Budget;
use super::origin::Origin;
use super::term::{Op, Term};
use crate::error::Result;
use crate::float::Float;
use crate::network::Network;
use region::Region;

/// An operation on the result of the step before.
struct Step<'a> {
    op: Op<'a>,
    width: usize,
    origin: Origin<'a>,
}

/// The network that computes term `last` from term 0.
pub fn network<T: Float>(terms: &[Term<'_>], last: usize, budget: &Budget) -> Result<Network<T>> {
    let steps = simplify::simplify(line_up(terms, last, budget)?, budget)?;
    layers::assemble(steps, terms[0].width, budget)
}

/// Goes back from `last` to the input. Wherever paths meet, all that lies between their parting and
/// their meeting must be one known formula.
fn line_up<'a>(terms: &[Term<'a>], mut last: usize, budget: &Budget) -> Result<Vec<Step<'a>>> {
    let mut steps = Vec::new();
    while last > 0 {
        let Term { op, operands, width, origin, .. } = &terms[last];
        let step = |op| Step { op, width: *width, origin: *origin };
        if let [operand] = operands[..] {
            steps.push(step(op.clone()));
            if terms[operand].width < *width && !matches!(op, Op::Dense(_) | Op::Select(_)) {
                budget.spend(*width)?;
                steps.push(step(Op::Select(vec![0; *width])));
            }
            last = operand;
        } else {
            let region = Region::ending_at(terms, last).ok_or_else(|| origin.branch())?;
            let ops = match region.as_selection(budget)? {
                Some(ops) => ops,
                None => formula::recognise(&region, budget)?.ok_or_else(|| origin.branch())?,
            };
            // A region's scalings come multiplied out, so a large mean is taken out again.
            let ops = ops.into_iter().flat_map(|op| match op {
                Op::Affine(it) if it.has_large_shift() => it.centred().map(Op::Affine).into(),
                _ => vec![op],
            });
            steps.extend(ops.rev().map(step));
            last = region.start;
        }
    }
    steps.reverse();
    Ok(steps)
}
