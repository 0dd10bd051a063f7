//! Words profiles, and the list of those that are built in.

use lanecast_model::{Error, Profile};

use crate::{
    Content, Reach, Report,
    table::{Table, cells},
    text::{count, guesses, provenance},
};

impl Report {
    pub fn of_profiles() -> Result<Self, Error> {
        let row = |name| {
            Profile::built_in(name).map(|profile| {
                cells![profile.name, profile.source.kind.to_string(), profile.description]
            })
        };
        let rows: Vec<_> = Profile::built_in_names().map(row).collect::<Result<_, _>>()?;
        let mut report =
            Self::new("Profiles", format!("{}.", count(rows.len(), "built-in profile")));
        report.note("`lanecast profiles NAME` prints one, and `lanecast calibrate` fits one to your machine.");
        report.section(
            Reach::Brief,
            "",
            Content::Table(Table::new(["name", "source", "machine"], rows)),
        );
        Ok(report)
    }

    pub fn of_profile(profile: &Profile) -> Self {
        let Profile { link, host, .. } = profile;
        let answer = format!(
            "{}: {} in, {} out, {} a launch, {} a copy call.",
            profile.description,
            link.h2d(),
            link.d2h(),
            host.kernel,
            host.copy
        );
        let mut report = Self::new("Profile", answer);
        report.be_as_sure_as(provenance(profile));
        report.notes.details.extend(guesses(profile));
        report
    }
}
