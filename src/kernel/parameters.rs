//! One layer's parameters in one buffer. Gradients and optimiser state mirror the layout.
//!
//! The buffer holds the weights, then the bias, then a normalisation's gain and shift, each in
//! padded columns. The layout depends on the shape alone, never on the CPU. Padding stays zero.

use core::ops::Range;

use nalgebra::{DMatrixView, DMatrixViewMut, DVectorView, Dyn, Scalar};

use super::buffer::{Arena, Buffer};
use super::element::{Element, padded, stride_for};
use super::panel::Panel;

/// The vectors that follow the weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Bias,
    Gain,
    Shift,
}

/// Where each parameter of a layer lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub inputs: usize,
    pub outputs: usize,
    /// A layer without a bias keeps one of zeros, which is never trained.
    pub has_bias: bool,
    pub has_norm: bool,
    /// Whether the weights are stored transposed, so that vectors run along the inputs.
    pub transposed: bool,
    stride: usize,
    vector_len: usize,
}

impl Layout {
    pub fn new<T: Element>(inputs: usize, outputs: usize, has_bias: bool, has_norm: bool) -> Self {
        // A sample's cost in vector operations, by dot products (three more to sum the lanes) and
        // by broadcasts. Long broadcast chains also wait on their latency, hence their handicap.
        // With short ones it is close, so it counts that dot products come in fours.
        let counted =
            if inputs < 64 && outputs > 4 { outputs.next_multiple_of(4) } else { outputs };
        let dots = counted * (inputs.div_ceil(T::LINE) + 3);
        let broadcasts = inputs * outputs.div_ceil(T::LINE);
        let transposed = 2 * outputs <= 3 * T::LINE && inputs >= 12 && 4 * dots < 5 * broadcasts;
        let stride = stride_for::<T>(if transposed { inputs } else { outputs });
        Self {
            inputs,
            outputs,
            has_bias,
            has_norm,
            transposed,
            stride,
            vector_len: padded::<T>(outputs),
        }
    }

    /// The rows and columns of the weights as they are stored.
    #[inline(always)]
    pub fn stored(&self) -> (usize, usize) {
        if self.transposed { (self.inputs, self.outputs) } else { (self.outputs, self.inputs) }
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn weights_len(&self) -> usize {
        self.stored().1 * self.stride
    }

    /// The length of the buffer.
    pub fn len(&self) -> usize {
        self.weights_len() + self.vector_len * if self.has_norm { 3 } else { 1 }
    }

    /// The number of parameters, without padding.
    pub fn count(&self) -> usize {
        self.outputs * (self.inputs + self.parts().count())
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        let present = [
            (Part::Bias, self.has_bias),
            (Part::Gain, self.has_norm),
            (Part::Shift, self.has_norm),
        ];
        present.into_iter().filter_map(|(part, present)| present.then_some(part))
    }

    /// A part with its padding.
    #[inline(always)]
    pub fn range(&self, part: Part) -> Range<usize> {
        let start = self.weights_len() + part as usize * self.vector_len;
        start..start + self.vector_len
    }

    /// The distances between the weights of neighbouring outputs, and of neighbouring inputs.
    pub fn steps(&self) -> (usize, usize) {
        if self.transposed { (self.stride, 1) } else { (1, self.stride) }
    }

    pub fn weight_index(&self, output: usize, input: usize) -> usize {
        let (output_step, input_step) = self.steps();
        output * output_step + input * input_step
    }

    /// The stretches of the buffer that hold parameters, within `range`, which starts and ends
    /// between columns.
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let layout = *self;
        let columns = (range.start..range.end.min(self.weights_len())).step_by(self.stride);
        let parts = self
            .parts()
            .map(move |part| layout.range(part).start)
            .filter(move |start| range.contains(start));
        columns
            .map(move |start| start..start + layout.stored().0)
            .chain(parts.map(move |start| start..start + layout.outputs))
    }

    /// Each parameter's index in the public order: weights column by column, then the parts.
    pub fn flat_order(&self) -> impl Iterator<Item = usize> + use<> {
        let layout = *self;
        let weights = (0..self.inputs).flat_map(move |input| {
            (0..layout.outputs).map(move |output| layout.weight_index(output, input))
        });
        weights.chain(self.parts().flat_map(move |part| layout.range(part).take(layout.outputs)))
    }
}

/// A value for each parameter of a layer.
#[derive(Clone, Debug)]
pub struct Parameters<T: Element> {
    layout: Layout,
    values: Buffer<T>,
}

impl<T: Element> Parameters<T> {
    /// `layout` must have been made for `T`.
    pub fn zeros(layout: Layout) -> Self {
        Self::zeros_in(&Arena::default(), layout)
    }

    pub fn zeros_in(arena: &Arena, layout: Layout) -> Self {
        assert!(
            layout
                == Layout::new::<T>(
                    layout.inputs,
                    layout.outputs,
                    layout.has_bias,
                    layout.has_norm
                )
        );
        Self { layout, values: arena.zeros(layout.len()) }
    }

    #[inline(always)]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The whole buffer, padding included.
    #[inline(always)]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    #[inline(always)]
    pub fn split_mut(&mut self) -> (&Layout, &mut [T]) {
        (&self.layout, &mut self.values)
    }

    /// The weights as they are stored.
    #[inline(always)]
    pub fn panel(&self) -> Panel<'_, T> {
        let (rows, columns) = self.layout.stored();
        Panel::new(&self.values, rows, columns, self.layout.stride)
    }

    #[inline(always)]
    pub fn padded(&self, part: Part) -> &[T] {
        &self.values[self.layout.range(part)]
    }

    pub fn part_mut(&mut self, part: Part) -> &mut [T] {
        &mut self.values[self.layout.range(part)][..self.layout.outputs]
    }

    /// The values in the public order.
    pub fn flat(&self) -> impl Iterator<Item = T> {
        self.layout.flat_order().map(|index| self.values[index])
    }
}

impl<T: Element + Scalar> Parameters<T> {
    /// The weights, outputs by inputs.
    pub fn weights(&self) -> DMatrixView<'_, T, Dyn, Dyn> {
        let (Layout { outputs, inputs, .. }, (output_step, input_step)) =
            (self.layout, self.layout.steps());
        DMatrixView::from_slice_with_strides(&self.values, outputs, inputs, output_step, input_step)
    }

    pub fn weights_mut(&mut self) -> DMatrixViewMut<'_, T, Dyn, Dyn> {
        let (Layout { outputs, inputs, .. }, (output_step, input_step)) =
            (self.layout, self.layout.steps());
        DMatrixViewMut::from_slice_with_strides_mut(
            &mut self.values,
            outputs,
            inputs,
            output_step,
            input_step,
        )
    }

    pub fn part(&self, part: Part) -> Option<DVectorView<'_, T>> {
        let present = self.layout.parts().any(|present| present == part);
        present.then(|| DVectorView::from_slice(self.padded(part), self.layout.outputs))
    }
}
