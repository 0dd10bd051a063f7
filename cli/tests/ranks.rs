//! Several ranks as one job.

mod job;

use serde_json::{Value, json};

use self::job::{Folder, Job, MOVING, events, set_clock};
use crate::common::*;

fn explained(traces: &[Value]) -> Value {
    let folder = Folder::of(traces);
    let answer = json(&format!("explain {folder} --as-recorded"));
    assert_near(
        number(&answer["replay"]["replayed_us"]),
        number(&answer["replay"]["recorded_us"]),
        1.0,
    );
    answer
}

fn straggler(answer: &Value) -> &Value {
    list(&answer["findings"])
        .iter()
        .find(|finding| finding["kind"] == "straggler")
        .unwrap_or(&Value::Null)
}

/// By rank, to the nearest millisecond.
fn waiting_ms(answer: &Value) -> Vec<f64> {
    list(&answer["ranks"]).iter().map(|rank| (number(&rank["waiting_us"]) / 1e3).round()).collect()
}

fn warns(answer: &Value, words: &str) -> bool {
    answer["warnings"].to_string().contains(words)
}

/// Of four ranks, rank 2 prepares for a millisecond longer in each of six steps.
fn with_slow_host() -> Job {
    let mut job = Job::of(4);
    job.preparing[2] += 1000.0;
    job
}

#[test]
fn a_slow_host_is_named_with_its_cause_and_its_price() {
    let answer = explained(&with_slow_host().traces());
    assert_eq!(waiting_ms(&answer), [6.0, 6.0, 0.0, 6.0]);
    assert_near(number(&answer["ranks"][0]["exposed_us"]), 6.0 * MOVING, 2.0);
    let found = straggler(&answer);
    assert_eq!(found["ranks"], json!([2]));
    assert_near(number(&found["saving_us"]), 6000.0, 3.0);
    let cause = found["cause"].as_str().unwrap();
    assert!(cause.contains("host's own work") && cause.contains("in prepare"), "{cause}");
}

#[test]
fn ranks_with_slow_kernels_are_named_in_order_and_even_ranks_are_not() {
    let mut job = Job::of(4);
    assert!(straggler(&explained(&job.traces())).is_null());
    (job.computing[1], job.computing[3]) = (1900.0, 2000.0);
    let answer = explained(&job.traces());
    assert_eq!(straggler(&answer)["ranks"], json!([3, 1]));
    assert_near(number(&straggler(&answer)["saving_us"]), 6000.0, 2.0);
    assert!(straggler(&answer)["cause"].as_str().unwrap().contains("its kernels"));
}

#[test]
fn time_after_the_last_collective_is_no_part_of_a_stragglers_saving() {
    let mut job = Job::of(2);
    job.computing[0] += 1000.0;
    let folder = Folder::of(&job.traces());
    let answer = json(&format!("explain {folder} --wall-time 40ms"));
    assert_near(number(&straggler(&answer)["saving_us"]), 6000.0, 2.0);
}

#[test]
fn only_the_late_ranks_host_shortens_the_job() {
    let folder = Folder::of(&with_slow_host().traces());
    let job = format!("{folder} --as-recorded");
    let [base, early, late] = ["", "--set rank.1.host.speed=2", "--set rank.2.host.speed=2"]
        .map(|set| total_us(&format!("{job} {set}")));
    assert_near(early, base, 0.1);
    assert_near(base - late, 6.0 * 600.0, 4.0);
    assert_refused(&format!("whatif {job} --vary rank.9.host.speed=2"), "", "only ranks 0 to 3");
}

#[test]
fn a_slower_link_lengthens_the_moving_and_not_the_waiting() {
    let folder = Folder::of(&with_slow_host().traces());
    for part in ["", "--rank 0"] {
        let [usual, slow] =
            totals(&format!("{folder} {part} --as-recorded --vary link.peer=376GB/s,188GB/s"), "")
                [..]
        else {
            panic!()
        };
        assert!((0.5..1.1).contains(&((slow - usual) / (6.0 * MOVING))), "{usual} and {slow}");
    }
}

#[test]
fn clocks_are_aligned_by_the_ends_of_collectives() {
    for is_described in [true, false] {
        let mut traces = Job { is_described, steps: 200, ..with_slow_host() }.traces();
        let agreeing = explained(&traces);
        set_clock(&mut traces[0], 3.6e9, 1.0);
        set_clock(&mut traces[2], -1700.0, 1.00009);
        let answer = explained(&traces);
        assert_eq!(waiting_ms(&answer), waiting_ms(&agreeing));
        assert_near(number(&answer["total_us"]), number(&agreeing["total_us"]), 0.1);
        assert!(warns(&answer, "clocks differ") && !warns(&agreeing, "clocks differ"));
    }
}

#[test]
fn a_rank_waits_only_for_its_own_group_whether_or_not_the_trace_names_it() {
    let engines = [
        "void vllm::cross_device_reduce_2stage<__nv_bfloat16, 2>(vllm::RankData*)",
        "void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 2>()",
    ];
    for (kernel, is_described) in
        [(Job::of(1).kernel, true), (engines[0], false), (engines[1], false)]
    {
        let job = Job { group: 2, kernel, is_described, ..with_slow_host() };
        assert_eq!(waiting_ms(&explained(&job.traces())), [0.0, 0.0, 0.0, 6.0], "{kernel}");
    }
}

#[test]
fn a_compiled_kernel_that_is_named_after_an_all_reduce_is_none() {
    let job = Job {
        kernel: "triton_poi_fused_one_shot_all_reduce_0",
        is_described: false,
        ..with_slow_host()
    };
    assert_eq!(waiting_ms(&explained(&job.traces())), [0.0; 4]);
}

#[test]
fn a_merged_file_and_an_import_are_the_same_job_as_the_folder() {
    let mut traces = with_slow_host().traces();
    let (folder, answer) = (Folder::of(&traces), explained(&traces));
    let others = Vec::from_iter(traces.drain(1..).flat_map(|mut trace| events(&mut trace).clone()));
    events(&mut traces[0]).extend(others);
    let merged = json_from("explain - --as-recorded", traces[0].to_string());
    text(&format!("import {folder} --as-recorded -o {folder}/job.toml"), "");
    for same in [merged, json(&format!("explain {folder}/job.toml"))] {
        assert_eq!(waiting_ms(&same), waiting_ms(&answer));
        assert_eq!(straggler(&same)["ranks"], json!([2]));
    }
}

#[test]
fn the_wait_for_a_missing_rank_stays_and_is_said() {
    let mut traces = with_slow_host().traces();
    traces.remove(2);
    let answer = explained(&traces);
    assert_eq!(waiting_ms(&answer), [6.0; 3]);
    assert!(warns(&answer, "missing for rank 2") && straggler(&answer).is_null());

    let alone = explained(&traces[..1]);
    assert_eq!(waiting_ms(&alone), [6.0]);
    assert!(warns(&alone, "one rank of 4") && warns(&alone, "may be waiting"));
    let folder = Folder::of(&traces);
    assert_eq!(json(&format!("explain {folder} --rank 0 --as-recorded")), alone);
    assert_refused(&format!("explain {folder} --rank 2"), "", "no rank 2");
    assert_refused(&format!("explain {folder} --rank 0 --fail-on straggler"), "", "of one rank");
}

#[test]
fn collectives_between_hosts_keep_their_times() {
    let mut traces = Job::of(2).traces();
    traces
        .iter_mut()
        .zip(["one", "two"])
        .for_each(|(trace, host)| trace["host_name"] = host.into());
    let folder = Folder::of(&traces);
    let times = totals(&format!("{folder} --as-recorded --vary link.peer=376GB/s,10GB/s"), "");
    assert_eq!(times[0], times[1]);
    assert!(warns(&explained(&traces), "other hosts"));
}

#[test]
fn traces_that_start_and_stop_apart_blame_nobody_for_it() {
    let mut traces = Job { is_described: false, ..Job::of(2) }.traces();
    let in_a_step = events(&mut traces[0]).len() / 6;
    events(&mut traces[0]).truncate(5 * in_a_step);
    events(&mut traces[1]).drain(..2 * in_a_step);
    let answer = explained(&traces);
    assert!(straggler(&answer).is_null() && warns(&answer, "no counterpart"), "{answer}");
    assert_eq!(waiting_ms(&answer), [0.0; 2]);
}

#[test]
fn a_step_is_chosen_on_every_rank_and_jobs_are_compared() {
    let [slow, even] = [with_slow_host(), Job::of(4)].map(|job| Folder::of(&job.traces()));
    assert_eq!(
        waiting_ms(&json(&format!("explain {slow} --step 3 --as-recorded"))),
        [1.0, 1.0, 0.0, 1.0]
    );
    let compared = json(&format!("compare {slow} {even} --as-recorded"));
    assert_near(number(&compared["before_us"]) - number(&compared["after_us"]), 6000.0, 2.0);
}

#[test]
fn the_timeline_begins_with_all_ranks_above_each_other() {
    let folder = Folder::of(&with_slow_host().traces());
    let drawn = text(&format!("simulate {folder}"), "");
    let rows = Vec::from_iter(drawn.lines().filter_map(|line| line.split_once('│')).take(4));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|(name, _)| name.trim())),
        [0, 1, 2, 3].map(|rank| format!("rank {rank} SMs"))
    );
    assert_eq!(
        Vec::from_iter(rows.iter().map(|(_, cells)| cells.contains('w'))),
        [true, true, false, true]
    );
}

#[test]
fn traces_that_are_no_job_are_refused_by_name() {
    let refuses = |change: &dyn Fn(&mut Vec<Value>), cause: &str| {
        for is_described in [true, false] {
            let mut traces = Job { is_described, ..with_slow_host() }.traces();
            change(&mut traces);
            let folder = Folder::of(&traces);
            assert_refused(&format!("simulate {folder}"), "", cause);
        }
    };
    refuses(
        &|traces| traces.push(traces[1].clone()),
        "rank 1 is given twice, in worker1.json and in worker4.json",
    );
    refuses(
        &|traces| traces[3] = Job::of(8).traces().remove(3),
        "worker3.json is of a job of 8 ranks",
    );
    let of_a_later_run = |traces: &mut Vec<Value>| {
        traces[3] = Job::of(4).traces().remove(3);
        set_clock(&mut traces[3], 6e7, 1.0);
    };
    refuses(&of_a_later_run, "different jobs: worker0.json ends before worker3.json begins");
    let without_one = |traces: &mut Vec<Value>| {
        events(&mut traces[1]).retain(|event| event["args"]["correlation"] != 32)
    };
    refuses(&without_one, "never meets one of rank 1 (worker1.json)");
    let without_any = |traces: &mut Vec<Value>| {
        events(&mut traces[1])
            .retain(|event| event["args"]["correlation"].as_u64().unwrap() % 10 != 2);
    };
    refuses(&without_any, "never meets one of rank 1 (worker1.json)");
    let of_another_kind = |traces: &mut Vec<Value>| {
        let text = traces[3]
            .to_string()
            .replace("AllReduce", "AllGather")
            .replace("allreduce", "allgather");
        traces[3] = serde_json::from_str(&text).unwrap();
    };
    refuses(&of_another_kind, "rank 3 (worker3.json)");
}

#[test]
fn other_files_in_the_folder_are_passed_over_and_no_trace_is_overwritten() {
    let mut traces = Job::of(2).traces();
    traces.push(json!({ "traceEvents": [] }));
    let folder = Folder::of(&traces);
    std::fs::write(folder.0.path().join("notes.txt"), "lr=0.1").unwrap();
    assert!(warns(
        &json(&format!("simulate {folder}")),
        "worker2.json: the trace has no GPU activity"
    ));
    assert_refused(&format!("import {folder} -o {folder}/worker1.json"), "", "this is an input");
    std::fs::write(folder.0.path().join("worker1.json"), &traces[1].to_string()[..900]).unwrap();
    assert_refused(&format!("simulate {folder}"), "", "worker1.json: the trace is cut short");
    let empty = Folder::of(&[]);
    assert_refused(&format!("simulate {empty}"), "", "no traces");
}

#[test]
fn calibrate_gives_a_profile_the_times_of_nccl_tests() {
    let ranks = [0, 1].map(|rank| {
        format!("#  Rank {rank} Group 0 Pid 9 on box device {rank} [0x07] NVIDIA A100-SXM4-80GB\n")
    });
    let rows = [1, 4, 16, 64, 256]
        .map(|mb| format!("{mb}000000 1 float sum -1 {} 50.0 50.0 0 1 1 1 0\n", 20 + 20 * mb));
    let output = format!(
        "# nThread 1\n{}# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n{}",
        ranks.concat(),
        rows.concat()
    );
    let folder = Folder::of(&[]);
    let fit = json_from(&format!("calibrate --from - -o {folder}/server.toml"), output);
    assert_eq!(
        (&fit["collectives"]["times"], &fit["profile"]["gpu"]["model"]),
        (&json!(5), &json!("NVIDIA A100-SXM4-80GB"))
    );
    let schedule = r#"version = 1
        ops = [{ op = "collective", stream = 1, kind = "all_reduce", bytes = "100 MB", gpus = 2 }]"#;
    assert_near(
        number(&json_from(&format!("simulate - -p {folder}/server.toml"), schedule)["total_us"]),
        2020.0,
        5.0,
    );
}

/// Four processes on one H200, which NCCL joins by sockets, so that ends lie milliseconds apart. They train with
/// DDP and gather in pairs, and rank 1 sleeps for 58 ms longer in each of five steps.
#[test]
fn a_real_job_whose_collectives_end_far_apart_is_matched_by_order() {
    let answer = json("explain cli/tests/ranks/over-sockets --as-recorded");
    assert_near(
        number(&answer["replay"]["replayed_us"]),
        number(&answer["replay"]["recorded_us"]),
        3.0,
    );
    assert_eq!(straggler(&answer)["ranks"], json!([1]));
    assert_eq!(straggler(&answer)["operation_count"], 5);
    assert_near(number(&straggler(&answer)["saving_us"]), 5.0 * 58e3, 10.0);
    assert!(straggler(&answer)["cause"].as_str().unwrap().contains("in prepare"));
}

#[test]
#[ignore = "needs other people's traces, in the folder that LANECAST_RANK_TRACES names"]
fn eight_real_ranks_replay_together_and_wait_for_the_last() {
    let job = format!("{}/v100-dlrm", std::env::var("LANECAST_RANK_TRACES").unwrap());
    let answer = json(&format!("explain {job}"));
    assert_near(
        number(&answer["replay"]["replayed_us"]),
        number(&answer["replay"]["recorded_us"]),
        3.0,
    );
    assert_eq!(straggler(&answer)["ranks"][0], 7);
    assert_near(
        total_us(&format!("{job} --set rank.1.host.speed=2")),
        number(&answer["total_us"]),
        2.0,
    );
    assert!(warns(
        &json(&format!("explain {job} --rank 1")),
        "up to 11.2 ms of those 11.3 ms may be waiting"
    ));
}
