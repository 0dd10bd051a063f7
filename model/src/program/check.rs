//! Checks a schedule's declarations and single operations.

use std::collections::{HashMap, HashSet};

use super::ids::BufferId;
use crate::{
    Arrangement, Buffer, BufferAction, BufferCall, Bytes, Collective, Direction, Error, Kernel,
    Location, Op, Schedule, StreamId, Transfer, error::nearest, limits, schedule::DeviceOp,
};

/// CUDA passes at most 4 KiB of arguments.
const MAX_ARGUMENTS: u32 = 512;
/// The product of a grid's three dimensions can be larger, but no GPU would finish it.
const MAX_BLOCKS: u64 = 1 << 48;

/// A batch lists its pieces in the host's memory.
const MAX_PIECES: u64 = 1 << 24;

/// The declared buffers, by name.
pub(super) type Buffers<'s> = HashMap<&'s str, (BufferId, &'s Buffer)>;

/// Checks the declared streams, and the size of the schedule as a whole.
pub(super) fn declarations(schedule: &Schedule) -> Result<(), Error> {
    schedule.uncertainty.check(&[])?;
    if schedule.threads.len() >= limits::THREADS {
        let limit = limits::THREADS;
        return Err(Error::new(format!("over the limit of {limit} host threads")).at("threads"));
    }
    let mut ids = HashSet::new();
    for (index, stream) in schedule.streams.iter().enumerate() {
        let mistake = if !ids.insert(stream.id) {
            format!("stream {} is declared twice", stream.id)
        } else if stream.device >= limits::GPUS {
            format!("device {} is over the limit of {} GPUs", stream.device, limits::GPUS)
        } else if stream.id == StreamId::DEFAULT && stream.non_blocking {
            "stream 0 is the legacy default stream and cannot be non-blocking".into()
        } else {
            continue;
        };
        return Err(Error::new(mistake).at(format!("streams[{index}]")));
    }
    ranks(schedule)
}

fn ranks(schedule: &Schedule) -> Result<(), Error> {
    let mut numbers = HashSet::new();
    for (index, rank) in schedule.ranks.iter().enumerate() {
        let mistake = if !numbers.insert(rank.rank) {
            format!("rank {} is declared twice", rank.rank)
        } else if rank.device >= limits::GPUS {
            format!("device {} is over the limit of {} GPUs", rank.device, limits::GPUS)
        } else if index > 0 && rank.device <= schedule.ranks[index - 1].device {
            "each rank needs a higher `device` than the one before".into()
        } else {
            continue;
        };
        return Err(Error::new(mistake).at(format!("ranks[{index}]")));
    }
    for (index, thread) in schedule.threads.iter().enumerate() {
        if let Some(rank) = thread.rank.filter(|rank| !numbers.contains(rank)) {
            let mistake = format!("rank {rank} is not declared in `ranks`");
            return Err(Error::new(mistake).at(format!("threads[{index}]")));
        }
    }
    Ok(())
}

pub(super) fn buffers(schedule: &Schedule) -> Result<Buffers<'_>, Error> {
    let mut by_name = HashMap::new();
    for (index, buffer) in schedule.buffers.iter().enumerate() {
        if by_name.insert(&*buffer.name, (BufferId::new(index), buffer)).is_some() {
            let mistake = format!("buffer `{}` is declared twice", buffer.name);
            return Err(Error::new(mistake).at(format!("buffers[{index}]")));
        }
    }
    Ok(by_name)
}

/// Checks one operation, apart from what is inside it.
pub(super) fn op(op: &Op, in_graph: bool, buffers: &Buffers) -> Result<(), String> {
    accesses(op, buffers)?;

    if in_graph && let Some(refusal) = op.capture_refusal() {
        return Err(refusal.into());
    }
    if let Some(call) = op.buffer_call() {
        return buffer_call(call, declared(&call.buffer, buffers)?);
    }
    match op.work() {
        Some(DeviceOp::Copy(transfer)) => copy(transfer),
        Some(DeviceOp::Kernel(launch)) => kernel(launch),
        Some(DeviceOp::Collective(part)) => collective(part),
        Some(DeviceOp::Memset(memset)) => size(memset.bytes),
        Some(DeviceOp::Callback(_) | DeviceOp::Unexplained(_)) | None => Ok(()),
    }
}

fn copy(copy: &Transfer) -> Result<(), String> {
    if copy.to_device.is_some() && copy.direction != Direction::DeviceToDevice {
        return Err("`to_device` belongs to a `d2d` copy".into());
    }
    size(copy.bytes)?;
    match copy.arrangement {
        Arrangement::Contiguous => Ok(()),
        Arrangement::Batched(pieces) if pieces > MAX_PIECES => {
            Err(format!("{pieces} pieces are over the limit of {MAX_PIECES}"))
        }
        Arrangement::Batched(pieces) => equal_parts(copy.bytes, pieces, "pieces"),
        Arrangement::Strided { .. } if copy.direction == Direction::DeviceToDevice => {
            Err("`rows` and `pitch` belong to a copy to or from the host".into())
        }
        Arrangement::Strided { rows, pitch } => {
            equal_parts(copy.bytes, rows, "rows")?;
            if pitch < copy.part() {
                return Err(format!("a `pitch` of {pitch} is less than a row of {}", copy.part()));
            }
            size(pitch * rows)
        }
    }
}

fn equal_parts(bytes: Bytes, parts: u64, field: &str) -> Result<(), String> {
    if parts == 0 {
        return Err(format!("`{field}` must be at least 1"));
    }
    if bytes.get() < parts || !bytes.get().is_multiple_of(parts) {
        return Err(format!("{} bytes do not make {parts} equal `{field}`", bytes.get()));
    }
    Ok(())
}

fn buffer_call(call: &BufferCall, buffer: &Buffer) -> Result<(), String> {
    let (action, name, location) = (call.action, &buffer.name, buffer.location);
    let pins = matches!(action, BufferAction::Pin | BufferAction::Unpin);
    if pins != (location == Location::Pageable) {
        let wanted = if pins { "pageable" } else { "device or pinned" };
        return Err(format!(
            "`{action}` takes a {wanted} buffer, and `{name}` is a {location} one"
        ));
    }
    if call.stream.is_some() && location != Location::Device {
        return Err(format!("only device memory is stream-ordered, and `{name}` is {location}"));
    }
    size(buffer.bytes)
}

fn kernel(kernel: &Kernel) -> Result<(), String> {
    match kernel.work.grid() {
        Some((0, _) | (_, 0)) => return Err("`blocks` and `threads` must be at least 1".into()),
        Some((blocks, _)) if blocks > MAX_BLOCKS => {
            return Err(format!("{blocks} blocks are over the limit of {MAX_BLOCKS}"));
        }
        _ => {}
    }
    match &kernel.shape {
        Some(shape) => shape.check()?,
        None if kernel.work.is_untimed() && kernel.operand_bytes.is_zero() => {
            return Err("`operand_bytes` is 0, and a kernel with no `time` is costed by it".into());
        }
        None => {}
    }
    if kernel.arguments > MAX_ARGUMENTS {
        return Err(format!("a kernel takes at most {MAX_ARGUMENTS} arguments of 8 bytes"));
    }
    let sizes = [kernel.shared_memory, kernel.host_read, kernel.host_write, kernel.device_bytes];
    sizes.into_iter().try_for_each(size)
}

fn collective(collective: &Collective) -> Result<(), String> {
    if collective.time.is_none() && collective.exchange().is_none() {
        return Err("a `collective` needs `kind`, `bytes` and `gpus`, or else `time`".into());
    }
    if collective.time.is_none() && collective.across_hosts {
        return Err(
            "a `collective` across hosts needs its `time`, as no network is modelled".into()
        );
    }
    if collective.gpus == Some(0) {
        return Err("`gpus` must be at least 1".into());
    }
    size(collective.bytes.unwrap_or_default())
}

fn size(bytes: Bytes) -> Result<(), String> {
    if bytes > limits::SIZE {
        return Err(format!("{bytes} is over the limit of {} for a size", limits::SIZE));
    }
    Ok(())
}

fn accesses(op: &Op, buffers: &Buffers) -> Result<(), String> {
    for access in op.reads().iter().chain(op.writes()) {
        let size = declared(&access.buffer, buffers)?.bytes;
        if access.range.as_ref().is_some_and(|range| range.start > range.end || range.end > size) {
            return Err(format!("`{access}` does not lie within the buffer's {size}"));
        }
    }
    Ok(())
}

fn declared<'s>(name: &str, buffers: &Buffers<'s>) -> Result<&'s Buffer, String> {
    if let Some(&(_, buffer)) = buffers.get(name) {
        return Ok(buffer);
    }
    let mut known: Vec<&str> = buffers.keys().copied().collect();
    known.sort_unstable();
    Err(match nearest(name, known) {
        None => format!("buffer `{name}` is not declared in `buffers`"),
        Some(near) => format!("buffer `{name}` is not declared; the nearest is `{near}`"),
    })
}
