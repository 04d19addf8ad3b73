//! Prediction intervals.

use super::*;

/// The noise is even within 0.2 of the line on the left, and within 2 on the right.
fn noisy(rows: usize, seed: u64) -> (Table, Vec<f64>) {
    let (x, noise) = (uniform(rows, seed), uniform(rows, seed + 1));
    let y = Vec::from_iter(
        (0..rows).map(|row| 5.0 * x[row] + noise[row] * if x[row] < 0.0 { 0.2 } else { 2.0 }),
    );
    (Table::new().numbers("x", x).unwrap().numbers("y", y.clone()).unwrap(), y)
}

#[test]
fn intervals_cover_their_share_and_follow_the_noise() {
    let (model, _) = regress(&noisy(1500, 1).0);
    let model = Regressor::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let (new, truths) = noisy(4000, 3);
    for coverage in [0.5, 0.9] {
        let [low, high] = model.intervals(&new, coverage).unwrap();
        let covered = (0..4000).filter(|&row| (low[row]..=high[row]).contains(&truths[row]));
        assert_near(&[covered.count() as f64 / 4000.0], &[coverage], 0.04);
    }
    let [low, high] = model.intervals(&read("x\n-0.5\n0.5"), 0.9).unwrap();
    assert_near(&[(high[0] - low[0]) / 0.36, (high[1] - low[1]) / 3.6], &[1.0; 2], 0.5);
}

#[test]
fn each_target_has_its_own_intervals_even_from_few_rows() {
    let table = read("x,a,b\n1,10,\n2,21,-5\n3,29,-5\n4,41,-5");
    let (model, _) = Learner::new().regress(&table, ["a", "b"]).unwrap();
    let (answers, [low, high]) =
        (model.predict(&table).unwrap(), model.intervals(&table, 0.9).unwrap());
    assert!(low <= answers && answers <= high && low[0] < high[0]);
    assert_near(&[low[(0, 1)], high[(0, 1)]], &[-5.0; 2], 1e-9);
    for coverage in [0.0, 1.0, f64::NAN] {
        assert!(matches!(model.intervals(&table, coverage), Err(Error::InvalidSetting { .. })));
    }
}

#[test]
fn an_earlier_model_says_that_it_has_none() {
    let model = Regressor::from_bytes(include_bytes!("version-2.safetensors")).unwrap();
    let table = read("mass;colour;time\n2,5 kg;blue;09:30");
    assert!(matches!(refusal(model.intervals(&table, 0.9)), TableError::NoIntervals));
}
