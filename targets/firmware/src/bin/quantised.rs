//! Runs a quantised network with no allocator, and compares its outputs with the desktop's.
#![no_std]
#![no_main]

use cortex_m_semihosting::hprintln;

include!(concat!(env!("MODELS"), "/quantised.rs"));

static EXPECTED: &[u8] = include_bytes!(concat!(env!("MODELS"), "/quantised_outputs.bin"));

#[cortex_m_rt::entry]
fn main() -> ! {
    let outputs = firmware::images().flat_map(|image| quantised(&image));
    let is_same = outputs.flat_map(f32::to_le_bytes).eq(EXPECTED.iter().copied());
    hprintln!("quantised outputs have the desktop's bits: {}", is_same);
    firmware::exit(is_same)
}
