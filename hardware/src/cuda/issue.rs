//! Makes one host thread's calls.

use std::{collections::HashSet, ffi::c_void, ptr, slice, time::Instant};

use lanecast_model::{
    Direction, Kernel, Time, Transfer,
    program::{Call, Cursor},
};

use super::{
    driver::{Event, Stream, driver},
    gpu,
    memory::Regions,
    plan::{Plan, Prepared},
    threads::Rendezvous,
};
use crate::{Error, Run};

const SYNCS_KEPT: usize = 64;
const WORD: u64 = 16;

/// The first argument of a stand-in, laid out as in `stand_in.cu`.
#[repr(C)]
struct StandIn {
    block_ns: u64,
    host_in: u64,
    host_in_words: u64,
    host_out: u64,
    host_out_words: u64,
    device: u64,
    device_words: u64,
}

/// The second argument of the stand-ins with long argument lists; each reads a part of it.
static PADDING: [u64; 512] = [0; 512];

pub(super) struct Issuer<'p> {
    plan: &'p Plan<'p>,
    regions: Regions,
    bound: usize,
    /// The events to put around each operation, when single operations are timed.
    stamps: slice::Iter<'p, [Event; 2]>,
}

impl<'p> Issuer<'p> {
    pub(super) fn new(plan: &'p Plan, stamps: Option<&'p [[Event; 2]]>) -> Result<Self, Error> {
        plan.gpus[0].bind()?;
        let stamps = stamps.unwrap_or_default().iter();
        Ok(Self { plan, regions: plan.pools.regions(), bound: 0, stamps })
    }

    /// Makes the calls of the thread at `entry`, and gives the time since `start` that they took.
    pub(super) fn issue_thread(
        &mut self,
        entry: usize,
        start: Instant,
        others: &Rendezvous,
    ) -> Result<Run, Error> {
        let code = &self.plan.program.code;
        let mut cursor = Cursor::new(entry);
        let mut syncs = Vec::with_capacity(SYNCS_KEPT);
        while let Some(at) = cursor.advance(code) {
            match (&code[at].call, &self.plan.prepared[at]) {
                (&Call::BeginGraph { lane, end, .. }, Prepared::Graph(graph)) => {
                    self.stream(lane)?.launch(graph)?;
                    cursor.skip_past(end);
                }
                (&Call::Host { time }, _) => compute(time),
                (&Call::Signal { semaphore }, _) => others.signal(semaphore),
                (&Call::Await { semaphore }, _) => others.take(semaphore)?,
                (Call::SyncStream { .. } | Call::SyncEvent { .. } | Call::SyncDevice { .. }, _) => {
                    self.issue(at)?;
                    if syncs.len() < SYNCS_KEPT {
                        syncs.push(start.elapsed().into());
                    }
                }
                _ => self.issue(at)?,
            }
        }
        let issued = start.elapsed().into();
        Ok(Run { total: issued, issued, syncs })
    }

    /// Issues the inside of the graph at `begin` to its branches, which are being captured.
    pub(super) fn issue_graph_body(&mut self, begin: usize) -> Result<(), Error> {
        let code = &self.plan.program.code;
        let mut cursor = Cursor::new(begin + 1);
        let mut recorded = HashSet::new();
        while let Some(at) = cursor.advance(code) {
            match code[at].call {
                Call::EndGraph { .. } => break,
                Call::Wait { event, .. } if !recorded.contains(&event) => continue,
                Call::Record { event, .. } => drop(recorded.insert(event)),
                _ => {}
            }
            self.issue(at)?;
        }
        Ok(())
    }

    /// Waits for one GPU, or for all.
    pub(super) fn synchronize(&mut self, device: Option<u32>) -> Result<(), Error> {
        let chosen = |&index: &usize| device.is_none_or(|device| device as usize == index);
        (0..self.plan.gpus.len()).filter(chosen).try_for_each(|index| {
            self.bind(index)?;
            gpu::synchronize()
        })
    }

    fn issue(&mut self, at: usize) -> Result<(), Error> {
        let plan = self.plan;
        let event = |index: usize| plan.events[index].as_ref().expect("every event is recorded");
        match plan.program.code[at].call {
            Call::Copy { lane, copy } => self.stamped(lane, |this, on| this.copy(on, copy)),
            Call::Kernel { lane, kernel } => {
                self.stamped(lane, |this, on| this.kernel(on, kernel, at))
            }
            Call::Memset { lane, memset } => self.stamped(lane, |this, on| {
                let region = this.regions.device[this.bound].take(memset.bytes);
                // SAFETY: the region lies in a pool that outlives the plan's work.
                unsafe {
                    driver!(cuMemsetD8Async(region, 1, memset.bytes.get() as usize, on.raw()))
                }
            }),
            Call::Record { lane, event: index } => self.stream(lane)?.record(event(index)),
            Call::Wait { lane, event: index } => self.stream(lane)?.wait(event(index)),
            Call::SyncStream { lane } => self.stream(lane)?.synchronize(),
            Call::SyncEvent { event: index } => event(index).synchronize(),
            Call::SyncDevice { device } => self.synchronize(device),
            _ => unreachable!("the callers handle the calls that do not go to the driver"),
        }
    }

    fn stamped(
        &mut self,
        lane: usize,
        work: impl FnOnce(&mut Self, &Stream) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let stream = self.stream(lane)?;
        let Some([before, after]) = self.stamps.next() else { return work(self, stream) };
        stream.record(before)?;
        work(self, stream)?;
        stream.record(after)
    }

    fn copy(&mut self, stream: &Stream, copy: &Transfer) -> Result<(), Error> {
        let Regions { pinned, pageable, device } = &mut self.regions;
        let host = if copy.is_pageable() { pageable } else { pinned };
        let here = device[self.bound].take(copy.bytes);
        let (length, on) = (copy.bytes.get() as usize, stream.raw());
        let peer = copy.to_device.map(|peer| peer as usize).filter(|&peer| peer != self.bound);
        // SAFETY: both regions lie in pools that outlive the plan's work, and no Rust reference
        // ever points into a pool.
        unsafe {
            match (copy.direction, peer) {
                (Direction::HostToDevice, _) => {
                    driver!(cuMemcpyHtoDAsync_v2(
                        here,
                        host.take(copy.bytes) as *const _,
                        length,
                        on
                    ))
                }
                (Direction::DeviceToHost, _) => {
                    driver!(cuMemcpyDtoHAsync_v2(host.take(copy.bytes) as *mut _, here, length, on))
                }
                (_, None) => {
                    let there = device[self.bound].take(copy.bytes);
                    driver!(cuMemcpyDtoDAsync_v2(there, here, length, on))
                }
                (_, Some(peer)) => {
                    let there = device[peer].take(copy.bytes);
                    let [to, from] = [peer, self.bound].map(|gpu| self.plan.gpus[gpu].context());
                    driver!(cuMemcpyPeerAsync(there, to, here, from, length, on))
                }
            }
        }?;
        if copy.blocking { stream.synchronize() } else { Ok(()) }
    }

    fn kernel(&mut self, stream: &Stream, kernel: &Kernel, at: usize) -> Result<(), Error> {
        let Prepared::Kernel { launch, block_time } = self.plan.prepared[at] else {
            unreachable!("the plan prepares every kernel");
        };
        let mut job = StandIn {
            block_ns: block_time.picos() / 1000,
            host_in: self.regions.pinned.take(kernel.host_read),
            host_in_words: kernel.host_read.get().div_ceil(WORD),
            host_out: self.regions.pinned.take(kernel.host_write),
            host_out_words: kernel.host_write.get().div_ceil(WORD),
            device: self.regions.device[self.bound].take(kernel.device_bytes),
            device_words: kernel.device_bytes.get().div_ceil(WORD),
        };
        let padding = PADDING.as_ptr().cast_mut().cast::<c_void>();
        // SAFETY: every stand-in takes a `StandIn` and at most a part of the padding, which the
        // driver only reads. Regions are whole words, in pools that outlive the plan's work.
        unsafe { launch.on(stream, &mut [ptr::from_mut(&mut job).cast(), padding]) }
    }

    /// The stream of a lane, with its GPU made current.
    fn stream(&mut self, lane: usize) -> Result<&'p Stream, Error> {
        self.bind(self.plan.device_of(lane))?;
        Ok(&self.plan.streams[lane])
    }

    fn bind(&mut self, device: usize) -> Result<(), Error> {
        if device != self.bound {
            self.plan.gpus[device].bind()?;
            self.bound = device;
        }
        Ok(())
    }
}

/// Keeps the thread busy. A sleep would be far too coarse.
fn compute(time: Time) {
    let start = Instant::now();
    while Time::from(start.elapsed()) < time {
        std::hint::spin_loop();
    }
}
