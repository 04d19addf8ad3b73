//! With a heap but no operating system: loads model files, predicts, and learns XOR.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;

use cortex_m_semihosting::hprintln;
use embedded_alloc::LlffHeap;
use perceptra::prelude::*;

#[global_allocator]
static HEAP: LlffHeap = LlffHeap::empty();

#[cortex_m_rt::entry]
fn main() -> ! {
    // The attribute turns this into a `&'static mut`.
    static mut MEMORY: [MaybeUninit<u8>; 192 * 1024] = [MaybeUninit::uninit(); 192 * 1024];
    // SAFETY: this runs once, before any allocation, and nothing else uses the memory.
    unsafe { HEAP.init(MEMORY.as_mut_ptr() as usize, MEMORY.len()) };
    firmware::exit(run().inspect_err(|error| hprintln!("error: {}", error)).is_ok())
}

/// A model file as a function on arrays.
fn load<const N: usize, const M: usize>(
    file: &[u8],
) -> Result<impl FnMut(&[f32; N]) -> [f32; M], Error> {
    let mut predictor = Network::<f32>::from_bytes(file)?.predictor();
    Ok(move |input: &[f32; N]| {
        let mut outputs = [0.0; M];
        predictor.predict_into(input, &mut outputs).expect("the file has these widths");
        outputs
    })
}

fn run() -> Result<(), Error> {
    firmware::report(
        &mut load(include_bytes!(concat!(env!("MODELS"), "/worked_example.safetensors")))?,
        &mut load(include_bytes!(concat!(env!("MODELS"), "/digits.safetensors")))?,
    );

    let (inputs, targets) =
        (nalgebra::matrix![0.0, 0.0, 1.0, 1.0; 0.0, 1.0, 0.0, 1.0], [0.0, 1.0, 1.0, 0.0]);
    let builder = Network::<f32>::builder(2).layer(8, Tanh).layer(1, Sigmoid);
    let mut network = builder.build(&mut StdRng::seed_from_u64(0))?;
    Trainer::new(BinaryCrossEntropy, Adam::new(0.05))
        .epochs(300)
        .fit(&mut network, &Dataset::from_columns(&inputs, &targets)?)?;
    let y = network.forward(&inputs)?;
    hprintln!("xor: {:.1} {:.1} {:.1} {:.1}", y[0], y[1], y[2], y[3]);
    Ok(())
}
