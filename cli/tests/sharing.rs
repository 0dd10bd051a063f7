//! What people pass on to others holds all that findings need, and no folder of their own.

use crate::common::*;
use serde_json::{Value, json};

fn event(category: &str, name: &str, start: u64, length: u64, args: Value) -> Value {
    json!({ "ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": length, "args": args })
}

/// Each step waits 20 ms for its loader, and then launches `kernels` of that `name`.
fn training(steps: u64, kernels: u64, name: &str) -> Value {
    let mut events = Vec::new();
    let period = 20_000 + 10 * kernels;
    for step in 0..steps {
        let start = step * period;
        let loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";
        events.extend([
            event(
                "python_function",
                "/home/ada/work/train.py(9): step",
                start,
                period - 1,
                json!({}),
            ),
            event("user_annotation", loader, start + 1, 19_990, json!({})),
            event(
                "user_annotation",
                "load /home/ada/data/a.bin",
                start + 19_999,
                10 * kernels - 1,
                json!({}),
            ),
        ]);
        for kernel in 0..kernels {
            let (at, correlation) = (start + 20_000 + 10 * kernel, 1 + step * kernels + kernel);
            let launch = json!({ "correlation": correlation, "stream": 7, "device": 0, "grid": [8], "block": [64] });
            events.extend([
                event(
                    "cuda_runtime",
                    "cudaLaunchKernel",
                    at,
                    5,
                    json!({ "correlation": correlation }),
                ),
                event("kernel", name, at + 8, 4, launch),
            ]);
        }
    }
    json!({ "traceEvents": events })
}

#[test]
fn pages_and_imports_hold_no_absolute_path() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display().to_string();
    std::fs::write(format!("{at}/trace.json"), training(4, 10, "k").to_string()).unwrap();
    std::fs::write(format!("{at}/machine.toml"), text("profiles h100", "")).unwrap();
    let (trace, profile) = (format!("'{at}/trace.json'"), format!("'{at}/machine.toml'"));
    let lines = [
        format!("import {trace} -o"),
        format!("import {trace} -o /dev/null --save-profile"),
        format!("simulate {trace} -p {profile} --html"),
        format!("simulate {trace} --perfetto"),
        format!("explain {trace} --html"),
        format!("compare {trace} {trace} --html"),
        format!("whatif {trace} --vary profile=a100,{profile} --html"),
    ];
    for line in lines {
        text(&format!("{line} '{at}/shared'"), "");
        let shared = std::fs::read_to_string(format!("{at}/shared")).unwrap().replace("\\/", "/");
        assert!(!shared.contains("/home/ada") && !shared.contains(&at), "{line}");
    }
}

#[test]
fn an_import_that_is_abridged_keeps_its_findings() {
    let folder = tempfile::tempdir().unwrap();
    let [trace, schedule] = ["trace.json", "schedule.toml"].map(|name| folder.path().join(name));
    let name = format!("void solve<Stencil>({})", "float*, ".repeat(2000));
    std::fs::write(&trace, training(6, 200, &name).to_string()).unwrap();
    let import = json(&format!("import '{}' -o '{}'", trace.display(), schedule.display()));
    assert!(import["warnings"].to_string().contains("shortened kernel names"));
    let [whole, abridged] = [trace, schedule]
        .map(|file| json(&format!("explain '{}'", file.display()))["findings"].take());
    assert_eq!(whole[0]["kind"], "input-pipeline");
    for field in ["kind", "saving_us", "sources"] {
        assert_eq!(each(&abridged, field), each(&whole, field));
    }
}
