//! Validation splits and cross-validation.

use perceptra::prelude::*;

use crate::support::{assert_close, random_network};
use crate::{assert_refused, line, sorted_classes, squares};

fn per_class(indices: impl Iterator<Item = usize> + Clone, labels: &[usize]) -> [usize; 3] {
    [0, 1, 2].map(|class| indices.clone().filter(|&index| labels[index] == class).count())
}

fn sorted(indices: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut indices: Vec<_> = indices.collect();
    indices.sort_unstable();
    indices
}

#[test]
fn a_split_of_sorted_classes_has_each_on_both_sides_and_no_row_on_both() {
    let (inputs, labels) = sorted_classes::<f32>();
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let mut previous = Vec::new();
    for seed in 0..20 {
        let (kept, held_out) = data.split(0.2, seed).unwrap();
        assert_eq!(per_class(kept.indices(), &labels), [40; 3]);
        assert_eq!(per_class(held_out.indices(), &labels), [10; 3]);
        assert_eq!(sorted(kept.indices().chain(held_out.indices())), sorted(0..150));
        assert_ne!(sorted(held_out.indices()), previous);
        previous = sorted(held_out.indices());
    }
}

#[test]
fn a_rare_class_is_on_both_sides_and_a_single_sample_is_trained_on() {
    let labels: Vec<usize> = [0; 97].into_iter().chain([1, 1, 2]).collect();
    let data = Dataset::from_slice(&[0.0_f32; 100], 1, &labels).unwrap();
    for share in [1e-9, 0.1, 0.999] {
        let (kept, held_out) = data.split(share, 0).unwrap();
        assert_eq!(per_class(kept.indices(), &labels)[1..], [1, 1]);
        assert_eq!(per_class(held_out.indices(), &labels)[1..], [1, 0]);
    }
}

#[test]
fn the_trainers_split_is_stratified_for_labels_and_for_probabilities() {
    // Every sample gets the same probabilities, so a loss tells the shares of the classes.
    let probabilities = dvector![0.7_f64, 0.2, 0.1];
    let layer = Layer::without_bias(probabilities.map(f64::ln), Softmax).unwrap();
    let mut network = Network::new([layer]).unwrap();
    let even = -probabilities.map(f64::ln).mean();
    let labels = sorted_classes::<f64>().1;
    let one_hot = DMatrix::from_fn(3, 150, |class, sample| f64::from(labels[sample] == class));
    let inputs = [1.0; 150];
    for data in
        [Dataset::from_slice(&inputs, 1, &labels), Dataset::from_slice(&inputs, 1, &one_hot)]
    {
        let data = data.unwrap();
        for seed in 0..5 {
            let trainer =
                Trainer::new(CrossEntropy, Sgd::new(0.0)).validation_split(0.2).seed(seed);
            let report = trainer.batch_size(1).epochs(1).fit(&mut network, &data).unwrap();
            assert_eq!(report.steps, 120);
            assert_close(&[report.loss().unwrap(), report.validation_loss().unwrap()], &[even; 2]);
        }
    }
}

#[test]
fn the_defaults_learn_sorted_classes() {
    let (inputs, labels) = sorted_classes::<f32>();
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let mut network = random_network(&[4, 32, 3], Relu, 0);
    let mut trainer = Trainer::new(CrossEntropy, Adam::default()).early_stopping(10);
    assert!(trainer.fit(&mut network, &data).unwrap().validation_loss().unwrap() < 0.1);
    let predicted = metrics::labels(&network.forward(&inputs).unwrap()).unwrap();
    assert_eq!(predicted, labels);
}

#[test]
fn cross_validation_holds_each_sample_out_once() {
    let (inputs, labels) = sorted_classes::<f64>();
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let start = random_network(&[4, 8, 3], Tanh, 0);
    let mut trainer = Trainer::new(CrossEntropy, Adam::new(0.02)).scale_inputs().epochs(10);
    let folds = trainer.cross_validate(&start, &data, 5).unwrap();
    assert_eq!(sorted(folds.iter().flat_map(|fold| fold.held_out.clone())), sorted(0..150));
    for fold in folds {
        assert_eq!(per_class(fold.held_out.iter().copied(), &labels), [10; 3]);
        // A fold's network is the one that a copy of the other rows gives, scaling included.
        let rest: Vec<_> = (0..150).filter(|index| !fold.held_out.contains(index)).collect();
        let copy = |rows: &[usize]| -> (_, Vec<_>) {
            (inputs.select_columns(rows), rows.iter().map(|&row| labels[row]).collect())
        };
        let (train, test, mut network) = (copy(&rest), copy(&fold.held_out), start.clone());
        trainer.fit(&mut network, &Dataset::from_columns(&train.0, &train.1).unwrap()).unwrap();
        assert_eq!(network.parameters(), fold.network.parameters());
        assert_eq!(network.input_scaling(), fold.network.input_scaling());
        assert_close(&[fold.loss], &[network.backward(&test.0, &test.1, &CrossEntropy).unwrap().0]);
    }
}

#[test]
fn a_split_of_a_subset_stays_within_it() {
    let data = Dataset::from_slice(&[0.0_f32; 10], 1, &[0.0; 10]).unwrap();
    let subset = data.subset(&[9, 7, 5, 3]).unwrap();
    for (rest, fold) in subset.folds(2, 0).unwrap().chain(subset.split(0.5, 0)) {
        assert_eq!(sorted(rest.indices().chain(fold.indices())), [3, 5, 7, 9]);
        assert_eq!(fold.len(), 2);
    }
}

#[test]
fn too_few_rows_give_a_model_or_an_error() {
    let one = Dataset::from_slice(&[1.0], 1, &[2.0]).unwrap();
    let (trainer, mut network) = (|| squares(Sgd::new(0.25)), line::<f64>(0.0));
    assert_refused!(trainer().early_stopping(3).fit(&mut network, &one), TooFewSamples { .. });
    assert_refused!(trainer().validation_split(0.5).fit(&mut network, &one), TooFewSamples { .. });
    assert_refused!(
        trainer().cross_validate(&network, &one, 2),
        TooFewSamples { needed: 2, found: 1, .. }
    );
    for folds in [0, 1] {
        assert_refused!(trainer().cross_validate(&network, &one, folds), InvalidSetting { .. });
    }
    let singletons = Dataset::from_slice(&[1.0, 2.0], 1, &[0, 1]).unwrap();
    assert_refused!(singletons.split(0.5, 0), TooFewSamples { .. });

    let two = Dataset::from_slice(&[1.0, 1.0], 1, &[2.0, 2.0]).unwrap();
    for (trainer, data) in [(trainer(), &one), (trainer().early_stopping(3), &two)] {
        for mut trainer in [trainer, squares(Sgd::new(0.25)).scale_inputs().scale_targets()] {
            let mut network = line(0.0);
            trainer.fit(&mut network, data).unwrap();
            assert_close(&network.forward(&[1.0]).unwrap(), &[2.0]);
        }
    }
}

#[test]
fn one_class_gives_a_model_that_predicts_it() {
    let (inputs, labels) = (sorted_classes::<f32>().0, [1; 150]);
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let mut network = random_network(&[4, 8, 3], Tanh, 0);
    let trainer = Trainer::new(CrossEntropy, Adam::new(0.02)).balance_classes().early_stopping(5);
    assert!(trainer.epochs(30).fit(&mut network, &data).unwrap().loss().unwrap() < 0.01);
    assert_eq!(metrics::labels(&network.forward(&inputs).unwrap()).unwrap(), labels);
}

#[test]
fn both_sides_get_samples_that_count() {
    // Only samples 7 and 31 have a weight, a target, or a second target.
    let counts = |sample: usize| sample == 7 || sample == 31;
    let each = |value: f64, otherwise: f64| {
        (0..50).map(move |at| if counts(at) { value } else { otherwise })
    };
    let weights: Vec<_> = each(1.0, 0.0).collect();
    let gaps = WithMissing(each(1.0, f64::NAN).collect::<Vec<_>>());
    let pairs = WithMissing(each(1.0, f64::NAN).map(|second| [1.0, second]).collect::<Vec<_>>());
    let x = [1.0; 50];
    for (data, outputs) in [
        (Dataset::from_slice(&x, 1, &x).unwrap().with_weights(&weights).unwrap(), 1),
        (Dataset::from_slice(&x, 1, &gaps).unwrap(), 1),
        (Dataset::from_slice(&x, 1, &pairs).unwrap(), 2),
    ] {
        for seed in 0..20 {
            let sides = data.folds(2, seed).unwrap().chain([data.split(0.1, seed).unwrap()]);
            for side in sides.flat_map(|(kept, held_out)| [kept, held_out]) {
                assert_eq!(side.indices().filter(|&sample| counts(sample)).count(), 1);
            }
            let mut network = crate::support::random_network(&[1, outputs], Identity, 0);
            let mut trainer = squares(Sgd::new(0.1)).seed(seed).epochs(2);
            trainer.cross_validate(&network, &data, 2).unwrap();
            trainer.early_stopping(1).fit(&mut network, &data).unwrap();
        }
    }
}

#[test]
fn a_split_that_cannot_score_both_sides_says_so() {
    let data = Dataset::from_slice(&[1.0; 4], 1, &[0, 0, 0, 1]).unwrap();
    let one = data.clone().with_weights(&[0.0, 1.0, 0.0, 0.0]).unwrap();
    assert_refused!(one.split(0.5, 0), TooFewSamples { needed: 2, found: 1, .. });
    assert_refused!(one.folds(2, 0), TooFewSamples { needed: 2, found: 1, .. });
    let trainer = Trainer::new(BinaryCrossEntropy, Sgd::new(0.1)).class_weights(&[0.0, 1.0]);
    assert_refused!(trainer.early_stopping(1).fit(&mut line(0.0), &data), TooFewSamples { .. });
}
