//! Advice is worded for the program at hand.

use crate::common::*;

const RECORDED: &str = "traces/tests/recorded";

/// What the plan for `trace` says to change, for the step that makes `rewrite`.
fn change(trace: &str, rewrite: &str) -> String {
    let plan = json(&format!("explain {trace}"))["plan"].take();
    let step = list(&plan["steps"]).iter().find(|step| step["rewrite"] == rewrite);
    step.unwrap_or_else(|| panic!("no {rewrite} in {plan}"))["change"].as_str().unwrap().into()
}

#[test]
fn a_graph_is_worded_for_training_or_decoding_and_never_for_both() {
    let step = |source: &str| {
        let ops = r#"[{ op = "repeat", count = 500, ops = [{ op = "kernel", time = "1 us" }] }]"#;
        let schedule =
            format!("version = 1\nsource = {{ framework = \"pytorch\"{source} }}\nops = {ops}");
        let change = json_from("explain - -p h100", schedule)["findings"][0]["change"].to_string();
        ["graphed", "zero_grad", "cache", "generate()"].map(|word| change.contains(word))
    };
    assert_eq!(step(""), [true, false, false, false]);
    assert_eq!(step(r#", task = "training""#), [true, true, false, false]);
    assert_eq!(step(r#", task = "decoding""#), [true, false, true, false]);
}

#[test]
fn an_import_says_what_its_program_does_and_who_runs_its_loop() {
    let source = |trace: &str| {
        let schedule = text(&format!("import {RECORDED}/{trace}.json.gz -o -"), "");
        ["\"training\"", "\"lightning\"", "\"transformers\""].map(|value| {
            ["task", "loop_owner"].iter().any(|key| schedule.contains(&format!("{key} = {value}")))
        })
    };
    assert_eq!(source("decoding-eager"), [false, false, false]);
    assert_eq!(source("training-pageable"), [true, false, false]);
    assert_eq!(source("lightning"), [true, true, false]);
    assert_eq!(source("transformers"), [true, false, true]);
}

#[test]
fn where_a_library_runs_the_loop_its_settings_are_named() {
    for (trace, rewrite, setting) in [
        ("lightning", "ready-data", "num_workers of the DataLoader that you give to trainer.fit"),
        ("lightning", "pinned", "pin_memory=True in the DataLoader"),
        ("lightning", "graph", "torch.compile(module, mode=\"reduce-overhead\")"),
        ("transformers", "ready-data", "dataloader_num_workers"),
        ("transformers", "pinned", "dataloader_pin_memory=True"),
        ("transformers", "defer-reads", "logging_nan_inf_filter=False"),
        ("transformers", "graph", "torch_compile_mode=\"reduce-overhead\""),
    ] {
        let change = change(&format!("{RECORDED}/{trace}.json.gz"), rewrite);
        assert!(change.contains(setting), "{change}");
        // The user has no such lines to edit.
        assert!(
            !["graphed", "tensor.pin_memory()", "torch.where"]
                .iter()
                .any(|own| change.contains(own))
        );
    }
}

#[test]
fn the_models_own_copies_get_the_usual_advice_in_such_a_loop() {
    let change = |origins: &[&str]| {
        let copy = |origin| {
            format!(
                r#"{{ op = "copy", direction = "h2d", bytes = "64 MiB", memory = "pageable", origin = {{ {origin} }} }}"#
            )
        };
        let schedule = format!(
            "version = 1\nsource = {{ framework = \"pytorch\", loop_owner = \"transformers\" }}\nops = [{}]",
            Vec::from_iter(origins.iter().map(copy)).join(", ")
        );
        let change = json_from("explain - -p h100", schedule)["findings"][0]["change"].to_string();
        ["dataloader_pin_memory", "tensor.pin_memory()"].map(|words| change.contains(words))
    };
    let (of_loop, of_model) = ("loop_code = true", r#"function = "forward""#);
    assert_eq!(change(&[of_loop]), [true, false]);
    assert_eq!(change(&[of_model]), [false, true]);
    assert_eq!(change(&[of_loop, of_model]), [true, true]);
}

#[test]
fn a_loop_with_no_setting_for_its_part_does_not_hide_the_models() {
    let schedule = r#"version = 1
        source = { framework = "pytorch", loop_owner = "lightning" }
        ops = [
          { op = "copy", direction = "h2d", bytes = "64 MiB", memory = "pageable" },
          { op = "copy", direction = "d2h", bytes = 4, memory = "pageable", origin = { loop_code = true } },
        ]"#;
    let change = json_from("explain - -p h100", schedule)["findings"][0]["change"].to_string();
    assert!(change.contains("tensor.pin_memory()"), "{change}");
}
