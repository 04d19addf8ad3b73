//! Cuts the terms into runs, in which each step is the only reader of the one before.

use std::collections::BTreeMap;
use std::{vec, vec::Vec};

use super::formula;
use super::region::Region;
use crate::error::Result;
use crate::format::onnx::limits::Budget;
use crate::format::onnx::origin::Origin;
use crate::format::onnx::term::{Op, Primitive, SampleTerm, WeightProduct, keeps_all};
use crate::network::Part;

/// An operation on the result of the step before.
pub struct RunStep<'a> {
    pub op: Op<'a>,
    pub width: usize,
    pub origin: Origin<'a>,
}

pub struct StraightRun<'a> {
    /// The terms that the opening reads. Without an opening, the one term that the steps start from.
    pub sources: Vec<usize>,
    pub opening: Option<Opening<'a>>,
    pub steps: Vec<RunStep<'a>>,
}

pub enum Opening<'a> {
    /// A sum, product or join of the sources.
    Meeting { part: Part, width: usize },
    /// An embedding of these rows of the input.
    Lookup { table: WeightProduct<'a>, rows: Vec<usize> },
}

/// The runs that `last` needs, by the term that each ends with.
pub fn cut<'a>(
    terms: &[SampleTerm<'a>],
    last: usize,
    budget: &Budget,
) -> Result<BTreeMap<usize, StraightRun<'a>>> {
    // Going backwards finds a whole formula before any of its pieces.
    let (mut readers, mut links) = (vec![0usize; last + 1], Vec::new());
    for end in (1..=last).rev() {
        if end == last || readers[end] > 0 {
            let link = link(terms, end, budget)?;
            link.sources.iter().for_each(|&source| readers[source] += 1);
            links.push((end, link));
        }
    }
    let mut runs = BTreeMap::<usize, StraightRun<'a>>::new();
    for (end, mut link) in links.into_iter().rev() {
        if link.opening.is_none()
            && readers[link.sources[0]] == 1
            && let Some(mut run) = runs.remove(&link.sources[0])
        {
            run.steps.append(&mut link.steps);
            link = run;
        }
        runs.insert(end, link);
    }
    Ok(runs)
}

/// The shortest run that computes the term `end`.
fn link<'a>(terms: &[SampleTerm<'a>], end: usize, budget: &Budget) -> Result<StraightRun<'a>> {
    let SampleTerm { ref op, ref operands, width, origin, .. } = terms[end];
    let opened = |opening, sources| StraightRun { sources, opening: Some(opening), steps: vec![] };
    let (source, mut ops) = match (op, &operands[..]) {
        (Op::Embedding(table), &[indices]) => {
            let row = |at| {
                input_row(terms, indices, at, budget)?.ok_or_else(|| {
                    origin.unsupported("looks up indices that are computed, not given as inputs")
                })
            };
            let rows = (0..terms[indices].width).map(row).collect::<Result<_>>()?;
            return Ok(opened(Opening::Lookup { table: table.clone(), rows }, Vec::new()));
        }
        (Op::Dense(_) | Op::Select(_), &[operand]) => (operand, vec![op.clone()]),
        (_, &[operand]) if terms[operand].width < width => {
            budget.spend(width)?;
            (operand, vec![Op::Select(vec![0; width]), op.clone()])
        }
        (_, &[operand]) => (operand, vec![op.clone()]),
        _ => match spelled_out(terms, end, budget)? {
            Some(found) => found,
            None => {
                let (part, sources) = meeting(terms, end)?;
                return Ok(opened(Opening::Meeting { part, width }, sources));
            }
        },
    };
    ops.retain(|op| !matches!(op, Op::Select(indices) if keeps_all(indices, terms[source].width)));
    let steps = ops.into_iter().map(|op| RunStep { op, width, origin }).collect();
    Ok(StraightRun { sources: vec![source], opening: None, steps })
}

/// Where the paths that meet at `end` had parted, and the operations that do the same as they do.
fn spelled_out<'a>(
    terms: &[SampleTerm<'a>],
    end: usize,
    budget: &Budget,
) -> Result<Option<(usize, Vec<Op<'a>>)>> {
    let Some(region) = Region::ending_at(terms, end, budget)? else { return Ok(None) };
    let ops = match terms[end].op {
        Op::Piece(Primitive::Concat) => region.as_selection(budget)?,
        _ => formula::recognise(&region, budget)?,
    };
    // A region's scalings come multiplied out, so a large mean is taken out again.
    let centred = |op| match op {
        Op::Affine(it) if it.has_large_shift() => it.centred().map(Op::Affine).into(),
        _ => vec![op],
    };
    Ok(ops.map(|ops| (region.start, ops.into_iter().flat_map(centred).collect())))
}

/// The part for a term with several operands, and the terms that it reads.
fn meeting(terms: &[SampleTerm<'_>], end: usize) -> Result<(Part, Vec<usize>)> {
    // A sum takes over its operands' factors, such as the sign of a difference.
    let factored = |term: usize| match &terms[term].op {
        Op::Affine(affine) if affine.shift.is(0.0) => {
            let factor = affine.scale.uniform().filter(|&factor| (factor as f32).is_normal());
            factor.map_or((term, 1.0), |factor| (terms[term].operands[0], factor))
        }
        _ => (term, 1.0),
    };
    let SampleTerm { op, operands, origin, .. } = &terms[end];
    Ok(match (op, &operands[..]) {
        (Op::Piece(Primitive::Add), &[a, b]) => {
            let [(a, first), (b, second)] = [a, b].map(factored);
            (Part::Add([first, second]), vec![a, b])
        }
        (Op::Piece(Primitive::Mul), _) => (Part::Multiply, operands.clone()),
        (Op::Piece(Primitive::Concat), _) => (Part::Join, operands.clone()),
        _ => return Err(origin.branch()),
    })
}

/// The row of the input that value `at` of `term` is a copy of, if any.
fn input_row(
    terms: &[SampleTerm<'_>],
    mut term: usize,
    mut at: usize,
    budget: &Budget,
) -> Result<Option<usize>> {
    while term > 0 {
        let SampleTerm { op, operands, width, kind, .. } = &terms[term];
        budget.spend(operands.len())?;
        term = operands[0];
        match op {
            Op::Select(indices) => at = indices[at],
            Op::Piece(Primitive::Concat) => {
                for &operand in operands {
                    term = operand;
                    let Some(further) = at.checked_sub(terms[operand].width) else { break };
                    at = further;
                }
            }
            // Casts. One to a narrower type would change a large index.
            Op::Piece(Primitive::Whole) => {}
            Op::Affine(it)
                if it.is_identity() && terms[term].width == *width && kind.size() >= 4 => {}
            _ => return Ok(None),
        }
    }
    Ok(Some(at))
}
