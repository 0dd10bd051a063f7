//! Renders a report as one page that needs nothing else.

mod bars;
mod heat_map;
mod scatter;
mod script;

use askama::Template;
use lanecast_model::without_folders;
use serde::Serialize;

use crate::{Content, Fix, Report, table::RowLink};

const STYLE: &str = concat!(
    include_str!("../style/colours.css"),
    include_str!("../style/page.css"),
    include_str!("../style/charts.css"),
    include_str!("../style/timeline.css"),
    include_str!("../style/print.css")
);
/// On a narrow screen, a table with more columns becomes a list.
const NARROW_COLUMNS: usize = 3;
/// A table with more rows scrolls by itself.
const SHORT_ROWS: usize = 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot render the page: {0}")]
pub struct RenderError(String);

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'r> {
    title: &'r str,
    body: &'r str,
}

#[derive(Template)]
#[template(path = "body.html")]
struct Body<'r> {
    report: &'r Report,
}

impl Report {
    /// A self-contained HTML page, with the answer at the top. It is made to be shared, so it
    /// holds no absolute path.
    pub fn to_html(&self) -> Result<String, RenderError> {
        let page =
            |body: String| Page { title: self.title, body: &without_folders(&body) }.render();
        Body { report: self }
            .render()
            .and_then(page)
            .map_err(|error| RenderError(error.to_string()))
    }
}

/// As `script/store.js` knows it. It names runs by their keys.
#[derive(Serialize)]
struct ShownFix<'r> {
    name: &'r str,
    sites: &'r [usize],
    before: String,
    after: Option<String>,
}

impl Body<'_> {
    fn fixes(&self) -> Vec<ShownFix<'_>> {
        let fixes = self.report.fixes.iter();
        fixes
            .map(|fix| ShownFix {
                name: &fix.name,
                sites: &fix.sites,
                before: Fix::key(&fix.before),
                after: fix.after().map(|rewrites| Fix::key(&rewrites)),
            })
            .collect()
    }
}
