//! Learns to swing up a pendulum by soft actor-critic (Haarnoja and others, 2018), with twin
//! critics. An optional argument is the seed.
//!
//! The motor is too weak to lift the pendulum directly. Each of an episode's 200 steps costs more
//! the further it is from standing still and upright. Doing nothing returns about -1200.

mod support;

use std::{f32::consts::PI, process::ExitCode};

use perceptra::{prelude::*, rand::RngExt};
use rand_distr::StandardNormal;
use support::Outcome;

const EPISODES: usize = 60;
const BATCH: usize = 128;
const DISCOUNT: f32 = 0.98;
/// What the policy's entropy is worth, beside the reward.
const TEMPERATURE: f32 = 0.1;

/// The rows of a transition: a state, the action, the reward, and the next state.
type Transition = [f32; 8];

/// Plays one episode, in which `act` gives a torque from -1 to 1 for each state.
fn play(
    rng: &mut StdRng,
    mut act: impl FnMut([f32; 3], &mut StdRng) -> Outcome<f32>,
) -> Outcome<Vec<Transition>> {
    let (mut angle, mut spin) = (rng.random_range(-PI..PI), rng.random_range(-1.0..1.0_f32));
    let step = |_| {
        let (sin, cos, before) = (angle.sin(), angle.cos(), spin / 4.0);
        let action = act([cos, sin, before], rng)?;
        let cost = sin.atan2(cos).powi(2) + 0.1 * spin * spin + 0.004 * action * action;
        spin = (spin + (15.0 * sin + 6.0 * action) * 0.05).clamp(-8.0, 8.0);
        angle += spin * 0.05;
        Ok([cos, sin, before, action, -cost, angle.cos(), angle.sin(), spin / 4.0])
    };
    (0..200).map(step).collect()
}

/// An action drawn as `tanh(mean + offset)`, from the actor's mean and logarithm of the deviation.
struct Draw {
    action: f32,
    offset: f32,
    log_density: f32,
}

impl Draw {
    fn new(outputs: &[f32], rng: &mut StdRng) -> Self {
        let noise: f32 = rng.sample(StandardNormal);
        let offset = outputs[1].exp() * noise;
        let action = (outputs[0] + offset).tanh();
        let log_density = -0.5 * noise * noise - outputs[1] - (1.000_001 - action * action).ln();
        Self { action, offset, log_density }
    }
}

/// A network with all that its training keeps between steps.
struct Learner {
    network: Network,
    pass: Pass,
    trainer: Trainer<'static>,
}

impl Learner {
    fn new(inputs: usize, outputs: usize, rng: &mut StdRng) -> Outcome<Self> {
        let network = Network::builder(inputs)
            .layer(64, Relu)
            .layer(64, Relu)
            .layer(outputs, Identity)
            .build(rng)?;
        Ok(Self {
            pass: network.pass(),
            network,
            trainer: Trainer::new(MeanSquaredError, Adam::new(2e-3)),
        })
    }

    /// As the actor: an action for each state, and the two stacked as a critic takes them.
    fn act(
        &mut self,
        states: DMatrix<f32>,
        rng: &mut StdRng,
    ) -> Outcome<(Vec<Draw>, DMatrix<f32>)> {
        let outputs = self.pass.forward(&self.network, &states)?;
        let draws: Vec<_> =
            outputs.as_slice().chunks(2).map(|outputs| Draw::new(outputs, rng)).collect();
        let mut pairs = states.insert_row(3, 0.0);
        pairs.row_mut(3).iter_mut().zip(&draws).for_each(|(action, draw)| *action = draw.action);
        Ok((draws, pairs))
    }
}

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    let rng = &mut StdRng::seed_from_u64(support::seed(1)?);
    let (mut actor, mut critics) =
        (Learner::new(3, 2, rng)?, [Learner::new(4, 1, rng)?, Learner::new(4, 1, rng)?]);
    let mut targets = critics.each_ref().map(|critic| critic.network.clone());
    let (mut memory, mut gradients) = (Vec::new(), Gradients::zeros(&actor.network));
    let (ones, total) = (DMatrix::repeat(1, BATCH, 1.0), |steps: &[Transition]| {
        steps.iter().map(|step| step[4]).sum::<f32>()
    });

    for episode in 1..=EPISODES {
        let mut policy = actor.network.predictor();
        let steps = play(rng, |state, rng| Ok(Draw::new(policy.predict(&state)?, rng).action))?;
        if episode % 10 == 0 {
            eprintln!("episode {episode}/{EPISODES}: return {:.0}", total(&steps));
        }
        memory.extend(steps);
        for _ in 0..200 {
            let batch = DMatrix::from_iterator(
                8,
                BATCH,
                (0..BATCH).flat_map(|_| memory[rng.random_range(0..memory.len())]),
            );

            // The critics learn the reward, plus what the more cautious target expects after it.
            let (draws, next) = actor.act(batch.rows(5, 3).into(), rng)?;
            let values = targets[0].forward(&next)?.inf(&targets[1].forward(&next)?);
            let worth = DMatrix::from_fn(1, BATCH, |_, at| {
                batch[(4, at)] + DISCOUNT * (values[at] - TEMPERATURE * draws[at].log_density)
            });
            for (critic, target) in critics.iter_mut().zip(&mut targets) {
                critic.trainer.step(
                    &mut critic.network,
                    &Dataset::from_columns(&batch.rows(0, 4), &worth)?,
                )?;
                target.soft_update(&critic.network, 0.01)?;
            }

            // The actor climbs the lower critic, whose gradient by the action passes back through it.
            let (draws, pairs) = actor.act(batch.rows(0, 3).into(), rng)?;
            let [first, second] = critics.each_mut().map(|Learner { network, pass, .. }| {
                let values = pass.forward(network, &pairs)?.clone();
                pass.input_gradient(network, &ones).map(|slopes| (values, slopes))
            });
            let (first, second) = (first?, second?);
            let by_outputs = DMatrix::from_fn(2, BATCH, |row, at| {
                let (Draw { action, offset, .. }, lower) =
                    (&draws[at], if first.0[at] < second.0[at] { &first } else { &second });
                let by_mean =
                    TEMPERATURE * 2.0 * action - lower.1[(3, at)] * (1.0 - action * action);
                [by_mean, by_mean * offset - TEMPERATURE][row] / BATCH as f32
            });
            actor.pass.backward(&actor.network, &by_outputs, &mut gradients)?;
            actor.trainer.apply(&mut actor.network, &gradients)?;
        }
    }

    let mut policy = actor.network.predictor();
    let tests =
        (0..100).map(|_| Ok(total(&play(rng, |state, _| Ok(policy.predict(&state)?[0].tanh()))?)));
    println!("mean return: {:.1}", tests.sum::<Outcome<f32>>()? / 100.0);
    Ok(())
}
