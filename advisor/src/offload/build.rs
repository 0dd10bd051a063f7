//! Writes the calls of some passes as a schedule, with the buffers that each touches.

use lanecast_model::{
    Access, Buffer, Bytes, Kernel, Location, Op, Profile, Schedule, Stream, StreamId, SyncTarget,
    Time, Transfer,
};

use super::{
    layout::Layout,
    pass::{Fill, Pass, Step},
};

pub(super) const COMPUTE: u32 = 1;
const COPY: u32 = 2;
const ACTIVATIONS: &str = "activations";
const RESIDENT: &str = "resident weights";
const ON_HOST: &str = "streamed weights";

/// A layer's copy is issued right after the layer that last had its buffer, also across passes.
pub(super) struct Builder<'a> {
    pass: &'a Pass,
    layout: &'a Layout,
    profile: &'a Profile,
    /// How far the power limit has lowered the clock, from 0 to 1.
    throttled: f64,
    fills: Vec<Fill>,
    ops: Vec<Op>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        pass: &'a Pass,
        layout: &'a Layout,
        profile: &'a Profile,
        throttled: f64,
    ) -> Self {
        Self {
            pass,
            layout,
            profile,
            throttled,
            fills: pass.fills(&layout.streamed),
            ops: Vec::new(),
        }
    }

    pub(super) fn schedule(mut self, passes: usize) -> Schedule {
        let (all_fills, buffers) = (passes * self.fills.len(), self.layout.buffers as usize);
        (0..buffers.min(all_fills)).for_each(|turn| self.fill(turn));
        let (pass, mut turn) = (self.pass, 0);
        for (number, step) in (0..passes).flat_map(|_| pass.steps()) {
            if step.waits {
                self.ops.push(Op::sync(SyncTarget::Stream(StreamId(COMPUTE))));
            }
            let layer = &pass.layers[number];
            if !self.layout.streamed[layer.owner] {
                self.run(number, step, (!layer.weights.is_zero()).then(|| RESIDENT.into()));
                continue;
            }
            let (fill, buffer) = (self.fills[turn % self.fills.len()], self.buffer(turn));
            if number == fill.first {
                self.ops.push(Op::wait(COMPUTE, format!("{buffer} filled")));
            }
            self.run(number, step, Some(buffer.clone()));
            if number == fill.last {
                if turn + buffers < all_fills {
                    let free = format!("{buffer} free");
                    self.ops.extend([Op::record(COMPUTE, &*free), Op::wait(COPY, free)]);
                    self.fill(turn + buffers);
                }
                turn += 1;
            }
        }
        let buffers = self.buffers();
        let mut schedule = Schedule::new(self.ops);
        schedule.streams = [COMPUTE, COPY].map(|id| Stream::new(id).non_blocking()).into();
        schedule.buffers = buffers;
        schedule.uncertainty = pass.uncertainty.clone();
        schedule
    }

    fn buffer(&self, turn: usize) -> String {
        format!("buffer {}", turn % self.layout.buffers as usize)
    }

    fn buffers(&self) -> Vec<Buffer> {
        let Self { pass, layout, .. } = *self;
        let size = layout.buffer_bytes(pass);
        let ring = (0..layout.buffers as usize).map(|turn| Buffer::new(self.buffer(turn), size));
        let others = [
            Buffer::new(ACTIVATIONS, pass.activations),
            Buffer::new(RESIDENT, layout.resident_bytes(pass)),
            Buffer::new(ON_HOST, layout.pinned_bytes(pass)).located(Location::Pinned),
        ];
        others.into_iter().chain(ring).filter(|buffer| buffer.bytes > Bytes::ZERO).collect()
    }

    fn fill(&mut self, turn: usize) {
        let layer = &self.pass.layers[self.fills[turn % self.fills.len()].first];
        let buffer = self.buffer(turn);
        let copy = Transfer {
            name: Some(format!("weights of {}", layer.name).into()),
            reads: vec![Access::whole(ON_HOST)],
            writes: vec![Access::whole(&*buffer)],
            ..Transfer::h2d(COPY, layer.weights)
        };
        self.spend(self.pass.copy_issue, calls_of_a_copy(self.profile));
        self.ops.extend([copy.into(), Op::record(COPY, format!("{buffer} filled"))]);
    }

    /// The GPU starts on a layer while the host is still issuing it.
    fn run(&mut self, number: usize, step: Step, weights: Option<String>) {
        // A layer's time includes the gap before each of its kernels.
        let time = Time::from_micros(step.time.when(self.throttled)) - self.profile.kernel.latency;
        let activations = (!self.pass.activations.is_zero()).then_some(ACTIVATIONS);
        let kernel = Kernel {
            reads: weights.into_iter().map(Access::whole).collect(),
            writes: activations.into_iter().map(Access::whole).collect(),
            ..Kernel::timed(COMPUTE, time).named(&self.pass.layers[number].name)
        };
        self.ops.push(kernel.into());
        self.spend(step.issue, self.profile.host.kernel);
    }

    /// Makes up the host's `whole` microseconds, of which the simulator itself charges for the `calls`.
    fn spend(&mut self, whole: f64, calls: Time) {
        let own = Time::from_micros(whole) - calls;
        self.ops.extend((own > Time::ZERO).then(|| Op::host(own)));
    }
}

/// The host's time for a copy, and for the two events that guard its buffer.
pub(super) fn calls_of_a_copy(Profile { host, .. }: &Profile) -> Time {
    host.copy + (host.record + host.record_after_work + host.wait) * 2
}
