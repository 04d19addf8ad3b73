//! Groups steps into a layer.

use nalgebra::DVector;

use super::queue::StepQueue;
use super::weights::{self, Feed};
use crate::activation::Identity;
use crate::error::Result;
use crate::float::Float;
use crate::format::onnx::row::{Affine, PerValue};
use crate::format::onnx::term::{Op, WeightProduct};
use crate::network::Layer;

/// Whether all steps fit into a chain of layers, if some of those have identity weights.
pub fn can_take_all(queue: &StepQueue<'_, '_>) -> bool {
    (0..).map_while(|at| Some((at, queue.peek(at)?))).all(|(at, op)| match op {
        Op::Dense(_) | Op::Affine(_) | Op::Select(_) => true,
        Op::Norm(norm) => norm.is_centred,
        Op::Softmax { .. } => queue.peek(at + 1).is_none(),
        _ => op.as_activation().is_some(),
    })
}

/// Whether weights come next, after nothing but what folds into them without making them larger.
pub fn is_next(queue: &StepQueue<'_, '_>) -> bool {
    let reorders = matches!(queue.peek(0), Some(Op::Select(it)) if it.len() >= queue.width());
    has_weights_at(queue, usize::from(reorders))
}

fn has_weights_at(queue: &StepQueue<'_, '_>, at: usize) -> bool {
    let folds = matches!(queue.peek(at), Some(Op::Affine(it)) if !it.has_large_shift());
    matches!(queue.peek(at + usize::from(folds)), Some(Op::Dense(_)))
}

/// Takes the steps that one layer can do.
pub fn take<T: Float>(queue: &mut StepQueue<'_, '_>) -> Result<Layer<T>> {
    let inputs = queue.width();
    let columns = if has_weights_at(queue, 1) { queue.selection() } else { queue.columns() };
    let (before, dense) = dense(queue);
    let feed = Feed { columns: columns.map(|columns| (columns, inputs)), before };
    let norm = match queue.peek(0) {
        Some(Op::Norm(norm)) if norm.is_centred => queue.norm::<T>()?,
        _ => None,
    };
    // A chain may not have a softmax in a hidden layer.
    let activation = match (queue.peek(0), queue.peek(1)) {
        (Some(Op::Softmax { .. }), Some(_)) => None,
        _ => queue.activation()?,
    };
    let activation = activation.unwrap_or_else(|| Identity.into());
    let layer = weights::layer(&feed, &dense, activation, queue.budget)?;
    let Some((norm, Affine { scale, shift })) = norm else { return Ok(layer) };
    let vector = |row: PerValue| DVector::from_fn(queue.width(), |index, _| T::of(row.at(index)));
    layer.with_layer_norm(vector(scale), vector(shift), norm.epsilon)
}

/// The next weights, and the scaling that is folded into their inputs. A large mean is not folded:
/// it ends a layer as its bias.
fn dense<'a>(queue: &mut StepQueue<'a, '_>) -> (Affine, WeightProduct<'a>) {
    let (width, before) = (queue.width(), queue.affine());
    let weights = queue.take(|op| match op {
        _ if before.has_large_shift() => None,
        Op::Dense(dense) => Some(dense.clone()),
        Op::Select(indices) => {
            Some(WeightProduct { kept: Some(indices.clone()), ..WeightProduct::identity(width) })
        }
        _ => None,
    });
    let (before, mut dense) = match weights {
        Some(dense) => (before, dense),
        None => {
            (Affine::IDENTITY, WeightProduct { after: before, ..WeightProduct::identity(width) })
        }
    };
    while let Some(after) = queue.take(|op| match op {
        Op::Affine(next) if !dense.after.must_precede(next) => Some(dense.after.then(next)),
        _ => None,
    }) {
        dense.after = after;
    }
    (before, dense)
}
