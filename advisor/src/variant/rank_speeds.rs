//! One rank of a job can be given a speed of its own, as by `rank.3.host.speed`.

use std::collections::BTreeMap;

use lanecast_model::{Error, Op, Schedule, list_of_ranks};

const PREFIX: &str = "rank.";

/// By rank, the speeds of its host's own work and of its kernels.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct RankSpeeds(BTreeMap<u32, Speeds>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Speeds {
    pub(super) host: f64,
    pub(super) kernel: f64,
}

impl RankSpeeds {
    /// The rank that `key` begins with, and the rest of it.
    pub(super) fn split(key: &str) -> Option<(u32, &str)> {
        let (rank, rest) = key.strip_prefix(PREFIX)?.split_once('.')?;
        Some((rank.parse().ok()?, rest))
    }

    pub(super) fn of(&mut self, rank: u32) -> &mut Speeds {
        self.0.entry(rank).or_insert(Speeds { host: 1.0, kernel: 1.0 })
    }

    /// `schedule` is None for work that has no ranks.
    pub(super) fn check(&self, schedule: Option<&Schedule>) -> Result<(), Error> {
        let known = Vec::from_iter(
            schedule.iter().flat_map(|schedule| &schedule.ranks).map(|rank| rank.rank),
        );
        let Some(unknown) = self.0.keys().find(|rank| !known.contains(rank)) else { return Ok(()) };
        let has = if known.is_empty() {
            "no ranks".into()
        } else {
            format!("only {}", list_of_ranks(&known))
        };
        Err(Error::new(format!("the program has {has}")).at(format!("{PREFIX}{unknown}")))
    }

    /// Gives `change` each operation of those ranks that have speeds.
    pub(super) fn apply(&self, schedule: &mut Schedule, change: fn(&mut Op, Speeds)) {
        fn visit(ops: &mut [Op], change: &impl Fn(&mut Op)) {
            for op in ops {
                change(op);
                visit(op.body_mut(), change);
            }
        }
        let threads = 0..=schedule.threads.len();
        let speeds = Vec::from_iter(
            threads.map(|thread| self.0.get(&schedule.rank_of_thread(thread)?.rank)),
        );
        for (ops, speeds) in schedule.thread_ops_mut().zip(speeds) {
            if let Some(&speeds) = speeds {
                visit(ops, &|op| change(op, speeds));
            }
        }
    }
}
