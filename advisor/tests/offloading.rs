//! Plans for layers whose times follow from arithmetic, and what holds for any layers.

use approx::assert_relative_eq;
use lanecast_advisor::{
    Bound, Choices, FindingKind, Layer, Layers, Offloading, Resident, Variant, explain, offload,
};
use lanecast_model::{Bytes, Error, Profile, Time, TimedOn};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// It copies 50 MB in a millisecond.
fn machine() -> Profile {
    let link = [
        ("link.bandwidth", "50 GB/s"),
        ("link.packet_overhead", "0"),
        ("link.h2d_efficiency", "1"),
    ];
    Profile::built_in("h100").unwrap().with_all(link).unwrap()
}

fn mb(count: u64) -> Bytes {
    Bytes::new(count * 1_000_000)
}

fn layer(megabytes: u64, millis: f64) -> Layer {
    Layer::timed(mb(megabytes), Time::from_micros(millis * 1e3))
}

/// Each takes twice as long to copy as to run.
fn twelve() -> Layer {
    Layer { count: 12, ..layer(400, 4.0) }
}

fn plan(layers: &Layers, choices: Choices) -> Result<Offloading, Error> {
    offload(layers, &choices, &Variant::of(machine()), &TimedOn::Unnamed)
}

fn under(layers: &Layers, cap: Bytes) -> Offloading {
    plan(layers, Choices { device_memory: Some(cap), ..Choices::default() }).unwrap()
}

fn fixed(layers: &Layers, resident: &str, buffers: u32) -> Offloading {
    let resident = Some(resident.parse().unwrap());
    plan(layers, Choices { resident, buffers: Some(buffers), ..Choices::default() }).unwrap()
}

#[track_caller]
fn assert_millis(time: Time, millis: f64) {
    assert_relative_eq!(time.micros(), millis * 1e3, max_relative = 0.003);
}

#[test]
fn with_one_buffer_the_link_and_the_gpu_take_turns() {
    let best = fixed(&Layers::new([twelve()]), "none", 1).best;
    assert_millis(best.pass, 12.0 * (8.0 + 4.0));
    assert_eq!((best.bound, best.device_bytes), (Bound::Buffers, mb(400)));
}

#[test]
fn copies_run_on_into_the_next_pass() {
    let best = fixed(&Layers::new([twelve()]), "none", 2).best;
    assert_millis(best.pass, 12.0 * 8.0);
    assert_eq!(best.bound, Bound::Link);
}

#[test]
fn resident_layers_help_most_when_they_are_spread_out() {
    let layers = Layers::new([twelve()]);
    assert_millis(fixed(&layers, "1,3,5,7,9,11", 2).best.pass, 48.0);
    // No buffer is freed from the start of the last layer to the end of the seventh. Those eight
    // layers hide only two copies.
    assert_millis(fixed(&layers, "0-5", 2).best.pass, 6.0 * 8.0 + (8.0 * 4.0 - 2.0 * 8.0));
    let chosen = under(&layers, mb(8 * 400));
    assert_millis(chosen.best.pass, 48.0);
    assert_eq!(chosen.enough.unwrap().device_bytes, mb(8 * 400));
}

#[test]
fn a_model_that_fits_needs_no_buffer() {
    let planned = plan(&Layers::new([twelve()]), Choices::default()).unwrap();
    assert_eq!((planned.best.resident.len(), planned.best.buffers), (12, 0));
    assert_eq!((planned.best.pass, planned.best.bound), (planned.all_resident, Bound::Gpu));
}

#[test]
fn a_slow_host_bounds_the_pass() {
    let layers = Layers::new([Layer { issue_time: Some(Time::from_micros(9e3)), ..twelve() }]);
    let best = fixed(&layers, "none", 2).best;
    assert_millis(best.pass, 12.0 * 9.0);
    assert_eq!(best.bound, Bound::Host);
}

#[test]
fn a_host_that_waits_cannot_make_up_for_a_layer_that_is_slow_to_issue() {
    let prelude = Layer { issue_time: Some(Time::from_micros(10e3)), ..layer(0, 1.0) };
    let time = |waits| {
        under(&Layers::new([Layer { waits, ..prelude.clone() }, twelve()]), mb(9000)).best.pass
    };
    assert_millis(time(false), 1.0 + 48.0);
    assert_millis(time(true), 10.0 + 48.0);
}

#[test]
fn a_layer_that_runs_again_takes_memory_once_and_is_copied_only_if_others_came_between() {
    let again =
        |first, count| Layer { weights: None, same_weights_as: Some(first), count, ..twelve() };
    let looped = Layers::new([twelve(), again(0, 12)]);
    assert_eq!(fixed(&looped, "all", 0).best.device_bytes, mb(12 * 400));
    assert_eq!(fixed(&looped, "3", 2).best.resident, [3, 15]);
    assert_eq!(fixed(&looped, "none", 2).best.streamed_bytes, mb(24 * 400));
    let in_a_row = Layers::new([twelve(), again(11, 1)]);
    assert_eq!(fixed(&in_a_row, "none", 2).best.streamed_bytes, mb(12 * 400));
}

#[test]
fn a_skipped_layer_costs_no_time_but_must_fit_a_buffer() {
    let skipped = Layer { skipped: true, time: None, ..layer(600, 0.0) };
    let best = fixed(&Layers::new([twelve(), skipped]), "none", 2).best;
    assert_millis(best.pass, 12.0 * 8.0);
    assert_eq!(best.device_bytes, mb(2 * 600));
}

#[test]
fn the_least_cap_with_several_buffers_keeps_the_one_large_layer() {
    let layers = Layers::new([layer(2000, 1.0), twelve()]);
    let choices = |cap| Choices { device_memory: Some(cap), buffers: Some(3), resident: None };
    assert_eq!(plan(&layers, choices(mb(2000 + 3 * 400))).unwrap().best.resident, [0]);
    let refusal = plan(&layers, choices(mb(3199))).unwrap_err().to_string();
    assert!(refusal.contains("the least that would do is 3052 MiB"), "{refusal}");
}

/// Eight layers of mixed sizes, and a cap that holds a part of them.
fn random_cases() -> impl Iterator<Item = (Layers, Bytes)> {
    (0..6).map(|seed| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let sizes: Vec<u64> = (0..8).map(|_| 50 << random.random_range(0..4)).collect();
        let mut layers =
            Layers::new(sizes.iter().map(|&size| layer(size, random.random_range(0.5..4.0))));
        layers.activations = mb(100);
        (layers, mb(500 + random.random_range(0..sizes.iter().sum::<u64>() / 2)))
    })
}

#[test]
fn no_other_plan_under_the_cap_is_over_two_percent_faster() {
    for (layers, cap) in random_cases().take(3) {
        let best = under(&layers, cap).best;
        for set in 0..1_u32 << layers.layers.len() {
            let numbers = Vec::from_iter((0..8).filter(|number| set >> number & 1 == 1));
            let resident = Some(Resident::of(&numbers));
            if let Ok(other) =
                plan(&layers, Choices { device_memory: Some(cap), resident, buffers: None })
            {
                assert!(
                    best.pass <= other.best.pass.scaled(1.02),
                    "{best:?} loses to {:?}",
                    other.best
                );
            }
        }
    }
}

#[test]
fn every_plan_is_free_of_races_and_takes_the_memory_that_it_says() {
    for (layers, cap) in random_cases() {
        let planned = under(&layers, cap);
        let explanation = explain(&planned.schedule, &machine()).unwrap();
        assert!(explanation.findings.iter().all(|finding| finding.kind != FindingKind::DataRace));
        assert_eq!(explanation.memory.device_bytes, planned.best.device_bytes);
        assert!(planned.best.device_bytes <= cap && planned.lower_bound <= planned.best.pass);
        assert!(
            planned.curve.is_sorted_by(
                |a, b| a.device_bytes < b.device_bytes && b.pass <= a.pass.scaled(1.01)
            )
        );
    }
}

#[test]
fn the_race_check_would_see_a_copy_that_does_not_wait_for_its_buffer() {
    let mut schedule = fixed(&Layers::new([twelve()]), "none", 2).schedule;
    schedule.ops.retain(|op| !op.event().is_some_and(|event| event.ends_with("free")));
    let findings = explain(&schedule, &machine()).unwrap().findings;
    assert!(findings.iter().any(|finding| finding.kind == FindingKind::DataRace));
}
