//! A change reads as it does in CUDA, has words of its own, or cannot be made.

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
}
