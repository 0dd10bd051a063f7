//! Imported traces replay to the times that they recorded.

use std::path::Path;

use crate::common::{total, total_with_kernels_scaled, traces_in};
use lanecast_model::{Action, Profile, simulate};
use lanecast_traces::{Import, Overhead, Selection, import_with};

/// The error of the device span in percent.
fn replay(path: &Path, trace: &Import, profile: &Profile) -> f64 {
    let outcome = simulate(&trace.schedule, profile).unwrap();
    assert_eq!(outcome.operations, trace.operations, "{path:?}");
    let error = (outcome.device_span.ratio(trace.replay.recorded) - 1.0) * 100.0;
    println!(
        "{path:?}: recorded {}, replayed {}, {error:+.1}%",
        trace.replay.recorded, outcome.device_span
    );
    error.abs()
}

fn with_quicker_host_and_link(trace: &Import) -> Import {
    let mut quicker = trace.clone();
    quicker.profile.link.generation += 1;
    quicker.schedule.edit(|_, op| {
        if let Action::Compute(time) = &mut op.action {
            *time = time.scaled(0.5);
        }
    });
    quicker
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
            .map(|path| {
                replay(
                    path,
                    &import_with(path, &Selection::default(), Overhead::Kept).unwrap(),
                    &h100,
                )
            })
            .collect(),
    );
}

#[test]
#[ignore = "needs other people's traces, in the folder that LANECAST_PUBLIC_TRACES names"]
fn public_traces_replay_within_three_percent_and_are_not_held_to_their_times() {
    let (mut replayed, mut refusals) = (0, Vec::new());
    for path in traces_in(std::env::var("LANECAST_PUBLIC_TRACES").unwrap()) {
        match import_with(&path, &Selection::default(), Overhead::Kept) {
            Ok(trace) => {
                assert!(replay(&path, &trace, &trace.profile) <= 3.0, "{path:?}");
                // Each is bound by another thing, so all are made quicker together.
                let quicker = total_with_kernels_scaled(&with_quicker_host_and_link(&trace), 0.5);
                println!("{:.2} of the time", quicker.ratio(total(&trace)));
                assert!(quicker < total(&trace).scaled(0.9), "{path:?}");
                replayed += 1;
            }
            Err(error) => refusals.push(error.to_string()),
        }
    }
    assert!(replayed >= 13, "{replayed}");
    let [foreign, idle] = &refusals[..] else { panic!("{refusals:?}") };
    assert!(foreign.contains("another vendor's GPU") && idle.contains("no GPU activity"));
}

#[test]
fn pytorch_traces_replay_within_three_percent_on_their_own_machine() {
    for path in traces_in("tests/pytorch") {
        let trace = import_with(&path, &Selection::default(), Overhead::Kept).unwrap();
        assert!(replay(&path, &trace, &trace.profile) <= 3.0, "{path:?}");
    }
}
