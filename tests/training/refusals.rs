//! Settings without a meaning are refused by name, and leave the network as it was.

use perceptra::{Conflict, optim::Step, prelude::*};

use crate::support::{all_activations, pass_through};
use crate::{assert_refused, line, squares};

#[track_caller]
fn assert_names(trainer: Trainer<'_, f64>, setting: &str) {
    let data = Dataset::from_slice(&[1.0, 2.0, 3.0], 1, &[0.0, 1.0, 1.0]).unwrap();
    let mut network = line(0.5);
    let error = trainer.scale_inputs().fit(&mut network, &data).unwrap_err();
    assert!(
        matches!(error, Error::InvalidSetting { name, .. } if name.contains(setting)),
        "{error}"
    );
    assert_eq!((network.parameters()[0], network.input_scaling()), (0.5, None), "{error}");
}

fn plain() -> Trainer<'static, f64> {
    squares(Sgd::new(0.1))
}

#[test]
fn negative_and_non_finite_settings() {
    for bad in [-0.5, f64::NAN, f64::INFINITY] {
        assert_names(squares(Sgd::new(bad)), "learning rate");
        assert_names(squares(crate::own_parts::Adagrad(bad)), "learning rate");
        assert_names(squares(AdamW::new(0.1).weight_decay(bad)), "weight decay");
        assert_names(plain().l1(bad), "L1");
        assert_names(plain().l2(bad), "L2");
    }
}

#[test]
fn settings_that_must_be_positive() {
    for bad in [0.0, -0.5, f64::NAN, f64::INFINITY] {
        assert_names(squares(Adam::new(0.1).epsilon(bad)), "epsilon");
        assert_names(squares(RmsProp::new(0.1).epsilon(bad)), "epsilon");
        assert_names(plain().clip_norm(bad), "clipping");
        assert_names(Trainer::new(Huber::new(bad), Sgd::new(0.1)), "delta");
    }
    assert_names(plain().epochs(0), "epochs");
    assert_names(plain().batch_size(0), "batch size");
    assert_names(plain().early_stopping(0), "patience");
    assert_names(plain().schedule(Schedule::step(0, 0.5)), "epochs between");
}

#[test]
fn shares_and_factors() {
    for bad in [-0.5, 1.0, 1.5, f64::NAN] {
        assert_names(squares(Sgd::new(0.1).momentum(bad)), "momentum");
        assert_names(squares(Adam::new(0.1).betas(bad, 0.9)), "betas");
        assert_names(squares(AdamW::new(0.1).betas(0.9, bad)), "betas");
        assert_names(squares(RmsProp::new(0.1).alpha(bad)), "alpha");
        assert_names(plain().schedule(Schedule::cosine(bad)), "warm-up");
        let layers = Network::<f32>::builder(1).layer(2, Relu).dropout(bad).layer(1, Identity);
        assert_refused!(layers.build(&mut StdRng::seed_from_u64(0)), InvalidSetting { .. });
    }
    for bad in [0.0, 1.0, -0.5, f64::NAN] {
        assert_names(plain().validation_split(bad), "share");
        assert_names(Trainer::new(Quantile::new(bad), Sgd::new(0.1)), "level");
    }
    for bad in [-0.5, 1.5, f64::NAN] {
        assert_names(plain().schedule(Schedule::exponential(bad)), "factor");
        assert_names(plain().schedule(Schedule::plateau(1, bad)), "factor");
        assert_names(Trainer::new(BinaryCrossEntropy.smoothed(bad), Sgd::new(0.1)), "smoothing");
    }
}

#[test]
fn a_closure_that_returns_nonsense_ends_the_run() {
    let data = Dataset::from_slice(&[1.0], 1, &[0.0]).unwrap();
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        let schedule = Schedule::custom(move |at| if at.epoch < 2 { 1.0 } else { bad });
        let mut network = line::<f64>(8.0);
        let outcome = squares(Sgd::new(0.25)).schedule(schedule).fit(&mut network, &data);
        assert_refused!(outcome, InvalidSetting { .. });
        assert_eq!(network.parameters()[0], 2.0);
    }
}

#[test]
fn a_step_past_the_end_of_a_cosine_is_refused() {
    let (data, mut network) = (Dataset::from_slice(&[1.0], 1, &[0.0]).unwrap(), line::<f32>(1.0));
    let mut trainer = squares(Sgd::new(0.1)).schedule(Schedule::cosine(0.0)).epochs(5);
    trainer.fit(&mut network, &data).unwrap();
    assert_refused!(trainer.step(&mut network, &data), Incompatible { .. });
    assert!(trainer.epochs(6).step(&mut network, &data).is_ok());
}

#[test]
fn an_optimiser_may_keep_up_to_sixteen_numbers() {
    /// Moves by the gradient of as many steps ago as it has slots.
    struct Delayed(usize);

    impl Optimizer for Delayed {
        fn rate(&self) -> f64 {
            1.0
        }
        fn slots(&self) -> usize {
            self.0
        }
        fn update(&self, _: Step, weight: f64, slope: f64, past: &mut [f64]) -> f64 {
            past.rotate_left(1);
            weight - std::mem::replace(&mut past[self.0 - 1], slope)
        }
    }
    let (data, mut network) = (Dataset::from_slice(&[1.0], 1, &[0.0]).unwrap(), line::<f32>(1.0));
    squares(Delayed(16)).epochs(17).fit(&mut network, &data).unwrap();
    assert_eq!(network.parameters()[0], -1.0);
    for slots in [17, 1000, usize::MAX] {
        assert_refused!(
            squares(Delayed(slots)).fit(&mut network, &data),
            TooLarge { limit: 16, .. }
        );
    }
}

#[test]
fn validation_data_is_checked_before_the_first_step() {
    let data = Dataset::from_slice(&[1.0], 1, &[0.0]).unwrap();
    let (wide, mut network) = (Dataset::from_slice(&[1.0, 2.0], 2, &[0.0]).unwrap(), line(1.0));
    assert_refused!(
        squares(Sgd::new(0.1)).validation(&wide).fit(&mut network, &data),
        InputWidth { .. }
    );
    assert_eq!(network.parameters(), dvector![1.0]);
}

#[test]
fn a_last_layer_that_the_loss_would_misread_is_refused() {
    let suitable: [(Box<dyn Loss>, &[&str]); 6] = [
        (Box::new(Poisson), &["identity"]),
        (Box::new(GaussianNll), &["identity"]),
        (Box::new(CrossEntropy), &["identity", "softmax", "log_softmax"]),
        (Box::new(crate::own_parts::OwnCrossEntropy), &["identity", "softmax", "log_softmax"]),
        (Box::new(BinaryCrossEntropy), &["identity", "sigmoid"]),
        (Box::new(BinaryCrossEntropy.smoothed(0.1)), &["identity", "sigmoid"]),
    ];
    for (loss, names) in suitable {
        for last in all_activations().chain([crate::own_parts::OwnSoftsign.into()]) {
            let outcome = pass_through::<f64>(2, last.clone()).backward(&[1.0, 2.0], &[1], &loss);
            if names.contains(&last.name()) {
                outcome.unwrap();
            } else {
                assert_refused!(outcome, Incompatible(Conflict::LastActivation { .. }));
            }
        }
    }
}
