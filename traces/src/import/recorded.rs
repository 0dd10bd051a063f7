//! Builds the program as it was recorded, and checks it against its trace.

use lanecast_model::{MOST_QUEUES, Outcome, Profile, Rank, Schedule, Time, limits, simulate};
use rayon::prelude::*;

use super::{
    absent,
    causes::Reading,
    caveats,
    clock::duration,
    collectives::{Collectives, Described},
    device_ops::DeviceOps,
    draft::{Correction, Draft},
    pauses,
    profile::{self, Derived},
    rank::{self, Chosen},
    rank_warnings,
    replay::Replay,
    selection::Selection,
    steps::Lost,
    streams::Streams,
};
use crate::{
    Error,
    job::{File, Job},
    recording::Pause,
};

pub(super) struct Recorded {
    pub(super) draft: Draft,
    pub(super) machine: Derived,
    pub(super) operations: u64,
    pub(super) steps: Option<u64>,
    pub(super) lost: Lost,
    pub(super) replay: Replay,
    /// The time of the whole replay.
    pub(super) total: Time,
    /// The time without the profiler that the file gives, if the whole of it was chosen.
    pub(super) wall_time: Option<Time>,
    pub(super) warnings: Vec<String>,
}

impl Recorded {
    /// Leaves as much to the simulator as it is able to replay.
    ///
    /// A large recording takes as much memory as its replay, so it is `read` again if it is needed again.
    pub(super) fn of(
        read: impl Fn() -> Result<(Vec<File>, Vec<String>), Error>,
        selection: &Selection,
    ) -> Result<Self, Error> {
        let mut best = Self::by_reading(read()?, selection, Reading::Modelled)?;
        if best.replay.is_close() {
            return Ok(best);
        }
        let literal = Self::by_reading(read()?, selection, Reading::Literal)?;
        best = std::cmp::min_by_key(best, literal, |recorded| recorded.replay.difference());
        // No trace tells the number of queues, and this one has not borne the usual one out.
        best.machine.profile.source.add_guess("queues.count");
        if !best.replay.is_close() {
            best.warnings.insert(0, best.replay.warning(&best.draft, &best.machine.profile));
        }
        Ok(best)
    }

    fn by_reading(
        (files, left_out): (Vec<File>, Vec<String>),
        selection: &Selection,
        reading: Reading,
    ) -> Result<Self, Error> {
        let mut job = Job::of(files, selection.rank)?;
        let (from, watched) = (absent::common_start(&job), absent::watched(&job));
        let mut chosen = rank::choose(&mut job.members, selection, &from)?;
        let collectives = Collectives::of(&job, &chosen);
        absent::check(&job, collectives.meetings(), &watched, &chosen)?;

        let members = Vec::from_iter(chosen.iter().map(|own| &job.members[own.member]));
        let streams = Streams::of_each(&members);
        let devices = Streams::gpus_of_all(&streams);
        if members.len() > 1 && devices > limits::GPUS {
            return Err(Error::NoJob(format!(
                "the job's {devices} GPUs are over the limit of {}; give a folder with fewer ranks",
                limits::GPUS
            )));
        }
        let parts = Vec::from_iter(
            members
                .iter()
                .zip(&chosen)
                .map(|(member, own)| (&member.recording, &own.part.steps[..])),
        );
        let mut on_machine = Vec::new();
        let mut machine = profile::derive(&parts, devices, &mut on_machine);
        if reading == Reading::Literal {
            machine.profile.queues.count = MOST_QUEUES;
        }
        let described = collectives.describe(&machine.profile);
        let draft = write(&job, &mut chosen, &streams, &described, &machine.profile, reading);

        let spans = || members.iter().map(|member| member.recording.span());
        let recorded = duration(
            spans().map(|span| span.end).max().unwrap_or(0)
                - spans().map(|span| span.start).min().unwrap_or(0),
        );
        let operations =
            members.iter().map(|member| member.recording.activities.len() as u64).sum();
        let steps = chosen.iter().map(|own| own.part.whole_steps).max().flatten();
        let lost = chosen.iter().map(|own| own.part.lost).sum();
        let wall_time = chosen
            .iter()
            .map(|own| own.wall_time)
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.into_iter().max());
        let of_ranks = chosen.into_iter().map(|own| (job.members[own.member].rank, own.warnings));
        let unexplained = Vec::from_iter(caveats::unexplained(&draft, recorded));
        let warnings = [
            unexplained,
            rank_warnings::merged(of_ranks.collect()),
            on_machine,
            left_out,
            described.warnings(&job),
        ]
        .concat();
        drop(described);
        drop(job);

        let outcome = replayed(&draft.schedule(Correction::NONE), &mut machine.profile)?;
        let replay = Replay { recorded, replayed: outcome.device_span };
        Ok(Self {
            draft,
            machine,
            operations,
            steps,
            lost,
            replay,
            total: outcome.total,
            wall_time,
            warnings,
        })
    }
}

/// Ranks that deadlock over the usual number of queues cannot have shared them in that way.
fn replayed(schedule: &Schedule, profile: &mut Profile) -> Result<Outcome, lanecast_model::Error> {
    simulate(schedule, profile).or_else(|_| {
        profile.queues.count = MOST_QUEUES;
        profile.source.add_guess("queues.count");
        simulate(schedule, profile)
    })
}

fn write(
    job: &Job,
    chosen: &mut [Chosen],
    streams: &[Streams],
    collectives: &Described,
    profile: &Profile,
    reading: Reading,
) -> Draft {
    let start = chosen.iter().map(|own| own.part.start).min().unwrap_or(0);
    let first = chosen
        .iter()
        .min_by_key(|own| own.part.steps[0].time.start)
        .filter(|own| own.part.is_first);
    let start_up = first.map(|own| pauses::start_up(&job.members[own.member].recording, &own.part));
    let late = |own: i64| {
        let starting_up = start_up
            .as_ref()
            .map_or(0, |Pause { time, .. }| time.end.min(own) - time.start.max(start));
        own - start - starting_up.max(0)
    };
    let is_job = chosen.len() > 1;
    let of_one = |(own, streams): (&mut Chosen, &Streams)| {
        let (member, collectives) = (&job.members[own.member], &collectives.parts[own.member]);
        let rank = is_job.then_some(member.rank);
        let ops = DeviceOps { recording: &member.recording, streams, profile, collectives, rank };
        let mut draft = own.write(&ops, start_up.as_ref(), reading);
        if is_job || !collectives.is_empty() {
            draft.make_rank(Rank { rank: member.rank, device: streams.home }, late(own.part.start));
        }
        draft
    };
    let drafts: Vec<Draft> = chosen.par_iter_mut().zip(streams).map(of_one).collect();
    let mut draft = drafts.into_iter().reduce(Draft::beside).expect("a rank was chosen");
    draft.frame.recorded_on = (!profile.source.guesses_gpu()).then(|| profile.gpu.model.clone());
    draft
}
