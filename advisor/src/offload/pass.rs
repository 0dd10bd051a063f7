//! A pass holds every layer by its number, with what it takes on one machine.

use std::collections::BTreeSet;

use lanecast_model::{Bytes, Cost, Load, Uncertainty};

use super::layers::Layer;

/// A layer's turn in a pass. Times are in microseconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    pub(super) time: Cost,
    pub(super) issue: f64,
    pub(super) waits: bool,
}

pub(super) struct NumberedLayer {
    pub(super) name: String,
    /// The first layer with these weights. All that share them are resident together.
    pub(super) owner: usize,
    pub(super) weights: Bytes,
    /// None if it is skipped.
    pub(super) step: Option<Step>,
}

pub(super) struct Pass {
    pub(super) layers: Vec<NumberedLayer>,
    pub(super) activations: Bytes,
    /// The host's microseconds to issue a copy.
    pub(super) copy_issue: f64,
    pub(super) load: Load,
    /// Whether the times are known to be from a GPU at rest, so that the power limit is yet to come.
    pub(super) is_from_rest: bool,
    pub(super) uncertainty: Uncertainty,
}

/// One copy of weights into a buffer. It serves the layers from `first` to `last` that stream.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fill {
    pub(super) first: usize,
    pub(super) last: usize,
}

impl Pass {
    pub(super) fn new(activations: Bytes, uncertainty: Uncertainty, is_from_rest: bool) -> Self {
        let load = Load::default();
        Self { layers: Vec::new(), activations, copy_issue: 0.0, load, is_from_rest, uncertainty }
    }

    /// Adds the `nth` of the layers that `entry` stands for.
    pub(super) fn push(&mut self, entry: &Layer, nth: usize, step: Step) {
        let number = self.layers.len();
        let (owner, weights) = match entry.same_weights_as.map(|first| &self.layers[first + nth]) {
            Some(earlier) => (earlier.owner, earlier.weights),
            None => (number, entry.weights.unwrap_or_default()),
        };
        let name = match (&entry.name, entry.count) {
            (Some(name), 1) => name.clone(),
            (Some(name), _) => format!("{name} {nth}"),
            (None, _) => format!("layer {number}"),
        };
        let step = (!entry.skipped).then_some(step);
        self.layers.push(NumberedLayer { name, owner, weights, step });
    }

    /// The layers that have weights of their own, with their sizes.
    pub(super) fn owners(&self) -> impl Iterator<Item = (usize, Bytes)> + Clone {
        let own = self.layers.iter().enumerate().filter(|(number, layer)| layer.owner == *number);
        own.map(|(number, layer)| (number, layer.weights)).filter(|(_, size)| !size.is_zero())
    }

    pub(super) fn weights(&self) -> Bytes {
        self.owners().map(|(_, size)| size).sum()
    }

    /// Without those that only skipped layers have.
    pub(super) fn used_weights(&self) -> Bytes {
        let used: BTreeSet<usize> =
            self.steps().map(|(number, _)| self.layers[number].owner).collect();
        used.into_iter().map(|owner| self.layers[owner].weights).sum()
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = (usize, Step)> {
        self.layers.iter().enumerate().filter_map(|(number, layer)| Some((number, layer.step?)))
    }

    /// The copies of one pass, if the owners that are marked in `streamed` stream.
    pub(super) fn fills(&self, streamed: &[bool]) -> Vec<Fill> {
        let mut fills: Vec<Fill> = Vec::with_capacity(self.layers.len());
        for (number, layer) in self.layers.iter().enumerate() {
            if layer.step.is_none() || !streamed[layer.owner] {
                continue;
            }
            match fills.last_mut() {
                Some(fill) if self.layers[fill.last].owner == layer.owner => fill.last = number,
                Some(_) | None => fills.push(Fill { first: number, last: number }),
            }
        }
        fills
    }
}
