//! Runs two generated networks. There is no allocator, so any use of one would fail to build.
#![no_std]
#![no_main]

include!(concat!(env!("MODELS"), "/worked_example.rs"));
include!(concat!(env!("MODELS"), "/digits.rs"));

#[cortex_m_rt::entry]
fn main() -> ! {
    firmware::report(&mut worked_example, &mut digits);
    firmware::exit(true)
}
