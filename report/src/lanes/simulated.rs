//! Gives a simulated run a row for each host thread, engine, link and stream.

use std::collections::{BTreeMap, HashMap};

use lanecast_advisor::CriticalPath;
use lanecast_model::{
    Bytes, HostActivity, HostSpan, Meeting, Op, Reason, Schedule, Site, Span, StreamId, Time,
    Timeline, Unit, Waker, ops_by_site, shown_streams,
};

use super::{Bar, Kind, Lanes, Words, rows::RowKey, totals};

struct Builder<'a> {
    schedule: &'a Schedule,
    timeline: &'a Timeline,
    ops: Vec<&'a Op>,
    shown: &'a dyn Fn(StreamId) -> u32,
    lanes: Lanes,
    rows: BTreeMap<RowKey, Vec<usize>>,
    words: HashMap<Site, Words>,
    /// The bar of each span on a GPU, and of each on the host that is not a wait.
    device_bars: Vec<usize>,
    host_bars: Vec<Option<usize>>,
}

impl Lanes {
    /// The critical path is marked.
    pub(crate) fn of(schedule: &Schedule, timeline: &Timeline) -> Self {
        let mut builder = Builder {
            schedule,
            timeline,
            ops: ops_by_site(schedule),
            shown: &shown_streams(schedule),
            lanes: Self::new(timeline.end().micros(), "on the critical path"),
            rows: BTreeMap::new(),
            words: HashMap::new(),
            device_bars: vec![0; timeline.spans.len()],
            host_bars: Vec::new(),
        };
        let operations = whole_operations(timeline, &builder.ops);
        operations.iter().for_each(|pieces| builder.add_operation(pieces));
        timeline.host.iter().for_each(|span| builder.add_host_span(span));
        builder.add_loads();
        builder.add_skips();
        builder.link_causes(&operations);
        timeline.meetings.iter().for_each(|meeting| builder.show_waiting(meeting));
        builder.mark(&CriticalPath::of(schedule, timeline));
        builder.lanes.totals = totals::by_site(timeline, &operations, builder.ops.len());
        builder.finish()
    }
}

/// The indices of each operation's spans. Only a staged copy has several.
fn whole_operations(timeline: &Timeline, ops: &[&Op]) -> Vec<Vec<usize>> {
    let mut operations: Vec<Vec<usize>> = Vec::new();
    let mut unfinished: HashMap<Site, (usize, Bytes)> = HashMap::new();
    for (index, span) in timeline.spans.iter().enumerate() {
        let (operation, left) = unfinished.remove(&span.site).unwrap_or_else(|| {
            operations.push(Vec::new());
            let bytes = if let Some(copy) = ops[span.site.index()].copy() {
                copy.bytes
            } else {
                Bytes::ZERO
            };
            (operations.len() - 1, bytes)
        });
        operations[operation].push(index);
        if left > span.bytes && !span.bytes.is_zero() {
            unfinished.insert(span.site, (operation, left - span.bytes));
        }
    }
    operations
}

impl Builder<'_> {
    fn words_of(&mut self, site: Site) -> Words {
        *self.words.entry(site).or_insert_with(|| self.lanes.texts.describe(self.ops[site.index()]))
    }

    fn add_operation(&mut self, indices: &[usize]) {
        let spans: Vec<&Span> = indices.iter().map(|&index| &self.timeline.spans[index]).collect();
        let (first, last) = (spans[0], spans[spans.len() - 1]);
        let mut detail = self.waited_for(first);
        let mut pieces = Vec::new();
        if spans.len() > 1 {
            let busy: Time = spans.iter().map(|span| span.end - span.start).sum();
            detail = format!(
                "It is staged in {} pieces, which move for {busy} in all. {detail}",
                spans.len()
            );
            pieces = spans.iter().map(|span| [span.start.micros(), span.end.micros()]).collect();
        }
        let (words, detail) = (self.words_of(first.site), self.lanes.texts.add(detail));
        let kind = Kind::of(self.ops[first.site.index()]);
        let bar = Bar::new([first.start.micros(), last.end.micros()], kind, words, detail);
        let bar = self.lanes.add(Bar { pieces, site: Some(first.site.index()), ..bar });

        indices.iter().for_each(|&index| self.device_bars[index] = bar);
        let is_callback = first.unit == Unit::Callbacks;
        let unit =
            if is_callback { RowKey::Callbacks } else { RowKey::Unit(first.device, first.unit) };
        for row in [unit, RowKey::Stream(first.device, first.stream)] {
            self.rows.entry(row).or_default().push(bar);
        }
    }

    fn add_host_span(&mut self, span: &HostSpan) {
        let (kind, what) = match span.activity {
            HostActivity::Blocked => return self.host_bars.push(None),
            HostActivity::Call => (Kind::Call, "The host's call."),
            HostActivity::Allocation => (Kind::Allocation, "The host's call."),
            HostActivity::Staging => (Kind::Work, "The host stages one piece of it."),
            HostActivity::Work => (Kind::Work, "The host's own work."),
        };
        let after = match self.wait_before(span).and_then(|wait| wait.woken_by) {
            Some(Waker::Operation(index)) => {
                format!(" Waited for {}.", self.named(&self.timeline.spans[index]))
            }
            Some(_) => " Waited for another thread.".into(),
            None => String::new(),
        };
        let words = match span.site {
            Some(site) => self.words_of(site),
            None => self.lanes.texts.label("final sync"),
        };
        let detail = self.lanes.texts.add(format!("{what}{after}"));
        let bar = Bar::new([span.start.micros(), span.end.micros()], kind, words, detail);
        let bar = self.lanes.add(Bar { site: span.site.map(Site::index), ..bar });
        self.host_bars.push(Some(bar));
        self.rows.entry(RowKey::Thread(span.thread)).or_default().push(bar);
    }

    fn add_loads(&mut self) {
        for link in &self.timeline.links {
            let words = self.lanes.texts.label(&link.name);
            let bars = link.stretches().map(|(start, end, height)| {
                let detail =
                    self.lanes.texts.add(format!("{:.0}% of {}.", height * 100.0, link.bandwidth));
                let bar = Bar::new([start.micros(), end.micros()], Kind::Load, words, detail);
                self.lanes.add(Bar { height, ..bar })
            });
            let bars: Vec<usize> = bars.collect();
            if !bars.is_empty() {
                self.rows.entry(RowKey::Link(link.name.clone())).or_default().extend(bars);
            }
        }
    }

    fn add_skips(&mut self) {
        self.lanes.skipped = (self.timeline.outcome.total - self.timeline.end()).micros();
        for skip in self.timeline.skips.all() {
            let words = self.lanes.texts.label(skip.to_string());
            let detail = self.lanes.texts.add("They follow here, and are not drawn.");
            let time = [skip.stretch.start.micros(), skip.stretch.end.micros()];
            let bar = self.lanes.add(Bar::new(time, Kind::Steady, words, detail));
            self.rows.entry(RowKey::Steady).or_default().push(bar);
        }
    }

    fn link_causes(&mut self, operations: &[Vec<usize>]) {
        let Timeline { spans, host, .. } = self.timeline;
        for pieces in operations {
            let first = &spans[pieces[0]];
            self.lanes.bars[self.device_bars[pieces[0]]].cause = match first.waited {
                Some(wait) => Some(self.device_bars[wait.span]),
                None => self.last_host_bar(first.issued_by),
            };
        }
        for (index, span) in host.iter().enumerate() {
            let Some(bar) = self.host_bars[index] else { continue };
            self.lanes.bars[bar].cause = match self.wait_before(span).and_then(|wait| wait.woken_by)
            {
                Some(Waker::Operation(waker)) => Some(self.device_bars[waker]),
                Some(Waker::Host(waker)) => self.last_host_bar(Some(waker)),
                None => self.last_host_bar(span.previous),
            };
        }
    }

    /// The bars of a collective are hollow until its data moves, and lead to that of the last to arrive.
    fn show_waiting(&mut self, meeting: &Meeting) {
        let spans = &self.timeline.spans;
        let Some(last) = meeting.last_to_arrive(self.timeline) else {
            return;
        };
        let is_last_absent = meeting.began > spans[last].start;
        let awaited = if is_last_absent {
            "absent ranks".into()
        } else {
            self.schedule.name_of_gpu(spans[last].device)
        };
        for &index in meeting.spans.iter().filter(|&&index| spans[index].start < meeting.began) {
            let (waiting, moving) =
                (meeting.began - spans[index].start, spans[index].end - meeting.began);
            let detail = self.lanes.texts.add(format!(
                "It waits {waiting} for {awaited}, and then moves data for {moving}."
            ));
            let bar = &mut self.lanes.bars[self.device_bars[index]];
            (bar.detail, bar.pieces) = (detail, vec![[meeting.began.micros(), bar.time[1]]]);
            if index != last {
                bar.cause = Some(self.device_bars[last]);
            }
        }
    }

    fn wait_before(&self, span: &HostSpan) -> Option<&HostSpan> {
        Some(&self.timeline.host[span.previous?])
            .filter(|before| before.activity == HostActivity::Blocked)
    }

    /// That of a host span, or of the last before it that has one.
    fn last_host_bar(&self, span: Option<usize>) -> Option<usize> {
        let earlier = std::iter::successors(span, |&index| self.timeline.host[index].previous);
        earlier.filter_map(|index| self.host_bars[index]).next()
    }

    fn mark(&mut self, path: &CriticalPath) {
        for step in &path.steps {
            let on_device = step.span.map(|index| self.device_bars[index]);
            let on_host = step.host_span.and_then(|index| self.host_bars[index]);
            on_device
                .into_iter()
                .chain(on_host)
                .for_each(|bar| self.lanes.bars[bar].is_marked = true);
        }
    }

    fn finish(mut self) -> Lanes {
        let has_one_gpu = self.timeline.spans.iter().all(|span| span.device == 0);
        let mut rows = Vec::from_iter(self.rows);
        rows.sort_by_key(|(key, _)| key.section(self.schedule));
        for (key, bars) in rows {
            let name = key.name(self.schedule, self.shown);
            let short_name = name.strip_prefix("GPU 0 ").unwrap_or(&name);
            self.lanes.add_row(if has_one_gpu { short_name } else { &name }.into(), bars);
        }
        self.lanes
    }

    fn named(&self, span: &Span) -> String {
        format!("{} on stream {}", self.ops[span.site.index()], (self.shown)(span.stream))
    }

    fn waited_for(&self, span: &Span) -> String {
        let Some(wait) = span.waited else { return "Waited for the host to issue it.".into() };
        let why = match wait.reason {
            Reason::Stream => "came before it",
            Reason::Event => "an event tied it to",
            Reason::DefaultStream => "the default stream tied it to",
            Reason::DelayedSignal => "held back the signal of the kernels before",
            Reason::Queue => "was ahead in its hardware queue",
            Reason::Engine if span.unit == Unit::Callbacks => "held the thread for callbacks",
            Reason::Engine => "held the copy engine",
            Reason::Sms => "filled the SMs",
            Reason::Slot => "held a kernel slot",
        };
        format!("Waited for {}, which {why}.", self.named(&self.timeline.spans[wait.span]))
    }
}
