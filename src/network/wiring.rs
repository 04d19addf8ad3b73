//! Which parts a network has, and what each one reads. It holds no parameters.
//!
//! A part makes the *value* that has its own number. Value 0 is the input, after any scaling.

use alloc::{string::String, vec, vec::Vec};
use core::ops::Range;

use crate::activation::AnyActivation;
use crate::error::{Allowed, Error, Result, check_length, check_size};
use crate::kernel::norm::Norm;

/// `f32` holds every whole number up to here, so an index is exact in either precision.
const MAX_INDICES: u64 = 1 << 24;

/// Parts that have parameters take the network's next ones of their kind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Part {
    Input,
    Layer {
        outputs: usize,
    },
    /// With a gain, and perhaps a shift.
    Norm {
        norm: Norm,
        has_shift: bool,
    },
    /// A vector of `width` values for each of the indices that it reads, side by side. Those are a
    /// run of the inputs as they were given, without any scaling.
    Embedding {
        count: usize,
        width: usize,
    },
    /// A [`Scaling`](super::Scaling), which training leaves alone.
    Scaling {
        is_inward: bool,
    },
    /// Any activation, a softmax included.
    Activation(AnyActivation),
    Dropout(f64),
    /// Two values, each times its factor.
    Add([f64; 2]),
    Multiply,
    Slice(Range<usize>),
    /// Any number of values, side by side.
    Join,
    /// `factor` times the sum over a sample, `width` times over.
    Sum {
        factor: f64,
        width: usize,
    },
}

/// A part in its place.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wired {
    pub part: Part,
    pub inputs: Vec<usize>,
    pub width: usize,
}

/// A named run of a network's inputs or outputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub name: String,
    pub rows: Range<usize>,
}

/// The last part makes the output. With several heads, it is their join.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wiring {
    pub parts: Vec<Wired>,
    /// Each list is empty, or covers all inputs or outputs in order.
    pub named_inputs: Vec<Span>,
    pub heads: Vec<Span>,
}

impl Wiring {
    pub fn new(inputs: usize) -> Self {
        let input = Wired { part: Part::Input, inputs: Vec::new(), width: inputs };
        Self { parts: vec![input], named_inputs: Vec::new(), heads: Vec::new() }
    }

    pub fn width(&self, value: usize) -> usize {
        self.parts[value].width
    }

    pub fn output(&self) -> usize {
        self.parts.len() - 1
    }

    /// Appends a part that reads the earlier values `inputs`, and returns its value.
    pub fn push(&mut self, part: Part, inputs: &[usize]) -> Result<usize> {
        let arity = match part {
            Part::Input => 0,
            Part::Add(_) | Part::Multiply => 2,
            Part::Join => inputs.len(),
            _ => 1,
        };
        let are_earlier = inputs.iter().all(|&input| input < self.parts.len());
        require(
            arity > 0 && inputs.len() == arity && are_earlier,
            "each part must read earlier ones",
        )?;
        let width = self.width_of(&part, inputs)?;
        if width == 0 || self.width(0) == 0 {
            return Err(Error::ZeroWidth { inputs: self.width(inputs[0]), outputs: width });
        }
        self.parts.push(Wired { part, inputs: inputs.into(), width });
        Ok(self.output())
    }

    /// Checks a part's settings against what it reads, and returns the width of its value.
    fn width_of(&self, part: &Part, inputs: &[usize]) -> Result<usize> {
        let [first, last] = [inputs[0], inputs[inputs.len() - 1]].map(|input| self.width(input));
        let same = |verb| match first == last {
            true => Ok(first),
            false => Err(Error::BranchWidths { verb, first, second: last }),
        };
        match *part {
            Part::Input | Part::Scaling { .. } => Ok(first),
            Part::Layer { outputs } => Ok(outputs),
            Part::Norm { norm, .. } => {
                // It must not vanish in either precision.
                let epsilon = f64::from(norm.epsilon as f32);
                Allowed::Positive.check("a normalisation's epsilon", epsilon).map(|()| first)
            }
            Part::Embedding { count, width } => {
                require(count > 0, "an embedding needs at least one index")?;
                require(
                    self.input_rows(inputs[0]).is_some(),
                    "an embedding must read inputs of the network, or a slice of them",
                )?;
                check_size("indices in an embedding", count as u64, MAX_INDICES)?;
                Ok(first.saturating_mul(width))
            }
            Part::Activation(ref activation) => activation.check().map(|()| first),
            Part::Dropout(rate) => {
                Allowed::BelowOne.check("the dropout rate", rate).map(|()| first)
            }
            Part::Add(factors) => {
                factors.iter().try_for_each(|&factor| Allowed::Finite.check("a factor", factor))?;
                same("add")
            }
            Part::Multiply => same("multiply"),
            Part::Slice(Range { start, end }) if start < end && end <= first => Ok(end - start),
            Part::Slice(Range { start, end }) => Err(Error::Slice { start, end, width: first }),
            Part::Join => {
                Ok(inputs.iter().map(|&input| self.width(input)).fold(0, usize::saturating_add))
            }
            Part::Sum { factor, width } => {
                Allowed::Finite.check("a factor", factor).map(|()| width)
            }
        }
    }

    /// Names the next `width` inputs, and returns their rows.
    pub fn name_input(&mut self, name: &str, width: usize) -> Result<Range<usize>> {
        add_span(&mut self.named_inputs, "input", name, width)
    }

    /// Makes the output of these values, side by side.
    pub fn join_heads(&mut self, heads: &[(&str, usize)]) -> Result<()> {
        let values: Vec<_> = heads.iter().map(|head| head.1).collect();
        if values != [self.output()] {
            self.push(Part::Join, &values)?;
        }
        heads.iter().try_for_each(|&(name, value)| {
            add_span(&mut self.heads, "head", name, self.parts[value].width).map(drop)
        })
    }

    /// The value of each head or, if there are none, the output.
    pub fn ends(&self) -> Vec<usize> {
        if self.heads.len() > 1 {
            self.parts[self.output()].inputs.clone()
        } else {
            vec![self.output()]
        }
    }

    /// The inputs that `value` consists of, if it is no more than a run of them.
    pub fn input_rows(&self, mut value: usize) -> Option<Range<usize>> {
        let (mut start, width) = (0, self.width(value));
        while let Part::Slice(rows) = &self.parts[value].part {
            (start, value) = (start + rows.start, self.parts[value].inputs[0]);
        }
        (value == 0).then_some(start..start + width)
    }

    /// For each layer, whether another one follows it.
    pub fn hidden_layers(&self) -> Vec<bool> {
        let is_layer = |value: &usize| matches!(self.parts[*value].part, Part::Layer { .. });
        let mut is_hidden = vec![false; self.parts.len()];
        for (value, wired) in self.parts.iter().enumerate().rev() {
            let leads_to_layer = is_hidden[value] || is_layer(&value);
            wired.inputs.iter().for_each(|&input| is_hidden[input] |= leads_to_layer);
        }
        (0..self.parts.len()).filter(is_layer).map(|value| is_hidden[value]).collect()
    }

    /// Whether the parts are layers, one after another.
    pub fn is_chain(&self) -> bool {
        let follows = |(before, wired): (usize, &Wired)| {
            matches!(wired.part, Part::Layer { .. }) && wired.inputs == [before]
        };
        self.parts[1..].iter().enumerate().all(follows)
    }

    /// Checks what only shows once all parts are there.
    pub(super) fn check_whole(&self) -> Result<()> {
        if self.parts.len() == 1 {
            return Err(Error::NoLayers);
        }
        self.check_named_inputs(true)
    }

    /// Checks that the named inputs, if there are any, lie within a sample, or fill it `exactly`.
    pub(super) fn check_named_inputs(&self, exactly: bool) -> Result<()> {
        match self.named_inputs.last().map(|last| last.rows.end) {
            Some(named) if exactly || named > self.width(0) => {
                check_length("the named inputs together", self.width(0), named)
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn require(holds: bool, rule: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Wiring { rule }) }
}

fn add_span(
    spans: &mut Vec<Span>,
    what: &'static str,
    name: &str,
    width: usize,
) -> Result<Range<usize>> {
    /// Each name is compared with all before it.
    const MAX_NAMES: u64 = 4096;
    check_size("names", spans.len() as u64 + 1, MAX_NAMES)?;
    require(width > 0, "a named input needs at least one value")?;
    if spans.iter().any(|span| span.name == name) {
        return Err(Error::RepeatedName { what, name: name.into() });
    }
    let start = spans.last().map_or(0, |last| last.rows.end);
    spans.push(Span { name: name.into(), rows: start..start.saturating_add(width) });
    Ok(start..start.saturating_add(width))
}
