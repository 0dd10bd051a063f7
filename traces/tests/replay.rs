//! Imported traces replay to the times that they recorded.

use std::path::{Path, PathBuf};

use lanecast_model::{Profile, simulate};
use lanecast_traces::{Selection, import};

fn traces_in(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut traces: Vec<_> = entries.filter(|path| path.extension().unwrap() != "json").collect();
    traces.sort();
    traces
}

/// The error of the device span in percent, or the message that refuses the trace.
fn replay(path: &Path, profile: Option<&Profile>) -> Result<f64, String> {
    let trace = import(path, &Selection::default()).map_err(|error| error.to_string())?;
    let outcome = simulate(&trace.schedule, profile.unwrap_or(&trace.profile)).unwrap();
    assert_eq!(outcome.operations, trace.operations, "{path:?}");
    let error = (outcome.device_span.ratio(trace.recorded_span) - 1.0) * 100.0;
    println!(
        "{path:?}: recorded {}, replayed {}, {error:+.1}%",
        trace.recorded_span, outcome.device_span
    );
    Ok(error.abs())
}

fn assert_close(mut errors: Vec<f64>) {
    errors.sort_by(f64::total_cmp);
    assert!(errors[errors.len() / 2] <= 3.0 && errors[errors.len() - 1] <= 15.0, "{errors:?}");
}

#[test]
fn pytorch_traces_replay_on_the_h100_profile() {
    let h100 = Profile::built_in("h100").unwrap();
    assert_close(
        traces_in("tests/pytorch").iter().map(|path| replay(path, Some(&h100)).unwrap()).collect(),
    );
}

#[test]
#[ignore = "needs other people's traces, in the folder that LANECAST_PUBLIC_TRACES names"]
fn public_traces_replay_on_their_derived_profiles_or_say_why_not() {
    let mut errors = Vec::new();
    for path in traces_in(&std::env::var("LANECAST_PUBLIC_TRACES").unwrap()) {
        match (path.file_name().unwrap().to_str().unwrap(), replay(&path, None)) {
            ("amd-mi250.json.gz", outcome) => {
                assert!(outcome.unwrap_err().contains("another vendor's GPU"))
            }
            ("cpu-only.json.gz", outcome) => {
                assert!(outcome.unwrap_err().contains("no GPU activity"))
            }
            (_, outcome) => errors.push(outcome.unwrap()),
        }
    }
    assert_close(errors);
}
