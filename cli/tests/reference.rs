//! Makes the manual's reference from the definitions, and sees that the pages are current.
//!
//! After a change to an option, a field or a parameter, run this with `UPDATE_REFERENCE=1`.

mod commands;
mod files;
mod markdown;
mod profiles;

use std::{env, fs};

use crate::common::ROOT;

const MARK: &str = "<!-- generated -->\n";

/// What stands above the mark on a page is written by hand.
fn assert_current(page: &str, generated: &str) {
    let path = format!("{ROOT}/docs/{page}.md");
    let saved = fs::read_to_string(&path).unwrap();
    let (introduction, _) = saved.split_once(MARK).unwrap();
    let current = format!("{introduction}{MARK}{generated}");
    if env::var_os("UPDATE_REFERENCE").is_some() {
        fs::write(path, current).unwrap();
    } else {
        assert!(saved == current, "docs/{page}.md is out of date; test with UPDATE_REFERENCE=1");
    }
}

#[test]
fn the_reference_is_that_of_the_definitions() {
    assert_current("commands", &commands::reference());
    assert_current("files", &files::reference());
    assert_current("profiles", &profiles::reference());
}
