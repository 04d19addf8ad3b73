//! `predict` without its networks. The difference in size is what they cost in flash.
#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    firmware::report(&mut |_| [0.0; 3], &mut |_| [0.0; 10]);
    firmware::exit(true)
}
