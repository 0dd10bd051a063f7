//! Collectives wait for each other, hold SMs and share links.

use approx::assert_relative_eq;
use lanecast_model::{
    Collective,
    CollectiveKind::{self, *},
    ErrorSource, Format, Interval, Kernel, Move, Op, Profile, Rank, RecordedMachine, Schedule,
    Stream, SyncTarget, Thread, Transfer, simulate, simulate_exact, simulate_timeline,
};

use crate::common::{ideal, mb, spin, times, total, us};

/// Four GPUs on PCIe, whose collectives cost only their bytes: 100 µs for each MB on a link.
const PCIE: [(&str, &str); 12] = [
    ("gpu.count", "4"),
    ("link.peer_access", "false"),
    ("link.relay_efficiency", "1"),
    ("gpu.collectives.direct", "false"),
    ("gpu.collectives.latency", "0 us"),
    ("gpu.collectives.hop", "0 us"),
    ("gpu.collectives.ramp", "0 us"),
    ("gpu.collectives.efficiency", "1"),
    ("gpu.collectives.send_efficiency", "1"),
    ("gpu.collectives.own_part", "0"),
    ("gpu.collectives.falloff", "0"),
    ("gpu.collectives.switch_efficiency", "0"),
];

fn pcie_with<'a>(changes: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    [&PCIE, changes].concat()
}

fn of(kind: CollectiveKind, stream: u32, gpus: u32) -> Op {
    Collective::new(stream, kind, mb(4), gpus).into()
}

/// Stream 10 + N is on GPU N, and each list is a rank's.
fn job(ranks: impl IntoIterator<Item = Vec<Op>>) -> Schedule {
    let mut job = Schedule::default();
    for (rank, ops) in (0..).zip(ranks) {
        job.ranks.push(Rank { rank, device: rank });
        job.streams.push(Stream::new(10 + rank).on_device(rank).non_blocking());
        if rank == 0 { job.ops = ops } else { job.threads.push(Thread { rank: Some(rank), ops }) }
    }
    job
}

fn refusal(schedule: &Schedule) -> String {
    simulate(schedule, &ideal(&PCIE)).unwrap_err().to_string()
}

#[test]
fn each_kind_moves_the_share_of_its_buffer_that_nccl_tests_counts() {
    let kinds = [AllReduce, AllGather, ReduceScatter, AllToAll, Broadcast, SendReceive];
    assert_eq!(kinds.map(|kind| total([of(kind, 1, 4)], &PCIE)), [600, 300, 300, 300, 400, 400]);
    let hops = pcie_with(&[("gpu.collectives.hop", "10 us")]);
    assert_eq!(kinds.map(|kind| total([of(kind, 1, 4)], &hops)), [660, 330, 330, 320, 430, 410]);
}

#[test]
fn data_moves_once_the_last_member_has_arrived_and_all_end_together() {
    let ranks = job([vec![of(AllReduce, 10, 2)], vec![spin(11, 1000), of(AllReduce, 11, 2)]]);
    let timeline = simulate_timeline(&ranks, &ideal(&PCIE)).unwrap();
    let [meeting] = &timeline.meetings[..] else { panic!("{:?}", timeline.meetings) };
    let spans = meeting.spans.iter().map(|&span| &timeline.spans[span]);
    let ran = Vec::from_iter(
        spans.map(|span| [span.start, meeting.began, span.end].map(|at| at.micros().round())),
    );
    assert_eq!(ran, [[0.0, 1000.0, 1400.0], [1000.0, 1000.0, 1400.0]]);
}

#[test]
fn gpus_pair_off_in_order_unless_they_name_their_groups() {
    let first_is_late = |part: fn(u32) -> Op| {
        let ranks =
            (0..4).map(|rank| vec![spin(10 + rank, if rank == 0 { 1000 } else { 0 }), part(rank)]);
        let timeline = simulate_timeline(&job(ranks), &ideal(&PCIE)).unwrap();
        let late = timeline.meetings.last().unwrap().spans.iter();
        Vec::from_iter(late.map(|&span| timeline.spans[span].device))
    };
    assert_eq!(first_is_late(|rank| of(AllReduce, 10 + rank, 2)), [0, 1]);
    let named = |rank| {
        Collective::new(10 + rank, AllReduce, mb(4), 2)
            .in_group(["even", "odd"][rank as usize % 2])
            .into()
    };
    assert_eq!(first_is_late(named), [0, 2]);
}

#[test]
fn a_collective_shares_pcie_with_copies_and_leaves_it_alone_on_nvlink() {
    let both = || [of(AllReduce, 1, 2), Transfer::d2h(2, mb(4)).into()];
    assert_eq!(total(both(), &PCIE), 800);
    let nvlink = pcie_with(&[
        ("link.peer_access", "true"),
        ("link.peer", "10 GB/s"),
        ("gpu.collectives.direct", "true"),
    ]);
    assert_eq!(total(both(), &nvlink), 400);
}

#[test]
fn a_narrow_shared_link_slows_a_cost_and_not_a_recorded_time() {
    let narrow = pcie_with(&[("shared.board.d2h", "10 GB/s")]);
    let took = |time| {
        let part = |stream| {
            vec![Collective { time, ..Collective::new(stream, AllReduce, mb(4), 2) }.into()]
        };
        times(&job([part(10), part(11)]), &narrow)
    };
    assert_eq!([took(None), took(Some(us(500)))], [[800], [500]]);
}

#[test]
fn a_kernel_loses_the_sms_that_a_collective_holds() {
    let beside = |sms| {
        let long = Collective { sms: Some(sms), ..Collective::recorded(1, us(5000)) };
        times(
            &Schedule::new([long.into(), Kernel::timed(2, us(1000)).into(), Op::sync_stream(2)]),
            &PCIE,
        )[0]
    };
    assert_eq!([beside(0), beside(66)], [1000, 2000]);
    assert_relative_eq!(beside(24) as f64, 1000.0 * 132.0 / 108.0, max_relative = 0.03);
}

#[test]
fn a_rank_waits_for_its_own_gpu_alone() {
    let ranks = job([vec![spin(10, 100), Op::sync(SyncTarget::All)], vec![spin(11, 900)]]);
    assert_eq!(times(&ranks, &PCIE), [100, 900]);
    assert_eq!(Schedule::parse(&ranks.write(Format::Toml).unwrap(), Format::Toml).unwrap(), ranks);
}

#[test]
fn a_ranks_calls_cost_the_same_however_many_others_there_are() {
    let profile = Profile::built_in("h100").unwrap().with("gpu.count", "64").unwrap();
    let issued = |ranks: u32| {
        let launches = |rank| vec![Op::repeat(100, [Kernel::timed(10 + rank, us(1)).into()])];
        simulate_exact(&job((0..ranks).map(launches)), &profile).unwrap().issued
    };
    assert_eq!(issued(64), issued(2));
}

#[test]
fn collectives_that_can_never_meet_are_named() {
    let one_too_many = job([
        vec![Op::repeat(5000, [of(AllReduce, 10, 2)])],
        vec![Op::repeat(4999, [of(AllReduce, 11, 2)])],
    ]);
    assert!(
        refusal(&one_too_many)
            .starts_with("ops[0].ops[0]: deadlock: the all_reduce of rank 0 waits for rank 1")
    );

    let part = |stream, group| Collective::new(stream, AllGather, mb(1), 2).in_group(group).into();
    let crossed = job([vec![part(10, "a"), part(10, "b")], vec![part(11, "b"), part(11, "a")]]);
    assert!(refusal(&crossed).contains("the all_gather of rank 0 waits for rank 1"));

    let unlike = job([vec![of(AllReduce, 10, 2)], vec![of(Broadcast, 11, 2)]]);
    assert!(
        refusal(&unlike)
            .contains("the broadcast of rank 1 meets the all_reduce of rank 0, at ops[0]")
    );
    assert!(
        refusal(&job([10, 11, 12].map(|stream| vec![part(stream, "a")])))
            .contains("3 GPUs name the group `a`")
    );
    assert!(
        refusal(&Schedule::new([Collective::default().into()]))
            .contains("needs `kind`, `bytes` and `gpus`")
    );
}

#[test]
fn a_long_loop_of_collectives_is_skipped_in_step() {
    let server = Profile::built_in("h100-x8").unwrap();
    let ranks = |turns| {
        job((0..3).map(|rank| {
            let turn = [
                spin(10 + rank, 20 + 7 * u64::from(rank)),
                of(AllReduce, 10 + rank, 3),
                Op::sync_stream(10 + rank),
            ];
            vec![Op::repeat(turns, turn)]
        }))
    };
    let exact = simulate_exact(&ranks(2000), &server).unwrap().total;
    let long = simulate(&ranks(100_000_000), &server).unwrap().total;
    assert_relative_eq!(long.ratio(exact), 50_000.0, max_relative = 0.001);
}

#[test]
fn on_another_link_only_the_time_of_moving_changes() {
    let [from, to] =
        ["10 GB/s", "5 GB/s"].map(|rate| ideal(&pcie_with(&[("link.bandwidth", rate)])));
    let moved = |part: Collective| {
        let mut schedule = Schedule::new([part.into()]);
        Move::between(&RecordedMachine::of(&from), &to).unwrap().apply(&mut schedule);
        simulate(&schedule, &to).unwrap().total.micros().round()
    };
    let sized = Collective {
        time: Some(us(500)),
        waiting: us(3000),
        ..Collective::new(1, AllReduce, mb(4), 2)
    };
    assert_eq!(moved(sized.clone()), 4000.0);
    assert_eq!(moved(Collective { across_hosts: true, ..sized }), 3500.0);
    assert_eq!(moved(Collective::recorded(1, us(1010))), 2010.0);
}

#[test]
fn a_costed_collective_has_the_interval_of_its_figures() {
    let profile = ideal(&pcie_with(&[
        ("gpu.collectives.efficiency", "0.5"),
        ("gpu.collectives.error", "0.3"),
    ]));
    let schedule = Schedule::new([of(AllReduce, 1, 2)]);
    let interval = Interval::around(us(800), &schedule, &profile);
    assert_eq!(interval.least_certain, Some(ErrorSource::Collectives));
    assert_relative_eq!(interval.high.ratio(us(800)), (1.645_f64 * 0.3).exp(), max_relative = 0.02);
}
