//! Kernels that say what they compute, and have no time or follow their costs.

use approx::assert_relative_eq;
use lanecast_model::{
    Attention, Bytes, Costs, Error, Format, Interval, Kernel, Move, Op, Precision, Product,
    Profile, RecordedMachine, Schedule, Shape, Work, simulate,
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::common::{arbitrary::profile, *};

fn built_in(name: &str) -> Profile {
    Profile::built_in(name).unwrap()
}

fn product([m, n, k]: [u64; 3], precision: Precision) -> Shape {
    Shape::Product(Product { m, n, k, batch: 1, precision })
}

fn attention(tokens: u64, causal: bool) -> Attention {
    Attention {
        batch: 8,
        heads: 32,
        kv_heads: None,
        head_size: 128,
        queries: tokens,
        keys: tokens,
        causal,
        precision: Precision::Bf16,
        backward: false,
    }
}

fn cost(shape: Shape, profile: &Profile) -> f64 {
    Costs::on(&profile.gpu).unwrap().time_alone(&shape)
}

fn run(kernel: &str, profile: &str) -> Result<f64, Error> {
    let schedule: Schedule =
        Format::Toml.parse(&format!("version = 1\nops = [{{ op = 'kernel', {kernel} }}]"))?;
    Ok(simulate(&schedule, &built_in(profile))?.total.micros())
}

#[test]
fn an_l4_sustains_under_a_third_of_its_peak() {
    let time = cost(product([8192; 3], Precision::Fp32), &built_in("l4"));
    assert_relative_eq!(2.0 * 8192_f64.powi(3) / time, 9e6, max_relative = 0.1);
}

#[test]
fn a_product_with_one_row_takes_as_long_as_its_weights_take_to_read() {
    let h100 = built_in("h100");
    let single = cost(product([1, 4096, 4096], Precision::Fp32), &built_in("h200"));
    assert_relative_eq!(single, 22.0, max_relative = 0.15);
    let reading = 2.0 * 16384.0 * 16384.0 / h100.gpu.streaming_bandwidth().bytes_per_second() * 1e6;
    assert!(
        (reading..1.25 * reading)
            .contains(&cost(product([1, 16384, 16384], Precision::Bf16), &h100))
    );
}

#[test]
fn one_tile_more_than_the_sms_take_at_once_is_dear() {
    // An A100 has only tiles of 128 by 128 for these, and 108 SMs.
    let time = |tiles: u64| {
        cost(product([128 * tiles, 128, 256], Precision::Fp32), &built_in("a100-pcie"))
    };
    assert!(time(109) > 1.3 * time(108) && time(108) < 1.1 * time(100));
}

#[test]
fn causal_attention_does_half_of_the_work() {
    let time = |causal| cost(Shape::Attention(attention(16384, causal)), &built_in("h100"));
    assert_relative_eq!(time(true) / time(false), 0.5, max_relative = 0.03);
}

#[test]
fn a_loop_is_bound_by_memory_unless_its_operations_or_its_grid_take_longer() {
    let streaming = 3e9 / built_in("h100").gpu.streaming_bandwidth().bytes_per_second() * 1e6;
    let time = |more: &str| run(&format!("operand_bytes = '3 GB' {more}"), "h100").unwrap();
    assert_relative_eq!(time(""), streaming, max_relative = 0.02);
    // 132 SMs do 507 GFLOP/s each.
    assert_relative_eq!(time(", operations = 6_692_400_000_000"), 100_000.0, max_relative = 0.01);
    assert!(time(", blocks = 1, threads = 256") > 20.0 * streaming);
}

#[test]
fn a_product_slows_down_in_a_long_loop_unless_the_gpu_rests() {
    let kernel = || Op::from(Kernel::computing(1, product([4096; 3], Precision::Bf16)));
    let each = |ops: Vec<Op>| {
        let schedule = Schedule::new(ops);
        let costed = schedule.costed_on(&built_in("h200").gpu).unwrap();
        costed.written_ops().find_map(Op::kernel).unwrap().work.time().micros()
    };
    let (once, looped) = (each(vec![kernel()]), each(vec![Op::repeat(1000, [kernel()])]));
    // An H200 was measured to fall from 780 to 650 TFLOP/s.
    assert_relative_eq!(looped / once, 1.2, max_relative = 0.05);
    let resting = each(vec![Op::repeat(1000, [kernel(), Op::host(us(2000))])]);
    assert_relative_eq!(resting, once, max_relative = 0.02);
}

#[test]
fn a_timed_kernel_follows_the_ratio_of_its_costs() {
    let (shape, [from, to]) =
        (product([16384; 3], Precision::Bf16), ["h100", "l40s"].map(built_in));
    let timed = Kernel { shape: Some(shape.into()), ..Kernel::timed(1, us(20_000)) };
    let moved = Move::between(&RecordedMachine::of(&from), &to).unwrap().time_of(&timed);
    assert_relative_eq!(
        moved.likely / 20_000.0,
        cost(shape, &to) / cost(shape, &from),
        max_relative = 0.02
    );
}

#[test]
fn a_kernel_that_beat_its_cost_does_not_beat_another_gpus_peak() {
    let (shape, [from, to]) =
        (product([8192; 3], Precision::Fp32), ["l4", "a100-80gb-pcie"].map(built_in));
    // That is twice what an L4 sustains, and an A100 has a peak of 19.5 TFLOP/s.
    let timed = Kernel { shape: Some(shape.into()), ..Kernel::timed(1, us(60_000)) };
    let moved = Move::between(&RecordedMachine::of(&from), &to).unwrap().time_of(&timed);
    assert!(shape.operations() / moved.low <= 19.6e6, "{moved:?}");
}

#[test]
fn a_gpu_that_nobody_has_measured_has_the_wider_interval() {
    let schedule =
        Schedule::new([Kernel::computing(1, product([4096; 3], Precision::Bf16)).into()]);
    let width = |name| {
        let profile = built_in(name);
        let interval =
            Interval::around(simulate(&schedule, &profile).unwrap().total, &schedule, &profile);
        interval.high.ratio(interval.low)
    };
    assert!(width("a10g") > 1.3 * width("a100-80gb"));
}

#[test]
fn a_precision_that_the_gpu_lacks_and_a_size_of_zero_are_named() {
    let refusal = |kernel, profile| run(kernel, profile).unwrap_err().to_string();
    let cases = [
        (
            "product = { m = 8, n = 8, k = 8, precision = 'bf16' }",
            "t4",
            "no bf16 tensor cores; the nearest precision that it has is fp16",
        ),
        ("product = { m = 8, n = 8, k = 8, precision = 'fp8' }", "a100", "no fp8 tensor cores"),
        ("product = { m = 8, n = 0, k = 8, precision = 'fp16' }", "t4", "`product.n` is 0"),
        (
            "attention = { heads = 6, kv_heads = 4, head_size = 8, queries = 8, keys = 8, precision = 'fp16' }",
            "t4",
            "no multiple of the 4 `kv_heads`",
        ),
        (
            "attention = { heads = 6, kv_heads = 0, head_size = 8, queries = 8, keys = 8, precision = 'fp16' }",
            "t4",
            "`attention.kv_heads` is 0",
        ),
    ];
    for (kernel, profile, words) in cases {
        let refusal = refusal(kernel, profile);
        assert!(refusal.contains("ops[0]") && refusal.contains(words), "{refusal}");
    }
}

#[test]
fn shapes_are_saved_as_they_were_read() {
    let grid = Work::Untimed { grid: Some((8, 256)) };
    let schedule = Schedule::new([
        Kernel::computing(1, product([1, 2, 3], Precision::Fp8)).into(),
        Kernel { work: grid, ..Kernel::computing(1, Shape::Attention(attention(4, true))) }.into(),
        Kernel::looping(2, Bytes::mib(1)).into(),
    ]);
    for format in [Format::Toml, Format::Json] {
        assert_eq!(format.parse::<Schedule>(&schedule.write(format).unwrap()).unwrap(), schedule);
    }
}

fn size() -> impl Strategy<Value = u64> {
    (0.0..40.0).prop_map(|power: f64| power.exp2() as u64)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_product_passes_the_peak_of_any_gpu(profile in profile(), sizes in [size(), size(), size()], is_half: bool) {
        let (gpu, asked) = (&profile.gpu, if is_half { Precision::Fp16 } else { Precision::Fp32 });
        prop_assume!(gpu.plain_per_sm.is_some());
        let shape = product(sizes, asked);
        let seconds = cost(shape, &profile) / 1e6;
        let peak = gpu.peak_per_sm(gpu.nearest_precision(asked)).unwrap().per_second() * f64::from(gpu.sms);
        let uncached = shape.bytes() - gpu.cache.map_or(0.0, |cache| cache.get() as f64);
        prop_assert!(seconds.is_finite() && shape.operations() / seconds <= peak);
        prop_assert!(uncached / seconds <= gpu.streaming_bandwidth().bytes_per_second());
    }
}
