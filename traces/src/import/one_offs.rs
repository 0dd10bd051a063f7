//! Tells what a program pays once from what it pays in each step, where a loader shows its steps.
//!
//! A *fetch* is one call for a batch, and a *turn* is what lies between two fetches.

use super::steps::Step;
use crate::{
    names::Meaning,
    recording::{Recording, Scope, ScopeKind, What},
};
use lanecast_model::Role;
use std::{collections::HashSet, ops::Range};

/// With fewer turns, nothing can be seen to repeat.
const LEAST_TURNS: usize = 2;
/// A part in which kernels run for more than this share of the time is work in its own right.
const MOST_COMPUTING: f64 = 0.05;
/// A first batch takes over this many times as long as a slow steady one.
const FAR_SLOWER: i64 = 2;
/// One fetch in this many is slower than that. Those may be the other workers' first batches.
const FETCHES_PER_OUTLIER: usize = 10;
/// Taking a batch that is ready takes fewer nanoseconds than this.
const READY: i64 = 5_000_000;

/// In order, and without overlaps.
#[derive(Default)]
pub(super) struct OneOffs(Vec<(Range<i64>, Role)>);

impl OneOffs {
    pub(super) fn of(recording: &Recording, steps: &[Step], start: i64) -> Self {
        let is_fetch = |scope: &&Scope| {
            scope.kind == ScopeKind::Range
                && scope.thread == steps[0].thread
                && (start..steps[steps.len() - 1].time.end).contains(&scope.time.start)
                && recording.names.means(scope.name, Meaning::Role(Role::Loader))
        };
        let fetches: Vec<&Scope> = recording.scopes.iter().filter(is_fetch).collect();
        let training = Loop { recording, steps, fetches };
        if training.turns().count() < LEAST_TURNS {
            return Self::default();
        }
        let teardown = training.teardown();
        let ends = teardown.as_ref().map_or(i64::MAX, |time| time.start);
        let batches = training.starts_of_workers().into_iter().filter(|(time, _)| time.end <= ends);
        let parts = training.set_up(start).map(|time| (time, Role::SetUp)).into_iter();
        let parts = parts.chain(batches);
        Self(parts.chain(teardown.map(|time| (time, Role::Teardown))).collect())
    }

    pub(super) fn at(&self, time: i64) -> Option<Role> {
        let (part, role) = self.0.get(self.0.partition_point(|(part, _)| part.end <= time))?;
        part.contains(&time).then_some(*role)
    }
}

struct Loop<'r> {
    recording: &'r Recording,
    steps: &'r [Step],
    fetches: Vec<&'r Scope>,
}

impl<'r> Loop<'r> {
    /// Those that launch kernels.
    fn turns(&self) -> impl Iterator<Item = &'r [Step]> {
        let between =
            self.fetches.windows(2).map(|pair| self.during(pair[0].time.start..pair[1].time.start));
        between.filter(|turn| self.kernels(turn).next().is_some())
    }

    fn set_up(&self, start: i64) -> Option<Range<i64>> {
        let end = self.fetches[0].time.start;
        let launches = |steps| self.kernels(steps).count();
        // A trace can start in the middle of a turn.
        let is_unlike_a_turn =
            self.turns().all(|turn| 4 * launches(self.during(start..end)) < launches(turn));
        (is_unlike_a_turn && self.hardly_computes(start..end)).then_some(i64::MIN..end)
    }

    /// The last turn ends with a kernel of the others, and as many further calls as they make.
    fn teardown(&self) -> Option<Range<i64>> {
        let repeated: HashSet<&str> =
            self.turns().flat_map(|turn| self.kernels(turn)).map(|(name, _)| name).collect();
        let repeats = |step: &Step| {
            self.kernels(std::slice::from_ref(step)).any(|(name, _)| repeated.contains(name))
        };
        let further = self.turns().filter_map(|turn| turn.iter().rev().position(repeats)).max()?;
        let last_kernel = self.steps.iter().rposition(repeats)?;
        let fruitless =
            self.fetches.iter().find(|fetch| fetch.time.start > self.steps[last_kernel].time.start);
        let start = match fruitless {
            Some(fetch) => fetch.time.start,
            None => self.steps.get(last_kernel + further)?.time.end,
        };
        self.hardly_computes(start..self.steps.last()?.time.end).then_some(start..i64::MAX)
    }

    /// Each first batch, and after it the waits of a loader that soon catches up for good.
    fn starts_of_workers(&self) -> Vec<(Range<i64>, Role)> {
        let firsts = self.first_batches();
        let mut parts = Vec::new();
        for (position, &first) in firsts.iter().enumerate() {
            parts.push((self.fetches[first].time.clone(), Role::FirstBatch));
            let later = &self.fetches
                [first + 1..firsts.get(position + 1).copied().unwrap_or(self.fetches.len())];
            let (early, late) = later.split_at(later.len() / 2);
            let is_ready = |fetch: &&Scope| length(fetch) < READY;
            if late.len() > LEAST_TURNS && late.iter().all(is_ready) {
                parts.extend(
                    early
                        .iter()
                        .filter(|fetch| !is_ready(fetch))
                        .map(|fetch| (fetch.time.clone(), Role::SetUp)),
                );
            }
        }
        parts
    }

    /// The fetches at which workers start or stop. Without Python's functions, those are the first
    /// one and any two with no work between them, if they are rare and far slower than the rest.
    fn first_batches(&self) -> Vec<usize> {
        let names = &self.recording.names;
        let starts = self
            .recording
            .scopes
            .iter()
            .filter(|scope| names.means(scope.name, Meaning::StartsEpoch));
        let next_fetch = |start: &Scope| {
            self.fetches.partition_point(|fetch| fetch.time.start < start.time.start)
        };
        let known: HashSet<usize> = starts.map(next_fetch).collect();

        let is_idle = |pair: &[&Scope]| {
            !self.during(pair[0].time.start..pair[1].time.start).iter().any(Step::issues_work)
        };
        let idle = self.fetches.windows(2).enumerate().filter(|(_, pair)| is_idle(pair));
        let mut likely: HashSet<usize> = idle.flat_map(|(index, _)| [index, index + 1]).collect();
        if 2 * likely.len() > self.fetches.len() {
            likely.clear();
        }
        likely.insert(0);

        let last_turn = self
            .steps
            .iter()
            .rfind(|step| self.kernels(std::slice::from_ref(step)).next().is_some());
        let numbered = || self.fetches.iter().enumerate();
        let steady = numbered().filter(|(index, fetch)| {
            !likely.contains(index)
                && last_turn.is_some_and(|step| fetch.time.start < step.time.start)
        });
        let mut lengths: Vec<i64> = steady.map(|(_, fetch)| length(fetch)).collect();
        lengths.sort_unstable();
        let slow = lengths.iter().nth_back(lengths.len() / FETCHES_PER_OUTLIER);
        let is_first = |(index, fetch): &(usize, &&Scope)| {
            names.means(fetch.name, Meaning::Role(Role::LoaderWithWorkers))
                && (known.contains(index)
                    || (likely.contains(index)
                        && slow.is_some_and(|slow| length(fetch) > FAR_SLOWER * slow)))
        };
        numbered().filter(is_first).map(|(index, _)| index).collect()
    }

    fn hardly_computes(&self, time: Range<i64>) -> bool {
        let computing: i64 =
            self.kernels(self.during(time.clone())).map(|(_, length)| length).sum();
        (computing as f64) < MOST_COMPUTING * (time.end - time.start) as f64
    }

    fn during(&self, time: Range<i64>) -> &'r [Step] {
        let [first, end] = [time.start, time.end]
            .map(|time| self.steps.partition_point(|step| step.time.start < time));
        &self.steps[first..end.max(first)]
    }

    /// The name and the length of each.
    fn kernels(&self, steps: &[Step]) -> impl Iterator<Item = (&'r str, i64)> {
        steps.iter().flat_map(|step| step.activities(self.recording)).filter_map(|work| {
            if let What::Kernel { name, .. } = &work.what {
                Some((&**name, work.length()))
            } else {
                None
            }
        })
    }
}

fn length(scope: &Scope) -> i64 {
    scope.time.end - scope.time.start
}
