//! The scaling and clipping before the first layer and after the last.
//!
//! They become a [`Scaling`], not part of the weights. Folding a large mean into a bias would
//! leave the difference of two large sums, and with it few correct digits.

use std::{vec, vec::Vec};

use crate::error::Result;
use crate::float::Float;
use crate::format::onnx::row::{Affine, LARGE_SHIFT, PerValue};
use crate::format::onnx::term::Op;
use crate::network::Scaling;

/// A limit may move by this many roundings when it is restated in the caller's units.
const LIMIT_ROUNDINGS: f64 = 32.0;

/// `clip(scale * x + shift)`, which any run of scalings and clips comes down to.
#[derive(Clone, Copy, PartialEq)]
pub struct Map {
    pub scale: f64,
    pub shift: f64,
    pub limits: [f64; 2],
}

pub const OPEN: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
pub const UNCHANGED: Map = Map { scale: 1.0, shift: 0.0, limits: OPEN };

impl Map {
    /// Goes on with what `op` does to value `index`.
    pub fn then(self, op: &Op<'_>, index: usize) -> Self {
        match op {
            Op::Affine(affine) => match (affine.scale.at(index), affine.shift.at(index)) {
                // A deviation cannot be zero, but equal limits make a constant too.
                (0.0, shift) => Self { limits: [shift; 2], ..UNCHANGED },
                (scale, shift) => Self {
                    scale: self.scale * scale,
                    shift: self.shift * scale + shift,
                    limits: ordered(self.limits.map(|limit| limit * scale + shift)),
                },
            },
            Op::Clip(clip) => {
                let limits =
                    self.limits.map(|limit| limit.max(clip.low.at(index)).min(clip.high.at(index)));
                Self { limits, ..self }
            }
            _ => self,
        }
    }

    /// The `x` that gives 0.
    fn mean(self) -> f64 {
        0.0 - self.shift / self.scale
    }

    /// The limits on `x`, since an input is clipped before it is scaled.
    fn outer_limits(self) -> [f64; 2] {
        self.limits.map(|limit| (limit - self.shift) / self.scale)
    }

    /// Whether those keep their digits in `T`, which they do not beside a large mean.
    fn suits_an_input<T: Float>(self) -> bool {
        let size = self
            .limits
            .into_iter()
            .filter(|limit| limit.is_finite())
            .fold(0.0, |size, limit| limit.abs().max(size));
        self.limits.into_iter().zip(self.outer_limits()).all(|(limit, outer)| {
            // A narrow range asks for more digits, but a distant limit excuses no error in a near one.
            let unit = limit.abs().max(if size > 0.0 { size.min(1.0) } else { 1.0 });
            let allowed = LIMIT_ROUNDINGS * T::PRECISION * unit;
            limit.is_infinite()
                || (T::of(outer).as_double().mul_add(self.scale, self.shift) - limit).abs()
                    <= allowed
        })
    }
}

fn ordered([a, b]: [f64; 2]) -> [f64; 2] {
    if a > b { [b, a] } else { [a, b] }
}

/// What happens to each value at one end of a network.
pub struct EndMaps(Vec<Map>);

impl EndMaps {
    pub fn takes(op: &Op<'_>) -> bool {
        matches!(op, Op::Affine(_) | Op::Clip(_))
    }

    pub fn new(width: usize) -> Self {
        Self(vec![UNCHANGED; width])
    }

    pub fn then(&self, op: &Op<'_>) -> Self {
        Self(self.0.iter().enumerate().map(|(index, map)| map.then(op, index)).collect())
    }

    pub fn suits_an_input<T: Float>(&self) -> bool {
        self.0.iter().all(|map| map.suits_an_input::<T>())
    }

    /// The same for a sample of `width` values, of which this end had seen those at `columns`.
    pub fn scattered(&self, columns: &[usize], width: usize) -> Self {
        let mut whole = Self::new(width);
        columns.iter().zip(&self.0).for_each(|(&column, map)| whole.0[column] = *map);
        whole
    }

    pub fn input_scaling<T: Float>(&self) -> Result<Option<Scaling<T>>> {
        self.scaling(|map| (map.mean(), map.scale.recip(), ordered(map.outer_limits())))
    }

    /// The shift that the input scaling lacks, where `T` has to round a large mean.
    pub fn input_remainder<T: Float>(&self) -> Affine {
        let remainder = |map: &Map| {
            let lost = (T::of(map.mean()).as_double() - map.mean()) * map.scale;
            if map.shift.abs() > LARGE_SHIFT && lost.abs() > T::PRECISION { lost } else { 0.0 }
        };
        Affine::new(1.0, PerValue::new(self.0.iter().map(remainder).collect()))
    }

    /// Whether an output scaling that goes on with `next` would be a difference of large values.
    pub fn must_precede(&self, next: &Affine) -> bool {
        self.0.iter().enumerate().any(|(index, Map { shift, limits: [low, high], .. })| {
            let (scale, least) = (next.scale.at(index), low.max(0.0).min(*high));
            (shift * scale).abs() > LARGE_SHIFT * (least * scale).abs().max(1.0)
        })
    }

    pub fn output_scaling<T: Float>(&self) -> Result<Option<Scaling<T>>> {
        self.scaling(|map| (map.shift, map.scale, map.limits))
    }

    /// `restate` gives a value's mean, deviation and limits.
    fn scaling<T: Float>(
        &self,
        restate: fn(Map) -> (f64, f64, [f64; 2]),
    ) -> Result<Option<Scaling<T>>> {
        if self.0.iter().all(|map| *map == UNCHANGED) {
            return Ok(None);
        }
        let column = |part: fn((f64, f64, [f64; 2])) -> f64| -> Vec<T> {
            self.0.iter().map(|&map| T::of(part(restate(map)))).collect()
        };
        let scaling = Scaling::new(&column(|it| it.0), &column(|it| it.1))?;
        if self.0.iter().all(|map| map.limits == OPEN) {
            return Ok(Some(scaling));
        }
        scaling.with_limits(&column(|it| it.2[0]), &column(|it| it.2[1])).map(Some)
    }
}
