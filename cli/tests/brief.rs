//! An answer leads with what to do, fits a screen, and keeps the rest one option away.

use crate::common::*;

const TRACE: &str = "traces/tests/pytorch/resnet18-pageable.json.gz";
const JOB: &str = "-p h100 --input 256MiB --output 256MiB --kernel-time 5ms";

/// Each with the words that its answer starts with.
fn usual_cases() -> [(String, &'static str); 13] {
    [
        (format!("explain {TRACE}"), "Pin the host's memory, and make 1 more change"),
        (
            "explain traces/tests/recorded/transformers.json.gz".into(),
            "Load data with more workers",
        ),
        ("explain examples/ranks.toml -p h100-x8".into(), "Speed up rank 1"),
        ("explain examples/findings/data-race.toml -p h100".into(), "Fix a data race first"),
        ("explain examples/weights-ring.toml -p h100".into(), "Found nothing to change"),
        (format!("tune {JOB}"), "Use 32 chunks"),
        ("offload examples/llama-layers.toml -p h200 --device-memory 5GiB".into(), "Keep 5 layers"),
        (
            format!(
                "whatif {TRACE} --vary profile=t4,l4,a10,v100,l40s,rtx4090,a100,h100,h200,b200"
            ),
            "Run `explain` first",
        ),
        (
            "whatif examples/overlap.toml -p h100 --vary link.generation=3,4".into(),
            "Keep the current machine",
        ),
        ("whatif examples/weights-ring.toml -p a100".into(), "Best upgrade: a faster link"),
        (
            format!("compare {TRACE} traces/tests/pytorch/resnet18-pinned.json.gz"),
            "49.0% less time",
        ),
        (format!("simulate {TRACE}"), "84 ms"),
        (
            "validate --from validation/data/second-h100/sweep.json -p h100 --set link.lanes=4"
                .into(),
            "Calibrate",
        ),
    ]
}

fn on_screen(line: &str, columns: usize, lines: usize) -> String {
    let mut command = command(line);
    let output =
        command.env("COLUMNS", columns.to_string()).env("LINES", lines.to_string()).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

fn in_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn a_usual_answer_leads_with_what_to_do_and_fits_a_screen() {
    for (line, start) in usual_cases() {
        let answer = on_screen(&line, 100, 26);
        assert!(answer.starts_with(start) && answer.lines().count() <= 24, "{line}:\n{answer}");
    }
}

#[test]
fn at_most_three_notes_are_shown_and_all_are_in_the_json_and_with_verbose() {
    for (line, _) in usual_cases() {
        let [brief, full] =
            ["", "--verbose"].map(|option| in_one_line(&text(&format!("{line} {option}"), "")));
        let notes = json(&line)["notes"].take();
        let notes = Vec::from_iter(list(&notes).iter().map(|note| note.as_str().unwrap()));
        let shown = notes.iter().filter(|&&note| brief.contains(note)).count();
        assert!((1..=3).contains(&shown) && brief.contains("measured"), "{line}: {brief}");
        assert!(notes.iter().all(|note| full.contains(note)), "{line}: {full}");
        assert!(shown == notes.len() || brief.contains("--verbose shows"), "{line}: {brief}");
    }
}

#[test]
fn a_small_screen_keeps_every_step_and_tells_the_first_with_its_check() {
    let [small, large] = [24, 60].map(|lines| on_screen(&format!("explain {TRACE}"), 80, lines));
    assert!(small.lines().count() <= 22, "{small}");
    assert!(
        in_one_line(&small).contains("Check that the host")
            && small.contains("2. Copy the inputs ahead")
    );
    assert_eq!([small, large].map(|answer| answer.contains("prefetched(")), [false, true]);
}

#[test]
fn verbose_is_refused_where_it_would_have_no_effect() {
    assert_refused(
        "whatif examples/overlap.toml -p h100 --verbose --csv",
        "",
        "--csv and --verbose",
    );
}

#[test]
fn a_traced_pytorch_job_is_not_told_to_write_cpp() {
    let answer = text("tune --trace validation/data/library-jobs/pipeline-gemm.json.gz", "");
    assert!(answer.contains("lanecast.torch.pipeline(") && !answer.contains("C++"), "{answer}");
}

#[test]
fn plans_with_other_memory_are_labelled_and_not_counted_as_nearly_as_good() {
    let answer = json(&format!("tune {JOB} --all"));
    assert_eq!(answer["curve"][0]["memory"], "zero-copy");
    let fewest =
        list(&answer["curve"]).iter().find(|point| point["chunks"] == answer["good_chunks"][0]);
    assert_eq!(fewest.unwrap()["memory"], answer["best"]["memory"]);
}
