//! Keeps the notes under an answer, and chooses the few that every reader sees.

const MOST_SHOWN: usize = 3;

#[derive(Default)]
pub(crate) struct Notes {
    /// What bears on the reader's decision, the weightiest first.
    pub(crate) main: Vec<String>,
    /// How sure the answer is. It is always shown.
    pub(crate) confidence: Option<String>,
    /// How the answer came about.
    pub(crate) details: Vec<String>,
}

impl Notes {
    pub(crate) fn shown(&self) -> Vec<&str> {
        self.split_main().0.iter().chain(&self.confidence).map(String::as_str).collect()
    }

    pub(crate) fn held_back(&self) -> Vec<&str> {
        self.split_main().1.iter().chain(&self.details).map(String::as_str).collect()
    }

    pub(crate) fn all(&self) -> Vec<&str> {
        [self.shown(), self.held_back()].concat()
    }

    fn split_main(&self) -> (&[String], &[String]) {
        let room = MOST_SHOWN - usize::from(self.confidence.is_some());
        self.main.split_at(room.min(self.main.len()))
    }
}
