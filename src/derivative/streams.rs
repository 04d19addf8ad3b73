//! Some derivatives of a network at many samples, and the way back from a loss on them.
//!
//! A *stream* is a matrix with a column for each sample: the outputs, their tangents along one input,
//! or the tangents of those along another. Only the streams that are asked for are carried forward.
//!
//! With many inputs and few outputs, it is cheaper to find whole rows of the Jacobian `J` by going
//! back. Each is then a stream. If `e` is the delta of row `k`, the loss has the gradient of
//! `(J e)ₖ`. So `e` is the direction of a tangent, whose delta is the axis `k`.

use alloc::{sync::Arc, vec, vec::Vec};
use core::ops::Range;

use super::partial::Derivative;
use crate::data::Picked;
use crate::float::Float;
use crate::kernel::matrix::Matrix;
use crate::network::{Gradients, Network};
use crate::op::{Program, Purpose};
use crate::pass::scheduler::workspace::{Request, Workspace};
use crate::pass::tape::{Tape, Wanted};

pub(super) const BACK: Purpose = Purpose::Gradients { with_dropout: false };

/// A program whose outputs are streams, and whose further inputs are their directions.
#[derive(Debug)]
pub(super) struct Tangents {
    pub program: Arc<Program>,
    /// The input that each direction is along.
    pub axes: Vec<usize>,
    /// The stream and the row of each derivative.
    pub places: Vec<(usize, usize)>,
}

/// The values of a network's graph that derivatives are by, and of.
fn ends<T: Float>(network: &Network<T>, is_inner: bool) -> [usize; 2] {
    let architecture = network.architecture();
    if is_inner { [1, architecture.ending.value] } else { [0, architecture.output] }
}

/// The different `items` in rising order.
fn distinct<Item: Ord>(items: impl Iterator<Item = Item>) -> Vec<Item> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}

fn place_of<Item: Ord>(sorted: &[Item], item: Item) -> usize {
    sorted.partition_point(|other| *other < item)
}

impl Tangents {
    /// The first stream is that of the outputs.
    pub fn new<T: Float>(
        network: &Network<T>,
        wanted: &[Derivative],
        is_inner: bool,
        purpose: Purpose,
    ) -> Self {
        let (mut graph, [start, end]) =
            (network.architecture().graph.clone(), ends(network, is_inner));
        let axes = distinct(wanted.iter().flat_map(Derivative::inputs).copied());
        let directions = Vec::from_iter(axes.iter().map(|_| graph.input(network.inputs())));
        let streams = distinct(wanted.iter().map(Derivative::inputs).chain([&[][..]]));
        // The graph reuses what it has, so a second tangent shares the first.
        let mut along =
            |value, &input| graph.tangent(value, start, directions[place_of(&axes, input)]);
        let outputs =
            Vec::from_iter(streams.iter().map(|inputs| inputs.iter().fold(end, &mut along)));
        let places =
            wanted.iter().map(|own| (place_of(&streams, own.inputs()), own.output)).collect();
        Self { program: Arc::new(Program::new(&graph, &outputs, purpose)), axes, places }
    }
}

/// Makes each column the unit vector along `axis`.
pub(super) fn write_axis<T: Float>(axis: usize, to: &mut Matrix<T>) {
    to.fill_with_zeros();
    (0..to.columns()).for_each(|column| to.column_mut(column)[axis] = T::ONE);
}

/// The scratch for one architecture and one list of derivatives.
#[derive(Debug)]
pub(super) struct Streams<T: Float> {
    tangents: Tangents,
    workspace: Workspace<T>,
    /// If rows of the Jacobian are the streams: what finds those, whose outputs are the two ends.
    by_rows: Option<(Arc<Program>, Workspace<T>)>,
    /// The unit vectors along the inputs or, by rows, along the outputs.
    axes: Vec<Matrix<T>>,
    /// For each stream, the runs of its rows that are wanted.
    runs: Vec<Vec<Run>>,
    /// The deltas, as streams.
    seeds: Vec<Matrix<T>>,
    /// For each sample its derivatives, in the order in which they were asked for, and their deltas.
    pub found: Vec<T>,
    pub deltas: Vec<T>,
}

/// Rows of a stream that are also neighbours among a sample's derivatives, from the `first` on.
#[derive(Clone, Debug)]
struct Run {
    rows: Range<usize>,
    first: usize,
}

impl<T: Float> Streams<T> {
    pub fn new(
        network: &Network<T>,
        wanted: &[Derivative],
        is_inner: bool,
        purpose: Purpose,
    ) -> Self {
        let slopes = || wanted.iter().filter(|own| !own.inputs().is_empty());
        let inputs = distinct(slopes().flat_map(Derivative::inputs));
        let outputs = distinct(slopes().map(|own| own.output));
        // A column takes three products for each layer, and a row four.
        let is_by_rows =
            slopes().all(|own| own.inputs().len() == 1) && 3 * inputs.len() > 4 * outputs.len() + 1;
        let (tangents, by_rows) = if is_by_rows {
            let one_each = Vec::from_iter((0..outputs.len()).map(|at| Derivative::of(0).by(at)));
            let place = |own: &Derivative| match *own.inputs() {
                [input] => (1 + place_of(&outputs, own.output), input),
                _ => (0, own.output),
            };
            let (places, [start, end]) =
                (wanted.iter().map(place).collect(), ends(network, is_inner));
            let rows = Program::new(&network.architecture().graph, &[end, start], BACK);
            let tangents = Tangents {
                axes: outputs,
                places,
                ..Tangents::new(network, &one_each, is_inner, purpose)
            };
            (tangents, Some((Arc::new(rows), Workspace::new())))
        } else {
            (Tangents::new(network, wanted, is_inner, purpose), None)
        };
        let mut runs = vec![Vec::<Run>::new(); tangents.program.outputs.len()];
        for (first, &(stream, row)) in tangents.places.iter().enumerate() {
            match runs[stream].last_mut() {
                Some(run) if (run.rows.end, run.first + run.rows.len()) == (row, first) => {
                    run.rows.end += 1
                }
                _ => runs[stream].push(Run { rows: row..row + 1, first }),
            }
        }
        let [axes, seeds] =
            [tangents.axes.len(), runs.len()].map(|count| vec![Matrix::default(); count]);
        let (workspace, found, deltas) = (Workspace::new(), Vec::new(), Vec::new());
        Self { tangents, workspace, by_rows, axes, runs, seeds, found, deltas }
    }

    /// The samples to take at a time, which bounds the scratch.
    pub fn part_len(&self) -> usize {
        (4096 / self.runs.len()).clamp(16, 512)
    }

    /// Finds the derivatives at `samples`, and sets their deltas to zero.
    pub fn find(&mut self, network: &Network<T>, samples: Picked<'_, T>) {
        let Self { tangents, workspace, by_rows, axes, runs, found, deltas, .. } = self;
        let (rows, count) = (
            if by_rows.is_some() { network.outputs() } else { network.inputs() },
            tangents.places.len(),
        );
        for (axis, &line) in
            axes.iter_mut().zip(&tangents.axes).filter(|(axis, _)| axis.columns() != samples.len)
        {
            write_axis(line, axis.resize(rows, samples.len));
        }
        for table in [&mut *found, deltas] {
            table.clear();
            table.resize(count * samples.len, T::ZERO);
        }
        let mut read = |stream: usize, tape: &Tape<T>, block: &Matrix<T>| {
            for (Run { rows, first }, column) in
                runs[stream].iter().flat_map(|run| (0..block.columns()).map(move |at| (run, at)))
            {
                let to = &mut found[(tape.placement.position + column) * count + first..];
                to.iter_mut()
                    .zip(&block.column(column)[rows.clone()])
                    .for_each(|(to, &from)| *to = from);
            }
        };
        let Some((ends, workspace)) = by_rows else {
            let request =
                Request { directions: axes, ..Request::new(network, &tangents.program, samples) };
            workspace.forward(&request, &|_, _, _| {});
            for (stream, &output) in tangents.program.outputs.iter().enumerate() {
                workspace.tapes().for_each(|tape| read(stream, tape, tape.value(output)));
            }
            return;
        };
        workspace.forward(&Request::new(network, ends, samples), &|_, _, _| {});
        workspace.tapes().for_each(|tape| read(0, tape, tape.value(ends.outputs[0])));
        for (stream, axis) in (1..).zip(&*axes) {
            go_back(network, (ends, workspace), [axis].into_iter(), Wanted::INPUTS);
            for tape in workspace.tapes() {
                tape.delta(ends.outputs[1]).inspect(|row| read(stream, tape, row));
            }
        }
    }

    /// Adds the gradient that follows from the deltas, at the `samples` that were last given.
    pub fn backpropagate(
        &mut self,
        network: &Network<T>,
        samples: Picked<'_, T>,
        (gradients, wanted): (&mut Gradients<T>, Wanted<'_>),
    ) {
        let Self {
            tangents: Tangents { program, places, .. },
            workspace,
            by_rows,
            axes,
            runs,
            seeds,
            deltas,
            ..
        } = self;
        for (stream, (seed, runs)) in seeds.iter_mut().zip(&*runs).enumerate() {
            let rows =
                if stream > 0 && by_rows.is_some() { network.inputs() } else { network.outputs() };
            seed.resize(rows, samples.len).fill_with_zeros();
            for Run { rows, first } in runs {
                for (column, deltas) in deltas.chunks(places.len()).enumerate() {
                    let pairs =
                        seed.column_mut(column)[rows.clone()].iter_mut().zip(&deltas[*first..]);
                    pairs.for_each(|(seed, &delta)| *seed += delta);
                }
            }
        }
        let (of_outputs, mut others) = seeds.split_at(1);
        if by_rows.is_some() {
            workspace.forward(
                &Request { directions: others, ..Request::new(network, program, samples) },
                &|_, _, _| {},
            );
            others = axes;
        }
        go_back(network, (program, workspace), of_outputs.iter().chain(others), wanted);
        workspace.add_gradients(gradients, wanted);
    }
}

/// The backward pass from `seeds`, which are the deltas of the program's first outputs.
fn go_back<'a, T: Float>(
    network: &Network<T>,
    (program, workspace): (&Program, &mut Workspace<T>),
    seeds: impl Iterator<Item = &'a Matrix<T>> + Clone + Sync,
    wanted: Wanted<'_>,
) {
    workspace.backward(network, wanted, &|tape, _, samples| {
        for (&output, seed) in program.outputs.iter().zip(seeds.clone()) {
            tape.seed(program, output, samples.len(), |_, delta| {
                _ = delta.copy_columns(seed, samples.clone())
            });
        }
    });
}
