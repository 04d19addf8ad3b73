//! A network as columns of neurons, joined by their weights.

use std::{format, string::String, vec, vec::Vec};

use nalgebra::DMatrix;
use plotters::prelude::*;

use super::canvas::{self, Area, Drawn, FIRST, INK, SECOND, TEXT, label, stroke, units};
use crate::explain::Magnitude;
use crate::explain::number::rounded;
use crate::float::Float;
use crate::network::{Layer, Network};

/// Places in a column, and columns in a picture. Past that, the middle one stands for the rest.
const MOST_ROWS: usize = 9;
const MOST_COLUMNS: usize = 7;
/// A weight is written this far along its line, where the lines from different neurons are still apart.
const ALONG: f64 = 0.22;
/// The most neurons in two columns between which the written weights stay in order.
const MOST_NAMED: usize = 3;
/// The height of a written weight or bias, and the width of one, in pixels.
const NUMBER: (f64, f64) = (10.0, 38.0);

/// The part of a network that is drawn, so its size does not depend on the network's.
#[derive(Clone, Debug)]
pub(super) struct Diagram {
    columns: Vec<NeuronColumn>,
    /// The largest weight in size, drawn or not.
    largest: f64,
}

#[derive(Clone, Debug, Default)]
struct NeuronColumn {
    caption: Vec<String>,
    width: usize,
    /// The neuron at each place, with `None` for those left out.
    places: Vec<Option<usize>>,
    /// By place. It is empty without a bias.
    biases: Vec<f64>,
    /// By place here and place in the column before.
    weights: Option<DMatrix<f64>>,
}

/// All of `0..count`, or its two ends around a gap.
pub(super) fn places(count: usize, most: usize) -> Vec<Option<usize>> {
    if count <= most {
        return (0..count).map(Some).collect();
    }
    (0..most / 2).map(Some).chain([None]).chain((count - most / 2..count).map(Some)).collect()
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl NeuronColumn {
    fn new(width: usize, caption: Vec<String>) -> Self {
        Self { caption, width, places: places(width, MOST_ROWS), ..Self::default() }
    }

    fn of_layer<T: Float>(layer: &Layer<T>) -> Self {
        let mut caption =
            vec![counted(layer.outputs(), "neuron"), layer.activation().name().into()];
        caption.extend(layer.layer_norm().map(|_| "layer norm".into()));
        let (column, before) =
            (Self::new(layer.outputs(), caption), places(layer.inputs(), MOST_ROWS));
        let weights = DMatrix::from_fn(column.places.len(), before.len(), |to, from| {
            column.places[to].zip(before[from]).map_or(0.0, |at| layer.weights()[at].as_double())
        });
        let biases = layer.bias().map(|bias| {
            column.places.iter().map(|place| place.map_or(0.0, |i| bias[i].as_double())).collect()
        });
        Self { biases: biases.unwrap_or_default(), weights: Some(weights), ..column }
    }
}

/// Where things go, in pixels.
struct Grid {
    /// The distances between columns, and between places in a column.
    across: f64,
    down: f64,
    middle: f64,
    radius: f64,
}

impl Grid {
    fn x(&self, column: usize) -> f64 {
        (column as f64 + 0.5) * self.across
    }

    fn centre(&self, column: usize, place: usize, places: usize) -> (f64, f64) {
        (self.x(column), self.middle + (place as f64 - (places as f64 - 1.0) / 2.0) * self.down)
    }
}

pub(super) fn point((x, y): (f64, f64)) -> (i32, i32) {
    (units(x), units(y))
}

impl Diagram {
    pub fn new<T: Float>(network: &Network<T>) -> Self {
        let layers = network.layers();
        let column = |level| match level {
            Some(0) => {
                NeuronColumn::new(network.inputs(), vec![counted(network.inputs(), "input")])
            }
            Some(level) => NeuronColumn::of_layer(&layers[level - 1]),
            None => NeuronColumn::new(
                0,
                vec![format!("{} more", layers.len() + 2 - MOST_COLUMNS), "layers".into()],
            ),
        };
        let sizes = layers.iter().map(|layer| Magnitude::of(layer.weights()).largest);
        Self {
            columns: places(layers.len() + 1, MOST_COLUMNS).into_iter().map(column).collect(),
            largest: sizes.fold(0.0, f64::max),
        }
    }

    pub fn draw(&self, area: &Area<'_>) -> Drawn {
        let (width, height) = canvas::size_in_pixels(area);
        let rows = self.columns.iter().map(|column| column.places.len()).max().unwrap_or(1);
        let (across, room) = (width / self.columns.len() as f64, height - 82.0);
        let down = room / rows as f64;
        let grid = Grid {
            across,
            down,
            middle: 8.0 + room / 2.0,
            radius: (0.36 * down).min(across / 5.0).min(21.0),
        };
        for index in 1..self.columns.len() {
            self.draw_weights(area, &grid, index)?;
        }
        let shows_biases = 2.0 * grid.radius >= NUMBER.1;
        for (index, column) in self.columns.iter().enumerate() {
            column.draw_neurons(area, &grid, index, shows_biases)?;
            for (line, text) in column.caption.iter().enumerate() {
                label(
                    area,
                    text,
                    (grid.x(index), room + 20.0 + 14.0 * line as f64),
                    TEXT,
                    across - 4.0,
                )?;
            }
        }
        let has_biases = self.columns.iter().any(|column| !column.biases.is_empty());
        let biases = if shows_biases && has_biases { "; biases in circles" } else { "" };
        let key = format!("blue +, orange -, largest weight {}{biases}", rounded(self.largest, 3));
        label(area, &key, (width / 2.0, height - 12.0), NUMBER.0, width - 8.0)
    }

    /// The weights into column `index`.
    fn draw_weights(&self, area: &Area<'_>, grid: &Grid, index: usize) -> Drawn {
        let (before, own) = (&self.columns[index - 1], &self.columns[index]);
        let Some(weights) = &own.weights else { return Ok(()) };
        let (rows, columns) = (own.places.len(), before.places.len());
        let pairs = (0..rows).flat_map(|to| (0..columns).map(move |from| (to, from)));
        let lines = pairs
            .filter(|&(to, from)| own.places[to].and(before.places[from]).is_some())
            .map(|(to, from)| {
                (
                    weights[(to, from)],
                    grid.centre(index - 1, from, columns),
                    grid.centre(index, to, rows),
                )
            });
        for (weight, start, end) in lines.clone() {
            let share = if weight == 0.0 { 0.0 } else { weight.abs() / self.largest };
            let colour = if weight > 0.0 {
                FIRST
            } else if weight < 0.0 {
                SECOND
            } else {
                INK
            };
            let style =
                stroke(colour.mix(if weight == 0.0 { 0.2 } else { 0.75 }), 0.4 + 3.6 * share);
            area.draw(&PathElement::new([point(start), point(end)], style))?;
        }
        let has_room = ALONG * grid.down > NUMBER.0 + 3.0
            && ALONG * grid.across > grid.radius + NUMBER.1 / 2.0;
        if !has_room || rows.max(columns) > MOST_NAMED {
            return Ok(());
        }
        for (weight, start, end) in lines {
            let (x, y) = (start.0 + ALONG * (end.0 - start.0), start.1 + ALONG * (end.1 - start.1));
            let text = rounded(weight, 3);
            let half = canvas::text_width(&text, NUMBER.0).min(NUMBER.1) / 2.0 + 2.0;
            area.draw(&Rectangle::new(
                [point((x - half, y - 7.0)), point((x + half, y + 7.0))],
                WHITE.filled(),
            ))?;
            label(area, &text, (x, y), NUMBER.0, NUMBER.1)?;
        }
        Ok(())
    }
}

impl NeuronColumn {
    fn draw_neurons(
        &self,
        area: &Area<'_>,
        grid: &Grid,
        index: usize,
        shows_biases: bool,
    ) -> Drawn {
        if self.places.is_empty() {
            return label(area, "…", (grid.x(index), grid.middle), 2.0 * TEXT, grid.across);
        }
        for (place, neuron) in self.places.iter().enumerate() {
            let centre = grid.centre(index, place, self.places.len());
            if neuron.is_none() {
                let rest = format!("{} more", self.width + 1 - self.places.len());
                label(area, &rest, centre, NUMBER.0, grid.across)?;
                continue;
            }
            for style in [WHITE.filled(), stroke(INK, 1.2)] {
                area.draw(&Circle::new(point(centre), units(grid.radius), style))?;
            }
            if let Some(&bias) = self.biases.get(place).filter(|_| shows_biases) {
                label(area, &rounded(bias, 3), centre, NUMBER.0, NUMBER.1)?;
            }
        }
        Ok(())
    }
}
