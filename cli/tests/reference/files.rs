//! Lists the fields of schedules, pipelines and layer files.

use lanecast_library::{FileKind, schema};
use serde_json::Value;

use super::markdown::*;

/// Only lanecast writes these, so the page names them and leaves their meanings to the schema.
const WRITTEN_BY_LANECAST: [&str; 14] = [
    "recorded_machine",
    "recorded_profile",
    "uncertainty",
    "reader",
    "waiting",
    "across_hosts",
    "job",
    "inputs",
    "outputs",
    "reduced",
    "work",
    "traced",
    "staging_threads",
    "setup_time",
];

pub fn reference() -> String {
    let [schedule, pipeline, layers] =
        [FileKind::Schedule, FileKind::Pipeline, FileKind::Layers].map(schema);
    let parts = &schedule["$defs"];
    [
        heading(2, "Schedule"),
        record(&schedule, parts, &[]),
        heading(3, "Kinds of operation"),
        glossary(keywords(&parts["Kind"])),
        heading(3, "Fields of an operation"),
        record(&parts["Op"], parts, &["op"]),
        heading(2, "Pipeline"),
        of_pipeline(&pipeline),
        heading(2, "Layer file"),
        record(&layers, &Value::Null, &["recorded_machine"]),
        heading(3, "Fields of a layer"),
        record(&layers["$defs"]["Layer"], &Value::Null, &[]),
    ]
    .concat()
}

/// Most of its fields are options too, and are described as those.
fn of_pipeline(pipeline: &Value) -> String {
    let definition = lanecast::definition();
    let tune = definition.find_subcommand("tune").unwrap();
    let is_option = |name: &&str| tune.get_arguments().any(|option| option.get_id() == name);
    let options = Vec::from_iter(fields(pipeline).map(|(name, _)| name).filter(is_option));
    let same = format!(
        "These fields mean what [the options](commands.md#pipeline) do: {}.",
        names(options.clone())
    );
    paragraph(&same) + &record(pipeline, &pipeline["$defs"], &options)
}

fn record(schema: &Value, definitions: &Value, left_out: &[&str]) -> String {
    let shown = fields(schema).filter(|(name, _)| !left_out.contains(name));
    let (written, own): (Vec<_>, Vec<_>) =
        shown.partition(|(name, _)| WRITTEN_BY_LANECAST.contains(name));
    let entry = |(name, field): (&str, &Value)| {
        (name.to_owned(), description(field) + &contents(type_of(field, definitions)))
    };
    let mut text = glossary(own.into_iter().map(entry));
    if !written.is_empty() {
        text += &paragraph(&format!(
            "lanecast also writes {}.",
            names(written.iter().map(|(name, _)| *name))
        ));
    }
    text
}

/// The keywords that a type takes, or its fields. Operations have a section of their own.
fn contents(schema: &Value) -> String {
    let (keywords, fields) =
        (keywords(schema), Vec::from_iter(fields(schema).map(|(name, _)| name)));
    if !keywords.is_empty() {
        format!(" One of {}.", names(keywords.iter().map(|(word, _)| &**word)))
    } else if fields.is_empty() || fields.contains(&"op") {
        String::new()
    } else {
        format!(" Fields: {}.", names(fields))
    }
}
