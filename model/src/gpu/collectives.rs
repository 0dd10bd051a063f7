//! Holds the figures that the time of a collective follows from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, document::is_default};

/// How NCCL fares between the GPUs of one server. Shares are of the rate of the link between them.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Collectives {
    /// Whether these figures are of a direct link, such as NVLink, or of PCIe. They count on that alone.
    pub direct: bool,
    /// What any collective takes, with the gap before its kernel.
    pub latency: Time,
    /// What each step from one GPU to the next adds.
    pub hop: Time,
    /// The time of a transfer that reaches half of its rate. Longer ones fill the pipeline better.
    pub ramp: Time,
    /// The share that a ring reaches.
    pub efficiency: f64,
    /// The share that sends from one GPU to another reach, as in an all-to-all.
    pub send_efficiency: f64,
    /// What a GPU's own part of the buffer costs, beside a part that crosses the link.
    pub own_part: f64,
    /// Twice as many GPUs divide those shares by 2 to this power, as they meet on the way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub falloff: f64,
    /// The share that an all-reduce reaches where the switch adds up, or 0 if it does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub switch_efficiency: f64,
    /// The SMs that a collective holds.
    pub sms: u32,
    /// The standard deviation of the logarithm of a collective's error.
    pub error: f64,
}

impl Collectives {
    /// For a server that nobody has timed: between those that have been, with an error that spans them.
    pub fn usual(direct: bool) -> Self {
        let on_nvlink = Self {
            direct,
            latency: Time::from_nanos(6_000),
            hop: Time::from_nanos(1_100),
            ramp: Time::from_nanos(10_000),
            efficiency: 0.95,
            send_efficiency: 0.95,
            own_part: 0.4,
            falloff: 0.0,
            switch_efficiency: 0.0,
            sms: 24,
            error: 0.25,
        };
        if direct { on_nvlink } else { Self { falloff: 0.5, sms: 4, error: 0.5, ..on_nvlink } }
    }

    /// With these, every collective takes `factor` times as long.
    pub(crate) fn slowed(self, factor: f64) -> Self {
        Self {
            latency: self.latency.scaled(factor),
            hop: self.hop.scaled(factor),
            ramp: self.ramp.scaled(factor),
            efficiency: self.efficiency / factor,
            send_efficiency: self.send_efficiency / factor,
            switch_efficiency: self.switch_efficiency / factor,
            ..self
        }
    }
}
