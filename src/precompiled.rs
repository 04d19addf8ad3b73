//! Compiles the generic training and prediction loops in this crate, for both number types.
//!
//! A generic function is compiled in the crate that calls it, so in a debug build it would be slow
//! however the dependencies are built. But rustc reuses a dependency's copy of one that is
//! `#[inline(never)]`, and naming those here makes the copies. The linker drops what is not used.
//! A release build goes without, since it would only take longer.

use crate::float::Float;
use crate::network::Network;
use crate::train::Trainer;

fn loops<T: Float>() -> [*const (); 4] {
    [
        Trainer::<T>::advance as _,
        Trainer::<T>::step_on as _,
        Trainer::<T>::apply as _,
        Network::<T>::predict as _,
    ]
}

/// Never called.
#[inline(never)]
pub fn precompiled() -> [[*const (); 4]; 2] {
    [loops::<f32>(), loops::<f64>()]
}
