//! Finds the GPUs whose collectives meet.
//!
//! Those that name one `group` do. Without a name, the GPUs that have collectives of `gpus` members are taken
//! in order, that many at a time. A collective with neither meets nobody.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use index_vec::IndexVec;

use super::{GroupId, Program, Step};
use crate::{Collective, Error, Site, schedule::DeviceOp};

/// What the collectives of one group have in common.
type Key<'s> = (Option<&'s str>, Option<u32>);

/// One GPU's place in a group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Seat {
    pub(crate) group: GroupId,
    pub(crate) index: usize,
}

#[derive(Default)]
pub(crate) struct Groups<'s> {
    /// The GPUs of each, in order.
    pub(crate) members: IndexVec<GroupId, Vec<u32>>,
    seats: HashMap<(Key<'s>, u32), Seat>,
}

impl<'s> Groups<'s> {
    pub(crate) fn of(program: &Program<'s>) -> Result<Self, Error> {
        let mut users: BTreeMap<Key, (Site, BTreeSet<u32>)> = BTreeMap::new();
        for call in &program.calls {
            if let Step::Issue { lane, work: DeviceOp::Collective(collective) } = call.step {
                let (_, gpus) =
                    users.entry(key(collective)).or_insert((call.site, BTreeSet::new()));
                gpus.insert(program.lanes[lane].stream.device);
            }
        }
        let mut groups = Self::default();
        for (key, (site, gpus)) in users {
            let size = match key {
                (Some(name), Some(size)) if gpus.len() > size as usize => {
                    let count = gpus.len();
                    let mistake =
                        format!("{count} GPUs name the group `{name}`, and `gpus` is {size}");
                    return Err(program.error(site, mistake));
                }
                (Some(_), _) => gpus.len(),
                (None, size) => size.unwrap_or(1) as usize,
            };
            Vec::from_iter(gpus).chunks(size).for_each(|members| groups.add(key, members));
        }
        Ok(groups)
    }

    /// `collective` is one of the program's, on `gpu`.
    pub(crate) fn seat(&self, collective: &'s Collective, gpu: u32) -> Seat {
        self.seats[&(key(collective), gpu)]
    }

    fn add(&mut self, key: Key<'s>, members: &[u32]) {
        let group = self.members.push(members.into());
        let seats =
            members.iter().enumerate().map(|(index, &gpu)| ((key, gpu), Seat { group, index }));
        self.seats.extend(seats);
    }
}

fn key(collective: &Collective) -> Key<'_> {
    (collective.group.as_deref(), collective.gpus)
}
