//! Learns to balance a pole on a cart by policy gradient (REINFORCE). An optional argument is the seed.
//!
//! The task is that of Barto, Sutton and Anderson (1983). An episode earns 1 for each step until
//! the pole falls or the cart leaves the track, and 500 at most in the test.

mod support;

use std::process::ExitCode;

use perceptra::{prelude::*, rand::RngExt};
use support::Outcome;

const TEST_STEPS: usize = 500;
/// Longer than the test, so that a slow drift off the track is noticed and unlearned.
const PRACTICE_STEPS: usize = 1500;
const EPISODES_PER_ROUND: usize = 32;
const DISCOUNT: f32 = 0.99;

/// The cart's position and speed, and the pole's angle and angular speed.
type State = [f32; 4];

/// The state 20 ms after a push to the left (0) or the right (1), unless the episode ends there.
fn advance([position, speed, angle, spin]: State, action: usize) -> Option<State> {
    let (gravity, total_mass, pole_mass, half_length, tick) = (9.8, 1.1, 0.1, 0.5, 0.02);
    let (force, (sin, cos)) = ([-10.0, 10.0][action], angle.sin_cos());
    let thrust = (force + pole_mass * half_length * spin * spin * sin) / total_mass;
    let tilt = (gravity * sin - thrust * cos)
        / (half_length * (4.0 / 3.0 - pole_mass * cos * cos / total_mass));
    let acceleration = thrust - pole_mass * half_length * tilt * cos / total_mass;
    let (position, angle) = (position + tick * speed, angle + tick * spin);
    let alive = position.abs() <= 2.4 && angle.abs() <= 12_f32.to_radians();
    alive.then_some([position, speed + tick * acceleration, angle, spin + tick * tilt])
}

/// Plays one episode, and returns each state with the action taken in it. Practice draws
/// actions from the policy, and a test takes the likeliest.
fn play(policy: &Network, practice: bool, rng: &mut StdRng) -> Outcome<Vec<(State, usize)>> {
    let (mut predictor, mut steps) = (policy.predictor(), Vec::new());
    let limit = if practice { PRACTICE_STEPS } else { TEST_STEPS };
    let mut next = Some([(); 4].map(|()| rng.random_range(-0.05..0.05)));
    while let Some(state) = next.filter(|_| steps.len() < limit) {
        let log_chances = predictor.predict(&state)?;
        let action = if practice {
            usize::from(rng.random::<f32>() < log_chances[1].exp())
        } else {
            metrics::label(log_chances)?
        };
        steps.push((state, action));
        next = advance(state, action);
    }
    Ok(steps)
}

/// The gradient of `-mean(advantage * ln p(action))`, whose descent favours actions that did well.
fn policy_gradient(policy: &Network, episodes: &[Vec<(State, usize)>]) -> Outcome<Gradients> {
    // The discounted return from a step on. An episode that reaches the limit could have gone on.
    let worth = |len: usize, step: usize| match len {
        PRACTICE_STEPS => 1.0,
        _ => 1.0 - DISCOUNT.powi((len - step) as i32),
    };
    let returns =
        episodes.iter().flat_map(|steps| (0..steps.len()).map(|step| worth(steps.len(), step)));
    let returns = DVector::from_vec(returns.collect());
    let advantages = returns.add_scalar(-returns.mean()) / (returns.variance().sqrt() + 1e-6);

    let steps = episodes.concat();
    let states = DMatrix::from_fn(4, steps.len(), |row, step| steps[step].0[row]);
    let mut by_outputs = DMatrix::zeros(2, steps.len());
    for (step, &(_, action)) in steps.iter().enumerate() {
        by_outputs[(action, step)] = -advantages[step] / steps.len() as f32;
    }
    Ok(policy.backward_from(&states, &by_outputs)?)
}

fn mean_return(episodes: &[Vec<(State, usize)>]) -> f64 {
    episodes.iter().map(Vec::len).sum::<usize>() as f64 / episodes.len() as f64
}

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    let mut rng = StdRng::seed_from_u64(support::seed(1)?);
    let mut policy = Network::builder(4).layer(32, Tanh).layer(2, LogSoftmax).build(&mut rng)?;
    let mut play_many = |policy: &Network, practice, count| {
        (0..count).map(|_| play(policy, practice, &mut rng)).collect::<Outcome<Vec<_>>>()
    };

    let mut trainer = Trainer::without_loss(Adam::new(0.01));
    let mut perfect_rounds = 0;
    for round in 1..=500 {
        let episodes = play_many(&policy, true, EPISODES_PER_ROUND)?;
        let mean = mean_return(&episodes);
        if round % 10 == 0 {
            eprintln!("round {round}: {mean:.1} of {PRACTICE_STEPS} steps");
        }
        perfect_rounds = if mean == PRACTICE_STEPS as f64 { perfect_rounds + 1 } else { 0 };
        if perfect_rounds == 3 {
            break;
        }
        let gradient = policy_gradient(&policy, &episodes)?;
        trainer.apply(&mut policy, &gradient)?;
    }

    println!("mean return: {:.1}", mean_return(&play_many(&policy, false, 100)?));
    Ok(())
}
