//! `tune` against sweeps of real library kernels, with profiles fitted to each machine's probes.

use crate::common::*;
use serde_json::Value;

/// The PyTorch jobs that one machine ran, from a folder in validation/data.
struct Jobs {
    folder: String,
    profile: Fitted,
    times: Value,
}

impl Jobs {
    fn of(name: &str) -> Self {
        let folder = format!("validation/data/{name}");
        let times = file(&format!("{folder}/times.json"))["pipelines"].clone();
        Self { folder, profile: Fitted::to(&format!("{name}/probes")), times }
    }

    /// Each job's name, the error of each chunk count and what the pick loses, in percent.
    fn tuned(&self, options: impl Fn(&str, &Value) -> String) -> Vec<(&str, Vec<f64>, f64)> {
        let mut scores = Vec::new();
        for (name, job) in self.times.as_object().unwrap() {
            let sweep = job["chunks"].as_object().unwrap();
            let counts: Vec<&str> = sweep.keys().map(String::as_str).collect();
            let search = format!("--chunks {} --streams 3 --order depth", counts.join(","));
            let tuning = json(&format!("tune {search} {}", options(name, job)));
            let wall = |point: &Value| number(&sweep[&point["chunks"].to_string()]["wall_us"]);
            let curve = list(&tuning["curve"]);
            let error = |point| {
                (number(&Value::clone(point)["total_us"]) / wall(point) - 1.0).abs() * 100.0
            };
            let least = curve.iter().map(wall).fold(f64::MAX, f64::min);
            scores.push((
                &**name,
                curve.iter().map(error).collect(),
                (wall(&tuning["best"]) / least - 1.0) * 100.0,
            ));
        }
        scores
    }

    fn assert_samples_predict_them(&self) {
        let scores = self.tuned(|_, job| {
            let (input, sweep) =
                (job["input"].as_u64().unwrap(), job["chunks"].as_object().unwrap());
            let sample = |(chunks, times): (&String, &Value)| {
                format!(
                    " --sample {}={}us",
                    input / chunks.parse::<u64>().unwrap(),
                    times["kernel_us"]
                )
            };
            format!(
                "-p {} --input {input} --output {} --issue-time {}us{}",
                self.profile,
                job["output"],
                sweep["256"]["host_us"],
                sweep.iter().map(sample).collect::<String>()
            )
        });
        let mut errors: Vec<f64> =
            scores.iter().flat_map(|(_, errors, _)| errors.clone()).collect();
        errors.sort_by(f64::total_cmp);
        let (median, p90) = (errors[errors.len() / 2], errors[errors.len() * 9 / 10]);
        let mean_loss = scores.iter().map(|(.., loss)| loss).sum::<f64>() / scores.len() as f64;
        println!("{}: median {median:.1}%, p90 {p90:.1}%, mean loss {mean_loss:.1}%", self.folder);
        assert!(median <= 5.0 && p90 <= 20.0 && mean_loss <= 2.0);
    }

    /// A trace of one size cannot show that a smaller chunk takes longer, so a job in which one does
    /// is held only to asking for the sample that would show it.
    fn assert_traces_pick_well(&self) {
        for machine in [format!("-p {}", self.profile), String::new()] {
            let trace =
                |name: &str| format!("{machine} --trace {}/pipeline-{name}.json.gz", self.folder);
            for (name, _, loss) in self.tuned(|name, _| trace(name)) {
                println!("{name}: loses {loss:.1}%");
                let sweep = self.times[name]["chunks"].as_object().unwrap();
                let kernel_us: Vec<f64> =
                    sweep.values().map(|times| number(&times["kernel_us"])).collect();
                if kernel_us.windows(2).any(|pair| pair[1] > 2.0 * pair[0]) {
                    let asked =
                        json(&format!("tune {}", trace(name)))["next_sample_bytes"].as_u64();
                    let chunks = self.times[name]["input"].as_u64().unwrap() / asked.unwrap();
                    assert!(
                        number(&sweep[&chunks.to_string()]["kernel_us"]) * chunks as f64
                            > 2.0 * kernel_us[0]
                    );
                } else {
                    assert!(loss <= 10.0, "{name}: {loss}");
                }
            }
        }
    }
}

#[test]
fn library_jobs_are_tuned_from_samples_and_from_traces() {
    let jobs = Jobs::of("library-jobs");
    jobs.assert_samples_predict_them();
    jobs.assert_traces_pick_well();
}

#[test]
fn so_are_other_jobs_on_another_machine() {
    let jobs = Jobs::of("other-jobs");
    jobs.assert_samples_predict_them();
    jobs.assert_traces_pick_well();
}

#[test]
fn options_override_a_trace() {
    // As a file, the profile brings all of its machine.
    let trace = "tune -p model/profiles/h100.toml --trace validation/data/library-jobs/pipeline-gemm.json.gz --chunks 1";
    let total = |options: &str| number(&json(&format!("{trace} {options}"))["best"]["total_us"]);
    // The traced kernels take 2.92 ms, and 128 MiB take 2.53 ms in and 2.47 ms out.
    assert_near(total(""), 2920.0 + 2530.0 + 2470.0, 1.0);
    assert_near(total("--output 0"), 2920.0 + 2530.0, 1.0);
    assert_near(total("--input 256MiB"), 2.0 * 2920.0 + 2.0 * 2530.0 + 2470.0, 1.0);
    assert_near(total("--kernel-time 10ms"), 10_000.0 + 2530.0 + 2470.0, 1.0);
    assert_near(total("--sample 128MiB=1ms --kernels 2"), 1000.0 + 2530.0 + 2470.0, 1.0);
    assert_near(total("--issue-time 50ms"), 50_000.0 + 2470.0, 1.0);
}

#[test]
fn the_plans_for_the_headers_example_ran_near_the_best_and_as_promised() {
    let profile = Fitted::to("header-jobs/probes");
    for job in ["stencil", "product"] {
        let path = format!("validation/data/header-jobs/{job}");
        let tuning = json(&format!("tune -p {profile} --pipeline {path}.toml"));
        let (best, times) = (&tuning["best"], file(&format!("{path}.json")));
        let (bytes, buffers, order) =
            (&best["chunk_bytes"], &best["buffers"], best["order"].as_str().unwrap());
        let measured = number(&times[format!("{bytes},{buffers},{order}")]);
        assert_near(
            measured,
            times.as_object().unwrap().values().map(number).fold(f64::MAX, f64::min),
            3.0,
        );
        assert!((number(&best["low_us"])..number(&best["high_us"])).contains(&measured));
        let plan = format!("{{{bytes}, {buffers}, lanecast::Order::{order}}}");
        assert_eq!(
            tuning["call"],
            format!("lanecast::Runner runner({plan}, job, compute);\nrunner.run();")
        );
    }
}

#[test]
fn jobs_of_many_shapes_ran_near_their_best_plans_on_a_busy_host() {
    let profile = Fitted::to("job-shapes/probes");
    let jobs =
        "vector registered mapped two-inputs sort uneven frame histogram filter stencil frames";
    let mut losses = Vec::new();
    for job in jobs.split(' ') {
        let path = format!("validation/data/job-shapes/{job}");
        let run = file(&format!("{path}.json"));
        let words = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let options = Vec::from_iter(list(&run["options"]).iter().map(words)).join(" ");
        let best = &json(&format!("tune -p {profile} --pipeline {path}.toml {options}"))["best"];
        let pick = ["chunk_bytes", "buffers", "order", "memory"].map(|key| words(&best[key]));
        let (times, measured) = (&run["final"], number(&run["final"][pick.join(",")]));
        assert_near(number(&best["total_us"]), measured, 20.0);
        assert!(number(&times["plain"]) > measured * if job == "vector" { 3.0 } else { 1.0 });
        let least = times.as_object().unwrap().values().map(number).fold(f64::MAX, f64::min);
        losses.push(measured / least - 1.0);
    }
    assert!(losses.iter().sum::<f64>() / losses.len() as f64 <= 0.02, "{losses:?}");
}

#[test]
fn the_header_is_printed_whole_and_has_the_commands_version() {
    let header = text("header", "");
    let sources = std::fs::read_dir(format!("{ROOT}/kernels/include/lanecast")).unwrap();
    for source in sources {
        let source = std::fs::read_to_string(source.unwrap().path()).unwrap();
        assert_eq!(header.matches(source.lines().next().unwrap()).count(), 1);
    }
    assert!(!header.contains("#include \""));
    let numbers = env!("CARGO_PKG_VERSION").split('.');
    for (part, number) in ["MAJOR", "MINOR", "PATCH"].into_iter().zip(numbers) {
        assert!(header.contains(&format!("#define LANECAST_VERSION_{part} {number}\n")));
    }
}

#[test]
fn many_more_streams_are_not_chosen_for_under_one_percent() {
    let tuning = json("tune --trace validation/data/library-jobs/pipeline-gemm.json.gz");
    let totals = list(&tuning["candidates"]).iter().map(|plan| number(&plan["total_us"]));
    assert_near(number(&tuning["best"]["total_us"]), totals.fold(f64::MAX, f64::min), 1.0);
    assert_eq!(tuning["best"]["streams"], 3);
}
