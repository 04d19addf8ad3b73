//! Traces as text, diagnostics and plots.

#[path = "support/counting.rs"]
mod counting;
mod support;
#[path = "support/wired.rs"]
mod wired;

use approx::assert_relative_eq;
use perceptra::{Float, explain::diagnose, prelude::*};
use support::{
    all_activations, pass_through, random_matrix, random_network, values, worked_network,
};

in_both_precisions!(writes_out_the_worked_example, counts_dead_and_saturated_neurons);

#[track_caller]
fn assert_lines(text: &str, expected: &[&str]) {
    for line in expected {
        assert!(text.lines().any(|own| own.trim() == *line), "no line {line:?} in\n{text}");
    }
}

/// A calculator for the text, which shares nothing with the passes.
struct Calculator<'a>(&'a str);

impl Calculator<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn sum(&mut self) -> Option<f64> {
        let mut total = self.product()?;
        while let Some(sign) = [(" + ", 1.0), (" - ", -1.0)].iter().find(|sign| self.eat(sign.0)) {
            total += sign.1 * self.product()?;
        }
        Some(total)
    }

    fn product(&mut self) -> Option<f64> {
        let mut total = self.operand()?;
        while let Some(power) = [(" * ", 1), (" / ", -1)].iter().find(|power| self.eat(power.0)) {
            total *= self.operand()?.powi(power.1);
        }
        Some(total)
    }

    fn until(&mut self, end: &str) -> Option<f64> {
        self.sum().filter(|_| self.eat(end))
    }

    fn operand(&mut self) -> Option<f64> {
        if self.eat("[") {
            self.0 = self.0.split_once(" more: ")?.1;
            return self.until("]");
        }
        let Some((name, rest)) =
            self.0.split_once('(').filter(|(name, _)| name.chars().all(char::is_alphabetic))
        else {
            let (number, rest) =
                self.0.split_at(self.0.find([' ', ')', ']', ',']).unwrap_or(self.0.len()));
            self.0 = rest;
            return number.parse().ok();
        };
        self.0 = rest;
        Some(match name {
            "" | "identity" => self.until(")")?,
            "clip" => self.until(", ")?.clamp(self.until(", ")?, self.until(")")?),
            "exp" => self.until(")")?.exp(),
            "ln" => self.until(")")?.ln(),
            "relu" => self.until(")")?.max(0.0),
            "tanh" => self.until(")")?.tanh(),
            "Cube" => self.until(")")?.powi(3),
            _ => return None,
        })
    }
}

/// Redoes every line's arithmetic, and returns the text.
#[track_caller]
fn recalculated(trace: &perceptra::Trace<f64>) -> String {
    let (text, mut checked) = (format!("{trace:.15}"), 0);
    for line in text.lines() {
        let parts: Vec<_> = line.trim().split("  (").next().unwrap().rsplit(" = ").collect();
        let [result, arithmetic, .., name] = parts[..] else { continue };
        let Some(found) = Calculator(&format!("{arithmetic} ;")).until(" ;") else {
            // The calculator knows only some activations.
            assert!(
                name.starts_with("a[")
                    || arithmetic.starts_with("E[")
                    || ["L", "deviation"].contains(&name),
                "cannot read {line}"
            );
            continue;
        };
        let result: f64 = result.parse().unwrap();
        assert!(
            (found - result).abs() < 1e-9 * result.abs().max(1.0),
            "{found} is not {line} in\n{text}"
        );
        checked += 1;
    }
    assert!(checked >= 5, "{text}");
    text
}

struct Cube;

impl Activation for Cube {
    fn value(&self, z: f64) -> f64 {
        z.powi(3)
    }
    fn derivative(&self, z: f64, _y: f64) -> f64 {
        3.0 * z * z
    }
}

fn writes_out_the_worked_example<T: Float>() {
    let (network, target) = (worked_network::<T>(), values::<T>(&[1.0, 0.0, -1.0]));
    let text = |input| {
        network
            .trace_backward(&values::<T>(input), &target, &SumSquaredResiduals)
            .unwrap()
            .to_string()
    };
    let lines = [
        "z[0] = 0.5 * 2 + (-0.3) * 3 + 0.1 = 0.2",
        "a[1] = relu(1.8) = 1.8",
        "z[2] = 0.3 * 0.2 + (-0.6) * 1.8 + 0 = -1.02",
        "y = (1.48, 0.82, -1.02)",
        "L = SumSquaredResiduals = 0.9032",
        "dL/da[0] = 2 * (1.48 - 1) = 0.96",
        "dL/da[1] = 0.7 * 0.96 + 0.4 * 1.64 + (-0.6) * (-0.04) = 1.352",
        "dL/dz[0] = dL/da[0] * relu'(z[0]) = (-0.256) * 1 = -0.256",
        "dL/dx[0] = 0.5 * (-0.256) + (-0.4) * 1.352 = -0.6688",
        "dL/dW[1,1] = dL/dz[1] * x[1] = 1.352 * 3 = 4.056",
        "dL/db[1] = dL/dz[1] * 1 = 1.64 * 1 = 1.64",
    ];
    assert_lines(&text(&[2.0, 3.0]), &lines);
    let off = ["a[0] = relu(-0.8) = 0  (off)", "dL/dW[0,1] = dL/dz[0] * x[1] = 0 * 3 = 0"];
    assert_lines(&text(&[0.0, 3.0]), &off);
}

#[test]
fn the_arithmetic_is_right_for_every_activation_and_part() {
    for (seed, activation) in (0..).zip(all_activations().chain([Cube.into()])) {
        for (width, samples, norm) in [(3, 1, false), (4, 3, true), (20, 70, false), (9, 8, true)] {
            let first = Network::builder(width).layer(width, Relu).without_bias().dropout(0.5);
            let builder = first.layer(width, Tanh).layer(width, activation.clone());
            let builder = if norm { builder.layer_norm() } else { builder };
            let mut network: Network<f64> = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
            network
                .set_parameters(random_matrix(network.parameter_count(), 1, seed).as_slice())
                .unwrap();
            let [inputs, targets] = [1, 2].map(|seed| random_matrix::<f64>(width, samples, seed));
            let trace = network.trace_backward(&inputs, &targets, &MeanSquaredError).unwrap();
            assert_eq!(trace.outputs, network.forward(&inputs).unwrap());
            assert_eq!(recalculated(&trace).contains("dL/dgain[0]"), norm);
        }
    }
}

#[test]
fn a_loss_of_logits_steps_over_the_activation() {
    let (inputs, labels) = (random_matrix::<f64>(2, 3, 0), [1, 0, 1]);
    let cases: [(usize, AnyActivation, &dyn Loss); 5] = [
        (3, Softmax.into(), &CrossEntropy),
        (3, LogSoftmax.into(), &CrossEntropy),
        (3, Softmax.into(), &CrossEntropy.smoothed(0.1)),
        (1, Sigmoid.into(), &BinaryCrossEntropy),
        (2, Sigmoid.into(), &BinaryCrossEntropy),
    ];
    for (outputs, activation, loss) in cases {
        let builder = Network::builder(2).layer(3, Tanh).layer(outputs, activation.clone());
        let network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
        let text = recalculated(&network.trace_backward(&inputs, &labels, loss).unwrap());
        assert_lines(
            &text,
            &[&format!("the loss reads z, so its derivative includes the {activation}")],
        );
    }
    let even = pass_through::<f64>(2, Softmax).trace_backward(&[900.0; 2], &[1], &CrossEntropy);
    let lines = ["a[0] = exp(900 - 900) / 2 = 0.5", "t = (0, 1)", "dL/dz[1] = (0.5 - 1) = -0.5"];
    assert_lines(&even.unwrap().to_string(), &lines);
}

#[test]
fn shows_scaling_clipping_and_missing_targets() {
    let mut network = pass_through::<f64>(2, Identity);
    let scaling =
        Scaling::new(&[100.0; 2], &[10.0; 2]).unwrap().with_limits(&[0.0; 2], &[150.0; 2]).unwrap();
    network.set_input_scaling(Some(scaling.clone())).unwrap();
    network.set_output_scaling(Some(scaling)).unwrap();
    let trace =
        network.trace_backward(&[120.0, 900.0], &WithMissing([160.0, f64::NAN]), &MeanSquaredError);
    let lines = [
        "x[1] = (clip(900, 0, 150) - 100) / 10 = 5",
        "y[0] = clip(2 * 10 + 100, 0, 150) = 120",
        "t = (6, NaN)  (in the units of a)",
        "dL/da[0] = 2 * (2 - 6) = -8",
        "dL/da[1] = 0",
        "dL/dinput[0] = (-8) / 10 = -0.8",
        "dL/dinput[1] = 0  (clipped)",
    ];
    assert_lines(&recalculated(&trace.unwrap()), &lines);
}

#[test]
fn large_passes_are_summarised_unless_asked_for_in_full() {
    let network = random_network::<f32>(&[100; 30], Relu, 0);
    let inputs = random_matrix::<f32>(100, 50, 0);
    let text = network.trace_backward(&inputs, &inputs, &MeanSquaredError).unwrap().to_string();
    assert!(text.lines().count() < 300 && text.lines().all(|line| line.len() < 200), "{text}");
    assert_lines(&text, &["... 47 more samples", "... 26 more layers", "... 97 more neurons"]);

    let network =
        Network::new([
            Layer::without_bias(dmatrix![1.0, -9.0, 2.0, 8.0, 3.0, 7.0, 4.0], Tanh).unwrap()
        ]);
    let trace = network.unwrap().trace(&[1.0; 7]).unwrap();
    let short =
        ["z[0] = (-9) * 1 + 8 * 1 + 7 * 1 + [4 more: 10] = 16", "a[0] = tanh(16) = 1  (saturated)"];
    assert_lines(&trace.to_string(), &short);
    assert_lines(
        &format!("{trace:#}"),
        &["z[0] = 1 * 1 + (-9) * 1 + 2 * 1 + 8 * 1 + 3 * 1 + 7 * 1 + 4 * 1 = 16"],
    );
}

#[test]
fn prints_nan_empty_and_edited_traces() {
    let network = worked_network::<f64>();
    assert_lines(&network.trace(&[f64::NAN, 1.0]).unwrap().to_string(), &["y = (NaN, NaN, NaN)"]);
    assert_eq!(network.trace(&DMatrix::zeros(2, 0)).unwrap().to_string(), "no samples");
    let mut trace = network.trace_backward(&[2.0, 3.0], &[1], &MeanSquaredError).unwrap();
    trace.layers.pop();
    trace.inputs = DMatrix::zeros(0, 0);
    assert_lines(&trace.to_string(), &["y = (1.48, 0.82, -1.02)"]);
}

#[test]
fn writes_out_a_residual_block_after_an_embedding() {
    let builder = Network::<f64>::builder(1).embedding(2, 1).residual(|block| block.layer(1, Relu));
    let mut network =
        wired::drawn(builder.head("twice", |head| head.branch(|it| it).branch(|it| it).add()));
    network.set_embedding(0, dmatrix![7.0, 2.0]).unwrap();
    network.set_weights(0, dmatrix![3.0]).unwrap();
    network.set_bias(0, dvector![-1.0]).unwrap();
    let loss = HeadLosses::new(&network).head("twice", SumSquaredResiduals, 0.5);
    let trace = network.trace_backward(&[1.0], &[10.0], &loss).unwrap();
    assert_eq!(trace.values, [1.0, 2.0, 5.0, 7.0, 14.0].map(|value| dmatrix![value]));
    let lines = [
        "v1[0] = E[0,1] = 2",
        "v1 -> v2, layer 0: 1 -> 1, relu",
        "z[0] = 3 * 2 + (-1) = 5",
        "v3[0] = 2 + 5 = 7",
        "head \"twice\" = (14)",
        "dL/dv4[0] = 0.5 * 2 * (14 - 10) = 4",
        "dL/dv3[0] = 4 + 4 = 8",
        "v1 goes to v2, v3, whose shares add up",
        "dL/dv1[0] = (3 * 8) + 8 = 32",
        "dL/dE[0,1] = dL/dv1 where it was read = 32 = 32",
        "dL/dW[0,0] = dL/dz[0] * x[0] = 8 * 2 = 16",
    ];
    assert_lines(&trace.to_string(), &lines);
}

#[test]
fn the_arithmetic_is_right_in_graphs() {
    for (network, count) in wired::networks::<f64>().iter().flat_map(|it| [(it, 1), (it, 9)]) {
        let (inputs, targets) =
            (wired::samples::<f64>(count), random_matrix::<f64>(network.outputs(), count, 5));
        let trace = network.trace_backward(&inputs, &targets, &MeanSquaredError).unwrap();
        assert_relative_eq!(trace.outputs, network.forward(&inputs).unwrap(), epsilon = 1e-12);
        recalculated(&trace);
        let empty = network.trace(&wired::samples(0)).unwrap();
        assert_eq!(empty.outputs.shape(), (network.outputs(), 0));
        assert_eq!(empty.to_string(), "no samples");
        let data = Dataset::from_columns(&inputs, &targets).unwrap();
        let found = diagnose(network, &data, &MeanSquaredError).unwrap();
        assert_relative_eq!(
            found.loss,
            network.loss(&data, &MeanSquaredError).unwrap(),
            epsilon = 1e-9
        );
        assert!(!found.to_string().contains("NaN"), "{found}");
    }
}

#[test]
fn each_head_shows_its_own_loss() {
    let (mut network, inputs) = (wired::player::<f64>(), wired::samples::<f64>(3));
    network
        .set_output_scaling(Scaling::new(&[0.0, 0.0, 0.0, 10.0], &[1.0, 1.0, 1.0, 4.0]).ok())
        .unwrap();
    let value = || HeadLosses::new(&network).head("value", MeanSquaredError, 0.5);
    let targets = WithMissing(dmatrix![2.0, f64::NAN, 0.0; 18.0, 6.0, f64::NAN]);
    let trace = network.trace_backward(&inputs, &targets, &value().head("move", CrossEntropy, 2.0));
    let lines = [
        "t of \"move\" = (0, 0, 1)  (in the units before the output scaling)",
        "t of \"value\" = (-1)  (in the units before the output scaling)",
        "the loss reads z, so its derivative includes the softmax",
    ];
    assert_lines(&recalculated(&trace.unwrap()), &lines);

    let trace = network.trace_backward(&inputs, &dmatrix![1.0, 2.0, 3.0], &value()).unwrap();
    assert_eq!(trace.layers[4].deltas, Some(DMatrix::zeros(3, 3)));
    recalculated(&trace);

    // One loss steps over an activation whose results others read.
    for (activation, is_softmax) in [(AnyActivation::from(Softmax), true), (Sigmoid.into(), false)]
    {
        let trunk = || Network::<f64>::builder(5);
        for trunk in [
            trunk().layer(2, activation.clone()).layer_norm(),
            trunk().slice(2..4).activation(activation),
        ] {
            let network = wired::drawn(
                trunk.head("a", |it| it).head("b", |it| it).head("c", |it| it.layer(1, Tanh)),
            );
            let loss = HeadLosses::new(&network).head("b", MeanSquaredError, 1.0).head(
                "c",
                MeanSquaredError,
                3.0,
            );
            let loss = if is_softmax {
                loss.head("a", CrossEntropy, 2.0)
            } else {
                loss.head("a", BinaryCrossEntropy, 2.0)
            };
            let trace =
                network.trace_backward(&wired::samples(1), &[0.0, 1.0, 0.5, 0.25, 2.0], &loss);
            assert!(recalculated(&trace.unwrap()).contains("+ the loss's share"));
        }
    }
}

#[test]
fn measures_the_parts_outside_layers() {
    let mut network = wired::drawn(Network::<f64>::builder(1).embedding(2, 2).activation(Relu));
    network.set_embedding(0, dmatrix![1.0, 1.0; -1.0, -1.0]).unwrap();
    let data = Dataset::from_slice(&[0.0, 1.0], 1, &[0.0; 4]).unwrap();
    // The gradient is 2 for the first value of each index, and 0 for the second.
    let table = [
        "v1   0.0%   0.0%       0.0%          1          1       1.41          2  embedding of 2 x 2",
        "v2  50.0%  50.0%       0.0%          -          -          -          -  relu",
    ];
    assert_lines(&diagnose(&network, &data, &SumSquaredResiduals).unwrap().to_string(), &table);
}

fn counts_dead_and_saturated_neurons<T: Float>() {
    // On the inputs 1 to 4, the neurons are off never, always, twice and always.
    let network = Network::new([
        Layer::new(dmatrix![1.0; -1.0; 1.0; 1.0], dvector![0.0, 0.0, -2.5, -9.0], Relu).unwrap(),
        // Sums of 2, 4, 6 and 8, of which the last two are flat, and of zero.
        Layer::without_bias(dmatrix![2.0, 0.0, 0.0, 0.0; 0.0, 0.0, 0.0, 0.0], Sigmoid).unwrap(),
    ]);
    let (network, inputs) =
        (network.unwrap().cast::<T>().unwrap(), values::<T>(&[1.0, 2.0, 3.0, 4.0]));
    let shares = |data: &Dataset<'_, T>| {
        let layers = diagnose(&network, data, &MeanSquaredError).unwrap().layers;
        layers.iter().map(|layer| [layer.dead, layer.off, layer.saturated]).collect::<Vec<_>>()
    };
    let data = Dataset::from_slice(&inputs, 1, &[0; 4]).unwrap();
    assert_eq!(shares(&data), [[0.5, 0.625, 0.0], [0.0, 0.0, 0.25]]);
    let first_two = [[0.75, 0.75, 0.0], [0.0; 3]];
    assert_eq!(shares(&data.subset(&[0, 1]).unwrap()), first_two);
    assert_eq!(shares(&data.with_weights(&values(&[1.0, 5.0, 0.0, 0.0])).unwrap()), first_two);
}

#[test]
fn measures_the_worked_example() {
    let data = Dataset::from_columns(&[2.0, 3.0], &[1.0, 0.0, -1.0]).unwrap();
    let found = diagnose(&worked_network::<f64>(), &data, &SumSquaredResiduals).unwrap();
    assert_relative_eq!(found.layers[0].weights.rms, (1.14_f64 / 4.0).sqrt(), epsilon = 1e-12);
    let table = [
        "layer   dead    off  saturated      rms W      max W  rms dL/dW  max dL/dW",
        "0   0.0%   0.0%       0.0%      0.534        0.8       2.48       4.06",
        "loss 0.9032",
    ];
    assert_lines(&found.to_string(), &table);
    let error = diagnose(&pass_through(3, Relu), &data, &MeanSquaredError).unwrap_err();
    assert!(matches!(error, Error::InputWidth { expected: 3, found: 2, .. }));
}

#[test]
fn blocks_add_up_to_the_whole_in_constant_memory() {
    let network = random_network::<f64>(&[3, 8, 3], Tanh, 0);
    let peaks = [700, 20_000].map(|samples| {
        let [inputs, targets] = [1, 2].map(|seed| random_matrix::<f64>(3, samples, seed));
        let data = Dataset::from_columns(&inputs, &targets).unwrap();
        let run = || diagnose(&network, &data, &MeanSquaredError).unwrap();
        let (found, (loss, whole)) =
            (run(), network.backward(&inputs, &targets, &MeanSquaredError).unwrap());
        assert_relative_eq!(found.loss, loss, max_relative = 1e-9);
        for (found, whole) in found.layers.iter().zip(whole.layers()) {
            assert_relative_eq!(
                found.gradients.rms,
                whole.weights().norm() / 24_f64.sqrt(),
                max_relative = 1e-9
            );
        }
        counting::usage_of(|| drop(run())).peak
    });
    assert!(peaks[1] <= peaks[0], "{peaks:?}");
}

#[test]
fn measures_weights_whose_squares_overflow() {
    let network =
        Network::new([Layer::without_bias(dmatrix![1e200, -1e200], Tanh).unwrap()]).unwrap();
    let data = Dataset::from_columns(&[1.0, 0.0], &[0.0]).unwrap();
    let layer = diagnose(&network, &data, &MeanSquaredError).unwrap().layers[0];
    assert_eq!((layer.weights.rms, layer.saturated, layer.gradients.largest), (1e200, 1.0, 0.0));
}

#[cfg(feature = "plot")]
mod plots {
    use perceptra::{Epoch, explain::Plot};

    use super::*;

    /// The SVG, once checked to be small and to keep all its coordinates on the page.
    #[track_caller]
    fn sound(plot: &Plot) -> String {
        let svg = plot.to_svg().unwrap();
        assert!(
            svg.starts_with("<svg ") && svg.trim_end().ends_with("</svg>") && svg.len() < 1 << 20
        );
        let page = attributes(&svg, "viewBox").concat().into_iter().fold(0.0, f64::max);
        let all = ["x", "y", "cx", "cy", "r", "points"].map(|name| attributes(&svg, name).concat());
        assert!(all.concat().iter().all(|value| (0.0..=page).contains(value)), "{svg}");
        assert!(!texts(&svg).iter().any(|text| ["NaN", "inf", "-inf"].contains(text)), "{svg}");
        svg
    }

    /// The numbers in each attribute called `name`.
    fn attributes(svg: &str, name: &str) -> Vec<Vec<f64>> {
        let numbers = |rest: &str| {
            let value = rest.split('"').next().unwrap();
            value.split_terminator([' ', ',']).map(|number| number.parse().unwrap()).collect()
        };
        svg.split(&format!(" {name}=\"")).skip(1).map(numbers).collect()
    }

    fn texts(svg: &str) -> Vec<&str> {
        svg.split("<text ")
            .skip(1)
            .map(|rest| rest.split(['>', '<']).nth(1).unwrap().trim())
            .collect()
    }

    #[track_caller]
    fn assert_texts(plot: &Plot, expected: &[&str]) {
        assert_lines(&texts(&sound(plot)).join("\n"), expected);
    }

    fn history(losses: impl IntoIterator<Item = f64>) -> Vec<Epoch> {
        let data = Dataset::from_slice(&[1.0], 1, &[1.0]).unwrap();
        let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.1)).validation(&data).epochs(1);
        let mut epoch =
            trainer.fit(&mut pass_through::<f64>(1, Identity), &data).unwrap().history[0];
        let epochs = losses.into_iter().zip(1..).map(|(loss, number)| {
            (epoch.number, epoch.loss, epoch.validation_loss) = (number, loss, Some(loss));
            epoch
        });
        epochs.collect()
    }

    #[test]
    fn points_lie_where_their_values_say() {
        // The network is y = x, so the first two points are the ends of its curve.
        let plot = Plot::fitted_curve(
            &pass_through::<f64>(1, Identity),
            &[0.0, 4.0, 1.0],
            &[0.0, 4.0, 3.0],
        );
        let svg = sound(&plot.unwrap());
        let [x, y] = ["cx", "cy"].map(|name| attributes(&svg, name).concat());
        assert!(x[0] < x[1] && y[0] > y[1]);
        assert_relative_eq!((x[2] - x[0]) / (x[1] - x[0]), 0.25, epsilon = 1e-3);
        assert_relative_eq!((y[2] - y[0]) / (y[1] - y[0]), 0.75, epsilon = 1e-3);
        let curve = attributes(&svg, "points").into_iter().max_by_key(Vec::len).unwrap();
        assert_eq!([&curve[..2], &curve[curve.len() - 2..]], [[x[0], y[0]], [x[1], y[1]]]);

        // Predictions go up the page, observations across.
        let svg = sound(&Plot::predicted_against_observed(&[0.0, 1.0], &[5.0, 5.0]).unwrap());
        let [x, y] = ["cx", "cy"].map(|name| attributes(&svg, name).concat());
        assert!(x[0] == x[1] && y[0] > y[1]);
    }

    #[test]
    fn losses_get_the_axis_that_suits_them() {
        let plot = |losses| Plot::losses(&history(losses)).unwrap();
        assert_texts(
            &plot([10.0, 0.1, 1e-5]),
            &["training", "validation", "epoch", "3", "0.01", "1e-5"],
        );
        assert_texts(&plot([10.0, 0.0, -4.0]), &["10", "0", "-4"]);
    }

    #[test]
    fn diagrams_write_in_the_weights_or_say_what_is_left_out() {
        let weights = [
            "0.5", "-0.3", "-0.4", "0.8", "0.6", "0.7", "-0.5", "0.4", "0.3", "-0.6", "0.1", "relu",
        ];
        assert_texts(&Plot::network(&worked_network::<f32>()), &weights);
        let large = Plot::network(&random_network::<f32>(&[100; 40], Relu, 0));
        assert_texts(&large, &["100 inputs", "92 more", "34 more"]);
        sound(&large.size(200, 200).title("cramped"));
        let zeros = Network::new([Layer::without_bias(dmatrix![0.0], Cube).unwrap()]).unwrap();
        assert_texts(&Plot::network::<f64>(&zeros), &["0", "Cube", "1 neuron"]);
    }

    #[test]
    fn graphs_are_drawn_as_boxes() {
        let boxes = [
            "input pieces: 2 values",
            "v2, embedding of 4 x 3",
            "v6, RMS norm",
            "v9, add",
            "head move: 3 values",
        ];
        assert_texts(&Plot::network(&wired::player::<f32>()), &boxes);
        for network in wired::networks::<f32>() {
            sound(&Plot::network(&network).size(200, 200).title("cramped"));
            sound(&Plot::network(&network));
        }
        let marked = wired::drawn(Network::<f32>::builder(1).head("<b>\n", |head| head.sum()));
        assert_texts(&Plot::network(&marked), &[r"head &lt;b&gt;\n: 1 value"]);
        // Of 202 rows, 18 are drawn.
        let deep = (0..100)
            .fold(Network::<f32>::builder(2), |it, _| it.residual(|block| block.layer(2, Relu)));
        assert_texts(&Plot::network(&wired::drawn(deep)), &["184 more", "v200, add"]);
    }

    #[test]
    fn labels_stay_text() {
        let plot = Plot::predicted_against_observed(&[1.0], &[2.0]).unwrap();
        let marked = plot
            .clone()
            .title("</text><b a=\"1\">&'")
            .axis_labels("a\0\n\u{1b}\u{ffff}", "]]>温度");
        let escaped = [
            "&lt;/text&gt;&lt;b a=&quot;1&quot;&gt;&amp;&apos;",
            r"a\u{0}\n\u{1b}\u{ffff}",
            "]]&gt;温度",
        ];
        assert_texts(&marked, &escaped);
        let svg = sound(&plot.title(&"é".repeat(10_000)));
        assert!(texts(&svg).iter().any(|text| text.ends_with("é…") && text.chars().count() < 120));
    }

    #[test]
    fn any_finite_values_give_a_picture_with_ticks() {
        let ends = [
            f64::MIN,
            -1.0,
            0.0,
            5e-324,
            1e-299,
            1e-20,
            1.0,
            1.0 + 1e-15,
            1.0 + 1e-11,
            1e18,
            f64::MAX,
        ];
        let network = pass_through::<f64>(1, Identity);
        for (index, &low) in ends.iter().enumerate() {
            for &high in &ends[index..] {
                let values = [low, high];
                let svg = sound(&Plot::predicted_against_observed(&values, &values).unwrap());
                let ticks: std::collections::HashSet<_> =
                    texts(&svg).into_iter().filter(|text| text.parse::<f64>().is_ok()).collect();
                assert!(ticks.len() >= 2, "{values:?}: {ticks:?}");
                sound(&Plot::fitted_curve(&network, &values, &values).unwrap().size(200, 200));
                sound(&Plot::losses(&history(values)).unwrap());
            }
        }
        assert!(sound(&Plot::losses(&history([1.0])).unwrap()).contains("<circle"));
    }

    #[test]
    fn much_data_gives_a_small_file_that_keeps_its_outliers() {
        let many: Vec<_> = (0..100_000)
            .map(|index| if index == 777 { 3.0 } else { 1.0 + f64::from(index) * 1e-5 })
            .collect();
        sound(&Plot::predicted_against_observed(&many, &many).unwrap());
        let svg = sound(&Plot::losses(&history(many)).unwrap());
        let curve = attributes(&svg, "points").into_iter().max_by_key(Vec::len).unwrap();
        let page_height = attributes(&svg, "viewBox")[0][3];
        assert!(curve.chunks(2).any(|point| point[1] < page_height / 10.0));
    }

    #[test]
    fn refuses_what_cannot_be_drawn() {
        let message = |plot: Result<Plot, Error>| {
            plot.and_then(|plot| plot.to_svg()).unwrap_err().to_string()
        };
        let scatter = Plot::predicted_against_observed::<f64>;
        let steep =
            Network::new([Layer::without_bias(dmatrix![1e300], Identity).unwrap()]).unwrap();
        let cases = [
            (scatter(&[], &[]), "the data is empty: it has no points"),
            (scatter(&[1.0], &[1.0, 2.0]), "there are 2 samples, but predictions for 1"),
            (
                scatter(&[1.0, f64::NAN], &[1.0, 2.0]),
                "prediction 0 of sample 1 must be finite, but is NaN",
            ),
            (Plot::losses(&[]), "the data is empty: it has no epochs"),
            (
                Plot::losses(&history([f64::INFINITY])),
                "loss 0 of sample 0 must be finite, but is inf",
            ),
            (
                Plot::fitted_curve(&steep, &[1e300], &[0.0]),
                "prediction 0 of sample 0 must be finite, but is inf",
            ),
            (
                Plot::fitted_curve(&worked_network(), &[1.0], &[1.0]),
                "a fitted curve cannot show a network of 2 inputs and 3 outputs",
            ),
            (
                Ok(Plot::network(&steep).size(0, 300)),
                "a plot's width must be from 200 to 4000, but is 0",
            ),
            (
                scatter(&[1.0], &[1.0]).map(|plot| plot.y_range(0.0, f64::NAN)),
                "the end of a plot's range must be finite, but is NaN",
            ),
            (
                Ok(std::iter::repeat_n(Plot::network(&steep), 65).reduce(Plot::beside).unwrap()),
                "too many panels: 65, where the limit is 64",
            ),
        ];
        for (plot, expected) in cases {
            assert_eq!(message(plot), expected);
        }
    }

    #[test]
    fn saves_panels_side_by_side() {
        let (folder, one) = (tempfile::tempdir().unwrap(), Plot::network(&worked_network::<f32>()));
        let (plot, path) = (one.clone().beside(one).size(300, 250), folder.path().join("plot.svg"));
        plot.save(&path).unwrap();
        assert!(
            std::fs::read_to_string(&path)
                .unwrap()
                .starts_with(r#"<svg width="600" height="250" "#)
        );
        // A second name for the old file shows that it is replaced, and not written over.
        let (old, link) = (std::fs::read(&path).unwrap(), folder.path().join("old.svg"));
        std::fs::hard_link(&path, &link).unwrap();
        plot.clone().title("new").save(&path).unwrap();
        assert!(std::fs::read(&link).unwrap() == old && std::fs::read(&path).unwrap() != old);
        assert!(matches!(plot.save(folder.path()), Err(Error::Io { action: "write", .. })));
    }
}
