//! What `validate` shows beside its errors.

use crate::common::*;

const TIMED: &str = "validate --from validation/data/second-h100/operations.json";
const UNTIMED: &str = "validate --from validation/data/second-h100/sweep.json -p h100";

#[test]
fn a_profile_of_another_gpu_gets_a_warning() {
    let warns = |profile| {
        json(&format!("{TIMED} -p {profile}"))["warnings"].to_string().contains("another GPU")
    };
    assert_eq!(["h100", "h100-x8", "h200", "h100-pcie"].map(warns), [false, false, true, true]);
}

#[test]
fn a_cases_spread_holds_nine_in_ten_of_its_runs() {
    let set = file("validation/data/second-h100/operations.json");
    for scored in list(&json(&format!("{TIMED} -p h100"))["cases"]) {
        let case = list(&set["cases"]).iter().find(|case| case["name"] == scored["name"]).unwrap();
        let runs = Vec::from_iter(list(&case["total_us"]).iter().flat_map(list).map(number));
        let [quick, slow] = [0, 1].map(|end| number(&scored["measured_spread_us"][end]));
        let outside = runs.iter().filter(|&&run| run < quick || run > slow).count();
        assert!(
            (outside as f64 - 0.1 * runs.len() as f64).abs() <= 2.0,
            "{outside} of {}",
            runs.len()
        );
    }
}

#[test]
fn any_case_gets_its_timelines() {
    for line in [format!("{TIMED} -p h100"), UNTIMED.into()] {
        for case in list(&json(&line)["cases"]).iter().take(3) {
            let name = case["name"].as_str().unwrap();
            let answer = text(&format!("{line} --case {name}"), "");
            let (_, timelines) = answer.split_once("\nTimelines\n").unwrap();
            assert!(timelines.contains(name) && timelines.contains("  Predicted\n"), "{answer}");
            assert_eq!(timelines.contains("  Measured\n"), case.get("operations").is_some());
        }
    }
    assert_refused(&format!("{UNTIMED} --case nothing"), "", "no case is called `nothing`");
}
