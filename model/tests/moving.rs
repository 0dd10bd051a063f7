//! Kernels on another GPU than the one that they were timed on.

use approx::assert_relative_eq;

use crate::common::*;
use lanecast_model::{
    Bytes, Estimate, Figure, Interval, Kernel, KernelClass, KernelKind, Move, Op, Precision,
    Profile, RecordedMachine, Ruling, Schedule, simulate,
};

const ADD: KernelKind = KernelKind::Streaming;
const PRODUCT: KernelKind = KernelKind::Product;
const HALF_THE_MEMORY: (&str, &str) = ("gpu.memory_bandwidth", "500 GB/s");
const TWICE_THE_MEMORY: (&str, &str) = ("gpu.memory_bandwidth", "2 TB/s");

fn gpu(changes: &[(&str, &str)]) -> Profile {
    ideal(&[&[("gpu.streaming_gain", "1")], changes].concat())
}

/// A kernel of 10 ms and very many blocks.
fn long(kind: KernelKind) -> Kernel {
    long_in(kind, None)
}

fn long_in(kind: KernelKind, precision: Option<Precision>) -> Kernel {
    let class = Some(KernelClass { kind, precision, ..KernelClass::default() }.into());
    Kernel { class, ..Kernel::grid(1, 1 << 20, 256, us(10_000)).real() }
}

/// The factors on the time of `kernel`.
fn factors(kernel: &Kernel, from: &Profile, to: &Profile) -> [f64; 3] {
    let step = Move::between(&RecordedMachine::of(from), to).unwrap();
    let Estimate { low, likely, high } = step.time_of(kernel);
    [low, likely, high].map(|time| time / kernel.work.time().micros())
}

#[track_caller]
fn assert_likely(kernel: &Kernel, changes: &[(&str, &str)], factor: f64) {
    assert_relative_eq!(factors(kernel, &gpu(&[]), &gpu(changes))[1], factor, max_relative = 0.04);
}

#[test]
fn a_streaming_kernel_follows_memory_and_a_product_the_tensor_cores() {
    assert_likely(&long(ADD), &[HALF_THE_MEMORY], 2.0);
    assert_likely(&long(ADD), &[("gpu.sms", "264")], 1.0);
    let h100 = Profile::built_in("h100").unwrap();
    let with = |key, value| factors(&long(PRODUCT), &h100, &h100.with(key, value).unwrap())[1];
    assert_relative_eq!(with("gpu.sms", "66"), 2.0, max_relative = 0.02);
    assert_relative_eq!(with("gpu.tensor_per_sm", "3.745 TFLOP/s"), 2.0, max_relative = 0.02);
    assert_relative_eq!(with("gpu.memory_bandwidth", "6 TB/s"), 1.0, max_relative = 0.02);
}

#[test]
fn bytes_and_operations_overrule_the_class() {
    // 10 GB take all of the 10 ms, and 1 GB a tenth.
    assert_likely(&long(PRODUCT).with_device_bytes(mb(10_000)), &[TWICE_THE_MEMORY], 0.53);
    assert_likely(&long(ADD).with_device_bytes(mb(1000)), &[TWICE_THE_MEMORY], 1.0);
    // With a hundredth of that bandwidth, the 1 GB take 100 ms.
    let starved = [("gpu.memory_bandwidth", "10 GB/s")];
    assert_likely(&long(ADD).with_device_bytes(mb(1000)), &starved, 10.0);

    let mut busy = long(KernelKind::Unknown);
    // Three quarters of 132 SMs at 507 GFLOP/s.
    busy.operations = 502_000_000_000;
    assert_likely(&busy, &[("gpu.plain_per_sm", "253.5 GFLOP/s")], 2.0);
}

#[test]
fn a_kernel_of_which_nothing_is_known_spans_both_bounds() {
    let [low, likely, high] =
        factors(&long(KernelKind::Unknown), &gpu(&[]), &gpu(&[HALF_THE_MEMORY]));
    assert!(low < 1.01 && high > 1.99 && low < likely && likely < high, "{low} {likely} {high}");
}

#[test]
fn waves_are_counted_again() {
    let product =
        |blocks| Kernel { class: long(PRODUCT).class, ..Kernel::grid(1, blocks, 256, us(10_000)) };
    // One block gains nothing from more SMs, and 133 take one turn in place of two.
    assert_likely(&product(1), &[("gpu.sms", "264")], 1.0);
    let roomy = gpu(&[("gpu.memory_bandwidth", "100 TB/s")]);
    let one_more = roomy.with("gpu.sms", "133").unwrap();
    assert_relative_eq!(factors(&product(133), &roomy, &one_more)[1], 0.5, max_relative = 0.01);
}

#[test]
fn what_tensor_cores_cannot_do_falls_to_slower_arithmetic() {
    let [h100, v100, rtx4090] =
        ["h100", "v100", "rtx4090"].map(|gpu| Profile::built_in(gpu).unwrap());
    let sustained = |profile: &Profile, figure| Ruling::for_gpu(&profile.gpu).value(figure);
    let bf16 = factors(&long_in(PRODUCT, Some(Precision::Bf16)), &h100, &v100)[1];
    let shares =
        sustained(&h100, Figure::TensorEfficiency) / sustained(&v100, Figure::PlainEfficiency);
    assert_relative_eq!(bf16, 989.0 / 15.7 * shares, max_relative = 0.03);
    let doubles = factors(&long_in(PRODUCT, Some(Precision::Fp64)), &h100, &rtx4090)[1];
    assert_relative_eq!(doubles, 67.0 / 1.29, max_relative = 0.03);
}

#[test]
fn a_schedules_interval_spans_the_cases_and_its_stand_ins_stay() {
    let stand_in: Op = Kernel::timed(1, us(1000)).into();
    let mut schedule =
        Schedule::new([Op::repeat(2, [long(KernelKind::Unknown).into()]), stand_in.clone()]);
    let slower = gpu(&[HALF_THE_MEMORY]);
    Move::between(&RecordedMachine::of(&gpu(&[])), &slower).unwrap().apply(&mut schedule);
    assert_eq!(schedule.ops[1], stand_in);
    let total = simulate(&schedule, &slower).unwrap().total;
    let interval = Interval::around(total, &schedule, &slower);
    assert!(interval.contains(us(21_100)) && interval.contains(us(40_900)), "{interval:?}");
}

#[test]
fn a_recorded_machine_that_cannot_exist_is_refused() {
    let mut machine = RecordedMachine::of(&gpu(&[]));
    machine.gpu.shared_memory_unit = Bytes::ZERO;
    let mut schedule = Schedule::default();
    schedule.recorded_machine = Some(machine.into());
    let mistake = schedule.check().unwrap_err();
    assert_eq!(mistake.path(), Some("recorded_machine.gpu.shared_memory_unit"));
}

#[test]
fn a_kernel_that_ran_beside_another_follows_the_gpu_and_not_that_link() {
    let overlapped = Kernel { class: long(ADD).class, ..Kernel::opaque(1, us(10_000)) };
    assert_likely(&overlapped, &[HALF_THE_MEMORY], 2.0);
    assert_likely(&overlapped, &[("link.peer", "1 GB/s")], 1.0);
}

#[test]
fn a_long_function_is_not_bound_by_memory_alone() {
    let h100 = Profile::built_in("h100").unwrap();
    let faster = h100.with("gpu.memory_bandwidth", "6 TB/s").unwrap();
    let factor = |kind| factors(&long(kind), &h100, &faster)[1];
    assert!(factor(KernelKind::Evaluating) > 1.2 * factor(ADD));
}
