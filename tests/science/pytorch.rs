//! Agreement with the values that `record.py` took from PyTorch.

use perceptra::prelude::*;

use crate::jacobian_targets::loss_and_gradient;
use crate::support::assert_close;

/// Matrices are given column by column.
#[derive(serde::Deserialize)]
struct Case {
    widths: Vec<usize>,
    activations: Vec<String>,
    norm: bool,
    parameters: Vec<f64>,
    scalings: [[Vec<f64>; 2]; 2],
    input: Vec<f64>,
    outputs: Vec<f64>,
    jacobian: Vec<f64>,
    parameter_jacobian: Vec<f64>,
    hessian: Vec<f64>,
    jacobian_loss: f64,
    jacobian_loss_gradient: Vec<f64>,
}

fn cases() -> impl Iterator<Item = (Case, Network<f64>)> {
    let cases: Vec<Case> = serde_json::from_str(include_str!("pytorch.json")).unwrap();
    cases.into_iter().map(|case| {
        let mut builder = Network::builder(case.widths[0]);
        for (&width, name) in case.widths[1..].iter().zip(&case.activations) {
            builder = builder.layer(width, name.parse::<AnyActivation>().unwrap());
            builder = if case.norm { builder.layer_norm() } else { builder };
        }
        let mut network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
        network.set_parameters(&case.parameters).unwrap();
        let [inputs, outputs] = case
            .scalings
            .each_ref()
            .map(|[mean, deviation]| Scaling::new(mean, deviation).unwrap());
        network.set_input_scaling(Some(inputs)).unwrap();
        network.set_output_scaling(Some(outputs)).unwrap();
        (case, network)
    })
}

#[test]
fn derivatives_agree() {
    for (case, network) in cases() {
        let (x, inputs, outputs) = (&case.input, network.inputs(), network.outputs());
        let mut jacobian = DMatrix::zeros(outputs, inputs);
        assert_close(network.differentiator().jacobian(x, &mut jacobian).unwrap(), &case.outputs);
        assert_close(&jacobian, &case.jacobian);
        assert_close(&network.parameter_jacobian(x).unwrap(), &case.parameter_jacobian);

        let expected = DMatrix::from_vec(outputs, inputs, case.jacobian);
        let [v, w] = [inputs, outputs].map(|len| DVector::from_fn(len, |row, _| 1.5 - row as f64));
        assert_close(&network.jacobian_vector(x, &v).unwrap(), (&expected * v).as_slice());
        assert_close(&network.vector_jacobian(x, &w).unwrap(), expected.tr_mul(&w).as_slice());
        assert_close(&network.hessian(x, outputs - 1).unwrap(), &case.hessian);
    }
}

#[test]
fn the_loss_on_jacobians_agrees() {
    for (case, network) in cases() {
        let unknown = WithMissing(vec![f64::NAN; network.outputs()]);
        let ones = DMatrix::repeat(network.outputs(), network.inputs(), 1.0);
        let data = Dataset::from_columns(&case.input, &unknown).unwrap().with_jacobians([ones]);
        let (loss, gradient) = loss_and_gradient(&network, SumSquaredResiduals, &data.unwrap());
        assert_close(&[loss], &[case.jacobian_loss]);
        assert_close(&gradient, &case.jacobian_loss_gradient);
    }
}
