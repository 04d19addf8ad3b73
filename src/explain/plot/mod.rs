//! Pictures as SVG.

mod axis;
mod canvas;
mod chart;
mod diagram;
mod flow;

use std::{path::Path, string::String, vec, vec::Vec};

use crate::error::{Allowed, Error, Result, check_size};
use crate::float::Float;
use crate::format::disk;
use crate::network::Network;
use crate::train::Epoch;
use canvas::{Area, Drawn};
use chart::Chart;
use diagram::Diagram;
use flow::Flow;

/// Below this, labels leave no room for the picture.
const SMALLEST_SIDE: u32 = 200;
const LARGEST_SIDE: u32 = 4000;
const MOST_PANELS: u64 = 64;

/// A picture of one panel, or of several side by side.
///
/// Setters chain, never fail, and apply to all panels so far. Labels are drawn as plain text:
/// markup is escaped, a control character is spelt as in Rust, and what cannot fit ends in `…`.
///
/// ```
/// use perceptra::{explain::Plot, prelude::*};
///
/// let network = Network::new([Layer::new(dmatrix![2.0], dvector![0.0], Tanh)?])?;
/// let curve = Plot::fitted_curve(&network, &[-1.0, 0.0, 1.0], &[-0.9, 0.1, 1.0])?;
/// let svg = curve.title("x < 1").beside(Plot::network(&network)).to_svg()?;
/// assert!(svg.starts_with("<svg") && svg.contains("x &lt; 1"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Plot {
    panels: Vec<Subplot>,
    size: (u32, u32),
}

#[derive(Clone, Debug)]
struct Subplot {
    title: String,
    content: Figure,
}

#[derive(Clone, Debug)]
enum Figure {
    Chart(Chart),
    Diagram(Diagram),
    Flow(Flow),
}

impl Plot {
    /// The training loss of each epoch in a [history](crate::Report::history), and any validation
    /// loss. The axis is logarithmic if the losses are positive and span a factor of 100.
    ///
    /// # Errors
    /// There are no epochs, or a loss is not finite.
    pub fn losses(history: &[Epoch]) -> Result<Self> {
        Chart::losses(history).map(Figure::Chart).map(Self::of)
    }

    /// The curve of a network with one input and one output, over the points `(x, y)`.
    ///
    /// # Errors
    /// The network has other widths, there are no points, the lengths differ, or a point or a
    /// prediction is not finite.
    pub fn fitted_curve<T: Float>(network: &Network<T>, x: &[T], y: &[T]) -> Result<Self> {
        Chart::fitted_curve(network, x, y).map(Figure::Chart).map(Self::of)
    }

    /// A point for each prediction, and the diagonal on which perfect ones lie.
    ///
    /// # Errors
    /// There are no values, the lengths differ, or a value is not finite.
    pub fn predicted_against_observed<T: Float>(predicted: &[T], observed: &[T]) -> Result<Self> {
        Chart::predicted_against_observed(predicted, observed).map(Figure::Chart).map(Self::of)
    }

    /// The neurons and their weights, as lines whose colour is the sign and whose width is the size.
    ///
    /// Weights and biases are written in where there is room. Wide layers and deep networks show
    /// their first and last neurons and layers, and say how many are left out.
    ///
    /// A network that is more than a chain, or has named inputs or heads, is drawn from top to
    /// bottom, with a box for each part and a line from each value that it reads.
    pub fn network<T: Float>(network: &Network<T>) -> Self {
        let wiring = network.wiring();
        Self::of(
            if wiring.is_chain() && wiring.heads.is_empty() && wiring.named_inputs.is_empty() {
                Figure::Diagram(Diagram::new(network))
            } else {
                Figure::Flow(Flow::new(network))
            },
        )
    }

    fn of(content: Figure) -> Self {
        Self { panels: vec![Subplot { title: String::new(), content }], size: (640, 400) }
    }

    /// The text above a panel. By default there is none.
    pub fn title(mut self, title: &str) -> Self {
        self.panels.iter_mut().for_each(|panel| panel.title = title.into());
        self
    }

    /// The names of the horizontal and the vertical axis. A diagram has no axes.
    pub fn axis_labels(mut self, x: &str, y: &str) -> Self {
        self.charts().for_each(|chart| chart.labels = [x.into(), y.into()]);
        self
    }

    /// Stretches the vertical axis to reach from `low` to `high` at least, so that panels compare.
    pub fn y_range(mut self, low: f64, high: f64) -> Self {
        self.charts().for_each(|chart| chart.y_range = Some([low, high]));
        self
    }

    /// The size of each panel in pixels, from 200 to 4000 a side. The default is 640 by 400.
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { size: (width, height), ..self }
    }

    /// Adds the panels of `other` on the right, at this plot's size. A plot holds up to 64.
    pub fn beside(mut self, other: Self) -> Self {
        self.panels.extend(other.panels);
        self
    }

    /// The text of an SVG file.
    ///
    /// # Errors
    /// The size or the number of panels is out of range, or a [range](Self::y_range) is not finite.
    pub fn to_svg(&self) -> Result<String> {
        self.check()?;
        let ((width, height), count) = (self.size, self.panels.len());
        canvas::render((width * count as u32, height), |area| {
            let areas = area.split_evenly((1, count));
            self.panels.iter().zip(&areas).try_for_each(|(panel, area)| panel.draw(area))
        })
    }

    /// Writes an SVG file. A save that fails leaves any old file whole.
    ///
    /// # Errors
    /// The file cannot be written, or as for [`to_svg`](Self::to_svg).
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        disk::replace(path.as_ref(), self.to_svg()?.as_bytes())
    }

    fn charts(&mut self) -> impl Iterator<Item = &mut Chart> {
        self.panels.iter_mut().filter_map(|panel| match &mut panel.content {
            Figure::Chart(chart) => Some(chart),
            Figure::Diagram(_) | Figure::Flow(_) => None,
        })
    }

    fn check(&self) -> Result<()> {
        for (name, side) in [("a plot's width", self.size.0), ("a plot's height", self.size.1)] {
            if !(SMALLEST_SIDE..=LARGEST_SIDE).contains(&side) {
                return Err(Error::InvalidSetting {
                    name,
                    expected: "from 200 to 4000",
                    value: side.into(),
                });
            }
        }
        check_size("panels", self.panels.len() as u64, MOST_PANELS)?;
        self.panels.iter().try_for_each(|panel| match panel.content {
            Figure::Chart(Chart { y_range: Some(ends), .. }) => ends
                .into_iter()
                .try_for_each(|end| Allowed::Finite.check("the end of a plot's range", end)),
            _ => Ok(()),
        })
    }
}

impl Subplot {
    fn draw(&self, area: &Area<'_>) -> Drawn {
        let area = canvas::below_title(area, &self.title)?;
        match &self.content {
            Figure::Chart(chart) => chart.draw(&area),
            Figure::Diagram(diagram) => diagram.draw(&area),
            Figure::Flow(flow) => flow.draw(&area),
        }
    }
}
