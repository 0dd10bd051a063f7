//! The HTML reports in a real browser. They need `chromium` on the PATH, so they run on request.
#![cfg(unix)]

mod common;

use std::{fs, os::unix::fs::MetadataExt, process::Command};

use common::*;
use serde_json::Value;

/// What the page of `line` holds once it has loaded and been used, as `browser.js` reports it.
fn browse(line: &str, input: &str, dark: bool) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    text(&format!("{line} --html '{}'", page.display()), input);
    let script = format!("<head><script>{}</script>", include_str!("browser.js"));
    fs::write(&page, fs::read_to_string(&page).unwrap().replacen("<head>", &script, 1)).unwrap();

    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    chromium.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
    chromium.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!dark)));
    // Chromium refuses to start its sandbox as root.
    chromium.args((fs::metadata(&page).unwrap().uid() == 0).then_some("--no-sandbox"));
    let dom =
        chromium.args(["--window-size=1200,900", "--dump-dom"]).arg(&page).output().unwrap().stdout;
    let dom = String::from_utf8(dom).unwrap();
    let report = dom
        .rsplit_once("<script id=\"seen\" type=\"application/json\">")
        .unwrap()
        .1
        .split("</script>")
        .next()
        .unwrap();
    let seen: Value = serde_json::from_str(report).unwrap();
    assert_eq!((list(&seen["errors"]), &seen["requests"]), (&[][..], &0.into()), "{line}");
    seen
}

#[test]
#[ignore = "needs chromium"]
fn a_timeline_zooms_pans_and_says_what_an_operation_waited_for() {
    let seen = browse("explain examples/weights.toml -p h100", "", false);
    assert!(seen["answer"].as_str().unwrap().contains("issue-order"));
    // Zooming in halves the window about its middle, and an arrow key moves it by a fifth.
    let total_ms = total_us("examples/weights.toml -p h100") / 1000.0;
    let at = |share: f64| format!("{} ms", (share * total_ms * 10.0).round() / 10.0);
    let windows = [
        format!("0 µs to {total_ms:.0} ms"),
        format!("{} to {}", at(0.25), at(0.75)),
        format!("{} to {}", at(0.35), at(0.85)),
    ];
    assert_eq!(seen["windows"], serde_json::json!(windows));
    let detail = seen["detail"].as_str().unwrap();
    assert!(detail.contains("on the critical path") && detail.contains("Waited for"), "{detail}");
}

#[test]
#[ignore = "needs chromium"]
fn each_page_draws_its_picture_in_light_and_dark() {
    let job = "-p h100 --input 64MiB --output 64MiB --kernel-time 1ms";
    let pages = [
        (format!("tune {job}"), "marks", 11),
        (format!("whatif {job} --vary link.lanes=4,8,16"), "marks", 3),
        (
            format!("whatif {job} --vary link.generation=1,2,3,4,5 --vary link.lanes=8,16"),
            "cells",
            10,
        ),
        (
            "validate --from validation/data/second-h100/operations.json -p h100".into(),
            "painted",
            5000,
        ),
    ];
    for ((line, picture, least), dark) in pages.into_iter().zip([false, true, false, true]) {
        let seen = browse(&line, "", dark);
        assert!(seen[picture].as_u64().unwrap() >= least, "{line}: {seen}");
        assert_eq!(seen["background"], if dark { "rgb(20, 23, 28)" } else { "rgb(255, 255, 255)" });
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_name_stays_text_among_100_000_operations() {
    let name = "</script><img src=x onerror=alert(1)>";
    let schedule = format!(
        "version = 1\nops = [{{ op = 'repeat', count = 100000, ops = [{{ op = 'kernel', time = '1 us', name = '{name}' }}] }}]"
    );
    let seen = browse("explain - -p h100", &schedule, false);
    assert!(
        seen["detail"].as_str().unwrap().starts_with(name)
            && seen["painted"].as_u64().unwrap() > 5000
    );
    assert_eq!(seen["images"], 0);
}
