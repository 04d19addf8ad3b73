//! A network as boxes for its parts, with values flowing from top to bottom.

use std::collections::BTreeSet;
use std::{format, string::String, vec, vec::Vec};

use plotters::prelude::*;

use super::canvas::{self, Area, Drawn, FAINT, FIRST, INK, SECOND, TEXT, label, stroke};
use super::diagram::{counted, places, point};
use crate::explain::parts::describe;
use crate::float::Float;
use crate::network::{Network, Part, Span};

/// The least and the most room for a box with the gap after it, in pixels.
const ACROSS: (f64, f64) = (100.0, 240.0);
const DOWN: (f64, f64) = (19.0, 56.0);
/// The room on either side of the boxes, and between the lines that pass by there.
const MARGIN: f64 = 30.0;
const LANE: f64 = 7.0;

#[derive(Clone, Debug)]
pub(super) struct Flow {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
struct Block {
    text: String,
    colour: RGBAColor,
    /// The earlier blocks that it reads.
    inputs: Vec<usize>,
    row: usize,
}

/// A box on the page: its row, and its place in that.
type Slot = (usize, usize);

impl Flow {
    pub fn new<T: Float>(network: &Network<T>) -> Self {
        let (wiring, mut flow, end) =
            (network.wiring(), Self { blocks: Vec::new() }, SECOND.mix(0.2));
        let named = |what, Span { name, rows }: &Span| {
            format!("{what} {name}: {}", counted(rows.len(), "value"))
        };
        for span in &wiring.named_inputs {
            flow.push(named("input", span), end, Vec::new());
        }
        if flow.blocks.is_empty() {
            flow.push(counted(network.inputs(), "input"), end, Vec::new());
        }

        // The blocks that stand for each value. The join of the heads needs none.
        let mut blocks = vec![Vec::from_iter(0..flow.blocks.len())];
        let parts = &wiring.parts[..wiring.parts.len() - usize::from(wiring.heads.len() > 1)];
        for (part, wired) in parts.iter().enumerate().skip(1) {
            let mut inputs =
                Vec::from_iter(wired.inputs.iter().flat_map(|&it| &blocks[it]).copied());
            let spans = &wiring.named_inputs;
            if let (Part::Slice(rows), [0], [_, ..]) = (&wired.part, &wired.inputs[..], &spans[..])
            {
                inputs.retain(|&it| {
                    spans[it].rows.start < rows.end && rows.start < spans[it].rows.end
                });
                if spans[inputs[0]].rows == *rows {
                    blocks.push(inputs);
                    continue;
                }
            }
            let colour = match wired.part {
                Part::Layer { .. } | Part::Embedding { .. } | Part::Norm { .. } => FIRST.mix(0.2),
                _ => FAINT.mix(1.0),
            };
            blocks.push(vec![flow.push(
                format!("v{part}, {}", describe(network, part)),
                colour,
                inputs,
            )]);
        }

        let row = flow.rows();
        for (head, value) in wiring.ends().into_iter().enumerate() {
            let text = wiring
                .heads
                .get(head)
                .map_or(counted(network.outputs(), "output"), |it| named("head", it));
            flow.blocks.push(Block { text, colour: end, inputs: blocks[value].clone(), row });
        }
        flow
    }

    /// Adds a block below all that it reads.
    fn push(&mut self, text: String, colour: RGBAColor, inputs: Vec<usize>) -> usize {
        let row = inputs.iter().map(|&input| self.blocks[input].row + 1).max().unwrap_or(0);
        self.blocks.push(Block { text, colour, inputs, row });
        self.blocks.len() - 1
    }

    fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.row + 1).max().unwrap_or(0)
    }

    /// The blocks in each slot. Where there are too many rows, or too many blocks in one, the
    /// middle slot takes all that are left out.
    fn arrange(&self, most_rows: usize, most_across: usize) -> Vec<Vec<Vec<usize>>> {
        let mut rows = vec![Vec::new(); self.rows()];
        self.blocks.iter().enumerate().for_each(|(index, block)| rows[block.row].push(index));
        let slots = |rows: &[Vec<usize>]| match rows {
            [row] => shortened(row, most_across).map(<[_]>::to_vec).collect(),
            _ => vec![rows.concat()],
        };
        shortened(&rows, most_rows).map(slots).collect()
    }

    pub fn draw(&self, area: &Area<'_>) -> Drawn {
        let (width, height) = canvas::size_in_pixels(area);
        let (room, tall) = (width - 2.0 * MARGIN, height - 8.0);
        let rows = self.arrange((tall / DOWN.0) as usize, (room / ACROSS.0) as usize);
        let counts = rows.iter().map(Vec::len).collect();
        let grid = Grid {
            counts,
            room,
            centre: (width / 2.0, height / 2.0),
            down: (tall / rows.len() as f64).min(DOWN.1),
        };
        let slots = rows.iter().enumerate().flat_map(|(row, slots)| {
            slots.iter().enumerate().map(move |(place, blocks)| ((row, place), blocks))
        });

        let mut slot_of = vec![(0, 0); self.blocks.len()];
        slots.clone().for_each(|(slot, blocks)| blocks.iter().for_each(|&it| slot_of[it] = slot));
        let lines = self.blocks.iter().zip(&slot_of).flat_map(|(block, &to)| {
            block.inputs.iter().map(|&input| slot_of[input]).map(move |from| (from, to))
        });
        grid.draw_lines(area, lines.filter(|(from, to)| from != to).collect())?;

        for (slot, blocks) in slots {
            let ((x, y), (right, down)) = (grid.centre_of(slot), grid.half_box(slot.0));
            let corners = [point((x - right, y - down)), point((x + right, y + down))];
            let (text, colour) = match blocks[..] {
                [block] => (self.blocks[block].text.clone(), self.blocks[block].colour),
                _ => (format!("{} more", blocks.len()), WHITE.mix(1.0)),
            };
            for style in [colour.filled(), stroke(INK, 0.8)] {
                area.draw(&Rectangle::new(corners, style))?;
            }
            label(area, &text, (x, y), TEXT.min(1.6 * down), 2.0 * right - 4.0)?;
        }
        Ok(())
    }
}

/// The `items` one by one or, past about `most`, with those in the middle as one run.
fn shortened<I>(items: &[I], most: usize) -> impl Iterator<Item = &[I]> {
    // An odd count leaves room for the run.
    let most = (most.max(3) - 1) | 1;
    places(items.len(), most).into_iter().map(move |place| match place {
        Some(index) => &items[index..=index],
        None => &items[most / 2..items.len() - most / 2],
    })
}

/// Where things go, in pixels.
struct Grid {
    /// The slots in each row.
    counts: Vec<usize>,
    /// The width that a row may take.
    room: f64,
    centre: (f64, f64),
    down: f64,
}

impl Grid {
    fn across(&self, row: usize) -> f64 {
        (self.room / self.counts[row] as f64).min(ACROSS.1)
    }

    fn centre_of(&self, (row, place): Slot) -> (f64, f64) {
        let offset = |index: usize, count: usize| index as f64 - (count as f64 - 1.0) / 2.0;
        (
            self.centre.0 + offset(place, self.counts[row]) * self.across(row),
            self.centre.1 + offset(row, self.counts.len()) * self.down,
        )
    }

    fn half_box(&self, row: usize) -> (f64, f64) {
        (self.across(row) / 2.0 - 4.0, (0.32 * self.down).min(12.0))
    }

    /// A line that skips rows goes around them, on the side of its ends, in the nearest free lane.
    fn draw_lines(&self, area: &Area<'_>, lines: BTreeSet<(Slot, Slot)>) -> Drawn {
        let half_row = |row| self.across(row) * self.counts[row] as f64 / 2.0;
        let mut taken = Vec::from_iter((0..self.counts.len()).map(|row| [half_row(row); 2]));
        let mut lines = Vec::from_iter(lines);
        lines.sort_by_key(|(from, to)| to.0 - from.0);
        for (from, to) in lines {
            let (start, end, half) = (self.centre_of(from), self.centre_of(to), self.half_box(0).1);
            let mut path = vec![(start.0, start.1 + half), (end.0, end.1 - half)];
            let (skipped, is_right) =
                (&mut taken[from.0 + 1..to.0], start.0 + end.0 >= 2.0 * self.centre.0);
            if let Some(widest) =
                skipped.iter().map(|row| row[usize::from(is_right)]).reduce(f64::max)
            {
                let lane = (widest + LANE).min(self.centre.0 - 2.0);
                skipped.iter_mut().for_each(|row| row[usize::from(is_right)] = lane);
                let x = self.centre.0 + if is_right { lane } else { -lane };
                let inset = self.down - half - 2.0;
                path.splice(1..1, [(x, start.1 + inset), (x, end.1 - inset)]);
            }
            area.draw(&PathElement::new(
                Vec::from_iter(path.into_iter().map(point)),
                stroke(INK, 1.0),
            ))?;
        }
        Ok(())
    }
}
