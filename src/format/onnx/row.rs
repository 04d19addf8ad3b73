//! Constants that apply to a sample value by value.

use std::rc::Rc;

/// A number for each value of a sample. Rows that meet are equally wide, or uniform.
#[derive(Clone)]
pub enum PerValue {
    Uniform(f64),
    Varied(Rc<[f64]>),
}

impl PerValue {
    pub fn new(values: Rc<[f64]>) -> Self {
        match *values {
            [first, ..] if values.iter().all(|&value| value == first) => Self::Uniform(first),
            _ => Self::Varied(values),
        }
    }

    pub fn at(&self, index: usize) -> f64 {
        match self {
            Self::Uniform(value) => *value,
            Self::Varied(values) => values[index],
        }
    }

    /// The numbers that are held, which for a uniform row is one.
    pub fn held(&self) -> &[f64] {
        match self {
            Self::Uniform(value) => core::slice::from_ref(value),
            Self::Varied(values) => values,
        }
    }

    pub fn uniform(&self) -> Option<f64> {
        if let Self::Uniform(value) = self { Some(*value) } else { None }
    }

    pub fn is(&self, value: f64) -> bool {
        self.uniform() == Some(value)
    }

    pub fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        self.zip(&Self::Uniform(0.0), |value, _| f(value))
    }

    pub fn zip(&self, other: &Self, f: impl Fn(f64, f64) -> f64) -> Self {
        let at = |index| f(self.at(index), other.at(index));
        match self.held().len().max(other.held().len()) {
            1 => Self::Uniform(at(0)),
            width => Self::new((0..width).map(at).collect()),
        }
    }

    pub fn select(&self, indices: &[usize]) -> Self {
        match self {
            Self::Uniform(_) => self.clone(),
            Self::Varied(values) => Self::new(indices.iter().map(|&index| values[index]).collect()),
        }
    }
}

impl From<f64> for PerValue {
    fn from(value: f64) -> Self {
        Self::Uniform(value)
    }
}

/// A shift beyond this is large. Where it cancels against a product, as a mean that was folded into
/// a bias does, the result is off by about as many roundings.
pub const LARGE_SHIFT: f64 = 64.0;

/// `scale * x + shift`. It is kept in `f64`, so that composing several loses nothing in `f32`.
#[derive(Clone)]
pub struct Affine {
    pub scale: PerValue,
    pub shift: PerValue,
}

impl Affine {
    pub const IDENTITY: Self =
        Self { scale: PerValue::Uniform(1.0), shift: PerValue::Uniform(0.0) };

    pub fn new(scale: impl Into<PerValue>, shift: impl Into<PerValue>) -> Self {
        Self { scale: scale.into(), shift: shift.into() }
    }

    pub fn is_identity(&self) -> bool {
        self.scale.is(1.0) && self.shift.is(0.0)
    }

    pub fn then(&self, next: &Self) -> Self {
        let scaled = |row: &PerValue| row.zip(&next.scale, |a, b| a * b);
        Self::new(scaled(&self.scale), scaled(&self.shift).zip(&next.shift, |a, b| a + b))
    }

    pub fn has_large_shift(&self) -> bool {
        self.shift.held().iter().any(|shift| shift.abs() > LARGE_SHIFT)
    }

    /// Whether [`then`](Self::then) would lose digits, which applying the two in turn does not.
    pub fn must_precede(&self, next: &Self) -> bool {
        !next.is_identity() && self.then(&Self::new(next.scale.clone(), 0.0)).has_large_shift()
    }

    /// Whether this only subtracts a mean that `f32` holds exactly.
    pub fn only_centres(&self) -> bool {
        self.scale.is(1.0)
            && self.shift.held().iter().all(|&shift| shift == f64::from(shift as f32))
    }

    /// The same in two steps, of which the first [only centres](Self::only_centres).
    pub fn centred(&self) -> [Self; 2] {
        let offset = self.shift.zip(&self.scale, |shift, scale| {
            let offset = (shift / scale) as f32;
            if offset.is_finite() { offset.into() } else { 0.0 }
        });
        let rest = self.shift.zip(&offset.zip(&self.scale, |a, b| a * b), |a, b| a - b);
        [Self::new(1.0, offset), Self::new(self.scale.clone(), rest)]
    }

    pub fn select(&self, indices: &[usize]) -> Self {
        Self::new(self.scale.select(indices), self.shift.select(indices))
    }
}

/// Limits, in order. Either may be infinite.
#[derive(Clone)]
pub struct Clip {
    pub low: PerValue,
    pub high: PerValue,
}

impl Clip {
    pub fn at_least(low: impl Into<PerValue>) -> Self {
        Self { low: low.into(), high: f64::INFINITY.into() }
    }

    pub fn at_most(high: impl Into<PerValue>) -> Self {
        Self { low: f64::NEG_INFINITY.into(), high: high.into() }
    }

    pub fn then(&self, next: &Self) -> Self {
        let clip = |row: &PerValue| row.zip(&next.low, f64::max).zip(&next.high, f64::min);
        Self { low: clip(&self.low), high: clip(&self.high) }
    }

    pub fn select(&self, indices: &[usize]) -> Self {
        Self { low: self.low.select(indices), high: self.high.select(indices) }
    }
}
