//! Imported traces replay to the times that they recorded.

use std::path::{Path, PathBuf};

use lanecast_model::{Profile, simulate};
use lanecast_traces::{Import, Selection, import, is_trace};

fn traces_in(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut traces: Vec<_> =
        entries.filter(|path| is_trace(path, &std::fs::read(path).unwrap())).collect();
    traces.sort();
    traces
}

/// The error of the device span in percent.
fn replay(path: &Path, trace: &Import, profile: &Profile) -> f64 {
    let outcome = simulate(&trace.schedule, profile).unwrap();
    assert_eq!(outcome.operations, trace.operations, "{path:?}");
    let error = (outcome.device_span.ratio(trace.recorded_span) - 1.0) * 100.0;
    println!(
        "{path:?}: recorded {}, replayed {}, {error:+.1}%",
        trace.recorded_span, outcome.device_span
    );
    error.abs()
}

fn assert_close(mut errors: Vec<f64>) {
    errors.sort_by(f64::total_cmp);
    assert!(errors[errors.len() / 2] <= 3.0 && errors[errors.len() - 1] <= 15.0, "{errors:?}");
}

#[test]
fn pytorch_traces_replay_on_the_h100_profile() {
    let h100 = Profile::built_in("h100").unwrap();
    assert_close(
        traces_in("tests/pytorch")
            .iter()
            .map(|path| replay(path, &import(path, &Selection::default()).unwrap(), &h100))
            .collect(),
    );
}

#[test]
#[ignore = "needs other people's traces, in the folder that LANECAST_PUBLIC_TRACES names"]
fn public_traces_replay_on_their_derived_profiles_or_say_why_not() {
    let (mut trusted, mut refusals) = (0, Vec::new());
    for path in traces_in(&std::env::var("LANECAST_PUBLIC_TRACES").unwrap()) {
        match import(&path, &Selection::default()) {
            Ok(trace) => {
                let is_close = replay(&path, &trace, &trace.profile) <= 3.0;
                let warns = trace
                    .warnings
                    .iter()
                    .any(|warning| warning.to_string().contains("in its replay"));
                assert_ne!(is_close, warns, "{path:?}");
                trusted += usize::from(is_close);
            }
            Err(error) => refusals.push(error.to_string()),
        }
    }
    assert!(trusted >= 8, "{trusted}");
    let [foreign, idle] = &refusals[..] else { panic!("{refusals:?}") };
    assert!(foreign.contains("another vendor's GPU") && idle.contains("no GPU activity"));
}
