//! Bends a 1-2-1 softplus network through three points, and draws it before and after descent.
//! An optional argument is the SVG file to write.

mod support;

use std::process::ExitCode;

use perceptra::{explain::Plot, prelude::*};
use support::Outcome;

const DOSES: [f64; 3] = [0.0, 0.5, 1.0];
const EFFECTS: [f64; 3] = [0.0, 1.0, 0.0];

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    let path = std::env::args_os().nth(1).unwrap_or("curve-fit.svg".into());
    let data = Dataset::from_slice(&DOSES, 1, &EFFECTS)?;
    let descent = || Trainer::new(SumSquaredResiduals, Sgd::new(0.1)).epochs(2000);

    let hidden = Layer::new(dmatrix![3.34; -3.53], dvector![-1.43, 0.57], Softplus)?;
    let start =
        Network::new([hidden, Layer::new(dmatrix![-1.22, -2.30], dvector![0.0], Identity)?])?;

    // With the output weights w3 and w4 frozen, the bias b3 can only lift the curve.
    let mut lifted = start.clone();
    descent().train_only([Selection::Bias { layer: 1, output: 0 }]).fit(&mut lifted, &data)?;

    // From random values of w3 and w4, descent finds the shape as well.
    let random =
        Network::<f64>::builder(2).layer(1, Identity).init(Init::Normal { deviation: 1.0 });
    let mut fitted = start.clone();
    fitted.set_weights(1, random.build(&mut StdRng::seed_from_u64(0))?.layers()[0].weights())?;
    descent().train_only([Selection::Layer(1)]).fit(&mut fitted, &data)?;

    let panel = |title: &str, network: &Network<f64>| -> Result<Plot, Error> {
        let (ssr, last) = (network.loss(&data, &SumSquaredResiduals)?, network.parameters());
        println!("{title}: (w3, w4, b3) = {:.6?}, SSR {ssr:.6}", &last.as_slice()[4..]);
        Ok(Plot::fitted_curve(network, &DOSES, &EFFECTS)?.title(title))
    };
    panel("Before descent", &start)?
        .beside(panel("After fitting b3", &lifted)?)
        .beside(panel("After fitting w3, w4 and b3", &fitted)?)
        .axis_labels("dose", "effect")
        .y_range(-2.7, 1.1)
        .size(280, 250)
        .save(&path)?;
    eprintln!("wrote {}", path.display());
    Ok(())
}
