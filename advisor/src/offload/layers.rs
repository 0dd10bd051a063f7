//! A layer file describes a model whose weights may have to stream from the host.

use lanecast_model::{
    Bytes, DeviceOp, Error, Format, Op, Precision, RecordedMachine, Schedule, Time, Version,
    is_default, kernels_unless_said, limits,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_LAYERS: usize = 10_000;

/// The layers of a model. A pass runs them in order, and passes follow each other.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layers {
    /// The JSON Schema that an editor should check this file against.
    #[serde(rename = "$schema", default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    /// The version of the file format.
    version: Version,
    /// The GPU on which the layers were timed, each after a rest. On another they are scaled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_on: Option<String>,
    /// That GPU's size and rates. Left out, they are those of the built-in profile of its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_machine: Option<Box<RecordedMachine>>,
    /// The precision of the products in layers that give a `time`; by default `fp16`, which all tensor cores have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    /// The device memory for all but the weights of these layers.
    #[serde(default)]
    pub activations: Bytes,
    /// The host's whole time to issue one layer's copy with its events; 0 for the CUDA calls alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub copy_issue_time: Time,
    /// The layers, in the order in which they run.
    pub layers: Vec<Layer>,
}

/// One layer, or several alike in a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    /// A label for timelines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many there are, each with weights of its own.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub count: usize,
    /// The size of its weights. It is 0 for work between layers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights: Option<Bytes>,
    /// In place of `weights`: the number of an earlier layer that runs again here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_weights_as: Option<usize>,
    /// Its time on the GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// In place of `time`: its kernels, as in a schedule. `op` may be left out.
    #[serde(default, deserialize_with = "kernels_unless_said")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<lanecast_model::KernelUnlessSaid>")]
    pub kernels: Vec<Op>,
    /// The host's whole time to issue it; by default that of its calls and its `host` operations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue_time: Option<Time>,
    /// Whether the host waits for the GPU in it, and so cannot run ahead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: bool,
    /// Whether the usual pass leaves it out. It then has no time, but a buffer must be able to hold it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: bool,
}

fn one() -> usize {
    1
}

fn is_one(count: &usize) -> bool {
    *count == 1
}

impl Layers {
    pub fn new(layers: impl IntoIterator<Item = Layer>) -> Self {
        Self { layers: layers.into_iter().collect(), ..Self::default() }
    }

    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        let layers: Self = format.parse(text)?;
        layers.check()?;
        Ok(layers)
    }

    /// Whether any time on the GPU is given, and not left to be costed.
    pub fn has_times(&self) -> bool {
        let is_timed = |op: &Op| op.kernel().is_some_and(|kernel| !kernel.work.is_untimed());
        self.layers.iter().any(|layer| layer.time.is_some() || layer.kernels.iter().any(is_timed))
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.recorded_machine.as_deref().map(RecordedMachine::check).transpose()?;
        check_size(self.activations).map_err(|mistake| mistake.at("activations"))?;
        let mut earlier = 0;
        for (index, layer) in self.layers.iter().enumerate() {
            layer.check(earlier).map_err(|mistake| mistake.within(&format!("layers[{index}]")))?;
            earlier += layer.count;
        }
        if self.layers.iter().all(|layer| layer.skipped) {
            return Err(Error::new("there is no layer that runs").at("layers"));
        }
        Ok(())
    }
}

impl Layer {
    pub fn timed(weights: Bytes, time: Time) -> Self {
        Self {
            name: None,
            count: 1,
            weights: Some(weights),
            same_weights_as: None,
            time: Some(time),
            kernels: Vec::new(),
            issue_time: None,
            waits: false,
            skipped: false,
        }
    }

    /// `earlier` layers come before it.
    fn check(&self, earlier: usize) -> Result<(), Error> {
        if self.count == 0 {
            return Err(Error::new("must be at least 1").at("count"));
        }
        if self.count > MOST_LAYERS - earlier {
            return Err(Error::new(format!("over the limit of {MOST_LAYERS} layers")));
        }
        match (self.weights, self.same_weights_as) {
            (Some(weights), None) => {
                check_size(weights).map_err(|mistake| mistake.at("weights"))?
            }
            (None, Some(first)) if first < earlier => {}
            (None, Some(first)) => {
                let mistake =
                    format!("{first} is no earlier layer, as this one is layer {earlier}");
                return Err(Error::new(mistake).at("same_weights_as"));
            }
            (None, None) => return Err(Error::new("missing field `weights`")),
            (Some(_), Some(_)) => {
                return Err(Error::new("give `weights` or `same_weights_as`, not both"));
            }
        }
        match (self.skipped, self.time.is_some(), !self.kernels.is_empty()) {
            (true, false, false) | (false, true, false) => Ok(()),
            (false, false, true) => self.check_kernels(),
            (true, ..) => Err(Error::new("a `skipped` layer has no `time` and no `kernels`")),
            (false, true, true) => Err(Error::new("give `time` or `kernels`, not both")),
            (false, false, false) => {
                Err(Error::new("missing field `time`; give that, or `kernels`"))
            }
        }
    }

    fn check_kernels(&self) -> Result<(), Error> {
        let belongs = |op: &Op| match op.work() {
            Some(work) => {
                matches!(work, DeviceOp::Kernel(_) | DeviceOp::Copy(_) | DeviceOp::Memset(_))
            }
            None => op.host_time().is_some() || op.is_sync(),
        };
        if let Some(index) = self.kernels.iter().position(|op| !belongs(op)) {
            let mistake = "a layer holds only `kernel`, `copy`, `memset`, `host` and `sync`";
            return Err(Error::new(mistake).at(format!("kernels[{index}]")));
        }
        Schedule::new(self.kernels.clone()).check().map_err(among_kernels)
    }
}

/// Places a mistake in a schedule of one layer's `kernels`.
pub(super) fn among_kernels(mistake: Error) -> Error {
    match mistake.path().and_then(|path| path.strip_prefix("ops")) {
        Some(rest) => {
            let path = format!("kernels{rest}");
            mistake.at(path)
        }
        None => mistake,
    }
}

fn check_size(size: Bytes) -> Result<(), Error> {
    if size > limits::SIZE {
        return Err(Error::new(format!("over the limit of {}", limits::SIZE)));
    }
    Ok(())
}
