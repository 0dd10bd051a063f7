//! Says what a tuning does not know, how that widens its intervals, and what would settle it.

use lanecast_model::{Account, Bytes, ErrorSource, Interval, Profile, Time, Z_90, simulate};

use super::{
    build::Builder,
    candidate::{Candidate, GOOD},
    choices::Buffering,
    compute::Compute,
    parts::is_staged,
    pipeline::Pipeline,
};

/// Where a candidate's time is expected.
pub(super) struct Outlook {
    pub(super) interval: Interval,
    /// Its time with the kernels at their quickest and at their slowest.
    by_kernels: [Time; 2],
}

impl Outlook {
    /// The machine, the kernels and the issue time err independently.
    pub(super) fn of(
        candidate: &Candidate,
        pipeline: &Pipeline,
        compute: &Compute,
        profile: &Profile,
    ) -> Self {
        let total = candidate.total;
        let builder = || Builder::new(pipeline, &candidate.plan, compute, profile);
        // At the edge of the limits there is nothing further to try.
        let time_of = |builder: Builder| {
            simulate(&builder.schedule(), profile).map_or(total, |run| run.total)
        };
        let time_unless_same =
            |factor: f64, builder: Builder| if factor == 1.0 { total } else { time_of(builder) };

        let by_kernels = compute
            .spread(candidate.plan.chunk_bytes)
            .map(|factor| time_unless_same(factor, builder().with_kernels_scaled(factor)));
        let deviation =
            if pipeline.issue_time > Time::ZERO { pipeline.issue_uncertainty } else { 0.0 };
        let by_issue = [-Z_90, Z_90]
            .map(|reach| (reach * deviation).exp())
            .map(|factor| time_unless_same(factor, builder().with_issue_scaled(factor)));

        let mut account = Account::of(total, &builder().schedule(), profile);
        account.add(ErrorSource::Kernels, by_kernels);
        account.add(ErrorSource::HostWork, by_issue);
        let by = |source: ErrorSource, time_at: &dyn Fn(f64) -> Time| {
            let deviation = profile.uncertainty.deviation(source);
            [-Z_90, Z_90].map(|reach| time_at((reach * deviation).exp()))
        };
        let setup = pipeline.setup_share(&candidate.plan, profile);
        let by_setup = by(ErrorSource::System, &|factor| total - setup + setup.scaled(factor));
        account.add(ErrorSource::System, by_setup);
        if pipeline
            .all_parts(candidate.plan.chunk_bytes, candidate.plan.memory)
            .any(|part| is_staged(&part))
        {
            let by_staging =
                by(ErrorSource::Staging, &|factor| time_of(builder().with_staging_scaled(factor)));
            account.add(ErrorSource::Staging, by_staging);
        }
        Self { interval: account.interval(), by_kernels }
    }
}

/// The unsampled size whose time could most change the choice: the winner's if it might be much
/// slower, or a rival's if that might be much quicker.
pub(super) fn next_sample(
    pipeline: &Pipeline,
    best: &Candidate,
    curve: &[(Candidate, Outlook)],
) -> Option<Bytes> {
    let at_stake = |(candidate, outlook): &(Candidate, Outlook)| {
        let [quickest, slowest] = outlook.by_kernels;
        let ratio = if candidate.plan == best.plan {
            slowest.ratio(best.total)
        } else {
            best.total.ratio(quickest)
        };
        (ratio, candidate.plan.chunk_bytes)
    };
    let open =
        curve.iter().filter(|(candidate, _)| !pipeline.is_timed_at(candidate.plan.chunk_bytes));
    let (ratio, size) = open.map(at_stake).max_by(|a, b| a.0.total_cmp(&b.0))?;
    if ratio > GOOD {
        return Some(size);
    }
    // With no sample at all, a jump could hide anywhere, and it matters most under the winner.
    let winner = best.plan.chunk_bytes;
    let fallback = if pipeline.is_timed_at(winner) { size } else { winner };
    pipeline.samples.is_empty().then_some(fallback)
}

/// What the winner's time rests on that nobody measured.
pub(super) fn assumptions(
    pipeline: &Pipeline,
    best: &Candidate,
    compute: &Compute,
    profile: &Profile,
) -> Vec<String> {
    let mut assumptions = Vec::from_iter(about_kernels(pipeline, best.plan.chunk_bytes));
    assumptions.extend(compute.jumps().map(|[smaller, larger]| {
        format!("The samples jump between {smaller} and {larger}, as when a library changes its algorithm. The slower one is assumed for the sizes between.")
    }));
    if pipeline.issue_time == Time::ZERO && !best.plan.graph {
        assumptions.push(format!(
            "Issuing a chunk is assumed to cost only its CUDA calls, {}. PyTorch takes 90 µs and more: give yours with --issue-time.",
            pipeline.bare_calls(best.plan.memory, profile)
        ));
    } else if pipeline.issue_uncertainty > Pipeline::MEASURED_ISSUE_UNCERTAINTY {
        assumptions.push(format!(
            "Issuing a chunk is estimated at {}, since a trace's calls are slower than a loop's. Time the loop, and give that with --issue-time.",
            pipeline.issue_time
        ));
    }
    if pipeline.host_bytes() > profile.host.memory && !pipeline.is_streamed() {
        assumptions.push(format!(
        "The data is {}, and `host.memory` is {}, so it cannot be pinned. It is assumed to come from a file, and to go to one, as fast as from memory.",
        pipeline.host_bytes(), profile.host.memory
    ));
    }
    if best.plan.memory == Buffering::Registered {
        assumptions.push("The arrays stay registered for as long as the runner lives. Until then, do not free them, and let no copy of yours reach beyond their ends.".into());
    }
    if best.plan.memory == Buffering::ZeroCopy {
        assumptions.push("Each kernel is assumed to touch each byte of host memory once. One that reads its input again is many times slower by zero-copy.".into());
    }
    assumptions
}

fn about_kernels(pipeline: &Pipeline, chunk: Bytes) -> Option<String> {
    if pipeline.samples.is_empty() {
        let how = match (&pipeline.traced, pipeline.blocks) {
            (Some(_), _) => {
                "each kernel's time is assumed to follow its grid, with no change of algorithm"
            }
            (None, Some(_)) => "a chunk's time is assumed to follow its waves of blocks",
            (None, None) => {
                "a chunk's time is assumed to shrink with its size, though real kernels stop once they no longer fill the GPU"
            }
        };
        return Some(format!("The kernels were timed at one size, so {how}."));
    }
    let sizes = || pipeline.timed_sizes();
    let side = if sizes().all(|size| size > chunk) {
        "smaller"
    } else if sizes().all(|size| size < chunk) {
        "larger"
    } else {
        return None;
    };
    Some(format!("These chunks are {side} than any sample, so their kernel time is extrapolated."))
}
