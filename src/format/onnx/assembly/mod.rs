//! From the terms of a graph to the parts of a network.

// `runs` cuts the terms into straight runs, and asks `formula` wherever paths meet. `simplify`
// tidies each run. From its `queue` come the scalings at the `ends`, `layers` and other `parts`.
mod algebra;
mod ends;
mod formula;
mod layers;
mod parts;
mod polynomial;
mod queue;
mod region;
mod runs;
mod simplify;
mod weights;

use std::collections::BTreeMap;
use std::vec::Vec;

use super::limits::Budget;
use super::term::SampleTerm;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::network::{Network, Wiring};
use parts::Assembler;
use queue::StepQueue;
use runs::Opening;

/// The network that computes the term `last` from term 0, which is the input of `wiring`.
pub fn network<T: Float>(
    wiring: Wiring,
    terms: &[SampleTerm<'_>],
    last: usize,
    budget: &Budget,
) -> Result<Network<T>> {
    // A chain of layers takes the fastest paths, but may need identity weights that are too large.
    match assemble(wiring.clone(), terms, last, true, &budget.clone()) {
        Err(Error::TooLarge { .. }) => assemble(wiring, terms, last, false, budget),
        outcome => outcome,
    }
}

fn assemble<T: Float>(
    wiring: Wiring,
    terms: &[SampleTerm<'_>],
    last: usize,
    prefers_chain: bool,
    budget: &Budget,
) -> Result<Network<T>> {
    let runs = runs::cut(terms, last, budget)?;
    let input_readers = runs.values().flat_map(|run| &run.sources).filter(|&&it| it == 0).count();
    let may_be_chain = prefers_chain && runs.len() == 1 && input_readers == 1;
    let (mut assembler, mut values) = (Assembler::new(wiring, budget), BTreeMap::from([(0, 0)]));
    let (mut input_scaling, mut output_scaling) = (None, None);
    for (end, run) in runs {
        let sources: Vec<_> = run.sources.iter().map(|source| values[source]).collect();
        let has_input = input_readers == 1 && run.sources == [0];
        let start = match run.opening {
            None => sources[0],
            Some(Opening::Meeting { part, width }) => assembler.meeting(part, &sources, width)?,
            Some(Opening::Lookup { table, rows }) => assembler.embedding(&table, &rows)?,
        };
        let steps = simplify::simplify(run.steps, budget)?;
        let mut queue = StepQueue::new(steps, assembler.width(start), budget);
        if has_input {
            input_scaling = queue.input_scaling()?;
        }
        if end == last {
            output_scaling = queue.output_scaling()?;
        }
        let value = match may_be_chain && layers::can_take_all(&queue) {
            true => assembler.chain(queue)?,
            false => assembler.run(queue, start)?,
        };
        values.insert(end, value);
    }
    let mut network = assembler.finish()?;
    network.set_input_scaling(input_scaling)?;
    network.set_output_scaling(output_scaling)?;
    Ok(network)
}
