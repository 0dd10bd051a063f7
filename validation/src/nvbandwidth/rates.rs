//! Sets a profile's links to what nvbandwidth measured.

use lanecast_model::{Bandwidth, Error, Link, Profile, SharedLink};

use super::{output::Output, replay::reproduces};
use crate::statistics::median;

const ONE_WAY: [&str; 2] = ["host_to_device_memcpy_ce", "device_to_host_memcpy_ce"];
const BOTH_WAYS: [&str; 2] =
    ["host_to_device_bidirectional_memcpy_ce", "device_to_host_bidirectional_memcpy_ce"];
const ALL_ONE_WAY: [&str; 2] = ["host_to_all_memcpy_ce", "all_to_host_memcpy_ce"];
const ALL_BOTH_WAYS: [&str; 2] =
    ["host_to_all_bidirectional_memcpy_ce", "all_to_host_bidirectional_memcpy_ce"];
const PEER: [&str; 2] = ["device_to_device_memcpy_write_ce", "device_to_device_memcpy_read_ce"];

/// Read requests are a fraction of the data. A larger loss both ways has another cause.
const MOST_REQUESTS: f64 = 0.5;
/// A link that reaches no more than this share of its rate would do with a generation less.
const LEAST_EFFICIENCY: f64 = 0.5;
/// What a link that is not PCIe is taken to reach of its rate.
const USUAL_EFFICIENCY: f64 = 0.85;
const FULL_WIDTH: u32 = 16;

pub(super) fn set(profile: &mut Profile, output: &Output) -> Result<(), Error> {
    let [h2d, d2h] = ONE_WAY.map(|test| output.typical(test));
    let Some(either) = h2d.or(d2h) else {
        return Err(Error::new(
            "no whole result of host_to_device_memcpy_ce or device_to_host_memcpy_ce; give the whole output of `nvbandwidth`",
        ));
    };
    set_each_way(&mut profile.link, [h2d, d2h].map(|rate| rate.unwrap_or(either)));
    let gpus = ONE_WAY.iter().filter_map(|test| output.figures(test)).map(<[f64]>::len).max();
    profile.gpu.count = gpus.unwrap_or(1) as u32;
    if let [Some(h2d), Some(d2h)] = BOTH_WAYS.map(|test| output.typical(test)) {
        set_both_ways(profile, h2d, d2h);
    }
    set_zero_copy(&mut profile.link, output);
    set_peers(profile, output);
    if let Some(rate) = output.typical("device_local_copy") {
        // The test counts each byte once, and a copy both reads and writes it.
        profile.gpu.memory_bandwidth = Bandwidth::from_bytes_per_second(2.0 * rate);
        profile.source.guessed.clear();
    }
    profile.check()?;
    set_all_gpus(profile, output)
}

/// The link stays of the base's kind if that can be right, and is otherwise the least that will do.
fn set_each_way(link: &mut Link, [h2d, d2h]: [f64; 2]) {
    let fastest = h2d.max(d2h);
    let efficiency = |link: &Link| fastest / link.rated().bytes_per_second();
    if !(LEAST_EFFICIENCY..=1.0).contains(&efficiency(link)) {
        (link.bandwidth, link.lanes, link.generation) = (None, FULL_WIDTH, 1);
        while link.generation < 6 && efficiency(link) > 1.0 {
            link.generation += 1;
        }
    }
    if efficiency(link) > 1.0 {
        link.bandwidth = Some(Bandwidth::from_bytes_per_second(fastest / USUAL_EFFICIENCY));
    }
    let rated = link.rated().bytes_per_second();
    link.h2d_efficiency = h2d / rated;
    link.d2h_efficiency = d2h / rated;
    // Whichever node the memory was on, these rates are the ones from there.
    link.far_memory = false;
}

fn set_both_ways(profile: &mut Profile, h2d: f64, d2h: f64) {
    profile.link.read_weight = h2d / d2h;
    // The way up must be full at these rates, or nothing would hold the reads back.
    let requests = (profile.link.d2h().bytes_per_second() - d2h) / h2d;
    profile
        .shared
        .retain(|_, link| link.both_ways.is_none() || link.groups_of.is_some_and(|gpus| gpus > 1));
    if requests <= MOST_REQUESTS {
        profile.link.read_requests = requests.max(0.001);
    } else {
        let both_ways = Some(Bandwidth::from_bytes_per_second(h2d + d2h));
        let memory = SharedLink { groups_of: Some(1), both_ways, ..SharedLink::default() };
        profile.shared.insert("host-memory".into(), memory);
    }
}

fn set_zero_copy(link: &mut Link, output: &Output) {
    let tests =
        [("host_to_device_memcpy_sm", link.h2d()), ("device_to_host_memcpy_sm", link.d2h())];
    let shares = tests
        .iter()
        .filter_map(|(test, engine)| Some(output.typical(test)? / engine.bytes_per_second()));
    let share = median(shares);
    if share.is_finite() {
        link.zero_copy_efficiency = share;
    }
}

fn set_peers(profile: &mut Profile, output: &Output) {
    let link = &mut profile.link;
    if let Some(rate) = PEER.iter().find_map(|test| output.typical(test)) {
        let is_direct = rate > link.rated().bytes_per_second();
        link.peer_access = true;
        link.peer = is_direct.then(|| Bandwidth::from_bytes_per_second(rate));
        if !is_direct {
            link.peer_efficiency = rate / link.h2d().min(link.d2h()).bytes_per_second();
        }
    } else if profile.gpu.count > 1 && output.has_waived {
        // Tests between GPUs are waived where none can reach another.
        link.peer_access = false;
    }
}

/// What the links so far do not explain becomes a limit that all GPUs share.
fn set_all_gpus(profile: &mut Profile, output: &Output) -> Result<(), Error> {
    let gpus = f64::from(profile.gpu.count);
    let in_all = |rate: f64| Bandwidth::from_bytes_per_second(rate * gpus);
    let unexplained = |test: &str, profile: &Profile| {
        Ok::<_, Error>(if reproduces(test, output, profile)? { None } else { output.typical(test) })
    };
    let h2d = unexplained(ALL_ONE_WAY[0], profile)?.map(in_all);
    let d2h = unexplained(ALL_ONE_WAY[1], profile)?.map(in_all);
    let host = SharedLink { h2d, d2h, ..SharedLink::default() };
    if host != SharedLink::default() {
        profile.shared.insert("host".into(), host);
    }
    if let [Some(h2d), Some(d2h)] = ALL_BOTH_WAYS.map(|test| output.typical(test))
        && unexplained(ALL_BOTH_WAYS[0], profile)?
            .or(unexplained(ALL_BOTH_WAYS[1], profile)?)
            .is_some()
    {
        profile.shared.entry("host".into()).or_default().both_ways = Some(in_all(h2d + d2h));
    }
    Ok(())
}
