//! Tensors cut into pieces that threads can work on apart.

use alloc::vec::Vec;
use core::ops::Range;

use super::plan::Plan;
use super::threads;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::tensor::{Layout, Tensor};
use crate::pass::tape::Wanted;

/// Some stored columns of a tensor.
pub(crate) struct Piece<'a, T> {
    /// The tensor's number in its network.
    pub number: usize,
    pub layout: &'a Layout,
    pub columns: Range<usize>,
    pub values: &'a mut [T],
    /// The optimiser's state for `values`.
    pub state: &'a mut [T],
}

/// All tensors of a network or of its gradients, of which those that are `wanted` are to be cut up.
pub(crate) struct Pieces<'a, T, I> {
    pub tensors: I,
    pub wanted: Wanted<'a>,
    /// For each tensor, with `slots` values for each of its own. Gradients have none.
    pub state: &'a mut [Buffer<T>],
    pub slots: usize,
}

impl<'a, T: Float, I: Iterator<Item = &'a mut Tensor<T>>> Pieces<'a, T, I> {
    pub fn new(tensors: I, wanted: Wanted<'a>) -> Self {
        Self { tensors, wanted, state: &mut [], slots: 0 }
    }

    /// Runs `work` on each piece, with one thread for each of the `seats`.
    #[inline(always)]
    pub fn for_each<Seat: Send>(
        self,
        plan: &Plan,
        seats: &mut [Seat],
        work: impl Fn(Piece<'a, T>, &mut Seat) + Sync,
    ) {
        if let [seat] = seats {
            return self.cut(plan, |piece| work(piece, seat));
        }
        let mut pieces = Vec::new();
        self.cut(plan, |piece| pieces.push(piece));
        threads::for_each(pieces.into_iter(), seats, work);
    }

    #[inline(always)]
    fn cut(self, plan: &Plan, mut take: impl FnMut(Piece<'a, T>)) {
        let mut states = self.state.iter_mut();
        for (number, tensor) in self.tensors.enumerate() {
            let mut state = states.next().map_or(&mut [][..], |state| state);
            if !self.wanted.tensor(number) {
                continue;
            }
            let ((layout, mut values), mut first) = (tensor.split_mut(), 0);
            while first < layout.stored().1 {
                let columns = first..layout.stored().1.min(first + plan.piece_columns(layout));
                let len = layout.span(&columns).len();
                let (own_values, own_state);
                ((own_values, values), (own_state, state)) =
                    (values.split_at_mut(len), state.split_at_mut(len * self.slots));
                first = columns.end;
                take(Piece { number, layout, columns, values: own_values, state: own_state });
            }
        }
    }
}
