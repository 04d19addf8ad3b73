//! Runs of 100 steps on a 3-5-4 network in `f64`, whose losses and final parameters are PyTorch's.

use std::sync::LazyLock;

use perceptra::{NetworkBuilder, prelude::*};
use serde_json::Value;

use crate::own_parts::{Adagrad, Disguised, OwnCrossEntropy, OwnSoftsign, OwnSquares};
use crate::{labels, numbers};

static RECORD: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("pytorch.json")).unwrap());

const ADAM: Adam = Adam::new(0.01);

/// What a run consists of. The default is tanh, the mean squared error and Adam.
struct Run {
    layers: NetworkBuilder<f64>,
    trainer: Trainer<'static, f64>,
    targets: &'static str,
    weighted: bool,
}

impl Default for Run {
    fn default() -> Self {
        let (layers, trainer) = (layers(Tanh, Identity), squares(ADAM));
        Self { layers, trainer, targets: "values", weighted: false }
    }
}

impl Run {
    fn by(trainer: Trainer<'static, f64>) -> Self {
        Self { trainer, ..Self::default() }
    }

    fn of(layers: NetworkBuilder<f64>) -> Self {
        Self { layers, ..Self::default() }
    }

    fn on(targets: &'static str, loss: impl Loss + 'static) -> Self {
        Self { targets, ..Self::by(Trainer::new(loss, ADAM)) }
    }

    #[track_caller]
    fn follows(self, name: &str) {
        let mut network = self.layers.build(&mut StdRng::seed_from_u64(0)).unwrap();
        network.set_parameters(&numbers(&RECORD["start"])[..network.parameter_count()]).unwrap();
        let [inputs, values, weights] =
            ["inputs", self.targets, "weights"].map(|name| numbers(&RECORD[name]));
        let (labels, gaps) = (labels(&RECORD["labels"]), WithMissing(&values));
        let mut data = match self.targets {
            "labels" => Dataset::from_slice(&inputs, 3, &labels),
            "gaps" => Dataset::from_slice(&inputs, 3, &gaps),
            _ => Dataset::from_slice(&inputs, 3, &values),
        };
        if self.weighted {
            data = data.unwrap().with_weights(&weights);
        }
        let mut trainer = self.trainer.epochs(25).batch_size(4).shuffle(false);
        let report = trainer.fit(&mut network, &data.unwrap()).unwrap();
        assert_eq!(report.steps, 100);

        let losses: Vec<_> = report.history.iter().step_by(6).map(|epoch| epoch.loss).collect();
        for (part, found) in [("losses", losses.into()), ("parameters", network.parameters())] {
            let error = (found - DVector::from(numbers(&RECORD[name][part]))).norm();
            println!("{name}: {part} within {error:.1e}");
            assert!(error <= 1e-9, "the {part} of {name} are off by {error:e}");
        }
    }
}

fn layers(hidden: impl Into<AnyActivation>, last: impl Into<AnyActivation>) -> NetworkBuilder<f64> {
    Network::builder(3).layer(5, hidden).layer(4, last)
}

fn squares(optimizer: impl Optimizer + 'static) -> Trainer<'static, f64> {
    Trainer::new(MeanSquaredError, optimizer)
}

#[test]
fn optimisers() {
    fn check(name: &str, optimizer: impl Optimizer + Copy + 'static) {
        Run::by(squares(optimizer)).follows(name);
        Run::by(squares(Disguised(optimizer))).follows(name);
        Run::by(squares(Box::new(optimizer) as Box<dyn Optimizer>)).follows(name);
    }
    check("sgd", Sgd::new(0.05));
    check("momentum", Sgd::new(0.05).momentum(0.9));
    check("nesterov", Sgd::new(0.05).nesterov(0.9));
    check("sgd_decay", Sgd::new(0.05).momentum(0.9).weight_decay(0.1));
    check("adam", ADAM);
    check("adam_tuned", Adam::new(0.02).betas(0.8, 0.95).epsilon(1e-3));
    check("adamw", AdamW::new(0.01));
    check("adamw_tuned", AdamW::new(0.02).betas(0.8, 0.95).epsilon(1e-3).weight_decay(0.3));
    check("rmsprop", RmsProp::new(0.005));
    check("rmsprop_tuned", RmsProp::new(0.005).alpha(0.9).epsilon(1e-3));
}

#[test]
fn activations() {
    for activation in crate::support::all_activations() {
        match activation.clone().name() {
            "tanh" => Run::default().follows("adam"),
            name @ ("softmax" | "log_softmax") => Run::of(layers(Tanh, activation)).follows(name),
            name => Run::of(layers(activation, Identity)).follows(name),
        }
    }
    let tuned: [AnyActivation; 4] = [
        LeakyRelu::new(0.3).into(),
        Elu::new(0.5).into(),
        Sine::new(2.0).into(),
        HardClip::new(-0.5, 2.0).into(),
    ];
    for activation in tuned {
        Run::of(layers(activation.clone(), Identity)).follows(&activation.to_string());
    }
}

#[test]
fn layer_norm_which_no_penalty_touches() {
    let normalised = |activation: AnyActivation| {
        Network::builder(3).layer(5, activation).layer_norm().layer(4, Identity)
    };
    Run::of(normalised(Tanh.into())).follows("layer_norm");
    let adamw = AdamW::new(0.01).weight_decay(0.3);
    for trainer in [squares(adamw), squares(Disguised(adamw))] {
        Run { layers: normalised(Relu.into()), ..Run::by(trainer.l1(0.01)) }
            .follows("layer_norm_decay");
    }
}

#[test]
fn regression_losses() {
    Run::by(Trainer::new(SumSquaredResiduals, Sgd::new(0.005))).follows("sum_of_squares");
    Run::on("values", MeanAbsoluteError).follows("absolute");
    Run::on("values", Huber::new(0.7)).follows("huber");
    Run::on("values", Quantile::new(0.8)).follows("quantile");
    Run::on("counts", Poisson).follows("poisson");
    Run::on("pairs", GaussianNll).follows("gaussian");
    Run::on("pairs", Box::new(GaussianNll) as Box<dyn Loss>).follows("gaussian");
}

#[test]
fn cross_entropies_with_or_without_their_squashing_layer() {
    for last in [Identity.into(), Softmax.into(), AnyActivation::from(LogSoftmax)] {
        let ending = |run| Run { layers: layers(Tanh, last.clone()), ..run };
        ending(Run::on("labels", CrossEntropy)).follows("cross_entropy");
        ending(Run::on("labels", OwnCrossEntropy)).follows("cross_entropy");
        ending(Run::on("probabilities", CrossEntropy)).follows("cross_entropy_soft");
        ending(Run::on("labels", CrossEntropy.smoothed(0.1))).follows("cross_entropy_smoothed");
    }
    for last in [Identity.into(), AnyActivation::from(Sigmoid)] {
        let ending = |run| Run { layers: layers(Tanh, last.clone()), ..run };
        ending(Run::on("flags", BinaryCrossEntropy)).follows("binary");
        ending(Run::on("flags", BinaryCrossEntropy.smoothed(0.1))).follows("binary_smoothed");
    }
}

#[test]
fn schedules() {
    let scheduled = |schedule| Run::by(squares(ADAM).schedule(schedule));
    scheduled(Schedule::step(7, 0.5)).follows("step");
    scheduled(Schedule::exponential(0.9)).follows("exponential");
    scheduled(Schedule::cosine(0.0)).follows("cosine");
    scheduled(Schedule::cosine(0.1)).follows("warm_cosine");
    scheduled(Schedule::custom(|at| 1.0 / (1.0 + at.step as f64 / 20.0))).follows("closure");
    Run::by(squares(Adam::new(0.8)).schedule(Schedule::plateau(1, 0.5))).follows("plateau");
    Run::by(squares(Disguised(ADAM)).schedule(Schedule::cosine(0.1))).follows("warm_cosine");
}

#[test]
fn clipping_and_penalties() {
    Run::by(squares(Sgd::new(0.05).momentum(0.9)).clip_norm(0.6)).follows("clip");
    Run::by(squares(ADAM).l1(0.01)).follows("l1");
    Run::by(squares(ADAM).l2(0.05)).follows("l2");
}

#[test]
fn weights_and_missing_targets() {
    let regressions: [fn() -> Box<dyn Loss>; 2] =
        [|| Box::new(MeanSquaredError), || Box::new(OwnSquares)];
    for loss in regressions {
        Run { weighted: true, ..Run::on("values", loss()) }.follows("sample_weights");
        Run::on("gaps", loss()).follows("missing_targets");
    }
    let classifiers: [fn() -> Trainer<'static, f64>; 2] =
        [|| Trainer::new(CrossEntropy, ADAM), || Trainer::new(OwnCrossEntropy, ADAM)];
    for trainer in classifiers {
        let classify = |trainer| Run { targets: "labels", ..Run::by(trainer) };
        classify(trainer().class_weights(&[0.5, 2.0, 1.0, 3.0])).follows("class_weights");
        classify(trainer().balance_classes()).follows("balanced_classes");
    }
}

#[test]
fn own_parts() {
    Run::of(layers(OwnSoftsign, Identity)).follows("softsign");
    Run::on("values", OwnSquares).follows("adam");
    Run::by(squares(Adagrad(0.05))).follows("adagrad");
    Run::by(squares(Adagrad(0.05)).clip_norm(0.6).l1(0.01).l2(0.05)).follows("adagrad_with_all");
}
