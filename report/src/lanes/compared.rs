//! Draws the operations of one run on a GPU, and the same as predicted.

use std::collections::BTreeMap;

use lanecast_model::StreamId;
use lanecast_validation::OperationComparison;

use super::{Bar, Kind, Lanes};

impl Lanes {
    /// `time_of` gives an operation's start and end, as predicted or as measured. The one that
    /// `departs` is marked.
    pub(crate) fn of_timed(
        operations: &[OperationComparison],
        time_of: fn(&OperationComparison) -> [f64; 2],
        departs: Option<usize>,
    ) -> Self {
        let mut lanes = Self::new(0.0, "where the prediction first goes wrong");
        lanes.finds_marked = departs.is_some();
        let mut rows: BTreeMap<StreamId, Vec<usize>> = BTreeMap::new();
        for (index, operation) in operations.iter().enumerate() {
            let OperationComparison { op, stream, predicted_us, measured_us, .. } = operation;
            let words = lanes.texts.describe(op);
            let detail = lanes.texts.add(format!(
                "Operation {index}. Predicted to end at {:.1} µs, and ended at {:.1} µs.",
                predicted_us[1], measured_us[1]
            ));
            let (time, is_marked) = (time_of(operation), departs == Some(index));
            let bar = lanes.add(Bar { is_marked, ..Bar::new(time, Kind::of(op), words, detail) });
            rows.entry(*stream).or_default().push(bar);
            lanes.total = lanes.total.max(time[1]);
        }
        for (stream, bars) in rows {
            lanes.add_row(format!("stream {stream}"), bars);
        }
        lanes
    }
}
