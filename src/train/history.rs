//! A run's finished epochs, in a form that checkpoints can share.

use alloc::{boxed::Box, sync::Arc, vec, vec::Vec};

use once_cell::race::OnceBox;

use super::report::Epoch;

/// A list of epochs that takes logarithmic time to clone. Copying a plain list into each checkpoint
/// would take time in the square of a run's length.
#[derive(Debug, Default)]
pub(crate) struct History {
    /// Each part is longer than the next, like the digits of a binary number.
    parts: Vec<Arc<[Epoch]>>,
    /// All parts joined, once a caller has asked for that.
    joined: OnceBox<Vec<Epoch>>,
}

impl History {
    pub fn push(&mut self, epoch: Epoch) {
        let mut newest = vec![epoch];
        while let Some(older) = self.parts.pop_if(|older| older.len() <= newest.len()) {
            newest = [&older[..], &newest].concat();
        }
        self.parts.push(newest.into());
        self.joined = OnceBox::new();
    }

    pub fn last(&self) -> Option<&Epoch> {
        self.parts.last()?.last()
    }

    pub fn to_vec(&self) -> Vec<Epoch> {
        self.parts.concat()
    }

    pub fn as_slice(&self) -> &[Epoch] {
        self.joined.get_or_init(|| Box::new(self.to_vec()))
    }
}

impl Clone for History {
    fn clone(&self) -> Self {
        Self { parts: self.parts.clone(), joined: OnceBox::new() }
    }
}

impl FromIterator<Epoch> for History {
    fn from_iter<I: IntoIterator<Item = Epoch>>(epochs: I) -> Self {
        Self { parts: vec![epochs.into_iter().collect()], joined: OnceBox::new() }
    }
}
