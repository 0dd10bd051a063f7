//! Runs the command from the root of the repository.

use std::{
    io::Write,
    process::{Command, Output, Stdio},
};

use serde_json::Value;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Small schedules and traces, each made to mislead in one way.
pub const TRICKY: &str = "cli/tests/tricky";

pub fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanecast"));
    command
        .args(shlex::split(line).unwrap())
        .current_dir(ROOT)
        // The tests must not see a default profile of whoever runs them.
        .env("XDG_CONFIG_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-settings"))
        .env_remove("COLUMNS")
        .env_remove("LINES")
        .env_remove("CLICOLOR_FORCE");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn run(line: &str, input: impl AsRef<[u8]>) -> Output {
    let mut child = command(line).spawn().unwrap();
    // A command that refuses its arguments never reads its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    child.wait_with_output().unwrap()
}

pub fn text(line: &str, input: impl AsRef<[u8]>) -> String {
    let output = run(line, input);
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_refused(line: &str, input: &str, cause: &str) {
    let output = run(line, input);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && output.stdout.is_empty() && message.contains(cause),
        "{line}: {message}"
    );
}

pub fn json(line: &str) -> Value {
    json_from(line, "")
}

pub fn json_from(line: &str, input: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(&text(&format!("{line} --json"), input)).unwrap()
}

/// Those of `whatif`.
pub fn points(arguments: &str, input: &str) -> Value {
    json_from(&format!("whatif {arguments}"), input)["points"].take()
}

/// One field of each item of a list.
pub fn each(items: &Value, field: &str) -> Value {
    list(items).iter().map(|item| item[field].clone()).collect()
}

pub fn file(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{ROOT}/{path}")).unwrap()).unwrap()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn total_us(arguments: &str) -> f64 {
    number(&json(&format!("simulate {arguments}"))["total_us"])
}

/// Each case's name and measured time, from a set in validation/data.
pub fn measured_us(set: &str) -> Vec<(String, f64)> {
    let text = std::fs::read_to_string(format!("{ROOT}/validation/data/{set}.json")).unwrap();
    let cases = lanecast_library::validation::MeasurementSet::parse(&text).unwrap().cases;
    cases.iter().map(|case| (case.name.clone(), case.measured_us())).collect()
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, percent: f64) {
    assert!(
        (value / expected - 1.0).abs() * 100.0 <= percent,
        "{value} is not within {percent}% of {expected}"
    );
}

/// A profile in a temporary file, which shows as its path.
pub struct Fitted(tempfile::TempDir);

impl Fitted {
    /// Fits a set in validation/data.
    pub fn to(probes: &str) -> Self {
        let fitted = Self(tempfile::tempdir().unwrap());
        text(&format!("calibrate --from validation/data/{probes}.json -o {fitted}"), "");
        fitted
    }
}

impl std::fmt::Display for Fitted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "'{}'", self.0.path().join("fitted.toml").display())
    }
}

/// The folder of the larger programs' traces, and its `times.json`.
pub fn program_traces() -> (String, Value) {
    let folder = std::env::var("LANECAST_PROGRAM_TRACES").unwrap();
    let times = std::fs::read(format!("{folder}/times.json")).unwrap();
    (folder, serde_json::from_slice(&times).unwrap())
}

/// The times of the [`points`].
pub fn totals(arguments: &str, input: &str) -> Vec<f64> {
    list(&points(arguments, input)).iter().map(|point| number(&point["total_us"])).collect()
}
