//! Derivatives by the inputs at one sample. Its values have one column on the tape, and its tangents
//! and deltas one for each row or column of the result.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::streams::BACK;
use crate::data::{Picked, check_values};
use crate::error::{Result, check_index, check_length, check_shape};
use crate::float::{Float, compiled};
use crate::kernel::matrix::Matrix;
use crate::kernel::view::View;
use crate::network::{End, Network};
use crate::op::Purpose;
use crate::pass::tape::{Placement, Tape, Wanted};
use crate::pass::{backward, forward};

/// The most rows or columns of a result that are computed together. It bounds the scratch.
const GROUP: usize = 24;

/// The caller's matrix, by its shape and a way to set a run of a row or a column.
pub(super) struct Sink<'a, T> {
    pub shape: (usize, usize),
    pub set: &'a mut dyn FnMut(Line, &[T]),
}

#[derive(Clone, Copy)]
pub(super) enum Line {
    Row(usize),
    Column(usize),
    /// A column from the diagonal down, and its mirror image.
    Symmetric(usize),
}

/// Directions for tangents, or seeds for deltas.
#[derive(Clone)]
enum Vectors<'a, T> {
    Axes(Range<usize>),
    /// One axis, so many times.
    Axis(usize, usize),
    Given(&'a [T]),
}

impl<T: Float> Vectors<'_, T> {
    fn len(&self) -> usize {
        match self {
            Self::Axes(axes) => axes.len(),
            Self::Axis(_, count) => *count,
            Self::Given(_) => 1,
        }
    }

    fn write(&self, rows: usize, to: &mut Matrix<T>) {
        to.resize(rows, self.len()).fill_with_zeros();
        for column in 0..self.len() {
            match *self {
                Self::Axes(Range { start, .. }) => to.column_mut(column)[start + column] = T::ONE,
                Self::Axis(axis, _) => to.column_mut(column)[axis] = T::ONE,
                Self::Given(values) => to.column_mut(column).copy_from_slice(values),
            }
        }
    }
}

/// Each method is documented at the [`Differentiator`](super::Differentiator).
#[derive(Clone, Debug)]
pub(super) struct AtPoint<T: Float> {
    tape: Tape<T>,
    pub outputs: Vec<T>,
}

impl<T: Float> AtPoint<T> {
    pub fn new(network: &Network<T>) -> Self {
        Self { tape: Tape::new(T::kernel()), outputs: vec![T::ZERO; network.outputs()] }
    }

    /// Makes room for every call, so that none allocates.
    pub fn reserve(&mut self, network: &Network<T>) {
        compiled!(|tape: &mut Tape<T>, network: &Network<T>| -> () {
            for (end, purpose) in
                [(End::Tangent, BACK), (End::Tangent, Purpose::Prediction), (End::Output, BACK)]
            {
                tape.reserve(network.program(end, purpose), network.inputs().min(GROUP));
            }
        })(&mut self.tape, network);
    }

    pub fn jacobian(&mut self, network: &Network<T>, input: &[T], sink: Sink<'_, T>) -> Result<()> {
        compiled!(|this: &mut AtPoint<T>,
                   network: &Network<T>,
                   input: &[T],
                   sink: Sink<'_, T>|
         -> Result<()> {
            let (inputs, outputs) = (network.inputs(), network.outputs());
            check_shape("the Jacobian", (outputs, inputs), sink.shape)?;
            check_input(network, input)?;
            for axes in groups(inputs.min(outputs)) {
                let (vectors, by_columns) = (Some(Vectors::Axes(axes.clone())), inputs <= outputs);
                let found = if by_columns {
                    this.run(network, input, vectors, None)
                } else {
                    this.run(network, input, None, vectors)
                };
                for (column, axis) in axes.enumerate() {
                    (sink.set)(
                        if by_columns { Line::Column(axis) } else { Line::Row(axis) },
                        found.column(column),
                    );
                }
            }
            Ok(())
        })(self, network, input, sink)
    }

    pub fn jacobian_vector(
        &mut self,
        network: &Network<T>,
        input: &[T],
        direction: &[T],
        product: &mut [T],
    ) -> Result<()> {
        check_vector("the direction", "direction", network.inputs(), direction)?;
        check_length("the product", network.outputs(), product.len())?;
        self.product(network, input, [Some(direction), None], product)
    }

    pub fn vector_jacobian(
        &mut self,
        network: &Network<T>,
        input: &[T],
        weights: &[T],
        product: &mut [T],
    ) -> Result<()> {
        check_vector("the weights of the outputs", "output weight", network.outputs(), weights)?;
        check_length("the product", network.inputs(), product.len())?;
        self.product(network, input, [None, Some(weights)], product)
    }

    fn product(
        &mut self,
        network: &Network<T>,
        input: &[T],
        given: [Option<&[T]>; 2],
        product: &mut [T],
    ) -> Result<()> {
        compiled!(|this: &mut AtPoint<T>,
                   network: &Network<T>,
                   input: &[T],
                   given: [Option<&[T]>; 2],
                   product: &mut [T]|
         -> Result<()> {
            check_input(network, input)?;
            product.copy_from_slice(
                this.run(
                    network,
                    input,
                    given[0].map(Vectors::Given),
                    given[1].map(Vectors::Given),
                )
                .column(0),
            );
            Ok(())
        })(self, network, input, given, product)
    }

    pub fn hessian(
        &mut self,
        network: &Network<T>,
        input: &[T],
        output: usize,
        sink: Sink<'_, T>,
    ) -> Result<()> {
        compiled!(|this: &mut AtPoint<T>,
                   network: &Network<T>,
                   input: &[T],
                   output: usize,
                   sink: Sink<'_, T>|
         -> Result<()> {
            check_index("output", output, network.outputs())?;
            check_shape("the Hessian", (network.inputs(), network.inputs()), sink.shape)?;
            check_input(network, input)?;
            network.check_second_derivatives()?;
            for axes in groups(network.inputs()) {
                let found = this.run(
                    network,
                    input,
                    Some(Vectors::Axes(axes.clone())),
                    Some(Vectors::Axis(output, axes.len())),
                );
                axes.enumerate().for_each(|(column, axis)| {
                    (sink.set)(Line::Symmetric(axis), found.column(column))
                });
            }
            Ok(())
        })(self, network, input, output, sink)
    }

    /// The tangents of the outputs along `directions`. Given `seeds` for those, or else for the
    /// outputs themselves, it returns the deltas of the inputs.
    fn run(
        &mut self,
        network: &Network<T>,
        input: &[T],
        directions: Option<Vectors<'_, T>>,
        seeds: Option<Vectors<'_, T>>,
    ) -> &Matrix<T> {
        let (tape, end) =
            (&mut self.tape, if directions.is_some() { End::Tangent } else { End::Output });
        let program =
            network.program(end, if seeds.is_some() { BACK } else { Purpose::Prediction });
        // A differentiator keeps its transposed weights, so the methods for long batches suit it.
        tape.start(program, Placement { batch_len: usize::MAX, ..Placement::default() });
        Picked::all(View::of_slice(input, input.len(), 1)).load(tape.kernel, tape.value_mut(0));
        directions.inspect(|directions| directions.write(input.len(), tape.value_mut(1)));
        forward(program.operations(), network, tape);
        self.outputs.copy_from_slice(tape.value(program.outputs[0]).column(0));

        let last = program.outputs[program.outputs.len() - 1];
        let Some(seeds) = seeds else { return tape.value(last) };
        tape.clear_deltas(program, Wanted::INPUTS);
        tape.seed(program, last, seeds.len(), |_, delta| seeds.write(network.outputs(), delta));
        backward(program, network, tape);
        if tape.delta(0).is_none() {
            tape.seed(program, 0, seeds.len(), |_, delta| _ = delta.fill_with_zeros());
        }
        tape.delta(0).expect("it was just written")
    }
}

fn groups(total: usize) -> impl Iterator<Item = Range<usize>> {
    (0..total).step_by(GROUP).map(move |first| first..total.min(first + GROUP))
}

fn check_input<T: Float>(network: &Network<T>, input: &[T]) -> Result<()> {
    network.check_input_width(input.len())?;
    check_vector("the input", "input", network.inputs(), input)?;
    network.check_indices(0, |at| input[at])
}

fn check_vector<T: Float>(
    whole: &'static str,
    what: &'static str,
    len: usize,
    values: &[T],
) -> Result<()> {
    check_length(whole, len, values.len())?;
    check_values(what, View::of_slice(values, len, 1), false).map(drop)
}

/// Runs `fill` on a [`Sink`] for `matrix`.
pub(super) fn into<T: Float, R: nalgebra::Dim, C: nalgebra::Dim>(
    matrix: &mut nalgebra::Matrix<T, R, C, impl nalgebra::RawStorageMut<T, R, C>>,
    fill: impl FnOnce(Sink<'_, T>) -> Result<()>,
) -> Result<()> {
    fill(Sink {
        shape: matrix.shape(),
        set: &mut |line, values| {
            let values = values.iter().copied().enumerate();
            match line {
                Line::Row(row) => values.for_each(|(column, value)| matrix[(row, column)] = value),
                Line::Column(column) => {
                    values.for_each(|(row, value)| matrix[(row, column)] = value)
                }
                Line::Symmetric(axis) => values.skip(axis).for_each(|(other, value)| {
                    (matrix[(other, axis)], matrix[(axis, other)]) = (value, value)
                }),
            }
        },
    })
}
