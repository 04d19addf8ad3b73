//! Lines and points between two axes.

use std::{collections::HashSet, ops::Range, string::String, vec, vec::Vec};

use plotters::prelude::*;

use super::axis::{Axis, Marks, extent};
use super::canvas::{self, Area, Drawn, FAINT, FIRST, INK, PIXEL, SECOND, TEXT, stroke, units};
use crate::data::check_values;
use crate::error::{Conflict, Error, Result};
use crate::float::Float;
use crate::kernel::view::View;
use crate::network::Network;
use crate::train::Epoch;

/// Segments of a fitted curve: a few pixels each at the usual sizes.
const SEGMENTS: u32 = 200;
/// Losses that span this factor get a logarithmic axis, which then has at least two ticks.
const LOGARITHMIC_FROM: f64 = 100.0;
/// Past this many, points are drawn small and translucent.
const CROWD: usize = 100;

type Pair = (f64, f64);

#[derive(Clone, Debug)]
pub(super) struct Chart {
    pub labels: [String; 2],
    pub y_range: Option<[f64; 2]>,
    x_marks: Marks,
    may_be_logarithmic: bool,
    lines: Vec<Series>,
    points: Vec<Pair>,
}

#[derive(Clone, Debug)]
struct Series {
    /// Its entry in the legend.
    name: Option<&'static str>,
    colour: RGBColor,
    /// From left to right.
    points: Vec<Pair>,
}

impl Chart {
    pub fn losses(history: &[Epoch]) -> Result<Self> {
        check_series(
            "loss",
            &history.iter().map(|epoch| epoch.loss).collect::<Vec<_>>(),
            "epochs",
        )?;
        let scored = history.iter().map(|epoch| epoch.validation_loss.unwrap_or(0.0));
        check_series("validation loss", &scored.collect::<Vec<_>>(), "epochs")?;
        let line = |name, colour, loss: fn(&Epoch) -> Option<f64>| {
            let points =
                history.iter().filter_map(|epoch| Some((epoch.number as f64, loss(epoch)?)));
            Series { name: Some(name), colour, points: points.collect() }
        };
        let mut lines = vec![
            line("training", FIRST, |epoch| Some(epoch.loss)),
            line("validation", SECOND, |epoch| epoch.validation_loss),
        ];
        lines.retain(|line| !line.points.is_empty());
        let chart = Self::new(["epoch", "loss"], lines, Vec::new());
        Ok(Self { x_marks: Marks::Counts, may_be_logarithmic: true, ..chart })
    }

    pub fn fitted_curve<T: Float>(network: &Network<T>, x: &[T], y: &[T]) -> Result<Self> {
        if (network.inputs(), network.outputs()) != (1, 1) {
            return Err(Conflict::NotACurve {
                inputs: network.inputs(),
                outputs: network.outputs(),
            }
            .into());
        }
        let points = pairs(("input", x), ("target", y), "targets")?;
        let (low, high) = extent(points.iter().map(|point| point.0));
        // Over a single input there would be no curve to see.
        let Range { start: low, end: high } = if low < high {
            low..high
        } else {
            Axis::new([low].into_iter(), Marks::Linear, 0.0).range()
        };
        let shares = (0..=SEGMENTS).map(|index| f64::from(index) / f64::from(SEGMENTS));
        let inputs: Vec<_> = shares
            .map(|share| T::of((low * (1.0 - share) + high * share).clamp(low, high)))
            .collect();
        let mut outputs = inputs.clone();
        network.forward_into(&inputs, &mut outputs)?;
        let curve = pairs(("curve input", &inputs), ("prediction", &outputs), "predictions")?;
        Ok(Self::new(
            ["input", "output"],
            vec![Series { name: None, colour: FIRST, points: curve }],
            points,
        ))
    }

    pub fn predicted_against_observed<T: Float>(predicted: &[T], observed: &[T]) -> Result<Self> {
        let points = pairs(("observation", observed), ("prediction", predicted), "predictions")?;
        let (low, high) = extent(points.iter().flat_map(|&(x, y)| [x, y]));
        let diagonal = Series { name: None, colour: FIRST, points: vec![(low, low), (high, high)] };
        Ok(Self::new(["observed", "predicted"], vec![diagonal], points))
    }

    fn new(labels: [&str; 2], lines: Vec<Series>, points: Vec<Pair>) -> Self {
        let labels = labels.map(String::from);
        Self {
            labels,
            y_range: None,
            x_marks: Marks::Linear,
            may_be_logarithmic: false,
            lines,
            points,
        }
    }

    pub fn draw(&self, area: &Area<'_>) -> Drawn {
        let (width, height) = canvas::size_in_pixels(area);
        let all = || self.lines.iter().flat_map(|line| &line.points).chain(&self.points);
        let heights = || all().map(|point| point.1).chain(self.y_range.into_iter().flatten());
        let (low, high) = extent(heights());
        let logarithmic = self.may_be_logarithmic && low > 0.0 && high >= low * LOGARITHMIC_FROM;
        let lift = |y: f64| if logarithmic { y.log10() } else { y };
        let y_marks = if logarithmic { Marks::Powers } else { Marks::Linear };
        let y = Axis::new(heights().map(lift), y_marks, height / 40.0);
        let x = Axis::new(all().map(|point| point.0), self.x_marks, width / 70.0);

        let left = (widest_label(&y) + 32.0).min(width / 2.0);
        let right = (widest_label(&x) / 2.0).clamp(12.0, width / 8.0);
        let mut chart = ChartBuilder::on(area)
            .margin(8 * PIXEL)
            .margin_right(units(right))
            .x_label_area_size(38 * PIXEL)
            .y_label_area_size(units(left))
            .build_cartesian_2d(x, y)?;
        // Where long numbers would collide, only some ticks are named.
        let spacing = (width - left - right) / x.ticks().count() as f64;
        let named: Vec<_> = x.ticks().step_by((widest_label(&x) / spacing) as usize + 1).collect();
        chart
            .configure_mesh()
            .bold_line_style(stroke(FAINT, 1.0))
            .axis_style(stroke(INK, 1.0))
            .set_all_tick_mark_size(3 * PIXEL)
            .label_style(canvas::font(TEXT - 1.0))
            .x_label_formatter(&|tick| {
                if named.contains(tick) { x.label(*tick) } else { String::new() }
            })
            .y_label_formatter(&|tick| y.label(*tick))
            .draw()?;
        self.name_axes(area, left + 8.0, right)?;

        // Points that would hide each other are drawn once, so the file does not grow with the data.
        let mut taken = HashSet::new();
        let cell = |&(across, up): &Pair| {
            ((x.share(across) * width / 3.0) as i32, (y.share(up) * height / 3.0) as i32)
        };
        let (radius, opacity) = if self.points.len() > CROWD { (2.0, 0.5) } else { (4.0, 1.0) };
        let visible = self.points.iter().filter(|point| taken.insert(cell(point)));
        chart.draw_series(
            visible.map(|&point| Circle::new(point, units(radius), SECOND.mix(opacity).filled())),
        )?;

        // Lines come last, so that a crowd of points cannot hide them.
        for Series { name, colour, points } in &self.lines {
            let points: Vec<_> = points.iter().map(|&(across, up)| (across, lift(up))).collect();
            let style = stroke(*colour, 2.0);
            if let [only] = points[..] {
                chart.draw_series([Circle::new(only, 3 * PIXEL, colour.filled())])?;
            }
            let outline = outline(&points, |across| (x.share(across) * width) as i32);
            let series = chart.draw_series(LineSeries::new(outline, style))?;
            if let Some(name) = name {
                series
                    .label(*name)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 18 * PIXEL, y)], style));
            }
        }

        if self.lines.iter().any(|line| line.name.is_some()) {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperRight)
                .margin(8 * PIXEL)
                .legend_area_size(24 * PIXEL)
                .background_style(WHITE.mix(0.85))
                .label_font(canvas::font(TEXT))
                .draw()?;
        }
        Ok(())
    }

    /// Each name is fitted to its own axis, where plotters would give both one font.
    fn name_axes(&self, area: &Area<'_>, left: f64, right: f64) -> Drawn {
        let (width, height) = canvas::size_in_pixels(area);
        let (across, up) = (width - left - right, height - 54.0);
        canvas::label(area, &self.labels[0], (left + across / 2.0, height - 13.0), TEXT, across)?;
        let (text, font) = canvas::fitted(&self.labels[1], TEXT, up);
        area.draw_text(
            &text,
            &font.transform(FontTransform::Rotate270),
            (14 * PIXEL, units(8.0 + up / 2.0)),
        )
    }
}

fn widest_label(axis: &Axis) -> f64 {
    axis.ticks().map(|tick| canvas::text_width(&axis.label(tick), TEXT)).fold(0.0, f64::max)
}

/// The lowest and the highest point of each pixel column, which is all that shows of a long line.
fn outline(points: &[Pair], column: impl Fn(f64) -> i32) -> Vec<Pair> {
    let extremes = |run: &[Pair]| {
        let (low, high) = extent(run.iter().map(|point| point.1));
        let [low, high] =
            [low, high].map(|end| run.iter().position(|point| point.1 == end).unwrap_or(0));
        [run[low.min(high)], run[low.max(high)]]
    };
    let mut kept: Vec<_> =
        points.chunk_by(|a, b| column(a.0) == column(b.0)).flat_map(extremes).collect();
    kept.dedup();
    kept
}

/// Checks that there are some `values`, and that they are finite.
fn check_series<T: Float>(what: &'static str, values: &[T], plural: &'static str) -> Result<()> {
    if values.is_empty() {
        return Err(Error::EmptyData { what: plural });
    }
    check_values(what, View::of_slice(values, 1, values.len()), false).map(drop)
}

/// Points from two named series. `plural` names the second in an error about its length.
fn pairs<T: Float>(
    x: (&'static str, &[T]),
    y: (&'static str, &[T]),
    plural: &'static str,
) -> Result<Vec<Pair>> {
    if x.1.len() != y.1.len() {
        return Err(Error::SampleCount { what: plural, expected: x.1.len(), found: y.1.len() });
    }
    [x, y].into_iter().try_for_each(|(what, values)| check_series(what, values, "points"))?;
    Ok(x.1.iter().zip(y.1).map(|(x, y)| (x.as_double(), y.as_double())).collect())
}
