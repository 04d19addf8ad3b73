//! What the programs share: their report, and how they end.
#![no_std]

use core::{hint::black_box, panic::PanicInfo};

use cortex_m_semihosting::{debug, heprintln, hprint, hprintln};

/// The held-out digits: 64 pixels each, from 0 to 16.
static IMAGES: &[u8] = include_bytes!(concat!(env!("MODELS"), "/held_out.bin"));

/// The held-out digits, as a network takes them.
pub fn images() -> impl Iterator<Item = [f32; 64]> {
    IMAGES.as_chunks().0.iter().map(|image| image.map(|pixel| f32::from(pixel) / 16.0))
}

/// Prints the outputs of the worked example, then the class of each held-out digit.
pub fn report(
    worked_example: &mut dyn FnMut(&[f32; 2]) -> [f32; 3],
    digits: &mut dyn FnMut(&[f32; 64]) -> [f32; 10],
) {
    // Hidden from the compiler, which could otherwise work out the answers itself.
    let (worked_example, digits) = black_box((worked_example, digits));
    let [a, b, c] = worked_example(&[2.0, 3.0]);
    hprintln!("{:.2}, {:.2}, {:.2}", a, b, c);
    for image in images() {
        let outputs = digits(&image);
        let class = (0..10).fold(0, |best, at| if outputs[at] > outputs[best] { at } else { best });
        hprint!("{}", class);
    }
    hprintln!();
}

/// Stops the emulator.
pub fn exit(success: bool) -> ! {
    loop {
        debug::exit(if success { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    heprintln!("{}", info);
    exit(false)
}
