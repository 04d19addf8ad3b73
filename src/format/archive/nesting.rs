//! Finds a model's tensors in a checkpoint, and names them.
//!
//! A `state_dict` is told by its weights and biases, under whatever key it lies. If there is one,
//! its tensors keep their own names. If there are several, the keys that lead to each go in front.

use alloc::{format, string::String, vec::Vec};

use super::pickle::{Pickle, Value};
use super::{Allowance, MAX_TENSORS, Strided};
use crate::error::{FileError, Result, check_size};

/// This also ends a container that holds itself.
const MAX_DEPTH: u64 = 32;
/// A container counts each time that it is met, since sharing can make a few stand for billions.
const MAX_VISITS: u64 = 1 << 22;

pub(super) struct Found<'a> {
    pub name: String,
    pub storage: &'a str,
    pub view: Strided,
    in_state_dict: bool,
}

/// `as_tensor` gives the storage and the view of a value that is a tensor.
pub(super) fn model_tensors<'a, G: Copy>(
    pickle: &Pickle<'a, G>,
    as_tensor: impl Fn(Value<'a, G>) -> Result<Option<(&'a str, Strided)>>,
) -> Result<Vec<Found<'a>>> {
    let visits = Allowance::new("items and bytes of names in the pickle", MAX_VISITS);
    let mut search = Search { pickle, as_tensor, visits, found: Vec::new(), prefixes: Vec::new() };
    search.visit(pickle.root, "", 0, false)?;
    match &search.prefixes[..] {
        [] => return Err(FileError::NoStateDict.into()),
        [prefix] => {
            for tensor in search.found.iter_mut().filter(|tensor| tensor.in_state_dict) {
                tensor.name.drain(..prefix.len());
            }
        }
        _ => {}
    }
    Ok(search.found)
}

struct Search<'p, 'a, G, F> {
    pickle: &'p Pickle<'a, G>,
    as_tensor: F,
    visits: Allowance,
    found: Vec<Found<'a>>,
    /// The keys that lead to each `state_dict`.
    prefixes: Vec<String>,
}

impl<'a, G: Copy, F: Fn(Value<'a, G>) -> Result<Option<(&'a str, Strided)>>> Search<'_, 'a, G, F> {
    fn visit(&mut self, value: Value<'a, G>, prefix: &str, depth: u64, inside: bool) -> Result<()> {
        check_size("levels of nesting in the pickle", depth, MAX_DEPTH)?;
        let (items, pairs) = match value {
            Value::List(items) => (self.pickle.items(items), &[][..]),
            Value::Dict(items) => (&[][..], self.pickle.items(items).as_chunks().0),
            _ => return Ok(()),
        };
        self.visits.spend((items.len() + pairs.len()) as u64)?;
        let mut in_state_dict = inside;
        for &[key, value] in pairs.iter().filter(|_| !inside) {
            let Value::Text(key) = key else { continue };
            self.visits.spend(key.len() as u64)?;
            in_state_dict |= is_parameter(key) && (self.as_tensor)(value)?.is_some();
        }
        let is_optimizer = pairs.iter().any(|[key, _]| matches!(key, Value::Text("param_groups")));
        if in_state_dict && !inside {
            self.prefixes.push(prefix.into());
        } else if is_optimizer {
            return Ok(());
        }

        let numbered = (0..).zip(items).map(|(index, &item)| [Value::Int(index), item]);
        for [key, value] in numbered.chain(pairs.iter().copied()) {
            if !matches!(value, Value::List(_) | Value::Dict(_) | Value::Call(..)) {
                continue;
            }
            let name = match key {
                Value::Text(key) => format!("{prefix}{key}"),
                Value::Int(key) => format!("{prefix}{key}"),
                _ => format!("{prefix}?"),
            };
            self.visits.spend(name.len() as u64)?;
            let Some((storage, view)) = (self.as_tensor)(value)? else {
                self.visit(value, &(name + "."), depth + 1, in_state_dict)?;
                continue;
            };
            self.visits.spend((storage.len() + view.shape.len()) as u64)?;
            // Beside a model, a loss or a generator's state is harmless, but a scaler's mean is not.
            if in_state_dict || (view.precision.is_ok() && !view.shape.is_empty()) {
                self.found.push(Found { name, storage, view, in_state_dict });
                check_size("tensors", self.found.len() as u64, MAX_TENSORS)?;
            }
        }
        Ok(())
    }
}

/// Such as `fc.weight`, `bias` or a recurrent layer's `weight_ih_l0`.
fn is_parameter(key: &str) -> bool {
    let last = key.rsplit('.').next().unwrap_or(key);
    matches!(last, "weight" | "bias") || last.starts_with("weight_")
}
