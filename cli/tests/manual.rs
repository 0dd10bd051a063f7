//! Runs the commands of the manual.
//!
//! In a `console` block, a line that starts with `$ ` is run. Each line under it must be in what it
//! prints, in that order. Blocks marked `sh` need a GPU or other software.

use std::{fs, path::Path};

use crate::common::*;

fn link(folder: &Path, name: &str) {
    #[cfg(unix)]
    std::os::unix::fs::symlink(Path::new(ROOT).join(name), folder.join(name)).unwrap();
    #[cfg(windows)]
    std::os::windows::fs::symlink_dir(Path::new(ROOT).join(name), folder.join(name)).unwrap();
}

#[test]
fn the_manuals_commands_print_what_it_shows() {
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut commands = 0;
    for page in pages
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain([Path::new(ROOT).join("README.md")])
    {
        let (folder, manual) = (tempfile::tempdir().unwrap(), fs::read_to_string(&page).unwrap());
        ["examples", "validation", "traces"].into_iter().for_each(|name| link(folder.path(), name));
        let blocks =
            manual.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
        for example in blocks.flat_map(|block| block.split("\n$ lanecast ").skip(1)) {
            let mut lines = example.lines();
            let line = lines.next().unwrap();
            let output = command(line).current_dir(folder.path()).output().unwrap();
            assert!(
                output.status.success(),
                "{page:?}: {line}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            let printed = String::from_utf8(output.stdout).unwrap();
            let mut printed_lines = printed.lines();
            for shown in lines {
                assert!(
                    printed_lines.any(|printed| printed == shown),
                    "{page:?}: {line}: no line `{shown}` in\n{printed}"
                );
            }
            commands += 1;
        }
    }
    assert!(commands >= 15);
}
