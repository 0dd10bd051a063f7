//! Words what each result says, whatever it is rendered as.

mod compare;
mod explain;
mod offload;
mod profiles;
mod simulate;
mod timeline;
mod tune;
mod validate;
mod whatif;

use lanecast_advisor::Usage;

use crate::{Content, Report, Table};

impl Report {
    fn show_usage(&mut self, usage: &[Usage]) {
        let rows = usage
            .iter()
            .map(|usage| vec![usage.resource.clone(), format!("{:.0}%", usage.busy_percent)]);
        self.section(
            "How busy each part was",
            Content::Table(Table::new(["part", ">busy"], rows).brief(8)),
        );
    }
}
