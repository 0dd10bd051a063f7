//! Reads what PyTorch says of its collectives: on their kernels since version 2.3, and before that on the
//! operators that launch them.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;

use super::{
    event::{Arguments, Event},
    field::Field,
    operators::{Launches, Operator},
};
use crate::recording::{Activity, Group, Membership, Recording, Told};

/// The ranges that PyTorch puts around NCCL's calls begin with this.
const AROUND_NCCL: &str = "nccl:";
/// The bytes of an element, by the start of its type's name without a namespace. The first match counts.
#[rustfmt::skip]
const ELEMENTS: [(u64, &[&str]); 4] = [
    (1, &["float8", "byte", "char", "bool", "signed char", "unsigned char"]),
    (2, &["half", "bfloat16", "short"]),
    (8, &["double", "long"]),
    (4, &["float", "int"]),
];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 't")]
pub(super) struct DistributedInfo<'t> {
    rank: Field<'t>,
    world_size: Field<'t>,
}

impl DistributedInfo<'_> {
    pub(super) fn tell(&self, membership: &mut Membership) {
        (membership.rank, membership.job_size) = (self.rank.small(), self.world_size.small());
    }
}

#[derive(Default)]
pub(super) struct Collectives {
    operators: Vec<Operator<Told>>,
    /// By their name, size and ranks as the file spells them.
    groups: HashMap<String, Arc<Group>>,
}

impl Collectives {
    /// `recording` has just taken `event`, and had `before` collectives until then.
    pub(super) fn add(&mut self, event: &Event, recording: &mut Recording, before: usize) {
        let arguments = event.arguments();
        let is_kernel = recording.collectives.len() > before;
        let name = arguments.collective.text();
        let Some(name) = name.as_deref().or_else(|| event.name.strip_prefix(AROUND_NCCL)) else {
            return;
        };
        let name = recording.names.add(name);
        let kind = recording.names.meanings(name).exchange();
        let told = Told { kind, group: self.group(arguments), ..sizes(arguments) };
        if is_kernel {
            recording.collectives[before] = told.or(&recording.collectives[before]);
        } else {
            self.operators.push(Operator::of(event, told));
        }
    }

    /// Gives each kernel what the operators around its launch add. The recording must be in order.
    pub(super) fn finish(self, recording: &mut Recording) {
        let launch = |work: &Activity| {
            let index = work.collective()?;
            Some((&recording.calls[recording.call_of(work)?], index))
        };
        let launches = Launches::of(recording.activities.iter().filter_map(launch));
        // The outer one says more, so it has the last word.
        for (told, kernels) in launches.by_operator(self.operators) {
            for &index in kernels {
                let own = &mut recording.collectives[index];
                // An all-to-all runs as NCCL's kernel for sends.
                *own = Told { kind: told.kind.or(own.kind), ..own.clone().or(&told) };
            }
        }
    }

    fn group(&mut self, arguments: &Arguments) -> Option<Arc<Group>> {
        let &Arguments { group_name: name, group_size: size, group_ranks: ranks, .. } = arguments;
        let spelling = [name, size, ranks].map(Field::spelling).concat();
        let read = || {
            let listed = ranks.spelling().split(|c: char| !c.is_ascii_digit());
            let ranks = listed.filter_map(|rank| rank.parse().ok()).collect();
            let name = name.spelling().trim_matches('"').into();
            Group { name, size: size.small().filter(|&size| size > 0), ranks }.into()
        };
        (!spelling.is_empty()).then(|| self.groups.entry(spelling).or_insert_with(read).clone())
    }
}

fn sizes(arguments: &Arguments) -> Told {
    let bytes =
        |elements: Option<u64>, element: Field| elements?.checked_mul(element_bytes(element)?);
    let of_first_input = || {
        let sides = arguments.input_dims.items().first()?.list()?;
        let elements = sides.iter().try_fold(1_u64, |all, side| all.checked_mul(side.number()?));
        bytes(elements, *arguments.input_types.items().first()?)
    };
    Told {
        input: bytes(arguments.elements_in.number(), arguments.dtype).or_else(of_first_input),
        output: bytes(arguments.elements_out.number(), arguments.dtype),
        ..Told::default()
    }
}

fn element_bytes(element: Field) -> Option<u64> {
    let name = element.text()?.rsplit("::").next()?.to_ascii_lowercase();
    let is_it = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    ELEMENTS.iter().find(|(_, starts)| is_it(starts)).map(|&(bytes, _)| bytes)
}
