//! Writes a timeline in the Chrome trace event format, which Perfetto opens.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    ops::Range,
};

use lanecast_model::{
    HostActivity, Reason, Schedule, Time, Timeline, Unit, ops_by_site, shown_streams,
};
use serde_json::{Value, json};

const HOST: u32 = 1;
const LINKS: u32 = 2;
const FIRST_GPU: u32 = 3;

/// A process and a thread, in the format's terms.
type Track = (u32, usize);

/// Writes `timeline`, which is a run of `schedule`.
///
/// There are tracks for host threads, streams and engines, arrows from each call to its operation
/// and from whatever another stream's operation held up, and counters for the links.
pub fn write_perfetto(schedule: &Schedule, timeline: &Timeline, out: impl Write) -> io::Result<()> {
    let (ops, shown) = (ops_by_site(schedule), shown_streams(schedule));
    let label = |site: usize| ops.get(site).map(ToString::to_string).unwrap_or_default();
    let mut writer = Writer { out, events: 0, rows: BTreeMap::new(), tracks: 0 };
    writer.out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;

    let mut host_tracks = Vec::new();
    for span in &timeline.host {
        let track = writer.track(HOST, format!("thread {}", span.thread), span.start, span.end)?;
        let name = span.site.map_or("final sync".into(), |site| label(site.index()));
        let name =
            if span.activity == HostActivity::Blocked { format!("blocked: {name}") } else { name };
        writer.slice(track, &name, span.activity, span.start, span.end, json!({}))?;
        host_tracks.push(track);
    }
    let mut skips = Vec::from_iter(timeline.skips.all());
    skips.sort_by_key(|skip| skip.stretch.start);
    for skip in skips {
        let Range { start, end } = skip.stretch;
        let track = writer.track(HOST, "steady stretch".into(), start, end)?;
        writer.slice(track, &skip.to_string(), "skipped", start, end, json!({}))?;
    }
    let mut by_start: Vec<usize> = (0..timeline.spans.len()).collect();
    by_start.sort_by_key(|&index| timeline.spans[index].start);
    let mut stream_tracks = vec![(0, 0); by_start.len()];
    for index in by_start {
        let span = &timeline.spans[index];
        let waited_for = span.waited.map_or("the host".into(), |wait| {
            format!("{} ({})", label(timeline.spans[wait.span].site.index()), wait.reason)
        });
        let details = json!({ "bytes": span.bytes.get(), "issued_us": span.issued.micros(), "waited_for": waited_for });
        for (category, row) in [
            ("engine", span.unit.to_string()),
            ("stream", format!("stream {}", shown(span.stream))),
        ] {
            let is_on_host = category == "engine" && span.unit == Unit::Callbacks;
            let process = if is_on_host { HOST } else { FIRST_GPU + span.device };
            stream_tracks[index] = writer.track(process, row, span.start, span.end)?;
            writer.slice(
                stream_tracks[index],
                &label(span.site.index()),
                category,
                span.start,
                span.end,
                details.clone(),
            )?;
        }
    }
    for (span, &track) in timeline.spans.iter().zip(&stream_tracks) {
        if let Some(call) = span.issued_by {
            writer.arrow(
                "issue",
                (host_tracks[call], timeline.host[call].start),
                (track, span.start),
            )?;
        }
        if let Some(wait) = span.waited.filter(|wait| {
            wait.reason != Reason::Stream && timeline.spans[wait.span].start <= span.start
        }) {
            writer.arrow(
                "dependency",
                (stream_tracks[wait.span], timeline.spans[wait.span].start),
                (track, span.start),
            )?;
        }
    }
    writer.name_process(LINKS)?;
    for link in &timeline.links {
        for &(time, share) in [(Time::ZERO, 0.0)].iter().chain(&link.steps) {
            let rate = share * link.bandwidth.bytes_per_second() / 1e9;
            writer.event(json!({ "ph": "C", "pid": LINKS, "tid": 0, "name": link.name, "ts": time.micros(), "args": { "GB/s": rate } }))?;
        }
    }
    writer.out.write_all(b"\n]}\n")
}

struct Writer<W> {
    out: W,
    events: u64,
    /// By process and name: the tracks of that row, each with the end of its last slice.
    rows: BTreeMap<(u32, String), Vec<(usize, Time)>>,
    tracks: usize,
}

impl<W: Write> Writer<W> {
    /// A track of `row` that is free from `start` on. Slices on one track must not overlap, so
    /// kernels that run side by side get tracks of their own.
    fn track(&mut self, process: u32, row: String, start: Time, end: Time) -> io::Result<Track> {
        let first_row = self.rows.range((process, String::new())..).next();
        if first_row.is_none_or(|(&(known, _), _)| known != process) {
            self.name_process(process)?;
        }
        let tracks = self.rows.entry((process, row.clone())).or_default();
        if let Some((track, free_at)) = tracks.iter_mut().find(|(_, free_at)| *free_at <= start) {
            *free_at = end;
            return Ok((process, *track));
        }
        self.tracks += 1;
        tracks.push((self.tracks, end));
        self.event(json!({ "ph": "M", "pid": process, "tid": self.tracks, "name": "thread_name", "args": { "name": row } }))?;
        Ok((process, self.tracks))
    }

    fn name_process(&mut self, process: u32) -> io::Result<()> {
        let name = match process {
            HOST => "Host".into(),
            LINKS => "Links".into(),
            gpu => format!("GPU {}", gpu - FIRST_GPU),
        };
        self.event(json!({ "ph": "M", "pid": process, "tid": 0, "name": "process_name", "args": { "name": name } }))
    }

    fn slice(
        &mut self,
        (pid, tid): Track,
        name: &str,
        category: impl ToString,
        start: Time,
        end: Time,
        details: Value,
    ) -> io::Result<()> {
        let ts = whole_nanos(start) / 1e3;
        let dur = (whole_nanos(end) - whole_nanos(start)) / 1e3;
        self.event(json!({ "ph": "X", "pid": pid, "tid": tid, "cat": category.to_string(), "name": name, "ts": ts, "dur": dur, "args": details }))
    }

    /// An arrow between the slices that start at these times.
    fn arrow(&mut self, name: &str, from: (Track, Time), to: (Track, Time)) -> io::Result<()> {
        let id = self.events;
        for (phase, ((pid, tid), time)) in [("s", from), ("f", to)] {
            let ts = whole_nanos(time) / 1e3;
            self.event(json!({ "ph": phase, "bp": "e", "id": id, "pid": pid, "tid": tid, "cat": name, "name": name, "ts": ts }))?;
        }
        Ok(())
    }

    fn event(&mut self, event: Value) -> io::Result<()> {
        self.out.write_all(if self.events == 0 { b"\n" } else { b",\n" })?;
        self.events += 1;
        Ok(serde_json::to_writer(&mut self.out, &event)?)
    }
}

/// Perfetto keeps nanoseconds. Rounding both ends first keeps neighbours from overlapping.
fn whole_nanos(time: Time) -> f64 {
    (time.picos() / 1000) as f64
}
