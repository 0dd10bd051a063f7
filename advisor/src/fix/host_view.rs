//! Finds what the host has waited for whenever it does work of its own.
//!
//! A schedule does not say what that work reads or writes. So it is taken to read every result that
//! has arrived, and to refill every source that is used again and that the GPU is done with.

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{
    Bytes, Call, Clock, DeviceOp, Error, Issued, Location, Program, Purpose, Returns, Schedule,
    Scope, Seen, Site, Stamp, Step, Time, follow,
};

use crate::touches;

#[derive(Default)]
pub(super) struct HostView {
    /// Each run of each host operation, with the bytes that it can take up. They are sorted.
    pub(super) available: Vec<(Site, u64)>,
    /// The waits without which the host would work on something unfinished.
    pub(super) needed: BTreeSet<Site>,
    /// The waits after which more work is issued, but for those in set-up and teardown.
    followed: BTreeSet<Site>,
}

impl HostView {
    /// Follows every turn. The host does not look at the results of `unread`.
    pub(super) fn of(
        schedule: &Schedule,
        refilled: &BTreeSet<&str>,
        unread: &BTreeSet<Site>,
    ) -> Result<Self, Error> {
        let program = Program::compile(schedule)?;
        let threads = program.threads().map(|_| Thread::default()).collect();
        let mut watcher = Watcher { view: Self::default(), issued: BTreeMap::new(), threads };
        follow(&program, |seen, ended| match seen {
            Seen::Work(work, issued)
                if is_of_interest(work, refilled) && !unread.contains(&issued.site) =>
            {
                watcher.issue(work, &issued);
            }
            Seen::Returned(call) => watcher.finish(call, ended),
            Seen::Work(..) | Seen::Management(..) => {}
        });
        let mut view = watcher.view;
        view.available.sort();
        let one_offs = schedule.walk().filter(|(_, op)| op.is_one_off());
        one_offs.for_each(|(site, _)| _ = view.followed.remove(&site));
        Ok(view)
    }

    /// The waits that only hold later work back.
    pub(super) fn needless(&self) -> BTreeSet<Site> {
        &self.followed - &self.needed
    }
}

pub(super) fn is_of_interest(work: &DeviceOp, refilled: &BTreeSet<&str>) -> bool {
    let reads_refilled = work.reads().iter().any(|access| refilled.contains(&*access.buffer));
    work.gives_result() || (reads_refilled && !work.host_bytes().is_zero())
}

/// The host buffers from which more is copied than they hold.
pub(super) fn refilled(schedule: &Schedule) -> BTreeSet<&str> {
    let mut on_host =
        schedule.buffers.iter().filter(|buffer| buffer.location != Location::Device).peekable();
    if on_host.peek().is_none() {
        return BTreeSet::new();
    }
    let read = touches::bytes_moved(schedule, |work| work.purpose() == Purpose::Input);
    let again =
        on_host.filter(|buffer| read.get(&*buffer.name).unwrap_or(&Bytes::ZERO) > &buffer.bytes);
    again.map(|buffer| buffer.name.as_str()).collect()
}

struct Watcher {
    view: HostView,
    /// The operations of interest, with their bytes.
    issued: BTreeMap<Stamp, u64>,
    threads: Vec<Thread>,
}

#[derive(Default)]
struct Thread {
    /// What it knew to have ended at its last wait.
    ended: Clock,
    available: u64,
    /// The waits that have made something available since its last work, by what they wait for.
    fruitful: BTreeMap<Option<Scope>, Vec<Site>>,
    /// Its waits since it last issued work.
    latest: Vec<Site>,
}

impl Watcher {
    fn issue(&mut self, work: &DeviceOp, issued: &Issued) {
        let bytes = work.host_bytes().get().max(1);
        if matches!(work.returns(), Returns::WhenStaged | Returns::WhenDrainedAndStaged) {
            let thread = &mut self.threads[issued.stamp.thread.index()];
            thread.available = thread.available.saturating_add(bytes);
            thread.fruitful.entry(None).or_default().push(issued.site);
        } else {
            self.issued.insert(issued.stamp, bytes);
        }
    }

    fn finish(&mut self, call: &Call, ended: &Clock) {
        let thread = &mut self.threads[call.thread.index()];
        let scope = match call.step {
            Step::Issue { work: DeviceOp::Unexplained(_), .. } => None,
            Step::Issue { lane, work } => {
                self.view.followed.extend(thread.latest.drain(..));
                let waits =
                    matches!(work.returns(), Returns::WhenDone | Returns::WhenDrainedAndStaged);
                waits.then_some(Scope::Lane(lane))
            }
            Step::Sync(scope) => Some(scope),
            Step::Manage(management) => management.awaits,
            Step::Compute(Time::ZERO) => None,
            Step::Compute(_) | Step::Signal(_) => {
                self.view.available.push((call.site, thread.available));
                self.view
                    .needed
                    .extend(std::mem::take(&mut thread.fruitful).into_values().flatten());
                // Another thread may rely on any wait before the signal.
                if matches!(call.step, Step::Signal(_)) {
                    self.view.needed.extend(&thread.latest);
                }
                None
            }
            Step::Await(_) => {
                thread.learn(&self.issued, ended);
                None
            }
            Step::Record { .. } | Step::Wait { .. } | Step::Fork(_) | Step::Join(_) => None,
        };
        if let Some(scope) = scope {
            let has_learnt = thread.learn(&self.issued, ended);
            if thread.drop_waits_covered_by(scope) || has_learnt {
                thread.fruitful.entry(Some(scope)).or_default().push(call.site);
            }
            thread.latest.push(call.site);
        }
    }
}

impl Thread {
    /// Whether anything new has become available.
    fn learn(&mut self, issued: &BTreeMap<Stamp, u64>, ended: &Clock) -> bool {
        let mut has_learnt = false;
        ended.gains_over(&self.ended, |stamps| {
            for (_, &bytes) in issued.range(stamps) {
                self.available = self.available.saturating_add(bytes);
                has_learnt = true;
            }
        });
        self.ended = ended.clone();
        has_learnt
    }

    /// Drops the fruitful waits that a `later` one is sure to include. Returns whether there were any.
    fn drop_waits_covered_by(&mut self, later: Scope) -> bool {
        match later {
            Scope::All => self.fruitful.extract_if(.., |scope, _| scope.is_some()).count() > 0,
            Scope::Lane(_) | Scope::Device(_) => self.fruitful.remove(&Some(later)).is_some(),
            Scope::Event(_) => false,
        }
    }
}
