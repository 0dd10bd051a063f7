//! A profile from the output of NVIDIA's `nvbandwidth`, for machines that lanecast cannot run on.

use std::collections::HashMap;

use lanecast_model::{Bandwidth, Error, Format, Link, Profile, SharedLink, Source, SourceKind};
use serde::Deserialize;

use crate::statistics::median;

/// Read requests are a fraction of the data. A larger loss both ways has another cause.
const MOST_REQUESTS: f64 = 0.5;
/// All GPUs together must fall this far short of their sum to show a shared limit.
const SHARED_BELOW: f64 = 0.95;

/// The figures of each test in GB/s, one for each GPU or pair of GPUs.
struct Results(HashMap<String, Vec<f64>>);

/// Changes the bandwidths of `base` to those in nvbandwidth's text or JSON output.
///
/// Call costs and latencies stay those of `base`, since nvbandwidth does not measure them.
pub fn from_nvbandwidth(output: &str, base: &Profile, name: &str) -> Result<Profile, Error> {
    let is_json = output.trim_start_matches('\u{feff}').trim_start().starts_with('{');
    let results = if is_json { Results::from_json(output)? } else { Results::from_text(output) };
    let h2d = results.typical("host_to_device_memcpy_ce");
    let d2h = results.typical("device_to_host_memcpy_ce");
    if h2d.or(d2h).is_none() {
        return Err(Error::new(
            "no result of host_to_device_memcpy_ce or device_to_host_memcpy_ce; give the whole output of `nvbandwidth`",
        ));
    }
    let mut profile = base.clone();
    let rated = profile.link.rated().bytes_per_second();
    profile.link.h2d_efficiency = h2d.map_or(base.link.h2d_efficiency, |rate| rate / rated);
    profile.link.d2h_efficiency = d2h.map_or(base.link.d2h_efficiency, |rate| rate / rated);
    results.set_duplex(&mut profile);
    results.set_zero_copy(&mut profile.link);
    results.set_other_gpus(&mut profile);
    if let Some(rate) = results.typical("device_local_copy") {
        // The test counts each byte once, and a copy both reads and writes it.
        profile.gpu.memory_bandwidth = Bandwidth::from_bytes_per_second(2.0 * rate);
    }
    profile.name = name.into();
    let note = format!("Bandwidths from nvbandwidth; everything else from `{}`.", base.name);
    profile.source = Source::new(SourceKind::Estimated, note);
    // Hosts with the same GPU differ by up to a factor of two in what a call costs.
    for deviation in [
        &mut profile.uncertainty.host,
        &mut profile.uncertainty.latency,
        &mut profile.uncertainty.staging,
    ] {
        *deviation = deviation.max(0.3);
    }
    profile.check()?;
    Ok(profile)
}

impl Results {
    fn from_json(text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Document {
            nvbandwidth: Report,
        }
        #[derive(Deserialize)]
        struct Report {
            testcases: Vec<Test>,
        }
        #[derive(Deserialize)]
        struct Test {
            name: String,
            #[serde(default)]
            bandwidth_matrix: Vec<Vec<serde_json::Value>>,
        }
        let cell = |cell: &serde_json::Value| figure(cell.to_string().trim_matches('"'));
        let tests = Format::Json.parse::<Document>(text)?.nvbandwidth.testcases.into_iter();
        Ok(Self(
            tests
                .map(|test| {
                    (test.name, test.bandwidth_matrix.iter().flatten().filter_map(cell).collect())
                })
                .collect(),
        ))
    }

    /// Each test is `Running NAME.`, a title, a row of column numbers and numbered rows. Where a
    /// test prints several tables, the first is the one that it is named for.
    fn from_text(text: &str) -> Self {
        let is_row = |line: &&str| {
            line.split_whitespace().next().is_some_and(|first| first.parse::<u32>().is_ok())
        };
        let test = |section: &str| {
            let mut lines = section.lines();
            let name = lines.next()?.trim().trim_end_matches('.').to_lowercase();
            let rows = lines.skip_while(|line| !is_row(line)).take_while(is_row).skip(1);
            Some((
                name,
                rows.flat_map(|row| row.split_whitespace().skip(1)).filter_map(figure).collect(),
            ))
        };
        Self(text.split("Running ").skip(1).filter_map(test).collect())
    }

    fn figures(&self, test: &str) -> Option<&[f64]> {
        self.0.get(test).map(Vec::as_slice).filter(|figures| !figures.is_empty())
    }

    /// The median over GPUs, in bytes a second.
    fn typical(&self, test: &str) -> Option<f64> {
        Some(median(self.figures(test)?.iter().copied()) * 1e9)
    }

    fn set_duplex(&self, profile: &mut Profile) {
        let h2d = self.typical("host_to_device_bidirectional_memcpy_ce");
        let Some((h2d, d2h)) = h2d.zip(self.typical("device_to_host_bidirectional_memcpy_ce"))
        else {
            return;
        };
        profile.link.read_weight = h2d / d2h;
        // The way up must be full at these rates, or nothing would hold the reads back.
        let requests = (profile.link.d2h().bytes_per_second() - d2h) / h2d;
        profile.shared.retain(|_, link| {
            link.both_ways.is_none() || link.groups_of.is_some_and(|gpus| gpus > 1)
        });
        if requests <= MOST_REQUESTS {
            profile.link.read_requests = requests.max(0.001);
        } else {
            let mut memory = SharedLink::default();
            memory.groups_of = Some(1);
            memory.both_ways = Some(Bandwidth::from_bytes_per_second(h2d + d2h));
            profile.shared.insert("host-memory".into(), memory);
        }
    }

    fn set_zero_copy(&self, link: &mut Link) {
        let tests =
            [("host_to_device_memcpy_sm", link.h2d()), ("device_to_host_memcpy_sm", link.d2h())];
        let shares = tests
            .iter()
            .filter_map(|(test, engine)| Some(self.typical(test)? / engine.bytes_per_second()));
        let share = median(shares);
        if share.is_finite() {
            link.zero_copy_efficiency = share;
        }
    }

    fn set_other_gpus(&self, profile: &mut Profile) {
        let one_way = ["host_to_device_memcpy_ce", "device_to_host_memcpy_ce"];
        let gpus = one_way
            .iter()
            .filter_map(|test| self.figures(test))
            .map(<[f64]>::len)
            .max()
            .unwrap_or(1);
        profile.gpu.count = gpus as u32;
        if let Some(rate) = self.typical("device_to_device_memcpy_write_ce") {
            let is_direct = rate > 1.2 * profile.link.rated().bytes_per_second();
            profile.link.peer = is_direct.then(|| Bandwidth::from_bytes_per_second(rate));
        }
        let limit = |test: &str, alone: Bandwidth| {
            let together = self.figures(test)?.iter().sum::<f64>() * 1e9;
            (together < SHARED_BELOW * alone.bytes_per_second() * gpus as f64)
                .then(|| Bandwidth::from_bytes_per_second(together))
        };
        let mut host = SharedLink::default();
        host.h2d = limit("host_to_all_memcpy_ce", profile.link.h2d());
        host.d2h = limit("all_to_host_memcpy_ce", profile.link.d2h());
        if host.h2d.or(host.d2h).is_some() {
            profile.shared.insert("host".into(), host);
        }
    }
}

/// A cell's value, unless it is `N/A` or otherwise not a bandwidth.
fn figure(cell: &str) -> Option<f64> {
    cell.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0)
}
