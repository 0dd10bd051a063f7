//! A check for CI fails safe: it passes only on evidence, and one that cannot be made is an error.

use crate::{Error, program::LoadedProgram};
use lanecast_advisor::MemoryNeed;
use lanecast_model::Profile;
use lanecast_traces::Doubt;
use std::fmt::Display;

pub(crate) fn cannot_check(option: &str, reason: impl Display) -> Error {
    Error::input(format!("{option} cannot be checked, as {reason}"))
}

/// A program that does not fit has no time and no plan to check.
pub(crate) fn refuse_misfit(
    option: &str,
    program: &LoadedProgram,
    profile: &Profile,
) -> Result<(), Error> {
    match MemoryNeed::shortage(&program.schedule, profile) {
        Some(shortage) => Err(cannot_check(option, format!("the program needs {shortage}"))),
        None => Ok(()),
    }
}

/// How many times as long a program takes if all `doubts` about its trace hold.
pub(crate) fn factor_of(doubts: &[Doubt]) -> f64 {
    doubts.iter().map(|doubt| doubt.factor).product()
}

/// For a check that passes, and would fail if the `doubts` held.
pub(crate) fn in_doubt<'d>(option: &str, doubts: impl IntoIterator<Item = &'d Doubt>) -> Error {
    let reasons: Vec<&str> = doubts.into_iter().map(|doubt| &*doubt.reason).collect();
    cannot_check(
        option,
        format!(
            "{}; give the true time of the traced part with --wall-time",
            reasons.join(", and ")
        ),
    )
}
