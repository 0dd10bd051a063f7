//! Holds on to what a script or a file from a release can rely on.
//!
//! Each record was taken from that release's own binary. Never edit one; add one for each release.
#![cfg(unix)]

use std::collections::BTreeSet;

use crate::common::*;
use serde_json::Value;

/// Each entry of one part of the releases' records.
fn released(part: &str) -> impl Iterator<Item = (String, Value)> {
    let records = ["0.1.0", "2c8c116", "2027-01"]
        .map(|name| file(&format!("cli/tests/fixtures/interface-{name}.json")));
    records
        .into_iter()
        .flat_map(move |record| record[part].as_object().cloned().unwrap_or_default())
}

fn assert_all_kept(released: &Value, present: &BTreeSet<String>, line: &str) {
    let released = list(released).iter().map(|item| item.as_str().unwrap());
    let lost: Vec<&str> = released.filter(|item| !present.contains(*item)).collect();
    assert!(lost.is_empty(), "`{line}` lost {lost:?}");
}

/// Each as `-p, --profile VALUE` or `--json`.
fn options(help: &str) -> BTreeSet<String> {
    let option = |line: &str| {
        let usage = line.trim_start().split("  ").next()?;
        let usage =
            usage.split_once(" <").map_or(usage.into(), |(name, _)| format!("{name} VALUE"));
        usage.starts_with('-').then_some(usage)
    };
    help.lines().filter_map(option).collect()
}

/// Each as `.findings[].kind: string`.
fn fields(value: &Value, path: &str) -> BTreeSet<String> {
    let kind = match value {
        Value::Object(object) => {
            return object
                .iter()
                .flat_map(|(key, inner)| fields(inner, &format!("{path}.{key}")))
                .collect();
        }
        Value::Array(items) => {
            return items.iter().flat_map(|item| fields(item, &format!("{path}[]"))).collect();
        }
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    [format!("{path}: {kind}")].into()
}

#[test]
fn every_released_command_keeps_its_options() {
    for (command, released) in released("options") {
        assert_all_kept(&released, &options(&text(&format!("{command} -h"), "")), &command);
    }
}

#[test]
fn every_released_json_field_keeps_its_name_and_type() {
    for (line, released) in released("answers") {
        assert_all_kept(&released, &fields(&json(&line), ""), &line);
    }
}

#[test]
fn the_files_that_a_release_saved_keep_the_predictions_that_it_made() {
    for (line, prediction) in released("predictions") {
        let answer = json(&line);
        let now = answer.pointer(prediction[0].as_str().unwrap()).unwrap();
        assert_near(number(now), number(&prediction[1]), 0.1);
    }
}
