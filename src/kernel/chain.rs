//! One sample through a plain chain of layers, with a single dispatch.
//!
//! A tiny network takes less time than the general loop needs to call one operation.

use core::mem::MaybeUninit;

use fearless_simd::prelude::*;

use super::affine::affine;
use super::buffer::Buffer;
use super::dispatch::forever;
use super::element::{Element, padded};
use super::level::{Level, at_level};
use super::panel::{Panel, PanelMut};
use super::scale;
use super::sweep::sweep;
use super::tensor::Tensor;
use super::transfer::copy_to;
use super::vector::{at_least, lanes, outlined, read, splat, starts, write};

/// An affine map and an activation.
pub trait Link<T: Element>: 'static {
    fn weights(&self) -> &Tensor<T>;
    fn bias(&self) -> Option<&Tensor<T>>;
    fn is_relu(&self) -> bool;
    fn is_identity(&self) -> bool;
    /// Applies any other activation to the sums. Their padding may hold anything, before and after.
    fn activate<S: Simd>(&self, simd: S, sums: &mut PanelMut<'_, T>);
}

/// The vectors of an input and of an output scaling.
pub type Scales<'a, T> = [Option<&'a [Tensor<T>; 4]>; 2];

/// A network whose layers are links.
pub trait Links<T: Element>: 'static {
    type Link: Link<T>;

    fn links(&self) -> &[Self::Link];
    fn scales(&self) -> Scales<'_, T>;
}

/// The loop over links, at one SIMD level.
pub trait Chain<T: Element, N>: Send + Sync + core::fmt::Debug {
    /// Returns the outputs. `scratch` holds the widest inputs or outputs twice, padded.
    fn run<'a>(&self, network: &N, input: &[T], scratch: &'a mut [T]) -> &'a [T];

    /// The same with scratch on the stack, or on the heap if the `widest` link needs that.
    fn run_once(&self, network: &N, input: &[T], widest: usize, output: &mut [T]);
}

pub fn at<T: Element, N: Links<T>>(level: Level) -> &'static dyn Chain<T, N> {
    at_level!(level, |simd| forever(simd) as &dyn Chain<T, N>)
}

impl<S: Simd, T: Element, N: Links<T>> Chain<T, N> for S {
    fn run<'a>(&self, network: &N, input: &[T], scratch: &'a mut [T]) -> &'a [T] {
        let simd = *self;
        simd.vectorize(
            #[inline(always)]
            move || run(simd, network, input, scratch),
        )
    }

    fn run_once(&self, network: &N, input: &[T], widest: usize, output: &mut [T]) {
        #[repr(align(64))]
        struct Lines<T>([MaybeUninit<T>; 2048]);

        let (simd, len) = (*self, 2 * padded::<T>(widest));
        let (mut stack, mut heap) = (Lines([MaybeUninit::<T>::uninit(); 2048]), None);
        let scratch: &mut [T] = match stack.0.get_mut(..len) {
            // SAFETY: the lines are whole, and all are written before they become a slice.
            Some(lines) => unsafe {
                let first = lines.as_mut_ptr().cast::<T>();
                simd.vectorize(
                    #[inline(always)]
                    || {
                        starts::<S, T>(len).for_each(
                            #[inline(always)]
                            |at| write::<S, T>(splat(simd, T::ZERO), first.add(at)),
                        )
                    },
                );
                core::slice::from_raw_parts_mut(first, len)
            },
            None => heap.insert(Buffer::zeros(len)),
        };
        output.copy_from_slice(self.run(network, input, scratch));
    }
}

#[inline(always)]
fn run<'a, S: Simd, T: Element>(
    simd: S,
    network: &impl Links<T>,
    input: &[T],
    scratch: &'a mut [T],
) -> &'a [T] {
    let half = scratch.len() / 2 / T::LINE * T::LINE;
    let (mut from, mut to) = scratch[..2 * half].split_at_mut(half);
    let mut rows = input.len();
    assert!(rows.wrapping_sub(1) < half);
    // SAFETY: a half is whole lines.
    unsafe { copy_to(simd, input, from.as_mut_ptr()) };
    if let [Some(vectors), _] = network.scales() {
        rescale::<S, T, true>(simd, vectors, from);
    }
    for link in network.links() {
        let layout = link.weights().layout();
        if layout.rows <= lanes::<S, T>()
            && layout.columns == rows
            && rows < 64
            && !layout.transposed
        {
            // SAFETY: each half is at least a line, and `from` holds the inputs.
            unsafe { one_vector(simd, link, from, to) };
        } else {
            any_link(simd, link, from, to);
        }
        (from, to, rows) = (to, from, layout.rows);
    }
    if let [_, Some(vectors)] = network.scales() {
        rescale::<S, T, false>(simd, vectors, from);
    }
    &from[..rows]
}

#[inline(always)]
fn rescale<S: Simd, T: Element, const INWARD: bool>(
    simd: S,
    vectors: &[Tensor<T>; 4],
    values: &mut [T],
) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let (vectors, len) = (vectors.each_ref().map(Tensor::panel), values.len());
            let values = &mut PanelMut::new(values, vectors[0].rows(), 1, len);
            sweep(
                simd,
                vectors,
                [values],
                #[inline(always)]
                |vectors, [x]| {
                    [if INWARD { scale::inward(x, vectors) } else { scale::outward(x, vectors) }]
                },
            );
        },
    );
}

#[inline(always)]
fn any_link<S: Simd, T: Element, L: Link<T>>(simd: S, link: &L, from: &[T], to: &mut [T]) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let (layout, half) = (link.weights().layout(), from.len());
            let (inputs, sums) = (
                &Panel::new(from, layout.columns, 1, half),
                &mut PanelMut::new(to, layout.rows, 1, half),
            );
            affine(simd, link.weights(), inputs, link.bias(), link.is_relu(), sums);
            if !(link.is_relu() || link.is_identity()) {
                link.activate(simd, sums);
            }
        },
    );
}

/// The smallest tile without its set-up, which would take longer than a tiny layer's arithmetic.
///
/// # Safety
/// The link must have at most one vector of outputs and under 64 inputs, stored untransposed. `from`
/// must hold its inputs, and `to` a line.
#[inline(always)]
unsafe fn one_vector<S: Simd, T: Element, L: Link<T>>(simd: S, link: &L, from: &[T], to: &mut [T]) {
    let (layout, mut weights) = (link.weights().layout(), link.weights().panel().as_ptr());
    // SAFETY: such a link stores one line for each input, and no tensor is shorter than a line.
    unsafe {
        let mut sums = splat(simd, T::ZERO);
        if let Some(bias) = link.bias() {
            sums = read(simd, bias.panel().as_ptr());
        }
        // The compiler would unroll a counted loop, whose set-up takes longer than a few terms.
        let (mut left, mut input) = ((1_u64 << layout.columns) >> 1, from.as_ptr());
        while left != 0 {
            sums = read(simd, weights).mul_add(*input, sums);
            (weights, input, left) = (weights.add(T::LINE), input.add(1), left >> 1);
        }
        if link.is_relu() {
            return write::<S, T>(at_least::<S, T>(sums, splat(simd, T::ZERO)), to.as_mut_ptr());
        }
        write::<S, T>(sums, to.as_mut_ptr());
    }
    if !link.is_identity() {
        outlined(
            simd,
            #[inline(always)]
            move || link.activate(simd, &mut PanelMut::new(to, layout.rows, 1, T::LINE)),
        );
    }
}
