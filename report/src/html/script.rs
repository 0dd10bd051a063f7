//! Lists the modules of `script/`, which a page holds in its import map.

macro_rules! modules {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../script/", $name)))),*]
    };
}

/// Their names and their texts.
#[rustfmt::skip]
pub(super) const MODULES: &[(&str, &str)] = modules![
    "charts.js", "code.js", "cursor.js", "dock.js", "dom.js", "gestures.js", "keys.js", "kinds.js",
    "lane_painter.js", "links.js", "main.js", "matches.js", "paint.js", "panel.js", "printing.js",
    "run.js", "store.js", "tables.js", "time.js", "timeline.js", "view.js", "way_back.js"
];
