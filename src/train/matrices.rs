//! The weights that an optimiser updates as whole matrices.

use alloc::{sync::Arc, vec::Vec};

use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::tensor::Role;
use crate::network::{Architecture, Gradients, Network};
use crate::optim::{MatrixScratch, Optimizer, Sweep};
use crate::pass::scheduler::threads;
use crate::pass::tape::Wanted;

#[derive(Default)]
pub(super) struct Matrices {
    architecture: Option<Arc<Architecture>>,
    /// Whether the optimiser takes each tensor. It is empty if it takes none.
    is_taken: Vec<bool>,
    /// Whether the update one parameter at a time is to pass each tensor by.
    is_done: Vec<bool>,
    /// One for each thread, with whether all its matrices stayed finite.
    seats: Vec<(MatrixScratch, bool)>,
}

impl Matrices {
    /// Whether `optimizer` takes any matrix of `network`.
    #[inline]
    pub fn are_wanted<T: Float>(
        &mut self,
        optimizer: &dyn Optimizer,
        network: &Network<T>,
    ) -> bool {
        if !self.architecture.as_ref().is_some_and(|own| Arc::ptr_eq(own, network.architecture())) {
            self.choose(optimizer, network.architecture());
        }
        !self.is_taken.is_empty()
    }

    #[cold]
    fn choose(&mut self, optimizer: &dyn Optimizer, architecture: &Arc<Architecture>) {
        let is_hidden = architecture.wiring.hidden_layers();
        let places = architecture.layouts.places().iter();
        self.is_taken = places
            .map(|place| {
                place.layout.role == Role::Weights
                    && optimizer.takes_matrix(place.owner, is_hidden[place.owner])
            })
            .collect();
        if !self.is_taken.contains(&true) {
            self.is_taken.clear();
        }
        self.architecture = Some(architecture.clone());
    }

    /// Updates those that are `wanted`, unless only some of their columns have a gradient. Returns
    /// the tensors that are left, and whether all new values were finite.
    pub fn update<'a, T: Float>(
        &'a mut self,
        sweep: &Sweep<'_, T>,
        (network, state): (&mut Network<T>, &mut [Buffer<T>]),
        gradients: &Gradients<T>,
        wanted: Wanted<'a>,
    ) -> (Wanted<'a>, bool) {
        let Self { is_taken, is_done, seats, .. } = self;
        if is_taken.is_empty() {
            return (wanted, true);
        }
        let is_due = |number: usize| {
            is_taken[number] && wanted.tensor(number) && gradients.columns(number).is_none()
        };
        is_done.clear();
        is_done.extend((0..is_taken.len()).map(|number| is_due(number) || !wanted.tensor(number)));
        let due = || gradients.layouts().iter().enumerate().filter(|&(number, _)| is_due(number));
        // About a dozen products, as in Muon.
        let work = due()
            .map(|(_, layout)| layout.count().saturating_mul(12 * layout.rows.min(layout.columns)));
        let count =
            threads::count_for(work.fold(0, usize::saturating_add)).min(due().count()).max(1);
        seats.resize_with(seats.len().max(count), Default::default);
        seats.iter_mut().for_each(|seat| seat.1 = true);
        let tasks =
            network.tensors_mut().zip(state).enumerate().filter(|&(number, _)| is_due(number));
        threads::for_each(
            tasks,
            &mut seats[..count],
            |(number, (weights, state)), (scratch, is_sound)| {
                *is_sound &=
                    sweep.apply_to_matrix(scratch, weights, gradients.tensor(number), state);
            },
        );
        (Wanted { frozen: is_done, ..wanted }, seats.iter().all(|seat| seat.1))
    }
}
