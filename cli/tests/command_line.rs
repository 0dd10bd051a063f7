//! The command as people and scripts meet it.

use crate::common::*;

const JOB: &str = "-p h100 --input 256MiB --output 256MiB --kernel-time 5ms";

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
        ("{ byts = 1 }", "2 | ops = [{ byts = 1 }]\n  |          ^\n"),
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
        ("validate --from examples/overlap.toml -p h100".into(), "this is a schedule"),
        (format!("tune {JOB} --chunks 0"), "chunks must be from 1"),
        (format!("tune {JOB} --set link.bandwidth=0GB/s"), "link.bandwidth"),
        (format!("whatif {JOB} --vary kernel.speed=0"), "not a positive factor"),
        (format!("whatif {JOB} --vary gpu.sms={many} --vary queues.depth={many}"), "100000 points"),
    ];
    for (line, cause) in cases {
        assert_refused(&line, "", cause);
    }
}

#[test]
fn an_option_that_would_be_ignored_is_refused() {
    let set = "validate --from validation/data/h100-programs.json -p h100";
    let cases = [
        (format!("whatif {JOB} --rewrite pinned"), "--rewrite changes a schedule"),
        (format!("whatif {JOB} --step 3"), "there is no --trace"),
        (format!("tune {JOB} --device 0"), "there is no --trace"),
        (format!("tune {JOB} --threads 128"), "--blocks"),
        (format!("tune {JOB} --timeline --html -"), "cannot both"),
        (format!("whatif {JOB} --csv --html -"), "cannot both"),
        (
            format!("whatif {JOB} --set link.lanes=4 --vary link.lanes=8,16"),
            "both --set and --vary",
        ),
        ("whatif examples/overlap.toml -p h100 --chunks 4".into(), "not both"),
        ("simulate examples/overlap.toml -p h100 --step 3".into(), "this is a schedule"),
        ("simulate - -p -".into(), "only once"),
        (format!("{set} --rounds 3"), "--rounds is for measuring"),
        (format!("{set} --runs 3"), "--runs is for measuring"),
        (format!("{set} --seed 3"), "--seed is for measuring"),
        (format!("{set} --operations"), "no times of operations"),
    ];
    for (line, cause) in cases {
        assert_refused(&line, "version = 1\nops = []", cause);
    }
}

#[test]
fn under_json_an_error_is_one_object() {
    let cases = [
        ("simulate missing.toml -p h100", "input", "missing.toml", 2),
        ("simulate examples/overlap.toml --no-such-option", "input", "--no-such-option", 2),
        ("simulate examples/overlap.toml -p h100 --timeline", "input", "--timeline", 2),
        ("completions bash", "input", "the script", 2),
        ("simulate examples/overlap.toml -p h100 --html no/page", "output", "folder no", 2),
        #[cfg(not(feature = "cuda"))]
        ("validate -p h100", "gpu", "--features cuda", 2),
        (
            "validate --from validation/data/h100-programs.json -p t4 --max-error 1",
            "check",
            "is over",
            1,
        ),
    ];
    for (line, kind, cause, status) in cases {
        let output = run(&format!("{line} --json"), "");
        let error = &serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["error"];
        assert_eq!((error["kind"].as_str(), output.status.code()), (Some(kind), Some(status)));
        assert!(error["message"].as_str().unwrap().contains(cause), "{line}: {error}");
    }
}

#[test]
fn a_warning_reaches_the_terminal_the_json_and_the_page() {
    let trace = "traces/tests/pytorch/offload4k-serial.json.gz -p t4";
    let long_loop = "version = 1\nops = [{ op = 'repeat', count = 500000, ops = [{ op = 'host', time = '1 us' }] }]";
    let cases = [
        (format!("simulate {trace}"), "Kernel times are scaled from"),
        (format!("explain {trace} --rewrite pinned"), "finds nothing to change"),
        (format!("whatif {trace}"), "Kernel times are scaled from"),
        (format!("tune --trace {trace}"), "Kernel times are scaled from"),
        ("simulate - -p h100".into(), "the start, a steady stretch and the end"),
        ("validate --from validation/data/h100-busy-programs.json -p h100".into(), "rounds"),
    ];
    let page = tempfile::NamedTempFile::new().unwrap();
    for (line, warning) in cases {
        let output = run(&format!("{line} --json --html '{}'", page.path().display()), long_loop);
        let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let page = std::fs::read_to_string(page.path()).unwrap();
        let on_page: String = page.lines().filter(|line| line.contains("<b>Warning:")).collect();
        for shown in
            [String::from_utf8(output.stderr).unwrap(), answer["warnings"].to_string(), on_page]
        {
            assert!(shown.contains(warning), "{line}: {shown}");
        }
    }
    assert!(list(&json("simulate examples/overlap.toml -p h100")["warnings"]).is_empty());
}

#[test]
fn a_long_loop_is_drawn_with_its_start_and_its_end_and_takes_the_exact_time() {
    let schedule = "version = 1\nops = [
        { op = 'copy', stream = 1, direction = 'h2d', bytes = '1 GB' },
        { op = 'repeat', count = 400000, ops = [{ op = 'kernel', stream = 1, time = '20 us' }] },
        { op = 'copy', stream = 1, direction = 'd2h', bytes = '1 GB' },
    ]";
    let picture = text("simulate - -p h100 --timeline", schedule);
    let row = |name: &str| {
        let line = picture.lines().find(|line| line.trim_start().starts_with(name)).unwrap();
        line.split('│').nth(1).unwrap()
    };
    let stream = row("stream 1");
    assert!(stream.starts_with('>') && stream.contains('█') && stream.ends_with('<'), "{picture}");
    assert!(row("steady stretch").contains('~'), "{picture}");

    let total = |option: &str| {
        let answer = text(&format!("simulate - -p h100 --json {option}"), schedule);
        number(&serde_json::from_str::<serde_json::Value>(&answer).unwrap()["total_us"])
    };
    assert_near(total(""), total("--exact"), 0.1);
}

#[test]
fn each_machine_of_a_sweep_takes_what_it_would_alone() {
    let recorded = r#"version = 1
        recorded_on = "NVIDIA H100 80GB HBM3"
        ops = [
          { op = "kernel", stream = 1, blocks = 1, threads = 1024, time = "5 ms" },
          { op = "kernel", stream = 2, blocks = 1, threads = 1024, time = "5 ms" },
        ]"#;
    for order in ["h100,c1060", "c1060,h100"] {
        for row in
            text(&format!("whatif - --vary profile={order} --keep-kernel-times --csv"), recorded)
                .lines()
                .skip(1)
        {
            let [profile, total_us, ..] = row.split(',').collect::<Vec<_>>()[..] else { panic!() };
            // A C1060 runs one kernel at a time.
            let expected = if profile == "h100" { 5000.0 } else { 10_000.0 };
            assert_near(total_us.parse().unwrap(), expected, 1.0);
        }
    }
}

#[test]
fn completions_offer_the_keywords() {
    let script = text("completions bash", "");
    assert!(script.contains("depth breadth stages") && script.contains("pinned graph prefetch"));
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
            .starts_with("gpu.model,total_us,low_us,high_us,fits,rank,current\n'=1+1,")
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

#[test]
fn calibrate_joins_the_sets_of_one_machine_and_refuses_those_of_two() {
    let folder = tempfile::tempdir().unwrap();
    let line = |sets: [&str; 2]| {
        let sets = sets.map(|set| format!("--from validation/data/{set}.json")).join(" ");
        format!("calibrate {sets} -o '{}'", folder.path().join("joined.toml").display())
    };
    let sets = ["second-h100/findings-32", "second-h100/operations"];
    let cases: usize = sets.map(|set| measured_us(set).len()).iter().sum();
    assert_eq!(json(&line(sets))["cases"], cases);
    assert_refused(&line([sets[0], "h200-probes"]), "", "this set is from NVIDIA H200");
}
