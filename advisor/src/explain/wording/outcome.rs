//! A change reads as it does in CUDA, has words of its own, or cannot be made.

/// What it takes for a loader with more workers to give the batches that it gave before.
pub(crate) const SAME_BATCHES: &str = "Workers start anew in each epoch, each with its own copy of the dataset and its own random numbers. To keep the same batches, seed random transforms from the sample's index and the epoch, which draws other numbers once, and have an IterableDataset share its items out by get_worker_info().";

/// How a framework's user makes a change.
pub(crate) enum Wording {
    /// As in CUDA.
    Same,
    Own {
        change: String,
        code: Option<String>,
        /// False where the framework or a helper refuses what would be unsafe.
        needs_check: bool,
    },
    /// The framework decides this.
    Impossible,
}

impl Wording {
    pub(super) fn text(change: impl Into<String>) -> Self {
        Self::Own { change: change.into(), code: None, needs_check: true }
    }

    /// A change that cannot be made unsafely.
    pub(super) fn safe(change: impl Into<String>, code: Option<&str>) -> Self {
        Self::Own { change: change.into(), code: code.map(String::from), needs_check: false }
    }

    /// Both changes, one after the other, as far as they have words of their own.
    pub(super) fn and(self, next: Self) -> Self {
        match (self, next) {
            (
                Self::Own { change, code, needs_check },
                Self::Own { change: more, code: more_code, needs_check: more_needs_check },
            ) => Self::Own {
                change: format!("{change} {more}"),
                code: code.into_iter().chain(more_code).reduce(|first, next| first + "\n" + &next),
                needs_check: needs_check || more_needs_check,
            },
            (own @ Self::Own { .. }, _) | (_, own) => own,
        }
    }
}
