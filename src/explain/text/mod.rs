//! A trace written out as arithmetic.
//!
//! Sums, activations, slopes, deltas and gradients are those that the passes computed. Only the
//! subtotals that the kernel never stores are added up here, from the passes' own factors.

mod backward;
mod forward;
mod gradients;
mod page;

use alloc::format;
use core::fmt;

use nalgebra::DMatrix;

use crate::float::Float;
use crate::network::Layer;
use crate::pass::trace::{LayerTrace, Trace};
use page::Page;

/// The pass as arithmetic, in the notation of [`explain`](crate::explain). `{:.9}` gives nine
/// significant digits, and `{:#}` leaves nothing out.
impl<T: Float> fmt::Display for Trace<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut page, samples) = (Page::new(f), self.given.ncols());
        if samples == 0 {
            page.line("no samples");
        }
        page.each(samples, "samples", |page, sample| {
            let which = if samples == 1 { "".into() } else { format!(", sample {sample}") };
            page.section(format!("forward{which}"), |page| forward::write(page, self, sample));
            if let Some(score) = &self.score {
                page.section(format!("backward{which}"), |page| {
                    backward::write(page, self, score, sample)
                });
            }
        });
        gradients::write(&mut page, self);
        f.write_str(page.text())
    }
}

/// One layer of a trace, with what it was given.
struct LayerStep<'a, T: Float> {
    layer: &'a Layer<T>,
    inputs: &'a DMatrix<T>,
    values: &'a LayerTrace<T>,
}

impl<'a, T: Float> LayerStep<'a, T> {
    /// There is none if the caller has taken layers out of the trace.
    fn of(trace: &'a Trace<T>, index: usize) -> Option<Self> {
        let values = trace.layers.get(index)?;
        let inputs =
            index.checked_sub(1).map_or(&trace.inputs, |below| &trace.layers[below].activations);
        Some(Self { layer: trace.network.layers().get(index)?, inputs, values })
    }

    /// What the activation is given, and its symbol.
    fn logits(&self) -> (&'a DMatrix<T>, char) {
        self.values.normalised.as_ref().map_or((&self.values.sums, 'z'), |values| (values, 'n'))
    }

    /// The loss's derivative by what the activation is given.
    fn by_logits(&self) -> Option<&'a DMatrix<T>> {
        self.values.norm.as_ref().map_or(&self.values.deltas, |norm| &norm.deltas).as_ref()
    }
}

/// One value. A trace's fields are public, so one that was removed reads as NaN.
fn at<'a, T: Float>(matrix: impl Into<Option<&'a DMatrix<T>>>, row: usize, column: usize) -> f64 {
    matrix
        .into()
        .and_then(|matrix| matrix.get((row, column)))
        .map_or(f64::NAN, |value| value.as_double())
}
