//! Probes strided and batched copies, allocating and pinning, and callbacks.

use lanecast_model::{
    Buffer,
    BufferAction::{self, Allocate, Free, Pin, Unpin},
    BufferCall, Bytes, Location, Memory, Op, Schedule, StreamId, Time, Transfer,
};

use super::{BOTH_WAYS, Probes, copy, dealt, spin};

const BUFFER: &str = "buffer";

fn call(action: BufferAction) -> BufferCall {
    BufferCall::new(action, BUFFER)
}

/// These calls are quicker in a loop of their own than a program ever finds them.
fn between_work([acquire, release]: &[BufferCall; 2]) -> [Op; 7] {
    let [input, _] = BOTH_WAYS;
    let data = copy(2, input, Bytes::mib(4));
    [
        spin(2, 150.0),
        data.clone(),
        acquire.clone().into(),
        Op::sync_stream(1),
        data,
        Op::sync_stream(2),
        release.clone().into(),
    ]
}

impl Probes {
    pub(super) fn strided(&mut self) {
        for direction in BOTH_WAYS {
            for (row, pitch) in [(64, 128), (64, 1024), (64, 4096), (1024, 4096)] {
                let rows = self.large.get() / 4096;
                let copy = Transfer::new(1, direction, Bytes::new(row * rows))
                    .strided(rows, Bytes::new(pitch));
                self.add(
                    format!("strided/{direction}-{row}B-every-{pitch}B"),
                    [copy.clone().into()],
                );
                if (row, pitch) == (64, 4096) {
                    self.add(
                        format!("strided/{direction}-pageable"),
                        [copy.with_memory(Memory::Pageable).into()],
                    );
                }
            }
        }
    }

    pub(super) fn batched(&mut self) {
        for direction in BOTH_WAYS {
            for piece in [256, 8 << 10, 64 << 10].map(Bytes::new) {
                let copy = Transfer::new(1, direction, piece * 128).batched(128);
                self.add(format!("batched/{direction}-{piece}"), [copy.into()]);
            }
        }
    }

    pub(super) fn allocation(&mut self) {
        let [allocate, free, pin, unpin] = [Allocate, Free, Pin, Unpin].map(call);
        let allocating = [allocate, free];
        let ordered = allocating.clone().map(|call| call.in_stream(1));
        for bytes in [Bytes::kib(64), Bytes::mib(4), self.large] {
            self.with_buffer("allocate/device", Location::Device, bytes, between_work(&allocating));
            self.with_buffer("allocate/ordered", Location::Device, bytes, between_work(&ordered));
        }
        let reuse = [Op::repeat(200, ordered.map(Op::from))];
        self.with_buffer("allocate/reused", Location::Device, Bytes::kib(64), reuse);
        let reuse = [Op::repeat(100, allocating.clone().map(Op::from))];
        self.with_buffer("allocate/shared-page", Location::Device, Bytes::kib(64), reuse);
        for bytes in [Bytes::mib(1), Bytes::mib(3), Bytes::mib(6)] {
            self.with_buffer("allocate/pinned", Location::Pinned, bytes, between_work(&allocating));
        }
        for bytes in [Bytes::kib(64), Bytes::mib(2), Bytes::mib(16)] {
            let ops = between_work(&[pin.clone(), unpin.clone()]);
            self.with_buffer("pin/pageable", Location::Pageable, bytes, ops);
        }
        let [_, output] = BOTH_WAYS;
        let under_way = [copy(2, output, self.large * 2), Op::host(Time::from_micros(50.0))];
        let ops = under_way.into_iter().chain([call(Allocate).into(), Op::sync_stream(1)]);
        self.with_buffer("allocate/behind-output", Location::Device, Bytes::mib(4), ops);
    }

    /// Each kind of call drives the others' code out of the caches, as it does in a program.
    pub(super) fn allocation_of_all_kinds(&mut self) {
        let kinds = [
            (Location::Device, [Allocate, Free], None),
            (Location::Pageable, [Pin, Unpin], None),
            (Location::Device, [Allocate, Free], Some(StreamId(1))),
        ];
        let [input, output] = BOTH_WAYS;
        for (bytes, turns) in [(1, 1), (3, 1), (8, 1), (1, 2), (3, 2), (8, 2)] {
            let (bytes, mut schedule, mut releases) =
                (Bytes::mib(bytes), Schedule::default(), vec![]);
            for (location, actions, stream) in kinds.repeat(turns) {
                let name = format!("{BUFFER}{}", schedule.buffers.len());
                let [acquire, release] = actions.map(|action| {
                    let mut call = BufferCall::new(action, &name);
                    call.stream = stream;
                    Op::from(call)
                });
                let [data, result] = [input, output].map(|way| copy(2, way, Bytes::kib(256)));
                schedule.ops.extend([data, spin(2, 10.0), result, acquire, Op::sync_stream(2)]);
                schedule.buffers.push(Buffer::new(name, bytes).located(location));
                releases.extend([spin(2, 10.0), release]);
            }
            schedule.ops.extend(releases);
            self.add_schedule(format!("allocate/all-kinds-{turns}x{bytes}"), schedule);
        }
    }

    pub(super) fn callbacks(&mut self) {
        let callback = |stream, micros| Op::callback(stream, Time::from_micros(micros));
        self.add("callback/train".into(), [Op::repeat(100, [callback(1, 10.0)])]);
        for (kernel, function, streams) in
            [(20.0, 0.0, 1), (150.0, 0.0, 1), (150.0, 80.0, 1), (700.0, 0.0, 1), (100.0, 60.0, 4)]
        {
            let turns = dealt(4 * streams, streams, |stream| {
                [spin(stream, kernel), callback(stream, function)]
            });
            self.add(format!("callback/{function}us-after-{kernel}us-s{streams}"), [turns]);
        }
    }

    fn with_buffer(
        &mut self,
        name: &str,
        location: Location,
        bytes: Bytes,
        ops: impl IntoIterator<Item = Op>,
    ) {
        let buffer = Buffer::new(BUFFER, bytes).located(location);
        self.add_schedule(format!("{name}-{bytes}"), Schedule::new(ops).with_buffer(buffer));
    }
}
