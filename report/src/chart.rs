//! Charts as plain data. Times are in microseconds.

pub(crate) struct Chart {
    pub(crate) x_title: String,
    pub(crate) y_title: &'static str,
    pub(crate) x: XAxis,
    pub(crate) series: Vec<Series>,
    /// For each x: the low and the high end of an interval.
    pub(crate) band: Vec<(f64, [f64; 2])>,
    /// The point to single out.
    pub(crate) best: Option<(f64, f64)>,
}

pub(crate) enum XAxis {
    /// An x is an index into these.
    Labels(Vec<String>),
    /// An x is a time, and both axes are logarithmic.
    Times,
}

pub(crate) struct Series {
    pub(crate) name: String,
    pub(crate) points: Vec<(f64, f64)>,
    pub(crate) joined: bool,
}

pub(crate) struct HeatMap {
    pub(crate) corner: String,
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<(String, Vec<f64>)>,
}
