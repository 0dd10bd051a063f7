//! Costs fused attention, in which a block takes a tile of queries through all the keys that it sees.

use super::{Costs, fitting, overlapped};
use crate::Attention;

/// The queries of a tile. One half as large serves where there are no more.
const TILE: f64 = 128.0;
/// A block takes as long as this many keys do, however few it has.
const FEWEST_KEYS: f64 = 224.0;
/// With few blocks, their keys are split between SMs, into parts no shorter than this.
const SHORTEST_SPLIT: f64 = 256.0;
/// The instructions of the softmax for each score, which bound small heads.
const SOFTMAX_INSTRUCTIONS: f64 = 15.5;
/// A block loads before it computes, so the two overlap little: they combine as a norm of this power.
const OVERLAP: f64 = 1.3;
/// Operands that were written just before stay in the cache while they take less than this share.
const CACHE_SHARE: f64 = 0.75;
/// The backward pass has the latency of this many forward ones, as it runs three kernels.
const BACKWARD_LATENCIES: f64 = 2.0;
/// It reaches this share of their rate.
const BACKWARD_EFFICIENCY: f64 = 0.8;

impl Costs {
    pub(super) fn attention(&self, attention: &Attention) -> f64 {
        let (latencies, passes) = if attention.backward {
            (BACKWARD_LATENCIES, Attention::BACKWARD_OPERATIONS / BACKWARD_EFFICIENCY)
        } else {
            (1.0, 1.0)
        };
        let bytes = attention.bytes();
        // Keys that decoding has kept from earlier steps have long left the cache.
        let is_fresh = attention.queries == attention.keys;
        let cached = if is_fresh { fitting(bytes, self.cache * CACHE_SHARE) } else { 0.0 };
        let memory = bytes * (1.0 - cached) / self.memory;
        let sms = passes * self.attention_on_sms(attention);
        latencies * self.attention_latency
            + (sms.powf(OVERLAP) + memory.powf(OVERLAP)).powf(1.0 / OVERLAP)
    }

    fn attention_on_sms(&self, attention: &Attention) -> f64 {
        // The heads that share their keys share tiles too.
        let queries = attention.queries as f64 * (attention.heads / attention.kv_heads()) as f64;
        let tile = if queries <= TILE / 2.0 { TILE / 2.0 } else { TILE };
        let blocks = attention.batch as f64 * attention.kv_heads() as f64 * (queries / tile).ceil();

        let keys = attention.keys as f64;
        // The tiles on the diagonal are computed whole, and masked.
        let visited = (attention.keys_seen() + TILE).min(keys).max(FEWEST_KEYS);
        let splits = (self.sms / blocks).min(keys / SHORTEST_SPLIT).max(1.0);
        let keys_on_one_sm = overlapped(blocks * visited / self.sms, keys / splits);

        let rate = self.units.nearest(attention.precision).peak * self.attention_efficiency;
        let products = 4.0 * attention.head_size as f64 / rate;
        keys_on_one_sm * tile * overlapped(products, SOFTMAX_INSTRUCTIONS / self.instructions)
    }
}
