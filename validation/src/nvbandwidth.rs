//! Makes a profile from the output of NVIDIA's `nvbandwidth`, for machines that lanecast cannot run on.
//!
//! It takes the GPUs' name and number, and the rates of copies, zero-copy kernels and device memory.
//! Those overrule the base's link, switches and GPU. The costs of calls and the latencies stay.

mod output;
mod rates;
mod replay;

use lanecast_catalogue::{namesake, of_model};
use lanecast_model::{Error, ErrorSource, Profile, Source, SourceKind};

use self::output::Output;

/// Hosts with the same GPU differ by up to a factor of two in what a call costs.
const UNSEEN_HOST: f64 = 0.3;

/// A profile that is estimated from bandwidths, and what should be known about it.
#[derive(Debug, Clone)]
pub struct BandwidthEstimate {
    pub profile: Profile,
    /// What was left out of it, and the figures that it misses by over a tenth.
    pub warnings: Vec<String>,
}

/// Changes `base` to agree with nvbandwidth's text or JSON output, and then runs its tests on the model.
///
/// Call costs and latencies stay those of `base`, since nvbandwidth does not measure them.
pub fn estimate_from_nvbandwidth(
    output: &str,
    base: &Profile,
    name: &str,
) -> Result<BandwidthEstimate, Error> {
    let output = Output::parse(output)?;
    let mut profile = base.clone();
    profile.name = name.into();
    let note = format!("Bandwidths from nvbandwidth; everything else from `{}`.", base.name);
    profile.source = Source::new(SourceKind::Estimated, note);
    for part in [ErrorSource::Host, ErrorSource::Latency, ErrorSource::Staging] {
        profile.uncertainty.raise_to(part, UNSEEN_HOST);
    }
    let mut warnings = Vec::from_iter(output.cut_short.as_deref().map(cut_short));
    warnings.extend(output.model.as_deref().and_then(|model| set_gpu(&mut profile, model)));
    profile.description = profile.gpu.model.clone();

    // The base knows which GPUs share what, and the tests do not, so it stands until they refute it.
    let mut without_sharing = profile.clone();
    without_sharing.shared.clear();
    let [kept, cleared] = [profile, without_sharing].map(|mut profile| {
        rates::set(&mut profile, &output)?;
        profile.check()?;
        Ok::<_, Error>((replay::misses(&output, &profile)?, profile))
    });
    let (misses, profile) = std::cmp::min_by_key(kept?, cleared?, |(misses, _)| misses.len());
    warnings.extend(replay::warning(&misses));
    Ok(BandwidthEstimate { profile, warnings })
}

fn cut_short(test: &str) -> String {
    format!(
        "The output is cut short in {test}, which is left out. \
         nvbandwidth was stopped, or only a part of its output was copied. \
         Give all of it."
    )
}

/// Another GPU than the base's takes its size from its own built-in profile, or guesses it from the nearest.
fn set_gpu(profile: &mut Profile, model: &str) -> Option<String> {
    if model == profile.gpu.model {
        return None;
    }
    if let Some(own) = of_model(model) {
        profile.gpu = own.gpu;
        return None;
    }
    let mut named = profile.gpu.clone();
    named.model = model.into();
    if let Some(nearest) = namesake(&named) {
        profile.gpu = nearest.gpu;
    }
    let stand_in = std::mem::replace(&mut profile.gpu.model, named.model);
    profile.source.add_guess("gpu.memory_bandwidth");
    Some(format!(
        "The GPU is {model}, but its size and arithmetic are taken from {stand_in}. \
             nvbandwidth does not give them, and no built-in profile does. \
             If they differ, edit the profile's `gpu` section."
    ))
}
