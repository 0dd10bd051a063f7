//! Lists the built-in profiles, and the parameters of a profile.

use lanecast_library::{
    FileKind,
    embedding::schemas,
    model::{Profile, SourceKind},
    schema,
};

use super::markdown::*;

/// What a user knows from a data sheet or from the machine's set-up. The page only names the other
/// parameters, which calibration finds, and leaves their meanings to the schema.
const FOR_USERS: &str = "gpu.model gpu.count gpu.sms gpu.memory gpu.memory_bandwidth gpu.clock_mhz \
    gpu.plain_per_sm gpu.tensor_per_sm gpu.cache gpu.watts gpu.nvlink host.memory host.copy host.kernel \
    queues.count copy.engines staging.threads kernel.slots allocation.pool_keeps link.generation \
    link.lanes link.bandwidth link.direct_pageable link.peer link.peer_access link.far_memory \
    link.far_h2d link.far_d2h";

pub fn reference() -> String {
    heading(2, "Built-in profiles") + &built_in() + &parameters() + &uncertainty()
}

fn built_in() -> String {
    let sources = [
        (SourceKind::Measured, "Measured"),
        (SourceKind::Published, "Fitted to figures that others published"),
        (SourceKind::Estimated, "Estimated from data sheets"),
    ];
    let line = |(kind, title)| {
        let is_of_kind = |name: &&str| Profile::built_in(name).unwrap().source.kind == kind;
        paragraph(&format!("{title}: {}.", names(Profile::built_in_names().filter(is_of_kind))))
    };
    sources.map(line).concat()
}

fn parameters() -> String {
    let profile = schema(FileKind::Profile);
    let mut page = String::new();
    for (section, field) in fields(&profile).filter(|(name, _)| *name != "source") {
        let all = Vec::from_iter(fields(type_of(field, &profile["$defs"])));
        if all.is_empty() {
            continue;
        }
        let (described, named): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|(name, _)| is_for_users(&format!("{section}.{name}")));
        let entry =
            |(name, field): (&str, _)| (name.to_owned(), first_sentence(&description(field)));
        page += &heading(2, section);
        page += &paragraph(&description(field));
        page += &glossary(described.into_iter().map(entry));
        if !named.is_empty() {
            page += &paragraph(&format!(
                "Finer parameters: {}.",
                names(named.iter().map(|(name, _)| *name))
            ));
        }
    }
    page
}

fn uncertainty() -> String {
    let introduction = "How far each of these sources of error can be trusted, where 0.01 is about 1%. The intervals follow from them.";
    heading(2, "uncertainty")
        + &paragraph(introduction)
        + &glossary(keywords(&schemas()["parts"]["ErrorSource"]))
}

fn is_for_users(key: &str) -> bool {
    FOR_USERS.split_whitespace().any(|known| known == key) || key.starts_with("shared.")
}
