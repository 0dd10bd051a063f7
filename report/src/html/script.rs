//! Joins the modules in `script/` into the one script of a page.

/// Each comes after those that it needs when it is loaded.
const MODULES: [&str; 17] = [
    include_str!("../../script/dom.js"),
    include_str!("../../script/time.js"),
    include_str!("../../script/run.js"),
    include_str!("../../script/store.js"),
    include_str!("../../script/cursor.js"),
    include_str!("../../script/view.js"),
    include_str!("../../script/lane_painter.js"),
    include_str!("../../script/paint.js"),
    include_str!("../../script/panel.js"),
    include_str!("../../script/gestures.js"),
    include_str!("../../script/keys.js"),
    include_str!("../../script/matches.js"),
    include_str!("../../script/readout.js"),
    include_str!("../../script/timeline.js"),
    include_str!("../../script/tables.js"),
    include_str!("../../script/charts.js"),
    include_str!("../../script/main.js"),
];

/// A page cannot import from itself. So each import is one line, and no two modules share a name.
pub(super) fn joined() -> String {
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let own = lines.filter(|line| !line.starts_with("import "));
    own.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}
