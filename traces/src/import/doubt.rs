//! An import says where it has evidence against its own time, so that no check passes on that time alone.

/// A sign that the program takes another time than its schedule does.
#[derive(Debug, Clone, PartialEq)]
pub struct Doubt {
    /// How many times as long it would then take.
    pub factor: f64,
    pub reason: String,
}
