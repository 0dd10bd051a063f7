//! Holds one run as rows of operations, ready to draw. Times are in microseconds.

mod compared;
mod rows;
mod simulated;
mod totals;

use std::collections::HashMap;

use lanecast_model::{DeviceOp, Op, Purpose};
use serde::{Serialize, Serializer};
pub(crate) use totals::Total;

/// What a bar stands for. `script/kinds.js` knows these by their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Input,
    Kernel,
    Output,
    Device,
    Call,
    Work,
    Load,
    Allocation,
    Callback,
    Unexplained,
    /// A stretch that stands for skipped turns.
    Steady,
    Collective,
    /// The part of a collective's bar before its data moves. No bar is of this kind.
    Waiting,
}

/// An operation, a stretch of a host thread, or a level of a link's load.
pub(crate) struct Bar {
    pub(crate) time: [f64; 2],
    /// The parts of that time in which a staged copy or a collective moves data. Any other bar has none.
    pieces: Vec<[f64; 2]>,
    pub(crate) kind: Kind,
    /// The share of the row's height that it fills.
    pub(crate) height: f64,
    words: Words,
    detail: Text,
    /// The bar that it waited for.
    cause: Option<usize>,
    /// Its operation's position in the schedule, by which a finding names it.
    site: Option<usize>,
    is_marked: bool,
}

/// An index into [`Texts`].
#[derive(Clone, Copy, Default, Serialize)]
struct Text(usize);

#[derive(Clone, Copy, Default)]
struct Words {
    label: Text,
    /// A kernel's whole name, where the label shortens it.
    name: Text,
    origin: Text,
}

/// Holds each text once. The first is empty.
#[derive(Serialize)]
#[serde(transparent)]
struct Texts {
    all: Vec<String>,
    #[serde(skip)]
    known: HashMap<String, Text>,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub(crate) name: String,
    /// Indices of its bars, in order of their starts.
    bars: Vec<usize>,
}

#[derive(Serialize)]
pub(crate) struct Lanes {
    /// A page shows the runs with one key together.
    pub(crate) key: String,
    pub(crate) title: String,
    /// What a reader must know before looking at it.
    pub(crate) caption: String,
    pub(crate) total: f64,
    /// What the turns take that the picture leaves out.
    pub(crate) skipped: f64,
    pub(crate) rows: Vec<Row>,
    /// What it means that a bar is marked.
    pub(crate) marked: &'static str,
    /// Whether the marked bars are so few that a page starts with them found.
    finds_marked: bool,
    bars: Vec<Bar>,
    texts: Texts,
    /// By site. The tables and a page's search both add these up, and so agree.
    pub(crate) totals: Vec<Total>,
}

impl Lanes {
    fn new(total: f64, marked: &'static str) -> Self {
        let texts = Texts { all: vec![String::new()], known: [(String::new(), Text(0))].into() };
        let (key, title, caption) = Default::default();
        Self {
            key,
            title,
            caption,
            total,
            skipped: 0.0,
            rows: Vec::new(),
            marked,
            finds_marked: false,
            bars: Vec::new(),
            texts,
            totals: Vec::new(),
        }
    }

    pub(crate) fn called(self, key: impl Into<String>, title: String) -> Self {
        Self { key: key.into(), title, ..self }
    }

    pub(crate) fn bars_of<'l>(&'l self, row: &'l Row) -> impl Iterator<Item = &'l Bar> {
        row.bars.iter().map(|&index| &self.bars[index])
    }

    fn add(&mut self, bar: Bar) -> usize {
        self.bars.push(bar);
        self.bars.len() - 1
    }

    fn add_row(&mut self, name: String, mut bars: Vec<usize>) {
        bars.sort_by(|&a, &b| self.bars[a].time[0].total_cmp(&self.bars[b].time[0]));
        self.rows.push(Row { name, bars });
    }
}

impl Bar {
    fn new(time: [f64; 2], kind: Kind, words: Words, detail: Text) -> Self {
        let (pieces, cause, site, is_marked) = Default::default();
        Self { time, pieces, kind, height: 1.0, words, detail, cause, site, is_marked }
    }

    /// When it is at work, or waits for its peers.
    pub(crate) fn stretches(&self) -> impl Iterator<Item = (Kind, [f64; 2])> {
        let at_work =
            if self.pieces.is_empty() { std::slice::from_ref(&self.time) } else { &self.pieces };
        let waiting =
            (self.kind == Kind::Collective).then(|| (Kind::Waiting, [self.time[0], at_work[0][0]]));
        at_work.iter().map(|&time| (self.kind, time)).chain(waiting)
    }
}

/// As a list, which keeps a page with 100,000 operations small. What is missing is -1.
impl Serialize for Bar {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let rounded = |value: f64| (value * 1e3).round() / 1e3;
        let index = |index: Option<usize>| index.map_or(-1, |index| index as i64);
        let Self { time: [start, end], words: Words { label, name, origin }, detail, .. } = *self;
        let pieces: Vec<_> = self.pieces.iter().map(|piece| piece.map(rounded)).collect();
        let (kind, height, marked) =
            (self.kind as u8, rounded(self.height), u8::from(self.is_marked));
        let (start, end, cause, site) =
            (rounded(start), rounded(end), index(self.cause), index(self.site));
        (start, end, kind, height, label, name, origin, detail, cause, site, marked, pieces)
            .serialize(out)
    }
}

impl Texts {
    fn add(&mut self, text: impl Into<String>) -> Text {
        *self.known.entry(text.into()).or_insert_with_key(|text| {
            self.all.push(text.clone());
            Text(self.all.len() - 1)
        })
    }

    fn label(&mut self, label: impl Into<String>) -> Words {
        Words { label: self.add(label), ..Words::default() }
    }

    fn describe(&mut self, op: &Op) -> Words {
        let label = op.to_string();
        let name = op.work().and_then(DeviceOp::name).filter(|&name| name != label);
        Words {
            name: self.add(name.unwrap_or_default()),
            origin: self.add(op.origin.as_ref().map(ToString::to_string).unwrap_or_default()),
            label: self.add(label),
        }
    }
}

impl Kind {
    fn of(op: &Op) -> Self {
        match op.work().map(DeviceOp::purpose) {
            Some(Purpose::Input) => Self::Input,
            Some(Purpose::Output) => Self::Output,
            Some(Purpose::Compute) if op.is_collective() => Self::Collective,
            Some(Purpose::Compute) => Self::Kernel,
            Some(Purpose::HostFunction) => Self::Callback,
            Some(Purpose::Unknown) => Self::Unexplained,
            Some(Purpose::DeviceMemory) | None => Self::Device,
        }
    }
}
