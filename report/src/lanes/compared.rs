//! Sets the operations of one run on a GPU under the same as predicted.

use std::collections::BTreeMap;

use lanecast_model::StreamId;
use lanecast_validation::OperationComparison;

use super::{Bar, Kind, Lanes};

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Predicted,
    Measured,
}

impl Lanes {
    /// The one that `departs` is marked.
    pub(crate) fn comparing(operations: &[OperationComparison], departs: Option<usize>) -> Self {
        let mut lanes = Self::new(0.0, "where the prediction first goes wrong");
        lanes.finds_marked = departs.is_some();
        let mut rows: BTreeMap<(Side, StreamId), Vec<usize>> = BTreeMap::new();
        for (index, operation) in operations.iter().enumerate() {
            let OperationComparison { op, stream, predicted_us, measured_us, .. } = operation;
            let words = lanes.texts.describe(op);
            let detail = lanes.texts.add(format!(
                "Operation {index}. Predicted to end at {:.1} µs, and ended at {:.1} µs.",
                predicted_us[1], measured_us[1]
            ));
            for (side, time) in [(Side::Predicted, *predicted_us), (Side::Measured, *measured_us)] {
                let is_marked = departs == Some(index);
                let bar =
                    lanes.add(Bar { is_marked, ..Bar::new(time, Kind::of(op), words, detail) });
                rows.entry((side, *stream)).or_default().push(bar);
                lanes.total = lanes.total.max(time[1]);
            }
        }
        for ((side, stream), bars) in rows {
            let side = match side {
                Side::Predicted => "predicted",
                Side::Measured => "measured",
            };
            lanes.add_row(format!("{side} stream {stream}"), bars);
        }
        lanes
    }
}
