//! Times what the host's memory gives to several threads that stage data. It needs no GPU.

use std::{
    num::NonZeroUsize,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// More threads than this gain little on a server, and take the cores of its other GPUs.
const MOST_THREADS: usize = 16;
/// Each thread fills one buffer again and again, as a program fills its pinned ones.
const BUFFER_BYTES: usize = 1 << 20;
const ROUNDS: usize = 3;

/// The rate at which some threads together copied ordinary memory into small buffers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostCopy {
    pub threads: u32,
    pub bytes_per_second: f64,
}

/// Times 1, 2, 4 and more threads on `bytes` of data, which should outgrow the caches.
pub fn time_host_copies(bytes: usize) -> Vec<HostCopy> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS);
    let doublings = (0..).map(|power| 1 << power).take_while(|&threads| threads < cores);
    let data = vec![1; bytes.max(cores)];
    let rate_of = |threads: usize| {
        let quickest = (0..ROUNDS).map(|_| copy_time(&data, threads)).min().unwrap_or_default();
        HostCopy {
            threads: threads as u32,
            bytes_per_second: (data.len() as f64 / quickest.as_secs_f64()).round(),
        }
    };
    doublings.chain([cores]).map(rate_of).collect()
}

/// From the first thread's start to the last one's end.
fn copy_time(data: &[u8], threads: usize) -> Duration {
    let shares = data.chunks(data.len().div_ceil(threads));
    let ready = Barrier::new(shares.len());
    let copy = |share: &[u8]| {
        let mut buffer = vec![2; BUFFER_BYTES];
        ready.wait();
        let start = Instant::now();
        for piece in share.chunks(BUFFER_BYTES) {
            buffer[..piece.len()].copy_from_slice(piece);
            std::hint::black_box(&buffer);
        }
        (start, Instant::now())
    };
    let spans = thread::scope(|scope| {
        let running: Vec<_> = shares.map(|share| scope.spawn(|| copy(share))).collect();
        let spans = running.into_iter().map(|thread| thread.join().expect("a copy cannot panic"));
        spans.reduce(|all, own| (all.0.min(own.0), all.1.max(own.1)))
    });
    spans.map_or(Duration::ZERO, |(start, end)| end - start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_thread_and_all_of_them_are_timed() {
        let copies = time_host_copies(3 * BUFFER_BYTES + 1);
        let cores = thread::available_parallelism().unwrap().get().min(MOST_THREADS);
        assert_eq!((copies[0].threads, copies[copies.len() - 1].threads), (1, cores as u32));
        assert!(copies.iter().all(|copy| copy.bytes_per_second.is_normal()));
    }
}
