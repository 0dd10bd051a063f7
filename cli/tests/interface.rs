//! What a script that was written for a release can rely on.
//!
//! The fixture was taken from that release's own binary. Never edit it; add one for each release.
#![cfg(unix)]

use std::collections::BTreeSet;

use crate::common::*;
use serde_json::Value;

const RELEASE: &str = "cli/tests/fixtures/interface-0.1.0.json";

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
    for (command, released) in file(RELEASE)["options"].as_object().unwrap() {
        assert_all_kept(released, &options(&text(&format!("{command} -h"), "")), command);
    }
}

#[test]
fn every_released_json_field_keeps_its_name_and_type() {
    for (line, released) in file(RELEASE)["answers"].as_object().unwrap() {
        assert_all_kept(released, &fields(&json(line), ""), line);
    }
}
