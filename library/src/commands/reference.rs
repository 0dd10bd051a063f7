//! `profiles` and `schema` give what is built in.

use lanecast_advisor::{Layers, Pipeline};
use lanecast_model::{Profile, Schedule, Source};
use lanecast_report::Report;
use schemars::{JsonSchema, schema_for};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Answer, Error, Unobserved, default_profile, files::Files, machine::named_profile,
    values::Input, workflow::Workflow,
};

/// The result of [`profiles()`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct ProfileList {
    /// The built-in profiles.
    pub profiles: Vec<ProfileSummary>,
}

/// A profile without its parameters.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct ProfileSummary {
    /// The name that chooses it.
    pub name: String,
    /// The machine that it stands for.
    pub description: String,
    /// Where its values come from.
    pub source: Source,
}

lanecast_model::keywords! {
    /// A kind of file that people write by hand.
    pub enum FileKind as "kind of file" {
        /// A program.
        Schedule,
        /// A machine.
        Profile,
        /// A job to cut into chunks.
        Pipeline,
        /// A model whose weights may stream.
        Layers,
    }
}

/// Lists the built-in profiles.
pub fn profiles() -> Result<Answer<ProfileList>, Error> {
    let mut profiles = Vec::new();
    for name in Profile::built_in_names() {
        let Profile { name, description, source, .. } = Profile::built_in(name)?;
        profiles.push(ProfileSummary { name, description, source });
    }
    let mut report = Report::of_profiles()?;
    if let Some(file) = default_profile() {
        report.note(format!("`default` names this machine's default, in {}.", file.display()));
    }
    Workflow::run(&(), &Unobserved, |workflow| workflow.answer(ProfileList { profiles }, report))
}

/// The built-in profile of this name, or else the one in this file.
pub fn profile(name: &Input) -> Result<Profile, Error> {
    named_profile(name, "name", &mut Files::default())
}

/// The JSON Schema of a kind of file.
pub fn schema(kind: FileKind) -> Value {
    match kind {
        FileKind::Schedule => schema_for!(Schedule).to_value(),
        FileKind::Profile => Profile::json_schema(),
        FileKind::Pipeline => schema_for!(Pipeline).to_value(),
        FileKind::Layers => schema_for!(Layers).to_value(),
    }
}
