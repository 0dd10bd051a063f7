//! Runs the commands and the files of the manual, and holds it to its length.
//!
//! Each page has a folder of its own, in which its examples run in order. Those in Python are run by
//! `python/tests/with_torch/test_manual.py`, and those in C++ by `kernels/check-header.sh`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::common::*;

const MOST_WORDS: usize = 12_000;
const MOST_WORDS_ON_ACCURACY: usize = 1_000;
/// The tests have no GPU, so a command that would measure reads what one has measured.
const RECORDED: [(&str, &str); 2] = [
    ("calibrate", "--from validation/data/h200-probes.json"),
    ("validate", "--from validation/data/second-h100/sweep.json"),
];

fn manual() -> Vec<PathBuf> {
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.chain([Path::new(ROOT).join("README.md")]).collect()
}

fn words(page: &Path) -> usize {
    fs::read_to_string(page).unwrap().split_whitespace().count()
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for name in ["examples", "validation", "traces"] {
            let (original, link) = (Path::new(ROOT).join(name), folder.path().join(name));
            #[cfg(unix)]
            std::os::unix::fs::symlink(original, link).unwrap();
            #[cfg(windows)]
            std::os::windows::fs::symlink_dir(original, link).unwrap();
        }
        Self(folder)
    }

    fn run(&self, line: &str) -> String {
        let mut command = command(line);
        let output =
            command.current_dir(&self.0).env("XDG_CONFIG_HOME", self.0.path()).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Each line under a command must be in what it prints, in that order.
    fn run_console(&self, block: &str) {
        for example in block.strip_prefix("$ lanecast ").unwrap().split("\n$ lanecast ") {
            let mut lines = example.lines();
            let line = lines.next().unwrap();
            let printed = self.run(line);
            let mut printed_lines = printed.lines();
            for shown in lines {
                assert!(
                    printed_lines.any(|printed| printed == shown),
                    "{line}: no line `{shown}` in\n{printed}"
                );
            }
        }
    }

    fn run_shell(&self, line: &str) {
        if let Some(arguments) = line.strip_prefix("lanecast ") {
            let (_, recorded) =
                RECORDED.iter().find(|(command, _)| arguments.starts_with(command)).unwrap();
            self.run(&format!("{arguments} {recorded}"));
        } else if let Some(arguments) = line.strip_prefix("cargo run --release -- ") {
            self.run(arguments);
        } else {
            assert!(
                fs::read_to_string(format!("{ROOT}/.ci/run")).unwrap().contains(line),
                "{line}"
            );
        }
    }

    /// A file's first line is its name, and a command after it on the `page` must use it.
    fn save(&self, block: &str, page: &str) {
        let name = block.lines().next().unwrap().strip_prefix("# ").unwrap();
        let (_, after) = page.split_once(block).unwrap();
        assert!(after.lines().any(|line| line.starts_with("$ ") && line.contains(name)), "{name}");
        fs::write(self.0.path().join(name), block).unwrap();
    }
}

#[test]
fn every_example_runs_and_prints_what_is_shown() {
    let mut examples = 0;
    for path in manual().into_iter().chain([Path::new(ROOT).join("examples/published/README.md")]) {
        let (folder, page) = (Folder::new(), fs::read_to_string(&path).unwrap());
        for fenced in page.split("```").skip(1).step_by(2) {
            match fenced.split_once('\n').unwrap() {
                ("console", block) => folder.run_console(block),
                ("sh", block) => block.lines().for_each(|line| folder.run_shell(line)),
                ("toml", block) => folder.save(block, &page),
                ("python", _) => assert!(path.parent().unwrap().ends_with("docs")),
                ("cpp", _) => assert!(path.ends_with("docs/cpp.md")),
                (language, _) => panic!("nothing runs the `{language}` in {path:?}"),
            }
            examples += 1;
        }
    }
    assert!(examples >= 40);
}

#[test]
fn the_manual_is_short() {
    assert!(manual().iter().map(|page| words(page)).sum::<usize>() <= MOST_WORDS);
    assert!(words(&Path::new(ROOT).join("docs/accuracy.md")) < MOST_WORDS_ON_ACCURACY);
}

#[test]
fn every_link_leads_somewhere() {
    let others =
        ["ARCHITECTURE.md", "CHANGELOG.md", "benches/README.md", "validation/data/README.md"];
    for path in manual().into_iter().chain(others.map(|name| Path::new(ROOT).join(name))) {
        let page = fs::read_to_string(&path).unwrap();
        let prose: String = page.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = path.parent().unwrap().join(file);
            assert!(target.exists(), "{path:?}: {link}");
            let has_anchor = || {
                fs::read_to_string(&target).unwrap().lines().any(|line| anchor_of(line) == anchor)
            };
            assert!(anchor.is_empty() || has_anchor(), "{path:?}: {link}");
        }
    }
}

/// Empty for a line that is no heading.
fn anchor_of(line: &str) -> String {
    let title = line.strip_prefix('#').unwrap_or_default().trim_start_matches(['#', ' ']);
    title.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
}
