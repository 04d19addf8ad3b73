//! A 2-2-3 network, small enough to follow by hand: forward, backward, and one step of descent.

use perceptra::prelude::*;

fn main() -> Result<(), Error> {
    let mut network = Network::new([
        Layer::new(dmatrix![0.5, -0.3; -0.4, 0.8], dvector![0.1, 0.2], Relu)?,
        Layer::new(dmatrix![0.6, 0.7; -0.5, 0.4; 0.3, -0.6], dvector![0.1, 0.2, 0.0], Identity)?,
    ])?;
    let (input, target) = (dvector![2.0, 3.0], dvector![1.0, 0.0, -1.0]);

    let trace = network.trace(&input)?;
    let mut below = &trace.inputs;
    for (index, (layer, values)) in network.layers().iter().zip(&trace.layers).enumerate() {
        println!("layer {index}: {layer}");
        for neuron in 0..layer.outputs() {
            let terms = below
                .iter()
                .enumerate()
                .map(|(i, x)| format!("{} * {x:.2} + ", layer.weights()[(neuron, i)]));
            let bias = layer.bias().map_or(0.0, |bias| bias[neuron]);
            let (sum, activation) = (values.sums[neuron], values.activations[neuron]);
            println!(
                "  neuron {neuron}: {}{bias} = {sum:.2} -> {activation:.2}",
                terms.collect::<String>()
            );
        }
        below = &values.activations;
    }

    let (loss, gradients) = network.backward(&input, &target, &SumSquaredResiduals)?;
    println!("\nsum of squared residuals against (1, 0, -1): {loss:.4}");
    for (index, layer) in gradients.layers().iter().enumerate() {
        print!("gradient by the weights of layer {index}:{:.3}", layer.weights());
        layer.bias().inspect(|bias| print!("gradient by its bias:{:.3}", bias.transpose()));
    }
    print!("gradient by the input:{:.4}", gradients.inputs().transpose());

    Trainer::new(SumSquaredResiduals, Sgd::new(0.01)).apply(&mut network, &gradients)?;
    let (loss, _) = network.backward(&input, &target, &SumSquaredResiduals)?;
    println!(
        "after one step at rate 0.01: outputs {:.10?}, loss {loss:.10}",
        network.forward(&input)?.as_slice()
    );
    Ok(())
}
