//! What happens to the files that a command writes, and to those that it reads.
#![cfg(unix)]

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io::Write,
    os::unix::{
        fs::{PermissionsExt, symlink},
        process::ExitStatusExt,
    },
    path::PathBuf,
    process::{Command, Output},
};

use crate::common::*;
use lanecast_library::model::{Format, Profile, Schedule};
use serde_json::Value;

const TRACE: &str = "traces/tests/pytorch/offload4k-serial.json.gz";

/// A folder with one input of each kind.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let inputs = [
            ("examples/overlap.toml", "schedule.toml"),
            ("examples/video-pipeline.toml", "pipeline.toml"),
            ("validation/data/second-h100/operations.json", "set.json"),
            (TRACE, "trace.json.gz"),
        ];
        for (from, to) in inputs {
            fs::write(folder.at(to), fs::read(format!("{ROOT}/{from}")).unwrap()).unwrap();
        }
        fs::write(folder.at("profile.toml"), text("profiles h100", "")).unwrap();
        folder
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = command(line);
        command.current_dir(self.0.path());
        command
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    #[track_caller]
    fn printed(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    #[track_caller]
    fn assert_refused_untouched(&self, line: &str, cause: &str) {
        let before = self.contents();
        let output = self.run(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{line}: {message}");
        assert!(self.contents() == before, "{line} changed a file");
    }
}

#[test]
fn an_output_that_is_any_input_is_refused() {
    let folder = Folder::new();
    symlink("profile.toml", folder.at("link")).unwrap();
    symlink("trace.json.gz", folder.at("trace")).unwrap();
    fs::hard_link(folder.at("profile.toml"), folder.at("twin")).unwrap();
    let lines = [
        "simulate schedule.toml -p profile.toml --html profile.toml",
        "simulate schedule.toml -p profile.toml --perfetto ./schedule.toml",
        "explain schedule.toml -p profile.toml --html link",
        "explain schedule.toml -p link --html twin",
        "tune --pipeline pipeline.toml -p profile.toml --emit profile.toml",
        "tune --trace trace.json.gz --emit trace",
        "whatif --pipeline pipeline.toml -p h100 --html pipeline.toml",
        "whatif schedule.toml --vary profile=h100,profile.toml --html profile.toml",
        "import trace.json.gz -o new.toml --save-profile trace",
        "measure schedule.toml -o schedule.toml",
        "calibrate --from set.json -o set.json",
        "calibrate --nvbandwidth set.json --base profile.toml -o profile.toml",
        "validate --from set.json -p profile.toml --html profile.toml",
        "validate -p profile.toml --save-set profile.toml",
    ];
    for line in lines {
        folder.assert_refused_untouched(line, "this is an input");
    }
}

#[test]
fn an_output_that_is_redirected_in_is_refused() {
    let folder = Folder::new();
    let before = folder.contents();
    let mut command = folder.command("simulate - -p h100 --html schedule.toml");
    command.stdin(File::open(folder.at("schedule.toml")).unwrap());
    assert_eq!(command.output().unwrap().status.code(), Some(2));
    assert!(folder.contents() == before);
}

#[test]
fn two_outputs_in_one_place_are_refused() {
    let folder = Folder::new();
    symlink("new", folder.at("dangling")).unwrap();
    let lines = [
        "simulate schedule.toml -p h100 --html new --perfetto ./new",
        "simulate schedule.toml -p h100 --html new --perfetto dangling",
        "simulate schedule.toml -p h100 --html - --perfetto /dev/stdout",
        "import trace.json.gz -o set.json --save-profile set.json",
        "calibrate -o new --save-set new",
    ];
    for line in lines {
        folder.assert_refused_untouched(line, "another output goes there");
    }
    folder.printed("simulate schedule.toml -p h100 --html /dev/null --perfetto /dev/null");
}

#[test]
fn standard_output_gets_the_file_and_nothing_else() {
    let folder = Folder::new();
    let before = folder.contents();
    for name in ["-", "/dev/stdout", "/dev/fd/1"] {
        let schedule = folder.printed(&format!("import trace.json.gz -o {name}"));
        assert!(Schedule::parse(&schedule, Format::Toml).unwrap().calls() >= 48);
        let trace = folder.printed(&format!("simulate schedule.toml -p h100 --perfetto {name}"));
        assert!(serde_json::from_str::<Value>(&trace).unwrap()["traceEvents"].is_array());
        folder.assert_refused_untouched(
            &format!("import trace.json.gz -o {name} --json"),
            "cannot both",
        );
    }
    let profile = folder.printed("calibrate --from set.json -o -");
    assert_eq!(Profile::parse(&profile).unwrap().name, "calibrated");
    assert!(folder.contents() == before);
}

#[test]
fn standard_output_that_is_a_file_is_added_to() {
    let folder = Folder::new();
    fs::write(folder.at("log"), "earlier\n").unwrap();
    let mut command = folder.command("import trace.json.gz -o /dev/stdout");
    command.stdout(File::options().append(true).open(folder.at("log")).unwrap());
    assert!(command.status().unwrap().success());
    let alone = folder.printed("import trace.json.gz -o -");
    assert_eq!(fs::read_to_string(folder.at("log")).unwrap(), format!("earlier\n{alone}"));
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_links() {
    let folder = Folder::new();
    symlink("page.html", folder.at("link")).unwrap();
    for mode in [0o600, 0o666, 0o750] {
        fs::write(folder.at("page.html"), "old").unwrap();
        fs::set_permissions(folder.at("page.html"), Permissions::from_mode(mode)).unwrap();
        folder.printed("simulate schedule.toml -p h100 --html link");
        assert!(fs::read_to_string(folder.at("page.html")).unwrap().starts_with("<!doctype"));
        assert_eq!(
            fs::metadata(folder.at("page.html")).unwrap().permissions().mode() & 0o777,
            mode
        );
        assert!(folder.at("link").is_symlink());
    }
}

#[test]
fn a_place_that_cannot_be_written_is_named() {
    let folder = Folder::new();
    fs::set_permissions(folder.at("set.json"), Permissions::from_mode(0o444)).unwrap();
    symlink("circle", folder.at("circle")).unwrap();
    let cases = [
        ("set.json", "set.json: cannot write it: it is read-only"),
        ("no/such/page.html", "the folder no/such does not exist"),
        (".", "it is a folder"),
        ("pages/", "it is a folder"),
        ("circle", "in a circle"),
    ];
    for (path, cause) in cases {
        folder.assert_refused_untouched(
            &format!("simulate schedule.toml -p h100 --html {path}"),
            cause,
        );
    }
}

#[test]
fn an_interrupt_leaves_no_temporary_file() {
    for (signal, number) in [("INT", 2), ("TERM", 15)] {
        let folder = Folder::new();
        let before = folder.contents();
        let mut child =
            folder.command("import - -o new.toml").env("TMPDIR", folder.at("")).spawn().unwrap();
        // More than a pipe holds, so the command is copying it by the time that this returns.
        let mut unfinished = child.stdin.take().unwrap();
        unfinished.write_all(&vec![b' '; 4 << 20]).unwrap();
        assert_eq!(folder.contents().len(), before.len() + 1);

        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert!(folder.contents() == before);
    }
}

#[test]
fn a_log_behind_a_descriptor_keeps_its_lines() {
    let folder = Folder::new();
    fs::write(folder.at("log"), "earlier\n").unwrap();
    let line = r#""$0" simulate schedule.toml -p h100 --perfetto /dev/fd/3 3>>log"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", line, env!("CARGO_BIN_EXE_lanecast")]).current_dir(folder.0.path());
    assert!(shell.output().unwrap().status.success());
    let log = fs::read_to_string(folder.at("log")).unwrap();
    let trace: Value = serde_json::from_str(log.strip_prefix("earlier\n").unwrap()).unwrap();
    assert!(trace["traceEvents"].is_array());
}

#[test]
fn no_plain_text_is_written_under_a_compressed_files_name() {
    Folder::new().assert_refused_untouched("import trace.json.gz -o new.json.gz", "compressed");
}
