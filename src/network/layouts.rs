//! The tensors that training changes, by their numbers. Gradients and optimiser state share the list.

use alloc::sync::Arc;

use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::tensor::{Layout, Role, Tensor};

/// One tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub layout: Layout,
    /// Its layer, and its place among that layer's tensors. The extras count as one more layer.
    pub owner: usize,
    pub within: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Layouts(Arc<[Place]>);

impl Layouts {
    pub(super) fn new<'a, T: Float>(owners: impl Iterator<Item = &'a [Tensor<T>]>) -> Self {
        let places = owners.enumerate().flat_map(|(owner, tensors)| {
            tensors.iter().enumerate().map(move |(within, tensor)| Place {
                layout: *tensor.layout(),
                owner,
                within,
            })
        });
        Self(places.collect())
    }

    #[inline]
    pub fn places(&self) -> &[Place] {
        &self.0
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Layout> + Clone {
        self.0.iter().map(|place| &place.layout)
    }

    /// The numbers of the tensors with this `role` among the extras, which follow so many `layers`.
    pub fn extras(&self, layers: usize, role: Role) -> impl Iterator<Item = usize> + Clone {
        (0..self.0.len()).filter(move |&number| {
            (self.0[number].owner, self.0[number].layout.role) == (layers, role)
        })
    }

    /// The number of parameters.
    pub fn count(&self) -> usize {
        self.iter().map(Layout::count).sum()
    }

    #[inline]
    pub fn check_same(&self, other: &Self) -> Result<()> {
        let is_same = Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0;
        if is_same { Ok(()) } else { Err(Error::DifferentArchitecture { what: "layers' shapes" }) }
    }
}
