//! What all pictures share: the SVG document, the colours, and text that stays text.

use std::{format, io, string::String, string::ToString};

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::error::{Error, Result};

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn<V = ()> = Result<V, DrawingAreaErrorKind<io::Error>>;

/// Drawing units in a pixel. Plotters rounds to whole units, and whole pixels make curves wobble.
pub(super) const PIXEL: i32 = 10;

// Blue and orange stay apart under the common kinds of colour blindness.
pub(super) const FIRST: RGBColor = RGBColor(0, 114, 178);
pub(super) const SECOND: RGBColor = RGBColor(213, 94, 0);
pub(super) const INK: RGBColor = RGBColor(40, 40, 40);
pub(super) const FAINT: RGBColor = RGBColor(228, 228, 228);

/// The height of ordinary text, in pixels.
pub(super) const TEXT: f64 = 12.0;
/// The width of a typical character, as a share of the text's height. The viewer picks the font.
const CHARACTER: f64 = 0.6;

/// Runs `draw` on a white page of `width` by `height` pixels.
pub(super) fn render(
    (width, height): (u32, u32),
    draw: impl FnOnce(&Area<'_>) -> Drawn,
) -> Result<String> {
    let (mut svg, fine) = (String::new(), (width * PIXEL as u32, height * PIXEL as u32));
    let area = SVGBackend::with_string(&mut svg, fine).into_drawing_area();
    let drawn = area.fill(&WHITE).and_then(|()| draw(&area)).and_then(|()| area.present());
    drop(area);
    drawn.map_err(|error| Error::Io {
        action: "draw to",
        path: None,
        source: io::Error::other(error.to_string()),
    })?;
    // The view box keeps the fine units, and the viewer scales them down to the size in pixels.
    let size = |(width, height)| format!(r#"width="{width}" height="{height}""#);
    Ok(svg.replacen(&size(fine), &size((width, height)), 1))
}

pub(super) fn units(pixels: f64) -> i32 {
    (pixels * f64::from(PIXEL)).round() as i32
}

pub(super) fn size_in_pixels(area: &Area<'_>) -> (f64, f64) {
    let (width, height) = area.dim_in_pixel();
    (f64::from(width) / f64::from(PIXEL), f64::from(height) / f64::from(PIXEL))
}

pub(super) fn stroke(colour: impl Color, pixels: f64) -> ShapeStyle {
    colour.stroke_width(units(pixels) as u32)
}

pub(super) fn font(pixels: f64) -> TextStyle<'static> {
    // Plotters divides sizes by 1.24 on their way to SVG.
    ("sans-serif", f64::from(units(pixels)) * 1.24).into_font().color(&INK)
}

pub(super) fn text_width(text: &str, height: f64) -> f64 {
    // From U+2E80 on, most scripts are square.
    text.chars().map(|c| if c < '\u{2e80}' { CHARACTER } else { 1.0 }).sum::<f64>() * height
}

/// `text` made fit for XML and for `room` pixels, with a font that centres it. Long text is first
/// made smaller, then cut. Plotters escapes markup, but lets through what XML forbids.
pub(super) fn fitted(text: &str, height: f64, room: f64) -> (String, TextStyle<'static>) {
    let mut plain = String::new();
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
            plain.extend(c.escape_default());
        } else {
            plain.push(c);
        }
    }
    let (needed, smallest) = (text_width(&plain, 1.0), 0.7 * height);
    if needed * smallest > room {
        let mut used = text_width("…", smallest);
        let fits = |c: &char| {
            used += text_width(c.encode_utf8(&mut [0; 4]), smallest);
            used <= room
        };
        plain = plain.chars().take_while(fits).chain(['…']).collect();
    }
    let font = font((room / needed).max(smallest).min(height));
    (plain, font.pos(Pos::new(HPos::Center, VPos::Center)))
}

/// Draws `text` centred on a point given in pixels.
pub(super) fn label(
    area: &Area<'_>,
    text: &str,
    (x, y): (f64, f64),
    height: f64,
    room: f64,
) -> Drawn {
    let (text, font) = fitted(text, height, room);
    area.draw_text(&text, &font, (units(x), units(y)))
}

/// Draws the title, if there is one, and returns what is left of `area`.
pub(super) fn below_title<'a>(area: &Area<'a>, title: &str) -> Drawn<Area<'a>> {
    if title.is_empty() {
        return Ok(area.clone());
    }
    let (width, _) = size_in_pixels(area);
    label(area, title, (width / 2.0, 18.0), 14.0, width - 16.0)?;
    Ok(area.margin(24 * PIXEL, 0, 0, 0))
}
