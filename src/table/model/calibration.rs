//! Temperature scaling (Guo et al., 2017): one factor on the logits makes probabilities honest.

/// `ln Σ exp(factor * logit)`, without overflow.
fn log_total(logits: &[f32], factor: f64) -> f64 {
    let top = f64::from(logits.iter().copied().fold(f32::MIN, f32::max));
    factor * top
        + logits.iter().map(|&logit| (factor * (f64::from(logit) - top)).exp()).sum::<f64>().ln()
}

/// The softmax of one sample's logits.
pub(super) fn probabilities(logits: &[f32]) -> impl Iterator<Item = f64> {
    let total = log_total(logits, 1.0);
    logits.iter().map(move |&logit| (f64::from(logit) - total).exp())
}

/// The cross-entropy of `factor * logits`, with the share `doubt` of the label spread over all classes.
pub(super) fn log_loss(logits: &[f32], label: usize, factor: f64, doubt: f64) -> f64 {
    let mean = f64::from(logits.iter().sum::<f32>()) / logits.len() as f64;
    log_total(logits, factor) - factor * ((1.0 - doubt) * f64::from(logits[label]) + doubt * mean)
}

/// The factor on the logits that has the least `loss`.
pub(super) fn best_factor(loss: impl Fn(f64) -> f64) -> f64 {
    let loss = |log_factor: f64| loss(log_factor.exp());
    // The loss has one minimum, so its slope says in which half that lies.
    let (mut low, mut high) = (-3.0, 3.0);
    while high - low > 0.01 {
        let middle = f64::midpoint(low, high);
        if loss(middle + 1e-3) > loss(middle) { high = middle } else { low = middle }
    }
    f64::midpoint(low, high).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_factor_brings_confidence_to_the_share_of_right_answers() {
        // Right nine times in ten calls for a lead of ln 9.
        for lead in [0.5, 8.0] {
            let loss = |label, factor| log_loss(&[lead, 0.0], label, factor, 0.0);
            let factor = best_factor(|factor| 9.0 * loss(0, factor) + loss(1, factor));
            assert!((factor * f64::from(lead) - 9_f64.ln()).abs() < 0.02, "{factor}");
        }
    }
}
