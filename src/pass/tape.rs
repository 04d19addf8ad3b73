//! The values of one forward pass, and their deltas. Each is a matrix with a sample in each column.

use alloc::vec::Vec;

use crate::data::Picked;
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::matrix::Matrix;
use crate::kernel::product::Finish;
use crate::kernel::tensor::Tensor;
use crate::op::{Backward, Destination, Forward, Node, Program, Purpose, Scratch, Slope};

/// It keeps its storage, so a pass that is no larger than an earlier one allocates nothing.
#[derive(Clone, Debug)]
pub(crate) struct Tape<T: Float> {
    pub kernel: Kernel<T>,
    pub placement: Placement,
    entries: Vec<Entry<T>>,
    deltas: Vec<Delta<T>>,
    pub scratch: Scratch<T>,
    goes_back: bool,
}

/// The batch that a tape's samples are part of.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Placement {
    /// The place of the first sample in it.
    pub position: usize,
    pub batch_len: usize,
    pub dropout_key: u64,
}

#[derive(Clone, Debug, Default)]
struct Entry<T: Float> {
    value: Matrix<T>,
    /// What the operation keeps for its backward rule, such as an activation's slopes.
    kept: Matrix<T>,
}

#[derive(Clone, Debug, Default)]
struct Delta<T: Float> {
    matrix: Matrix<T>,
    is_needed: bool,
    /// Until then the delta is zero, whatever the matrix holds.
    is_started: bool,
}

/// What a backward pass is to find the gradient by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted<'a> {
    pub inputs: bool,
    pub parameters: bool,
    /// Whether each tensor is left out all the same. It may be cut short.
    pub frozen: &'a [bool],
}

impl Wanted<'_> {
    pub const INPUTS: Self = Self { inputs: true, parameters: false, frozen: &[] };
    pub const PARAMETERS: Self = Self { inputs: false, parameters: true, frozen: &[] };
    pub const BOTH: Self = Self { inputs: true, parameters: true, frozen: &[] };

    #[inline(always)]
    pub fn tensor(&self, number: usize) -> bool {
        self.parameters && self.frozen.get(number) != Some(&true)
    }
}

impl<T: Float> Tape<T> {
    pub fn new(kernel: Kernel<T>) -> Self {
        let (placement, scratch) = Default::default();
        Self {
            kernel,
            placement,
            entries: Vec::new(),
            deltas: Vec::new(),
            scratch,
            goes_back: false,
        }
    }

    /// Makes room for `program` on up to `columns` samples now, so that no pass will allocate.
    pub fn reserve(&mut self, program: &Program, columns: usize) {
        self.start(program, Placement::default());
        for node in program.nodes() {
            let Entry { value, kept } = &mut self.entries[node.output];
            value.resize(node.rows, columns);
            if self.goes_back {
                kept.resize(node.rows, columns);
                self.deltas[node.output].matrix.resize(node.rows, columns);
                self.scratch.reserve(program.nodes()[node.inputs[0]].rows, node.rows, columns);
            }
        }
    }

    /// Begins a pass of `program`, whose inputs are to be written next.
    #[inline]
    pub fn start(&mut self, program: &Program, placement: Placement) {
        (self.placement, self.goes_back) = (placement, program.purpose != Purpose::Prediction);
        if self.entries.len() < program.places {
            self.entries.resize_with(program.places, Entry::default);
            self.deltas.resize_with(program.places, Delta::default);
        }
    }

    /// Begins a pass of `program` on samples that are a batch of their own.
    #[inline]
    pub fn start_on(&mut self, program: &Program, samples: Picked<'_, T>) {
        self.start(program, Placement { batch_len: samples.len, ..Placement::default() });
        samples.load_as(program.takes_entries, self.kernel, self.value_mut(0));
    }

    #[inline(always)]
    pub fn value(&self, value: usize) -> &Matrix<T> {
        &self.entries[value].value
    }

    #[inline(always)]
    pub fn value_mut(&mut self, value: usize) -> &mut Matrix<T> {
        &mut self.entries[value].value
    }

    #[inline(always)]
    pub fn kept(&self, value: usize) -> &Matrix<T> {
        &self.entries[value].kept
    }

    /// A value and what its operation keeps, for the scheduler to fill in.
    pub(super) fn value_and_kept_mut(&mut self, value: usize) -> (&mut Matrix<T>, &mut Matrix<T>) {
        let Entry { value, kept } = &mut self.entries[value];
        (value, kept)
    }

    /// `None` stands for zeros.
    #[inline(always)]
    pub fn delta(&self, value: usize) -> Option<&Matrix<T>> {
        Some(&self.deltas[value]).filter(|delta| delta.is_started).map(|delta| &delta.matrix)
    }

    #[inline(always)]
    pub fn needs_delta(&self, value: usize) -> bool {
        self.deltas[value].is_needed
    }

    /// Begins a backward pass. A delta is needed if something that is `wanted` leads to its value.
    #[inline]
    pub fn clear_deltas(&mut self, program: &Program, wanted: Wanted<'_>) {
        for node in program.nodes() {
            let is_needed = node.inputs().iter().any(|&input| self.needs_delta(input))
                || node.parameters.numbers.clone().any(|number| wanted.tensor(number))
                || node.output == 0 && wanted.inputs;
            let delta = &mut self.deltas[node.output];
            (delta.is_needed, delta.is_started) = (is_needed, false);
        }
    }

    /// Lets `write` turn a `value` into a delta for it, of this many `columns`.
    #[inline]
    pub fn seed(
        &mut self,
        program: &Program,
        value: usize,
        columns: usize,
        write: impl FnOnce(&Matrix<T>, &mut Matrix<T>),
    ) {
        let (entries, _, to) = self.destination(program, value, columns);
        to.add(|delta| write(&entries[value].value, delta));
    }

    /// What an operation's forward rule works on. An input of one column stands for all samples.
    #[inline(always)]
    pub(super) fn for_forward<'a>(
        &'a mut self,
        node: &Node,
        parameters: &'a [Tensor<T>],
    ) -> Forward<'a, T> {
        let (before, rest) = self.entries.split_at_mut(node.output);
        let (Entry { value: y, kept }, after) = rest.split_first_mut().expect("`start` made room");
        let read = |at: usize| {
            if at < node.output { &before[at].value } else { &after[at - node.output - 1].value }
        };
        let x = [read(node.inputs[0]), read(node.inputs[1])];
        y.resize(node.rows, x[0].columns().max(x[1].columns()));
        Forward {
            kernel: self.kernel,
            parameters,
            x,
            y,
            kept: self.goes_back.then_some(kept),
            dropout_key: self.placement.dropout_key,
            first_sample: self.placement.position,
        }
    }

    /// What an operation's backward rule works on, for the input on one `side`.
    #[inline(always)]
    pub(super) fn for_backward<'a>(
        &'a mut self,
        program: &Program,
        node: &Node,
        parameters: &'a [Tensor<T>],
        side: usize,
    ) -> (Backward<'a, T>, Destination<'a, T>) {
        let (kernel, value, columns) =
            (self.kernel, node.inputs[side], self.deltas[node.output].matrix.columns());
        let (entries, later, to) = self.destination(program, value, columns);
        let (Entry { value: y, kept }, delta) =
            (&entries[node.output], &later[node.output - value - 1].matrix);
        let x = [&entries[node.inputs[0]].value, &entries[node.inputs[1]].value];
        (Backward { kernel, parameters, x, y, kept, delta, side }, to)
    }

    /// The delta of `value` for writing, with all values and the later deltas for reading.
    #[inline(always)]
    fn destination(
        &mut self,
        program: &Program,
        value: usize,
        columns: usize,
    ) -> (&[Entry<T>], &[Delta<T>], Destination<'_, T>) {
        let Self {
            kernel, entries, deltas, scratch, placement: Placement { batch_len, .. }, ..
        } = self;
        let (Delta { matrix: delta, is_started, .. }, later) =
            deltas[value..].split_first_mut().expect("`start` made room");
        let Entry { value: own, kept } = &entries[value];
        let slope = match program.slope_of(value) {
            Slope::One => Finish::Store,
            Slope::WherePositive => Finish::WherePositive(own.panel()),
            Slope::Kept => Finish::Times(kept.panel()),
        };
        let (kernel, rows, batch_len) = (*kernel, program.nodes()[value].rows, *batch_len);
        (
            entries,
            later,
            Destination {
                kernel,
                delta,
                is_started,
                rows,
                columns,
                slope,
                scratch,
                batch_len,
                has_zeros: false,
            },
        )
    }
}
