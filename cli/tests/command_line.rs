//! The command as people and scripts meet it.

mod common;

use common::*;

const JOB: &str = "-p h100 --input 256MiB --output 256MiB --kernel-time 5ms";

#[track_caller]
fn assert_refused(line: &str, input: &str, cause: &str) {
    let output = run(line, input);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && output.stdout.is_empty() && message.contains(cause),
        "{line}: {message}"
    );
}

#[test]
fn a_mistaken_schedule_ends_with_status_2_and_its_cause() {
    let nested = r#"{ op = "repeat", count = 1, ops = ["#.repeat(18) + &"] }".repeat(18);
    let cases = [
        (r#"{ op = "wait", event = "e" }"#, "-:2:8: ops[0]: event `e` is recorded nowhere"),
        (
            r#"{ op = "kernel", blocks = 1, threads = 2048, block_time = "1 us" }"#,
            "too large for the GPU",
        ),
        (r#"{ op = "host", time = 5 }"#, "-:2:30: ops[0].time: `5` is not a time: it has no unit"),
        (
            r#"{ op = "repeat", count = 9000000000000000000, ops = [] }"#,
            "over the limit of 1000000000 operations",
        ),
        (
            r#"{ op = "kernel", blocks = 99999999999, threads = 32, block_time = "1 h" }"#,
            "100 days",
        ),
        (
            r#"{ op = "copy", direction = "d2d", bytes = 1, to_device = 4294967295 }"#,
            "raise `gpu.count`",
        ),
        ("{ byts = 1 }", "  ops = [{ byts = 1 }]\n           ^\n"),
        (
            r#"{ op = "repeat", count = 999999999, ops = [{ op = "copy", direction = "h2d", bytes = "4 GiB" }] }"#,
            "100 days",
        ),
        (&nested, "nested over the limit"),
    ];
    for (op, cause) in cases {
        assert_refused("simulate - -p h100", &format!("version = 1\nops = [{op}]"), cause);
    }
    assert_refused("simulate - -p h100", r#"{"version": 2, "ops": []}"#, "upgrade lanecast");
}

#[test]
fn a_mistaken_option_ends_with_status_2_and_its_cause() {
    let many = (1..=400).map(|count| count.to_string()).collect::<Vec<_>>().join(",");
    let cases = [
        ("simulate missing.toml -p h100".into(), "missing.toml: cannot read it"),
        ("simulate examples/overlap.toml".into(), "--profile"),
        ("simulate examples/overlap.toml -p h101".into(), "the nearest is `h100`"),
        (
            "simulate examples/overlap.toml -p h100 --html missing/page.html".into(),
            "cannot write it",
        ),
        (
            "explain examples/overlap.toml -p h100 --html examples/../examples/overlap.toml".into(),
            "this is an input",
        ),
        ("validate --from examples/overlap.toml -p h100".into(), "not valid JSON"),
        (format!("tune {JOB} --chunks 0"), "chunks must be from 1"),
        (format!("tune {JOB} --set link.bandwidth=0GB/s"), "link.bandwidth"),
        (format!("whatif {JOB} --vary kernel.speed=0"), "not a positive factor"),
        (format!("whatif {JOB} --vary gpu.sms={many} --vary queues.depth={many}"), "100000 points"),
    ];
    for (line, cause) in cases {
        assert_refused(&line, "", cause);
    }
}

#[cfg(not(feature = "cuda"))]
#[test]
fn without_the_feature_measuring_says_how_to_get_it_and_keeps_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let set = folder.path().join("set.json");
    std::fs::write(&set, "old").unwrap();
    assert_refused(
        &format!("measure examples/overlap.toml -o '{}'", set.display()),
        "",
        "--features cuda",
    );
    assert_eq!(std::fs::read_to_string(set).unwrap(), "old");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn max_error_is_a_gate() {
    let status = |limit| {
        run(&format!("validate --from validation/data/h100-busy-programs.json -p h100 --max-error {limit}"), "").status.code()
    };
    assert_eq!((status(2), status(50)), (Some(1), Some(0)));
}

#[test]
fn the_emitted_winner_takes_the_time_that_tune_gave() {
    let folder = tempfile::tempdir().unwrap();
    let winner = folder.path().join("winner.toml").display().to_string();
    let best = json(&format!("tune {JOB} --emit '{winner}'"))["best"].clone();
    assert_eq!(total_us(&format!("'{winner}' -p h100")), number(&best["total_us"]));
}

#[test]
fn text_fits_the_width_and_is_plain_in_a_pipe() {
    let lines = [
        "simulate examples/overlap.toml -p h100",
        "explain examples/weights.toml -p h100 --timeline",
        &format!("tune {JOB}"),
        &format!("whatif {JOB}"),
    ];
    for (line, width) in lines.into_iter().flat_map(|line| [(line, 60), (line, 120)]) {
        let printed = String::from_utf8(
            command(line).env("COLUMNS", width.to_string()).output().unwrap().stdout,
        )
        .unwrap();
        assert!(printed.lines().count() > 8 && !printed.contains('\x1b'));
        assert!(printed.lines().all(|line| line.chars().count() <= width), "{printed}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = command(&format!("tune {JOB}")).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn names_stay_text_in_the_terminal_and_in_csv() {
    let schedule = r#"{"version": 1, "ops": [{"op": "kernel", "blocks": 265, "threads": 1024, "block_time": "1 ms", "name": "\u001b[2Jx"}]}"#;
    assert!(text("explain - -p h100", schedule).contains(r"\u{1b}[2Jx"));
    assert!(
        text("whatif - -p h100 --vary gpu.model==1+1 --csv", schedule)
            .starts_with("gpu.model,total_us\n'=1+1,")
    );
}

#[test]
fn a_trace_and_a_utf_16_schedule_come_through_standard_input() {
    let trace =
        std::fs::read(format!("{ROOT}/traces/tests/pytorch/offload4k-serial.json.gz")).unwrap();
    assert!(text("simulate -", trace).contains("for 48 operations"));
    let utf16: Vec<u8> = "\u{feff}version = 1\r\nops = [{ op = 'memset', bytes = 4 }]"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert!(text("simulate - -p h100", utf16).contains("for 1 operation."));
}

#[test]
fn a_profile_that_was_not_measured_says_so() {
    assert!(text("simulate examples/overlap.toml -p t4", "").contains("Profile t4: not measured"));
    assert_eq!(
        json("simulate examples/overlap.toml -p h100")["profile"]["source"]["kind"],
        "measured"
    );
}

#[test]
fn version_1_files_open_whole() {
    let fixtures = "cli/tests/fixtures/v1";
    let profile = format!("-p {fixtures}/profile.toml");
    let [toml, same] = ["toml", "json"]
        .map(|ending| json(&format!("simulate {fixtures}/schedule.{ending} {profile}")));
    assert_eq!((&toml, &toml["operations"]), (&same, &12.into()));
    assert_eq!(
        json(&format!("profiles {fixtures}/profile.toml"))["shared"]["switch"]["groups_of"],
        2
    );
    assert_eq!(list(&json(&format!("validate --from {fixtures}/set.json {profile}"))["cases"][0]["operations"]).len(), 36);
    assert_eq!(
        json(&format!("tune --pipeline {fixtures}/pipeline.toml {profile} --chunks 100"))["best"]["chunk_bytes"],
        20_000_768
    );
}

#[test]
fn the_perfetto_trace_follows_the_trace_event_format() {
    let file = tempfile::NamedTempFile::new().unwrap();
    text(
        &format!(
            "simulate examples/findings/shared-queue.toml -p h100 --perfetto '{}'",
            file.path().display()
        ),
        "",
    );
    let trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
    let of = |phase: &'static str| {
        list(&trace["traceEvents"]).iter().filter(move |event| event["ph"] == phase)
    };
    let track = |event: &serde_json::Value| {
        (event["pid"].as_u64().unwrap(), event["tid"].as_u64().unwrap())
    };
    let span = |event: &serde_json::Value| {
        number(&event["ts"])..number(&event["ts"]) + number(&event["dur"]) - 1e-6
    };
    assert_eq!(of("X").filter(|slice| slice["cat"] == "stream").count(), 48);
    for slice in of("X") {
        assert!(of("M").any(|name| name["name"] == "thread_name" && track(name) == track(slice)));
        assert!(
            of("X")
                .filter(|other| track(other) == track(slice)
                    && span(other).contains(&span(slice).start))
                .count()
                <= 1
        );
    }
    assert!(
        of("s").count() >= 48
            && of("s").map(|start| &start["id"]).eq(of("f").map(|finish| &finish["id"]))
    );
    for end in of("s").chain(of("f")) {
        assert!(
            of("X").any(
                |slice| track(slice) == track(end) && span(slice).contains(&number(&end["ts"]))
            )
        );
    }
}
