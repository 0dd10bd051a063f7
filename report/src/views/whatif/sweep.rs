//! Words which of several machines to choose.

use lanecast_advisor::{Point, Sweep};
use lanecast_model::{Bytes, Profile, SourceKind, Time};

use super::{
    costs::Costs,
    opening,
    points::{name, picture, table},
};
use crate::{
    Content, Reach, Report,
    text::{count, guesses, provenance, range},
};

/// More points that tie are counted, and not named.
const MOST_NAMED: usize = 3;

impl Report {
    pub fn of_sweep(sweep: &Sweep, profile: &Profile) -> Self {
        let ranked = sweep.points.iter().filter(|point| point.rank.is_some());
        let mut possible: Vec<(Time, &Point)> =
            ranked.filter_map(|point| Some((point.total?, point))).collect();
        possible.sort_by_key(|&(total, _)| total);
        let costs = Costs::of(sweep);
        let mut report = match &costs {
            Some(costs) => opening_with_costs(sweep, costs, &possible),
            None => opening_with_times(sweep, &possible),
        };
        if let Some((total, interval)) = sweep.base.as_ref().and_then(Point::time) {
            report.note(format!("The current machine takes {total} ({}).", range(interval)));
        }
        let unable =
            sweep.points.iter().filter_map(|point| Some((point, point.cannot_run.as_ref()?)));
        for (point, why) in unable.take(MOST_NAMED) {
            report.note(format!("With {} the job cannot run: {why}.", name(&sweep.axes, point)));
        }
        report.notes.main.extend(about_memory(sweep));
        report.rest_on_machines(sweep, profile);
        if let Some(picture) = picture(sweep) {
            report.section(Reach::Page, "Time", picture);
        }
        report.section(Reach::Brief, "Every machine", Content::Table(table(sweep, costs.as_ref())));
        report
    }

    fn rest_on_machines(&mut self, sweep: &Sweep, profile: &Profile) {
        let Some(axis) = sweep.axes.iter().find(|axis| axis.is_of_profiles()) else {
            self.notes.details.extend(guesses(profile));
            return self.be_as_sure_as(format!(
                "{} The varied machines are not measured.",
                provenance(profile)
            ));
        };
        let profiles =
            Vec::from_iter(axis.values.iter().filter_map(|value| axis.profile(value).ok()));
        let measured =
            profiles.iter().filter(|profile| profile.source.kind == SourceKind::Measured);
        let measured = Vec::from_iter(measured.map(|profile| &*profile.name));
        self.be_as_sure_as(match measured.len() {
            0 => "These profiles are not measured.".into(),
            all if all == profiles.len() => "These profiles are measured.".into(),
            _ => {
                format!("Measured profiles: {}. The others are not measured.", measured.join(", "))
            }
        });
        for profile in &profiles {
            self.notes.details.extend([provenance(profile)].into_iter().chain(guesses(profile)));
        }
    }
}

fn opening_with_costs(sweep: &Sweep, costs: &Costs, possible: &[(Time, &Point)]) -> Report {
    let named = |point: &Point| name(&sweep.axes, point);
    let mut report = opening(costs.verdict(named), sweep.host_percent);
    let rivals: Vec<String> = costs.rivals().into_iter().take(MOST_NAMED).map(named).collect();
    if !rivals.is_empty() {
        report.note(format!(
            "The prediction cannot tell its cost from that of {}.",
            rivals.join("; or ")
        ));
    }
    if let Some((total, fastest)) = possible.first() {
        report.note(format!("The fastest is {}, at {total}.", named(fastest)));
    }
    report
}

/// The points that are `possible` are in order of time.
fn opening_with_times(sweep: &Sweep, possible: &[(Time, &Point)]) -> Report {
    let named = |point: &Point| name(&sweep.axes, point);
    let current =
        sweep.base.as_ref().filter(|base| base.fits != Some(false)).and_then(|base| base.total);
    let verdict = match possible.first() {
        None if sweep.points.iter().any(|point| point.cannot_run.is_some()) => {
            "None of these machines can run the job.".into()
        }
        None => "The job fits the memory of none of these machines.".into(),
        Some(&(total, fastest)) if current.is_some_and(|current| current <= total) => {
            format!(
                "Keep the current machine. The fastest of the others is {}, at {total}.",
                named(fastest)
            )
        }
        Some((total, fastest)) => {
            let verb = if fastest.current { "Keep" } else { "Choose" };
            format!("{verb} {}: it is the fastest, at {total}.", named(fastest))
        }
    };
    let mut report = opening(verdict, sweep.host_percent);
    let tied = Vec::from_iter(possible.iter().skip(1).filter(|(_, point)| point.rank == Some(1)));
    if !tied.is_empty() {
        let described = tied
            .iter()
            .take(MOST_NAMED)
            .map(|(total, point)| format!("{} ({total})", named(point)));
        let more = (tied.len() > MOST_NAMED).then(|| format!("{} more", tied.len() - MOST_NAMED));
        let rivals = Vec::from_iter(described.chain(more));
        report.note(format!("The prediction cannot tell it from {}.", rivals.join("; or ")));
    }
    report
}

fn about_memory(sweep: &Sweep) -> Vec<String> {
    let with = |fits| {
        sweep.points.iter().filter(|point| point.fits == fits && point.cannot_run.is_none()).count()
    };
    let mut notes = Vec::new();
    if let too_small @ 1.. = with(Some(false)) {
        let need = sweep.memory.map(|need| match need.pinned {
            Bytes::ZERO => format!(", as it needs {}", need.least),
            pinned => format!(", as it needs {}, and {pinned} pinned", need.least),
        });
        let machines = count(too_small, "machine");
        notes.push(format!(
            "The job does not fit the memory of {machines}{}.",
            need.unwrap_or_default()
        ));
    }
    if let unsure @ 1.. = with(None) {
        notes.push(format!( "Whether it fits {} is unknown. To find out, declare `buffers`, or record with PyTorch's profile_memory=True or Nsight's --cuda-memory-usage=true.",
            count(unsure, "machine")
        ));
    }
    notes
}
