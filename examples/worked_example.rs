//! A 2-2-3 network, small enough to follow by hand: forward, backward, and one step of descent.

use perceptra::prelude::*;

fn main() -> Result<(), Error> {
    let mut network = Network::<f64>::new([
        Layer::new(dmatrix![0.5, -0.3; -0.4, 0.8], dvector![0.1, 0.2], Relu)?,
        Layer::new(dmatrix![0.6, 0.7; -0.5, 0.4; 0.3, -0.6], dvector![0.1, 0.2, 0.0], Identity)?,
    ])?;
    let (input, target) = (dvector![2.0, 3.0], dvector![1.0, 0.0, -1.0]);
    println!("{}", network.trace_backward(&input, &target, &SumSquaredResiduals)?);

    let data = Dataset::from_columns(&input, &target)?;
    Trainer::new(SumSquaredResiduals, Sgd::new(0.01)).step(&mut network, &data)?;
    println!("\nafter one step of descent, in which each parameter loses 0.01 times its gradient:");
    println!("{:.11}", network.trace(&input)?);
    println!("  L = {:.10}", network.loss(&data, &SumSquaredResiduals)?);
    Ok(())
}
