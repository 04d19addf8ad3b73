//! Tensors cut into pieces that threads can work on apart.

use alloc::vec::Vec;
use core::{mem, ops::Range};

use super::plan::Plan;
use super::threads;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::sparse::fetch;
use crate::kernel::tensor::{Layout, Tensor};
use crate::kernel::update::state_index;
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

/// Room for one column's gradient and, where the column is not stored as one, its values and state.
#[derive(Clone, Debug, Default)]
pub(crate) struct ColumnScratch<T: Float>([Buffer<T>; 3]);

impl<T: Float> Piece<'_, T> {
    /// Gives `work` this piece's part of each of the rising `columns`, which are those of the
    /// tensor as users see it. `gradient` writes that of a column, given its place in the list.
    pub fn for_each_column(
        self,
        columns: &[u32],
        ColumnScratch([own, values, state]): &mut ColumnScratch<T>,
        mut gradient: impl FnMut(usize, &mut [T]),
        work: impl Fn(Piece<'_, T>, &[T]),
    ) {
        /// How many columns ahead of the work their values are asked for.
        const LOOKAHEAD: usize = 2;
        let (Self { number, layout, .. }, slots) = (&self, self.state.len() / self.values.len());
        let (number, layout, stride, first) =
            (*number, *layout, layout.stride(), self.columns.start);
        // Its padding must be zero, whatever tensor it has served before.
        let own = own.zeroed(stride_for::<T>(layout.rows));
        if !layout.transposed {
            let place_of =
                |column: usize| columns.partition_point(|&other| (other as usize) < column);
            let (places, span) =
                (place_of(first)..place_of(self.columns.end), |column: u32, slots: usize| {
                    (column as usize - first) * stride * slots
                        ..(column as usize - first + 1) * stride * slots
                });
            for place in places.clone() {
                if let Some(&ahead) = columns[..places.end].get(place + LOOKAHEAD) {
                    fetch(&self.values[span(ahead, 1)]);
                    fetch(&self.state[span(ahead, slots)]);
                }
                gradient(place, own);
                let (column, values, state) = (
                    columns[place] as usize,
                    &mut self.values[span(columns[place], 1)],
                    &mut self.state[span(columns[place], slots)],
                );
                work(Piece { number, layout, columns: column..column + 1, values, state }, own);
            }
            return;
        }
        // The column runs across the stored ones, so `work` is given a copy of it as a vector.
        let vector = &Layout::new::<T>(layout.role, self.columns.len(), 1);
        let (values, state) = (values.zeroed(vector.len()), state.zeroed(vector.len() * slots));
        for (place, &column) in columns.iter().enumerate() {
            let mut swap = |values: &mut [T], state: &mut [T]| {
                for (row, index) in
                    (0..vector.rows).map(|row| (row, row * stride + column as usize))
                {
                    mem::swap(&mut values[row], &mut self.values[index]);
                    for slot in 0..slots {
                        mem::swap(
                            &mut state[state_index::<T>(row, slot, slots)],
                            &mut self.state[state_index::<T>(index, slot, slots)],
                        );
                    }
                }
            };
            gradient(place, own);
            own.copy_within(self.columns.clone(), 0);
            own[vector.rows..].fill(T::ZERO);
            swap(values, state);
            work(
                Piece { number, layout: vector, columns: 0..1, values, state },
                &own[..vector.len()],
            );
            swap(values, state);
        }
    }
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

    /// Runs `work` on each piece, with one thread for each of the `seats`. A tensor that `is_sparse`
    /// has work in few of its columns, so it is cut into few pieces.
    #[inline(always)]
    pub fn for_each<Seat: Send>(
        self,
        plan: &Plan,
        is_sparse: impl Fn(usize) -> bool,
        seats: &mut [Seat],
        work: impl Fn(Piece<'a, T>, &mut Seat) + Sync,
    ) {
        if let [seat] = seats {
            return self.cut(plan, is_sparse, |piece| work(piece, seat));
        }
        let mut pieces = Vec::new();
        self.cut(plan, is_sparse, |piece| pieces.push(piece));
        threads::for_each(pieces.into_iter(), seats, work);
    }

    #[inline(always)]
    fn cut(
        self,
        plan: &Plan,
        is_sparse: impl Fn(usize) -> bool,
        mut take: impl FnMut(Piece<'a, T>),
    ) {
        let mut states = self.state.iter_mut();
        for (number, tensor) in self.tensors.enumerate() {
            let mut state = states.next().map_or(&mut [][..], |state| state);
            if !self.wanted.tensor(number) {
                continue;
            }
            let ((layout, mut values), mut first) = (tensor.split_mut(), 0);
            let share = if is_sparse(number) { layout.stored().1 / (4 * plan.threads) } else { 0 };
            while first < layout.stored().1 {
                let columns =
                    first..layout.stored().1.min(first + plan.piece_columns(layout).max(share));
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
