//! Saving a profile as this machine's default, and when it is used.
#![cfg(unix)]

use std::{fs, path::Path};

use crate::common::*;

const JOB: &str = "--input 64MiB --output 64MiB --kernel-time 1ms";
const CALIBRATE: &str = "calibrate --from validation/data/h200-probes.json";

/// Whether it succeeded, and all that it printed, on one line.
fn with_settings(folder: &Path, line: &str) -> (bool, String) {
    let output = command(line).env("XDG_CONFIG_HOME", folder).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), printed.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn nothing_is_saved_or_assumed_unasked() {
    let settings = tempfile::tempdir().unwrap();
    assert!(with_settings(settings.path(), &format!("{CALIBRATE} -o /dev/null")).0);
    for profile in ["", "-p default"] {
        let (succeeded, said) = with_settings(settings.path(), &format!("tune {JOB} {profile}"));
        assert!(!succeeded && said.contains("calibrate --default"), "{said}");
    }
    assert_eq!(settings.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_saved_default_is_used_and_named_unless_a_profile_or_a_trace_gives_the_machine() {
    let settings = tempfile::tempdir().unwrap();
    let said = |line: &str| with_settings(settings.path(), line).1;
    assert!(
        said(&format!("{CALIBRATE} --default --name ours")).contains("Saved as this machine's")
    );

    let schedule = "examples/overlap.toml";
    for line in [format!("tune {JOB}"), format!("explain {schedule}"), format!("whatif {schedule}")]
    {
        let report = said(&line);
        assert!(report.contains("Profile ours: measured"), "{report}");
        assert!(report.contains("this machine's default, from"), "{report}");
    }
    assert!(!said(&format!("tune {JOB} -p h100")).contains("default"));
    let trace = "simulate traces/tests/recorded/decoding-eager.json.gz";
    assert!(said(trace).contains("Profile trace:"));
    assert!(said(&format!("{trace} -p default")).contains("Profile ours:"));

    fs::write(settings.path().join("lanecast/default.toml"), "version = ").unwrap();
    assert!(said(&format!("tune {JOB}")).contains("lanecast/default.toml:1:"));
}
