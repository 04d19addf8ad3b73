//! Indented lines, and the shortening of whatever is too long to read.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use crate::explain::number::rounded;

/// Few enough that `f32`'s rounding errors stay out of sight.
const DIGITS: usize = 5;
/// The longest list that is written out.
const LONGEST: usize = 6;
/// The same for the parts of a network that is no chain, since no part stands for the others.
const MOST_PARTS: usize = 32;
/// What is left of a longer one.
const KEPT: usize = 3;

pub(super) struct Page {
    text: String,
    depth: usize,
    digits: usize,
    in_full: bool,
}

impl Page {
    pub fn new(options: &fmt::Formatter<'_>) -> Self {
        let digits = options.precision().unwrap_or(DIGITS);
        Self { text: String::new(), depth: 0, digits, in_full: options.alternate() }
    }

    pub fn text(&self) -> &str {
        self.text.trim_end()
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(core::iter::repeat_n("  ", self.depth).chain([line.as_ref(), "\n"]));
    }

    /// A line that ends with its result.
    pub fn equation(&mut self, start: String, result: f64) {
        self.remarked(start, result, "");
    }

    pub fn remarked(&mut self, start: String, result: f64, remark: &str) {
        let remark = if remark.is_empty() { String::new() } else { format!("  ({remark})") };
        self.line(format!("{start} = {}{remark}", self.number(result)));
    }

    pub fn section(&mut self, title: impl AsRef<str>, body: impl FnOnce(&mut Self)) {
        self.line(title);
        self.depth += 1;
        body(self);
        self.depth -= 1;
    }

    /// Writes `count` items, or the first few and the last.
    pub fn each(&mut self, count: usize, plural: &str, mut item: impl FnMut(&mut Self, usize)) {
        for index in self.shown(count) {
            match index {
                Some(index) => item(self, index),
                None => self.line(format!("... {} more {plural}", count - KEPT)),
            }
        }
    }

    pub fn each_part(&mut self, count: usize, mut item: impl FnMut(&mut Self, usize)) {
        if count > MOST_PARTS {
            return self.each(count, "parts", item);
        }
        (0..count).for_each(|index| item(self, index));
    }

    pub fn number(&self, value: f64) -> String {
        rounded(value, self.digits)
    }

    /// A number that can stand beside an operator.
    pub fn operand(&self, value: f64) -> String {
        let number = self.number(value);
        if value < 0.0 { format!("({number})") } else { number }
    }

    /// What stands before a term that has this `factor`.
    pub fn times(&self, factor: f64) -> String {
        if factor == 1.0 { String::new() } else { format!("{} * ", self.operand(factor)) }
    }

    /// Such as `(2, 3)`.
    pub fn list(&self, count: usize, value: impl Fn(usize) -> f64) -> String {
        format!("({})", self.names(count, |index| self.number(value(index))))
    }

    /// Such as `v2, v3`.
    pub fn names(&self, count: usize, name: impl Fn(usize) -> String) -> String {
        let item = |index: Option<_>| index.map_or("...".into(), &name);
        self.shown(count).map(item).collect::<Vec<_>>().join(", ")
    }

    /// A sum of products, and its value. A long one keeps its largest terms, and ends with the
    /// total of the others.
    pub fn sum<const N: usize>(
        &self,
        count: usize,
        factors: impl Fn(usize) -> [f64; N],
    ) -> (String, f64) {
        let terms: Vec<f64> = (0..count).map(|index| factors(index).iter().product()).collect();
        let mut order: Vec<_> = (0..count).collect();
        let kept = if self.cuts(count) { KEPT } else { count };
        if kept < count {
            order.select_nth_unstable_by(kept, |&a, &b| terms[b].abs().total_cmp(&terms[a].abs()));
            order[..kept].sort_unstable();
        }
        let product =
            |&index: &usize| factors(index).map(|factor| self.operand(factor)).join(" * ");
        let mut parts: Vec<_> = order[..kept].iter().map(product).collect();
        if kept < count {
            let rest = order[kept..].iter().map(|&index| terms[index]).sum();
            parts.push(format!("[{} more: {}]", count - kept, self.number(rest)));
        }
        (parts.join(" + "), terms.iter().sum())
    }

    pub fn cuts(&self, count: usize) -> bool {
        count > LONGEST && !self.in_full
    }

    /// The indices to write, with `None` for the gap.
    fn shown(&self, count: usize) -> impl Iterator<Item = Option<usize>> + use<> {
        let end = self.cuts(count).then(|| [None, Some(count - 1)]);
        let start = if end.is_some() { KEPT - 1 } else { count };
        (0..start).map(Some).chain(end.into_iter().flatten())
    }
}
