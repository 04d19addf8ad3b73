//! The terms between the place where paths part and the place where they meet.

use std::collections::{BTreeMap, BTreeSet};
use std::{vec, vec::Vec};

use super::ends::{End, Map, OPEN, UNCHANGED};
use crate::error::Result;
use crate::format::onnx::limits::{self, Budget};
use crate::format::onnx::row::{Affine, Clip, Row};
use crate::format::onnx::term::{Op, Piece, Term};

pub struct Region<'t, 'a> {
    pub terms: &'t [Term<'a>],
    /// The term where the paths part, of which the region is a function.
    pub start: usize,
    /// In order, without `start`. The last is the result.
    members: Vec<usize>,
}

impl<'t, 'a> Region<'t, 'a> {
    /// The smallest region whose result is `end`, unless it is too long to be a formula.
    pub fn ending_at(terms: &'t [Term<'a>], end: usize) -> Option<Self> {
        let (mut members, mut open) = (vec![end], BTreeSet::from_iter(&terms[end].operands));
        // Operands come before their users, so the latest open term has no user left to visit.
        while let Some(&latest) = open.pop_last().filter(|_| members.len() <= limits::FORMULA_TERMS)
        {
            if open.is_empty() {
                members.reverse();
                return Some(Self { terms, start: latest, members });
            }
            members.push(latest);
            open.extend(&terms[latest].operands);
        }
        None
    }

    pub fn end(&self) -> &'t Term<'a> {
        &self.terms[self.members[self.members.len() - 1]]
    }

    /// Runs `meaning` on each term and the meanings of its operands, until it has none to give.
    pub fn interpret<M>(
        &self,
        start: M,
        mut meaning: impl FnMut(&Term<'a>, &[&M]) -> Result<Option<M>>,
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
        if !matches!(self.end().op, Op::Piece(Piece::Concat)) {
            return Ok(None);
        }
        // Each value's index in the start, and what has been done to it.
        type Picks = Vec<(usize, Map)>;
        let reserve =
            |width: usize| budget.spend(width.saturating_mul(size_of::<(usize, Map)>() / 8));
        reserve(self.terms[self.start].width)?;
        let start = (0..self.terms[self.start].width).map(|index| (index, UNCHANGED)).collect();
        let picks = self.interpret::<Picks>(start, |term, operands| {
            reserve(term.width)?;
            Ok(Some(match &term.op {
                Op::Piece(Piece::Concat) => operands.iter().copied().flatten().copied().collect(),
                Op::Select(indices) => indices.iter().map(|&at| operands[0][at]).collect(),
                op if End::takes(op) => {
                    let picks = operands[0].iter().cycle().take(term.width).enumerate();
                    picks.map(|(at, &(index, map))| (index, map.then(op, at))).collect()
                }
                _ => return Ok(None),
            }))
        })?;
        let Some(picks) = picks else { return Ok(None) };
        let row =
            |part: fn(&Map) -> f64| Row::new(picks.iter().map(|(_, map)| part(map)).collect());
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
