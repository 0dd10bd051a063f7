//! Joins the sources of `lanecast.hpp` into one file that needs no other.

use std::collections::BTreeSet;

const MAIN: &str = include_str!("../include/lanecast.hpp");

macro_rules! parts {
    ($($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!("../include/lanecast/", $name)))),+]
    };
}

const PARTS: &[(&str, &str)] = &parts![
    "arguments.hpp",
    "array.hpp",
    "bench.hpp",
    "buffer.hpp",
    "checking.hpp",
    "comparing.hpp",
    "crew.hpp",
    "draft.hpp",
    "engine.hpp",
    "error.hpp",
    "function.hpp",
    "job.hpp",
    "lanes.hpp",
    "layout.hpp",
    "outputs.hpp",
    "pipeline_file.hpp",
    "place.hpp",
    "plan.hpp",
    "plan_file.hpp",
    "resources.hpp",
    "runner.hpp",
    "sample.hpp",
    "staging_survey.hpp",
    "stand_ins.hpp",
    "stores.hpp",
    "stream_survey.hpp",
    "survey.hpp",
    "timing.hpp",
    "transfer.hpp",
    "trials.hpp",
    "waiting.hpp",
    "worker.hpp",
    "workspace.hpp",
];

/// `lanecast.hpp`, with which CUDA C++ programs sample their jobs and run tuned plans.
pub fn header() -> String {
    let mut text = String::new();
    append(MAIN, &mut BTreeSet::new(), &mut text);
    text
}

/// Each part stands where it is first included.
fn append(source: &str, included: &mut BTreeSet<&str>, text: &mut String) {
    for line in source.lines().filter(|&line| line != "#pragma once") {
        let path = line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix('"'));
        let name = path.map(|path| path.trim_start_matches("lanecast/"));
        match PARTS.iter().find(|(part, _)| Some(*part) == name) {
            Some(&(part, source)) => {
                if included.insert(part) {
                    append(source, included, text);
                }
            }
            None if line.is_empty() && text.ends_with("\n\n") => {}
            None => text.extend([line, "\n"]),
        }
    }
}
