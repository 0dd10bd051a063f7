//! Says how quickly the items of a source or a sink pass through a plan.

use lanecast_model::{Error, Time, json, simulate};
use schemars::JsonSchema;
use serde::Serialize;

use super::{candidate::Candidate, parts::Side, tuner::Tuner};

/// The pace of a job with a source or a sink. An item is `align` bytes of its input.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Flow {
    /// The input that passes once the first chunk has come out.
    pub bytes_per_second: f64,
    pub items_per_second: f64,
    /// From when the source has given a chunk's first item until the sink has taken its result, if
    /// the items come no faster than they pass.
    #[serde(rename = "latency_us", with = "json::Micros")]
    pub latency: Time,
    /// The whole job's time in a loop that finishes each chunk before it reads the next.
    #[serde(rename = "plain_loop_us", with = "json::Micros")]
    pub plain_loop: Time,
}

impl Flow {
    pub(super) fn of(best: &Candidate, tuner: &Tuner) -> Result<Self, Error> {
        let (plan, pipeline, profile) = (&best.plan, tuner.pipeline, tuner.profile);
        let alone = simulate(&tuner.builder(plan).of_one_chunk().schedule(), profile)?.total;
        let setup = pipeline.setup_share(plan, profile);
        let chunks = pipeline.divided().get() as f64 / plan.chunk_bytes.get() as f64;
        let running = best.total - setup;
        let period = if chunks >= 2.0 && running > alone {
            (running - alone).scaled(1.0 / (chunks - 1.0))
        } else {
            alone
        };
        let items = plan.chunk_bytes.get().div_ceil(pipeline.align.get()) as f64;
        let reading = pipeline.staging_time(Side::Input, plan.chunk_bytes, plan.memory, profile);
        let per_second = |amount: f64| amount / period.micros() * 1e6;
        Ok(Self {
            bytes_per_second: per_second(plan.chunk_bytes.get() as f64),
            items_per_second: per_second(items),
            latency: alone - reading.scaled(1.0 / items) + period * (2 * plan.order.skew()),
            plain_loop: setup + alone.scaled(chunks),
        })
    }
}
