//! The parameters that a fit may change.

use lanecast_model::{Bandwidth, Bytes, Profile, Time};

/// A quantity as a positive number.
trait Number {
    fn number(self) -> f64;
    fn from_number(number: f64) -> Self;
}

impl Number for Time {
    fn number(self) -> f64 {
        self.picos() as f64
    }

    fn from_number(number: f64) -> Self {
        Self::from_picos(number.round() as u64)
    }
}

impl Number for Bandwidth {
    fn number(self) -> f64 {
        self.bytes_per_second()
    }

    fn from_number(number: f64) -> Self {
        Self::from_bytes_per_second(number)
    }
}

impl Number for Bytes {
    fn number(self) -> f64 {
        self.get() as f64
    }

    fn from_number(number: f64) -> Self {
        Self::new(number.round() as u64)
    }
}

impl Number for u32 {
    fn number(self) -> f64 {
        self.into()
    }

    fn from_number(number: f64) -> Self {
        number.round() as Self
    }
}

impl Number for f64 {
    fn number(self) -> f64 {
        self
    }

    fn from_number(number: f64) -> Self {
        number
    }
}

pub(super) struct Parameter {
    pub(super) key: &'static str,
    pub(super) get: fn(&Profile) -> f64,
    pub(super) set: fn(&mut Profile, f64),
}

macro_rules! parameter {
    ($section:ident.$field:ident) => {
        Parameter {
            key: concat!(stringify!($section), ".", stringify!($field)),
            get: |profile| profile.$section.$field.number(),
            set: |profile, number| profile.$section.$field = Number::from_number(number),
        }
    };
}

macro_rules! parameters {
    ($($section:ident: $($field:ident),+;)+) => {
        &[$($(parameter!($section.$field)),+),+]
    };
}

/// Those that vary smoothly, and are found by least squares.
pub(super) const CONTINUOUS: &[Parameter] = parameters! {
    gpu: memory_bandwidth;
    host: copy, kernel, argument, device_copy, record, record_after_work, wait, sync, graph,
        graph_copy, engine_change, engine_return, lock_share;
    queues: submit_latency, kernel_handoff, copy_handoff;
    copy: h2d_startup, d2h_startup, semaphore, stream_switch, inline_setup, inline_write,
        inline_startup, inline_bandwidth, inline_flush;
    staging: setup, h2d_cached, h2d_uncached, cache, d2h_first, d2h;
    kernel: latency, graph_latency, graph_startup, block_dispatch, block_turnaround;
    link: h2d_efficiency, d2h_efficiency, read_requests, read_weight, loaded_delay,
        cache, cached_d2h_gain, cached_read_gain,
        zero_copy_efficiency, zero_copy_requests, engine_share;
};

const KIB: f64 = 1024.0;

/// Counts and thresholds, each with the values that are tried.
pub(super) const DISCRETE: &[(Parameter, &[f64])] = &[
    (parameter!(queues.count), &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0]),
    (parameter!(queues.depth), &[128.0, 256.0, 512.0, 1024.0, 2048.0, 4096.0]),
    (parameter!(kernel.slots), &[1.0, 4.0, 16.0, 32.0, 48.0, 64.0, 96.0, 128.0, 256.0]),
    (parameter!(copy.inline_always), &[0.0, 256.0, 512.0, KIB, 2.0 * KIB, 4.0 * KIB]),
    (
        parameter!(copy.inline_idle),
        &[0.0, 4.0 * KIB, 8.0 * KIB, 24.0 * KIB, 32.0 * KIB, 64.0 * KIB],
    ),
    (parameter!(copy.inline_pageable), &[0.0, 16.0 * KIB, 32.0 * KIB, 64.0 * KIB, 128.0 * KIB]),
    (parameter!(staging.piece), &[256.0 * KIB, 512.0 * KIB, KIB * KIB, 2048.0 * KIB, 4096.0 * KIB]),
];
