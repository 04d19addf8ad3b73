//! One sample through a whole chain of stages, with a single dispatch.

use alloc::vec::Vec;
use core::mem::MaybeUninit;

use fearless_simd::prelude::*;

use super::buffer::Buffer;
use super::element::{Element, padded, stride_for};
use super::function::Function;
use super::panel::{Panel, PanelMut};
use super::stage::{self, Record, Response, Stage};
use super::transfer::{Scale, copy_to, scale_inward};
use super::vector::{
    at_least, lanes, load, load_partial, outlined, read, splat, starts, store, store_partial, write,
};

/// Stages whose widths connect, with scratch for one sample.
#[derive(Clone, Debug)]
pub struct Chain<T: Element> {
    stages: Vec<Stage<T>>,
    /// Two halves, each long enough for any stage's padded inputs or outputs.
    scratch: Buffer<T>,
}

impl<T: Element> Chain<T> {
    pub fn new(stages: Vec<Stage<T>>) -> Self {
        let layouts = stages.iter().map(|stage| stage.parameters.layout());
        let half = layouts
            .map(|layout| stride_for::<T>(layout.inputs.max(layout.outputs)))
            .max()
            .unwrap_or(0);
        Self { stages, scratch: Buffer::zeros(2 * half) }
    }

    pub fn stages(&self) -> &[Stage<T>] {
        &self.stages
    }

    /// Takes the values of a stage with the same layout, without allocating.
    pub fn copy_stage(&mut self, index: usize, from: &Stage<T>) {
        self.stages[index].parameters.values_mut().copy_from_slice(from.parameters.values());
        self.stages[index].epsilon = from.epsilon;
    }
}

/// Returns the last stage's outputs.
#[inline(always)]
pub fn run<'a, S: Simd, T: Element>(
    simd: S,
    chain: &'a mut Chain<T>,
    input: &[T],
    scales: Option<&[Option<Scale<'_, T>>; 2]>,
) -> &'a [T] {
    // SAFETY: the scratch was sized for these stages.
    unsafe { run_stages(simd, chain.stages.iter(), input, scales, &mut chain.scratch) }
}

/// Like [`run`], with scratch on the stack, or on the heap for wide stages. No stage may have more
/// than `widest` inputs or outputs.
#[inline(always)]
pub fn run_once<S: Simd, T: Element>(
    simd: S,
    stages: &mut dyn Iterator<Item = &Stage<T>>,
    widest: usize,
    input: &[T],
    scales: Option<&[Option<Scale<'_, T>>; 2]>,
    output: &mut [T],
) {
    #[repr(align(64))]
    struct Lines<T>([MaybeUninit<T>; 2048]);

    let (half, mut stack, mut heap) =
        (padded::<T>(widest), Lines([MaybeUninit::<T>::uninit(); 2048]), None);
    let scratch: &mut [T] = match stack.0.get_mut(..2 * half) {
        // SAFETY: the lines are whole, and all are written before they become a slice.
        Some(lines) => unsafe {
            let first = lines.as_mut_ptr().cast::<T>();
            for at in starts::<S, T>(2 * half) {
                write::<S, T>(splat(simd, T::ZERO), first.add(at));
            }
            core::slice::from_raw_parts_mut(first, 2 * half)
        },
        None => heap.insert(Buffer::zeros(2 * half)),
    };
    let fitting = stages.inspect(|stage| {
        assert!(stage.parameters.layout().inputs.max(stage.parameters.layout().outputs) <= half)
    });
    // SAFETY: each stage is checked against the scratch before it runs.
    let result = unsafe { run_stages(simd, fitting, input, scales, scratch) };
    for at in starts::<S, T>(result.len()) {
        store_partial::<S, T>(load_partial(simd, &result[at..]), &mut output[at..]);
    }
}

/// # Safety
/// Each half of `scratch` must be whole lines, and hold any stage's inputs and outputs.
#[inline(always)]
unsafe fn run_stages<'a, 's, S: Simd, T: Element>(
    simd: S,
    stages: impl Iterator<Item = &'s Stage<T>>,
    input: &[T],
    scales: Option<&[Option<Scale<'_, T>>; 2]>,
    scratch: &'a mut [T],
) -> &'a [T] {
    let half = scratch.len() / 2;
    let (mut from, mut to) = scratch.split_at_mut(half);
    assert!(input.len() <= half);
    // SAFETY: a half is whole lines.
    unsafe { copy_to(simd, input, from.as_mut_ptr()) };
    if let Some([Some(scale), _]) = scales {
        scale_inward(simd, scale, from, input.len());
    }
    let mut outputs = 0;
    for stage in stages {
        let layout = stage.parameters.layout();
        outputs = layout.outputs;
        if outputs <= lanes::<S, T>()
            && layout.inputs < 64
            && !(layout.transposed | layout.has_norm)
        {
            // SAFETY: each half holds any stage's padded inputs and outputs.
            unsafe { one_vector(simd, stage, from, to) };
        } else {
            any_stage(simd, stage, from, to);
        }
        (from, to) = (to, from);
    }
    if let Some([_, Some(scale)]) = scales {
        for at in starts::<S, T>(outputs) {
            store::<S, T>(scale.outward(simd, load(simd, from, at), at), from, at);
        }
    }
    &from[..outputs]
}

#[inline(always)]
fn any_stage<S: Simd, T: Element>(simd: S, stage: &Stage<T>, from: &[T], to: &mut [T]) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let (layout, half) = (stage.parameters.layout(), from.len());
            let (inputs, mut outputs) = (
                Panel::new(from, layout.inputs, 1, half),
                PanelMut::new(to, layout.outputs, 1, half),
            );
            stage::forward(simd, stage, inputs, &mut outputs, &mut Record::default());
        },
    );
}

/// The smallest tile without its set-up, which would take longer than a tiny layer's arithmetic.
///
/// # Safety
/// The stage must have at most one vector of outputs and under 64 inputs, stored untransposed. `from` must hold its
/// inputs, and `to` a line.
#[inline(always)]
unsafe fn one_vector<S: Simd, T: Element>(simd: S, stage: &Stage<T>, from: &[T], to: &mut [T]) {
    let (layout, mut weights) = (stage.parameters.layout(), stage.parameters.values().as_ptr());
    // SAFETY: such a stage stores one line for each input, then a line of biases.
    unsafe {
        let mut sums = read(simd, weights.add(layout.inputs * T::LINE));
        // The compiler would unroll a counted loop, whose set-up takes longer than a few terms.
        let (mut left, mut input) = ((1_u64 << layout.inputs) >> 1, from.as_ptr());
        while left != 0 {
            sums = read(simd, weights).mul_add(*input, sums);
            (weights, input, left) = (weights.add(T::LINE), input.add(1), left >> 1);
        }
        match stage.response {
            Response::BuiltIn(Function::Relu) => {
                write::<S, T>(at_least::<S, T>(sums, splat(simd, T::ZERO)), to.as_mut_ptr())
            }
            Response::BuiltIn(Function::Identity) => write::<S, T>(sums, to.as_mut_ptr()),
            _ => {
                write::<S, T>(sums, to.as_mut_ptr());
                outlined(
                    simd,
                    #[inline(always)]
                    move || {
                        // No stage reads the padding of its inputs, so clearing it can be spared.
                        let rows = match stage.response {
                            Response::BuiltIn(_) => lanes::<S, T>(),
                            _ => stage.parameters.layout().outputs,
                        };
                        let values = &mut PanelMut::new(to, rows, 1, T::LINE);
                        stage::respond(simd, &stage.response, values, None);
                    },
                );
            }
        }
    }
}
