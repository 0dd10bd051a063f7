//! Takes a recording of several processes apart, and sets one's clock.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem,
};

use super::{Recording, ScopeKind, Sharing, What, process_of};

impl Recording {
    /// By process, the GPU that runs most of its work.
    pub(crate) fn home_gpus(&self) -> BTreeMap<u32, u32> {
        let mut busy: BTreeMap<(u32, u32), i128> = BTreeMap::new();
        for work in self.activities.chunk_by(|a, b| a.stream == b.stream) {
            let time: i128 = work.iter().map(|work| i128::from(work.length())).sum();
            *busy.entry((work[0].stream.process, work[0].stream.device)).or_default() += time;
        }
        let mut by_time = Vec::from_iter(busy);
        by_time.sort_by_key(|&(_, time)| time);
        by_time.into_iter().map(|(home, _)| home).collect()
    }

    /// One for each GPU that is home to a process, in the order of those GPUs.
    pub(crate) fn by_home_gpu(mut self) -> Vec<Self> {
        let homes = self.home_gpus();
        let gpus = BTreeSet::from_iter(homes.values());
        if gpus.len() < 2 {
            return vec![self];
        }
        let part_of: HashMap<u32, usize> = homes
            .iter()
            .map(|(&process, gpu)| (process, gpus.range::<&u32, _>(..gpu).count()))
            .collect();
        let mut parts = Vec::from_iter(gpus.iter().map(|_| self.without_records()));
        parts[0].unmodelled = mem::take(&mut self.unmodelled);

        for mut work in self.activities {
            let part = &mut parts[part_of[&work.stream.process]];
            if let What::Kernel { sharing: Sharing::Collective(index), .. } = &mut work.what {
                part.collectives.push(self.collectives[*index as usize].clone());
                *index = part.collectives.len() as u32 - 1;
            }
            part.activities.push(work);
        }
        let mut dealer = Dealer { parts, part_of };
        dealer.deal(self.calls, |call| call.process(), |part| &mut part.calls);
        dealer.deal(self.syncs, |((process, _), _)| *process, |part| &mut part.syncs);
        dealer.deal(self.memory, |((process, _), _)| *process, |part| &mut part.memory);
        dealer.deal(self.allocated, |((process, _), _)| *process, |part| &mut part.allocated);
        dealer.deal(self.shapes, |((process, _), _)| *process, |part| &mut part.shapes);
        dealer.deal(self.merged_as, |(process, _)| *process, |part| &mut part.merged_as);
        // A launcher's ranges can be chosen, and a pause that names no thread may be anyone's.
        for scope in self.scopes {
            let own = dealer.parts_for(Some(scope.thread), scope.kind == ScopeKind::Range);
            own.iter_mut().for_each(|part| part.scopes.push(scope.clone()));
        }
        for pause in self.pauses {
            let own = dealer.parts_for(pause.thread, pause.thread.is_none());
            own.iter_mut().for_each(|part| part.pauses.push(pause.clone()));
        }
        dealer.parts
    }

    /// Puts its clock forward by `nanos`.
    pub(crate) fn shift(&mut self, nanos: i64) {
        let times = (self.activities.iter_mut().map(|work| &mut work.time))
            .chain(self.calls.iter_mut().map(|call| &mut call.time))
            .chain(self.scopes.iter_mut().map(|scope| &mut scope.time))
            .chain(self.pauses.iter_mut().map(|pause| &mut pause.time));
        times.for_each(|time| {
            *time = super::interval(time.start.saturating_add(nanos), time.end - time.start)
        });
    }

    fn without_records(&self) -> Self {
        Self {
            holds: self.holds,
            membership: self.membership.clone(),
            wall_time: self.wall_time,
            names: self.names.clone(),
            flags: self.flags.clone(),
            default_streams: self.default_streams.clone(),
            gpus: self.gpus.clone(),
            ..Self::default()
        }
    }
}

struct Dealer {
    parts: Vec<Recording>,
    /// By process. One without work has no part.
    part_of: HashMap<u32, usize>,
}

impl Dealer {
    fn deal<Record, Records: Extend<Record>>(
        &mut self,
        records: impl IntoIterator<Item = Record>,
        process: impl Fn(&Record) -> u32,
        place: impl Fn(&mut Recording) -> &mut Records,
    ) {
        for record in records {
            if let Some(&part) = self.part_of.get(&process(&record)) {
                place(&mut self.parts[part]).extend([record]);
            }
        }
    }

    /// That of the `thread`, if it has one.
    fn parts_for(&mut self, thread: Option<u64>, else_all: bool) -> &mut [Recording] {
        match thread.and_then(|thread| self.part_of.get(&process_of(thread))) {
            Some(&part) => &mut self.parts[part..=part],
            None if else_all => &mut self.parts,
            None => &mut [],
        }
    }
}
