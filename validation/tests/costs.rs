//! The costs of kernels, against published times that they were not fitted to.

use std::{path::Path, sync::LazyLock};

use approx::assert_relative_eq;
use lanecast_model::{Figure, Profile};
use lanecast_validation::{
    MeasurementSet, calibrate,
    costs::{Published, Row, Score},
};

static PUBLISHED: LazyLock<Vec<Published>> =
    LazyLock::new(|| Published::read_all(Path::new("data/other-gpus")).unwrap());
static ROWS: LazyLock<Vec<Row>> =
    LazyLock::new(|| PUBLISHED.iter().map(Published::score).collect());

fn published(name: &str) -> &'static Published {
    PUBLISHED.iter().find(|gpu| gpu.profile.name == name).unwrap()
}

#[track_caller]
fn assert_within(score: &Score, median: f64, name: &str) {
    let (error, held) = (score.median_percent(), score.held_percent());
    assert!(error <= median && (85.0..=96.0).contains(&held), "{name}: {error}%, {held}% held");
}

#[test]
fn products_and_attention_are_met_on_each_gpu_and_on_all() {
    for (gpu, row) in PUBLISHED.iter().zip(&*ROWS) {
        assert_within(&row.products, 15.0, &gpu.profile.name);
        if !row.attention.is_empty() {
            assert_within(&row.attention, 12.0, &gpu.profile.name);
        }
    }
    assert_within(&Score::pooled(ROWS.iter().map(|row| &row.products)), 10.0, "products");
    assert_within(&Score::pooled(ROWS.iter().map(|row| &row.loops)), 5.0, "loops");
}

#[test]
fn the_rules_interval_holds_the_gpus_that_are_left_out_in_turn() {
    assert_within(&Score::pooled(ROWS.iter().map(|row| &row.ruled_products)), 20.0, "products");
    assert_within(&Score::pooled(ROWS.iter().map(|row| &row.ruled_attention)), 15.0, "attention");
}

#[test]
fn a_built_in_profile_has_the_figures_that_the_fit_gives() {
    let (fitted, built_in) = (published("t4").fit(), &published("t4").profile.gpu);
    for figure in
        [Figure::PlainEfficiency, Figure::PlainBurst, Figure::PlainTile, Figure::ProductError]
    {
        assert_relative_eq!(
            figure.given(&fitted).unwrap(),
            figure.given(built_in).unwrap(),
            max_relative = 0.01
        );
    }
}

#[test]
fn calibrating_an_h200_finds_what_others_have_published_for_one() {
    let read = |file: &str| std::fs::read_to_string(format!("data/{file}.json")).unwrap();
    let mut set = MeasurementSet::parse(&read("h200-probes")).unwrap();
    set.cases.retain(|case| case.family() == "device-memory");
    // With another power limit, it takes no figure from the built-in profile.
    set.device.watts = Some(699);
    set.device.products = serde_json::from_str(&read("other-gpus/h200-products")).unwrap();
    let own = calibrate(&set, "own", |_, _| Ok(())).unwrap().profile.gpu;
    let theirs = Profile::built_in("h200").unwrap().gpu;
    for figure in [Figure::TensorEfficiency, Figure::ProductLatency] {
        assert_relative_eq!(
            figure.given(&own).unwrap(),
            figure.given(&theirs).unwrap(),
            max_relative = 0.05
        );
    }
    assert_eq!(own.attention_efficiency, None);
    // After a rest it was 11% quicker in BF16, and no quicker in FP32.
    assert!(own.tensor_burst > own.tensor_efficiency && own.plain_burst == own.plain_efficiency);

    set.device.products[3].time_us = 0.0;
    let refusal = calibrate(&set, "own", |_, _| Ok(())).unwrap_err().to_string();
    assert!(refusal.contains("device.products[3]"), "{refusal}");
}
