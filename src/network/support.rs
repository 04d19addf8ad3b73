//! Where a tensor's gradient may be other than zero. Lookups give one to few of its columns.

use alloc::vec::Vec;
use core::ops::Range;

use crate::kernel::element::Element;
use crate::kernel::tensor::Layout;

/// For each tensor by its number, its columns in rising order, or `None` for all. It may be cut short.
#[derive(Clone, Debug, Default)]
pub(crate) struct Support(Vec<Option<Vec<u32>>>);

impl Support {
    #[inline]
    pub fn columns(&self, number: usize) -> Option<&[u32]> {
        self.list(number).map(Vec::as_slice)
    }

    #[inline]
    pub fn list(&self, number: usize) -> Option<&Vec<u32>> {
        self.0.get(number)?.as_ref()
    }

    #[inline]
    pub fn widen_all(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn set(&mut self, number: usize, columns: Option<&Vec<u32>>) {
        let Some(columns) = columns else {
            return self.0.get_mut(number).into_iter().for_each(|own| *own = None);
        };
        self.0.resize(self.0.len().max(number + 1), None);
        let own = self.0[number].get_or_insert_default();
        own.clear();
        // Whoever made the list gave it room for the longest that is likely.
        own.reserve(columns.capacity());
        own.extend_from_slice(columns);
    }

    pub fn unite(&mut self, other: &Self) {
        for (number, own) in self.0.iter_mut().enumerate() {
            *own = own.take().zip(other.columns(number)).map(|(mut own, other)| {
                own.extend_from_slice(other);
                own.sort_unstable();
                own.dedup();
                own
            });
        }
    }

    /// Runs of whole lines in the tensor's storage, outside which all is zero.
    #[inline]
    pub fn spans<T: Element>(
        &self,
        number: usize,
        layout: &Layout,
    ) -> impl Iterator<Item = Range<usize>> {
        let (columns, stride) = (self.columns(number), layout.stride());
        // A column is one stored column, or a part of one line in each of them.
        let (count, per_span, len) =
            if layout.transposed { (layout.rows, T::LINE, T::LINE) } else { (1, 1, stride) };
        let spans = (0..columns.map_or(0, |_| count)).flat_map(move |row| {
            let runs = columns
                .unwrap_or_default()
                .chunk_by(move |one, other| *one as usize / per_span == *other as usize / per_span);
            runs.map(move |run| row * stride + run[0] as usize / per_span * len)
                .map(move |start| start..start + len)
        });
        columns.is_none().then(|| 0..layout.len()).into_iter().chain(spans)
    }
}
