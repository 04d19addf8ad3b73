//! The terms between the place where paths part and the place where they meet.

use std::collections::{BTreeMap, BTreeSet};
use std::{vec, vec::Vec};

use super::ends::{EndMaps, Map, OPEN, UNCHANGED};
use crate::error::Result;
use crate::format::onnx::limits::{self, Budget};
use crate::format::onnx::row::{Affine, Clip, PerValue};
use crate::format::onnx::term::{Op, Primitive, SampleTerm};

pub struct Region<'t, 'a> {
    pub terms: &'t [SampleTerm<'a>],
    /// The term where the paths part, of which the region is a function.
    pub start: usize,
    /// In order, without `start`. The last is the result.
    members: Vec<usize>,
}

impl<'t, 'a> Region<'t, 'a> {
    /// The smallest region whose result is `end`, if it might be a selection or a formula.
    pub fn ending_at(
        terms: &'t [SampleTerm<'a>],
        end: usize,
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let joins = matches!(terms[end].op, Op::Piece(Primitive::Concat));
        let may_belong = |term: &SampleTerm<'_>| match &term.op {
            Op::Affine(_) | Op::Clip(_) => true,
            Op::Select(_) => joins || terms[term.operands[0]].width == 1,
            Op::Piece(Primitive::Concat) => joins,
            Op::Activation(_) | Op::Piece(_) => !joins,
            _ => false,
        };
        let (mut members, mut open) = (vec![end], BTreeSet::from_iter(&terms[end].operands));
        // Operands come before their users, so the latest open term has no user left to visit.
        while let Some(&latest) = open.pop_last().filter(|_| members.len() <= limits::FORMULA_TERMS)
        {
            if open.is_empty() {
                members.reverse();
                return Ok(Some(Self { terms, start: latest, members }));
            }
            if !may_belong(&terms[latest]) {
                break;
            }
            budget.spend(terms[latest].operands.len())?;
            members.push(latest);
            open.extend(&terms[latest].operands);
        }
        Ok(None)
    }

    pub fn end(&self) -> &'t SampleTerm<'a> {
        &self.terms[self.members[self.members.len() - 1]]
    }

    /// Runs `meaning` on each term and the meanings of its operands, until it has none to give.
    pub fn interpret<M>(
        &self,
        start: M,
        mut meaning: impl FnMut(&SampleTerm<'a>, &[&M]) -> Result<Option<M>>,
    ) -> Result<Option<M>> {
        let mut meanings = BTreeMap::from([(self.start, start)]);
        for &member in &self.members {
            let term = &self.terms[member];
            let operands: Vec<_> = term.operands.iter().map(|operand| &meanings[operand]).collect();
            let Some(found) = meaning(term, &operands)? else { return Ok(None) };
            meanings.insert(member, found);
        }
        Ok(meanings.pop_last().map(|(_, result)| result))
    }

    /// A concatenation of scaled and clipped picks, as one pick, one scaling and one clip. A binary
    /// classifier's `[1 - p, p]` is one, and so are columns that were treated in groups.
    pub fn as_selection(&self, budget: &Budget) -> Result<Option<Vec<Op<'a>>>> {
        // Each value's index in the start, and what has been done to it.
        type Picks = Vec<(usize, Map)>;
        let reserve =
            |width: usize| budget.spend(width.saturating_mul(size_of::<(usize, Map)>() / 8));
        reserve(self.terms[self.start].width)?;
        let start = (0..self.terms[self.start].width).map(|index| (index, UNCHANGED)).collect();
        let picks = self.interpret::<Picks>(start, |term, operands| {
            reserve(term.width)?;
            Ok(Some(match &term.op {
                Op::Piece(Primitive::Concat) => {
                    operands.iter().copied().flatten().copied().collect()
                }
                Op::Select(indices) => indices.iter().map(|&at| operands[0][at]).collect(),
                op if EndMaps::takes(op) => {
                    let picks = operands[0].iter().cycle().take(term.width).enumerate();
                    picks.map(|(at, &(index, map))| (index, map.then(op, at))).collect()
                }
                _ => return Ok(None),
            }))
        })?;
        let Some(mut picks) = picks else { return Ok(None) };
        // A constant needs no limits, and without them it can fold into a bias.
        for (_, map) in picks.iter_mut().filter(|(_, map)| map.limits[0] == map.limits[1]) {
            *map = Map { scale: 0.0, shift: map.limits[0], limits: OPEN };
        }
        let row =
            |part: fn(&Map) -> f64| PerValue::new(picks.iter().map(|(_, map)| part(map)).collect());
        let mut ops = vec![
            Op::Select(picks.iter().map(|(index, _)| *index).collect()),
            Op::Affine(Affine::new(row(|map| map.scale), row(|map| map.shift))),
        ];
        if picks.iter().any(|(_, map)| map.limits != OPEN) {
            ops.push(Op::Clip(Clip {
                low: row(|map| map.limits[0]),
                high: row(|map| map.limits[1]),
            }));
        }
        Ok(Some(ops))
    }
}
