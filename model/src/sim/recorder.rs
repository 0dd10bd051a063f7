//! Writes the timeline down as a run goes on.

use super::{Outcome, job::Work};
use crate::{
    Bytes, HostActivity, HostSpan, LinkUse, Reason, Site, Span, StreamId, Time, Timeline, Unit,
    Wait, Waker,
};

pub(super) struct Recorder {
    /// By serial.
    spans: Vec<Span>,
    host: Vec<HostSpan>,
    /// By thread: the index of its latest span.
    latest: Vec<Option<usize>>,
    pub(super) links: Vec<LinkUse>,
}

impl Recorder {
    pub(super) fn new(threads: usize) -> Self {
        Self { spans: Vec::new(), host: Vec::new(), latest: vec![None; threads], links: Vec::new() }
    }

    pub(super) fn into_timeline(self, outcome: Outcome) -> Timeline {
        Timeline { outcome, spans: self.spans, host: self.host, links: self.links }
    }

    pub(super) fn latest_of(&self, thread: usize) -> Option<usize> {
        self.latest[thread]
    }

    /// A thread did one thing from the end of its last span until `end`.
    pub(super) fn host(
        &mut self,
        thread: usize,
        site: Option<Site>,
        activity: HostActivity,
        end: Time,
        woken_by: Option<Waker>,
    ) {
        let previous = self.latest[thread].replace(self.host.len());
        let start = previous.map_or(Time::ZERO, |previous| self.host[previous].end);
        self.host.push(HostSpan { thread, site, activity, start, end, previous, woken_by });
    }

    pub(super) fn issued(
        &mut self,
        thread: usize,
        work: &Work,
        stream: StreamId,
        unit: Unit,
        bytes: Bytes,
        now: Time,
    ) {
        self.spans.push(Span {
            site: work.site,
            device: work.device,
            stream,
            unit,
            bytes,
            issued: now,
            start: now,
            end: now,
            issued_by: self.latest[thread],
            waited: None,
        });
    }

    pub(super) fn waited(&mut self, serial: u64, reason: Reason, by: u64, until: Time) {
        let waited = &mut self.spans[serial as usize].waited;
        // A slot frees SMs too, and a dependency frees an engine: the first account is the true one.
        if waited.is_none_or(|earlier| (earlier.span, earlier.until) != (by as usize, until)) {
            *waited = Some(Wait { reason, span: by as usize, until });
        }
    }

    pub(super) fn started(&mut self, serial: u64, now: Time) {
        self.spans[serial as usize].start = now;
    }

    pub(super) fn ended(&mut self, serial: u64, now: Time) {
        self.spans[serial as usize].end = now;
    }
}
