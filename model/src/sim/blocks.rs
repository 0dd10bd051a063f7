//! The block scheduler. It hands out the blocks of one kernel at a time, the most urgent first,
//! and turns to the next when none is left. It interrupts no block.

mod grid;
mod sms;

use std::{cmp::Reverse, collections::BinaryHeap};

pub(super) use grid::Grid;
use smallvec::SmallVec;
use sms::{Placement, Share, Sms};

use super::{Machine, agenda::Happening, slab::Slab, task::TaskId};
use crate::{Gpu, Reason, Time};

/// Priority, then order of arrival, then the index of what is waiting.
type Turns = BinaryHeap<Reverse<(i32, u64, u32)>>;

pub(super) struct BlockScheduler {
    sms: Sms,
    arrivals: u64,
    slots_taken: u32,
    without_slot: Turns,
    /// The launches that have blocks left to place.
    placing: Turns,
    launches: Slab<Launch>,
    waves: Slab<Wave>,
    leap: Option<Leap>,
}

/// A kernel that has a slot.
struct Launch {
    task: TaskId,
    unplaced: u64,
    resident: u64,
    waves: SmallVec<[u32; 2]>,
}

/// Blocks of one kernel that started together.
struct Wave {
    launch: u32,
    blocks: u64,
    placement: Placement,
    end: Time,
    /// The time of the event that counts. Others for this wave are out of date.
    alarm: Option<Time>,
}

/// While a kernel's blocks only replace each other, many rounds of its waves are taken in one step.
struct Leap {
    launch: u32,
    rounds: u64,
    period: Time,
}

impl BlockScheduler {
    pub(super) fn new(gpu: &Gpu) -> Self {
        Self {
            sms: Sms::new(gpu),
            arrivals: 0,
            slots_taken: 0,
            without_slot: Turns::new(),
            placing: Turns::new(),
            launches: Slab::default(),
            waves: Slab::default(),
            leap: None,
        }
    }
}

impl Machine<'_> {
    /// Takes a kernel from its queue.
    pub(super) fn launch(&mut self, task: TaskId) {
        let work = self.tasks[task].work;
        let device = work.device as usize;
        let scheduler = &mut self.schedulers[device];
        scheduler.arrivals += 1;
        if work.grid.is_opaque() {
            let launch = scheduler.launches.insert(|| Launch {
                task,
                unplaced: 1,
                resident: 0,
                waves: SmallVec::new(),
            });
            self.start_wave(device, launch, 1, &[]);
        } else if scheduler.slots_taken == self.profile.kernel.slots {
            scheduler.without_slot.push(Reverse((work.priority, scheduler.arrivals, task)));
        } else {
            let arrival = scheduler.arrivals;
            self.admit(device, task, arrival);
            self.place_blocks(device, None);
        }
    }

    pub(super) fn end_wave(&mut self, device: usize, index: u32) {
        let now = self.agenda.now();
        let scheduler = &mut self.schedulers[device];
        let wave = &mut scheduler.waves[index];
        if wave.alarm != Some(now) {
            return;
        }
        wave.alarm = None;
        if wave.end > now {
            return self.set_alarm(device, index);
        }
        // The last blocks keep their places until the kernel's traffic has moved.
        let launch = &scheduler.launches[wave.launch];
        if launch.unplaced > 0 || self.tasks[launch.task].flows == 0 {
            self.retire_wave(device, index);
        }
    }

    /// Lets go the blocks that were only waiting for their kernel's traffic.
    pub(super) fn end_kernel_traffic(&mut self, task: TaskId) {
        let device = self.tasks[task].work.device as usize;
        let scheduler = &self.schedulers[device];
        let waves = &scheduler.launches[self.tasks[task].launch].waves;
        let idle: SmallVec<[u32; 2]> =
            waves.iter().copied().filter(|&wave| scheduler.waves[wave].alarm.is_none()).collect();
        idle.into_iter().for_each(|wave| self.retire_wave(device, wave));
    }

    #[inline]
    fn admit(&mut self, device: usize, task: TaskId, arrival: u64) {
        let (work, scheduler) = (self.tasks[task].work, &mut self.schedulers[device]);
        let unplaced = work.grid.blocks;
        let launch = scheduler.launches.insert(|| Launch {
            task,
            unplaced,
            resident: 0,
            waves: SmallVec::new(),
        });
        scheduler.slots_taken += 1;
        scheduler.placing.push(Reverse((work.priority, arrival, launch)));
    }

    /// Fills the SMs. `freed_by` is the task that has just made room, if one has.
    fn place_blocks(&mut self, device: usize, freed_by: Option<u64>) {
        self.cut_leap_short(device);
        while let Some(&Reverse((_, _, index))) = self.schedulers[device].placing.peek() {
            let scheduler = &mut self.schedulers[device];
            let Launch { task, unplaced, .. } = scheduler.launches[index];
            let grid = &self.tasks[task].work.grid;
            if !grid.all_at_once || scheduler.sms.is_empty() {
                let (blocks, placement) = scheduler.sms.place(grid.footprint, unplaced);
                if let Some(by) = freed_by.filter(|_| blocks > 0 && unplaced == grid.blocks) {
                    self.held_up(task, Reason::Sms, by);
                }
                if blocks > 0 {
                    self.start_wave(device, index, blocks, &placement);
                }
                if blocks == unplaced {
                    self.schedulers[device].placing.pop();
                    continue;
                }
            }
            return self.leap_ahead(device, index);
        }
    }

    fn start_wave(&mut self, device: usize, index: u32, blocks: u64, placement: &[Share]) {
        let scheduler = &mut self.schedulers[device];
        let launch = &mut scheduler.launches[index];
        let (task, work) = (launch.task, self.tasks[launch.task].work);
        let is_first = launch.unplaced == work.grid.blocks;
        launch.unplaced -= blocks;
        launch.resident += blocks;
        let time =
            if is_first { work.grid.first_wave(blocks) } else { work.grid.period(launch.resident) };
        let end = self.agenda.now() + time;
        let wave = scheduler.waves.insert(|| Wave {
            launch: index,
            blocks,
            placement: Placement::from_slice(placement),
            end,
            alarm: None,
        });
        launch.waves.push(wave);
        self.set_alarm(device, wave);
        if is_first {
            self.tasks[task].launch = index;
            self.begin(task);
            let own_bytes = work.route.map(|route| (route, self.tasks[task].bytes));
            for (route, bytes) in work.traffic.iter().copied().chain(own_bytes) {
                self.start_flow(task, route, bytes);
            }
        }
    }

    fn retire_wave(&mut self, device: usize, index: u32) {
        // Waves that a leap has passed over count as placed, so they are settled first.
        self.cut_leap_short(device);
        let scheduler = &mut self.schedulers[device];
        let wave = &scheduler.waves[index];
        let (owner, launch) = (wave.launch, &mut scheduler.launches[wave.launch]);
        let (task, grid) = (launch.task, &self.tasks[launch.task].work.grid);
        let serial = self.tasks[task].serial;
        scheduler.sms.release(grid.footprint, &wave.placement);
        launch.resident -= wave.blocks;
        launch.waves.retain(|other| *other != index);
        scheduler.waves.release(index);
        if launch.resident == 0 && launch.unplaced == 0 {
            scheduler.launches.release(owner);
            if !grid.is_opaque() {
                scheduler.slots_taken -= 1;
                if let Some(Reverse((_, arrival, next))) = scheduler.without_slot.pop() {
                    self.admit(device, next, arrival);
                    self.held_up(next, Reason::Slot, serial);
                }
            }
            self.finish(task);
        }
        self.place_blocks(device, Some(serial));
    }

    #[inline]
    fn set_alarm(&mut self, device: usize, index: u32) {
        let wave = &mut self.schedulers[device].waves[index];
        wave.alarm = Some(wave.end);
        self.agenda.schedule(wave.end, Happening::WaveDue.to(index).on_device(device));
    }

    /// Extends each wave of a kernel that has filled its room by all rounds but the last.
    fn leap_ahead(&mut self, device: usize, index: u32) {
        let scheduler = &mut self.schedulers[device];
        let launch = &mut scheduler.launches[index];
        let rounds = launch.unplaced.checked_div(launch.resident).unwrap_or(0).saturating_sub(1);
        if rounds == 0 {
            return;
        }
        let period = self.tasks[launch.task].work.grid.period(launch.resident);
        launch.unplaced -= rounds * launch.resident;
        launch.waves.iter().for_each(|&wave| scheduler.waves[wave].end += period * rounds);
        scheduler.leap = Some(Leap { launch: index, rounds, period });
    }

    /// Takes back the rounds of a leap that have not begun, because something has changed.
    #[inline]
    fn cut_leap_short(&mut self, device: usize) {
        let Some(Leap { launch, rounds, period }) = self.schedulers[device].leap.take() else {
            return;
        };
        for index in self.schedulers[device].launches[launch].waves.clone() {
            let scheduler = &mut self.schedulers[device];
            let wave = &mut scheduler.waves[index];
            let ahead = (wave.end - self.agenda.now()).picos();
            let not_begun = ahead.checked_div(period.picos()).unwrap_or(0).min(rounds);
            wave.end = wave.end - period * not_begun;
            scheduler.launches[launch].unplaced += not_begun * wave.blocks;
            if wave.alarm.is_some_and(|alarm| alarm > wave.end) {
                self.set_alarm(device, index);
            }
        }
    }
}
