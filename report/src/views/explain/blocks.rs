//! Sets the ways to move a program's blocks side by side.

use lanecast_advisor::{BestWay, BlockMove, Blocks, Way, WayTime};
use lanecast_model::Direction;

use crate::{
    Content, Reach, Report,
    table::{Cell, Table, cells},
};

impl Report {
    pub(super) fn show_blocks(&mut self, Blocks { program, moves }: &Blocks) {
        let row = |what: String, times: &[WayTime], now: Option<Way>| {
            let cell = |way| match times.iter().find(|timed| timed.way == way) {
                Some(timed) if now == Some(way) => {
                    Cell::number(format!("(now) {}", timed.time), timed.time.micros())
                }
                Some(timed) => timed.time.into(),
                None => Cell::missing(),
            };
            Vec::from_iter([what.into()].into_iter().chain(Way::ALL.map(cell)))
        };
        let alone = moves.iter().map(|one| {
            let what = format!("{} of {}, {}, alone", one.count, one.block_bytes, kind_of(one));
            row(what, &one.alone, Some(one.way))
        });
        let rows = alone.chain([row("the whole program".into(), program, None)]);
        let table = Table::new(["blocks"].into_iter().chain(Way::ALL.map(in_words)), rows);
        self.section(Reach::Brief, "Ways to move the blocks", Content::Table(table));

        let by_size = moves.iter().flat_map(|one| {
            let row = |&BestWay { from_bytes, way }: &BestWay| {
                let blocks = format!("{}, {}", one.count, kind_of(one));
                cells![blocks, from_bytes, in_words(way), way.rewrite().to_string()]
            };
            one.best_by_size.iter().map(row)
        });
        let table =
            Table::new(["blocks", "from a size of", "the quickest is", "--rewrite"], by_size);
        self.section(
            Reach::FullText,
            "The quickest way for other sizes, alone",
            Content::Table(table),
        );
    }
}

fn kind_of(one: &BlockMove) -> String {
    let way = if one.direction == Direction::HostToDevice { "from" } else { "to" };
    format!("{way} {} memory", one.memory)
}

fn in_words(way: Way) -> &'static str {
    match way {
        Way::Calls => "one call each",
        Way::Batch => "one batched call",
        Way::Kernel => "one kernel",
    }
}
