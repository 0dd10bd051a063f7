//! Treats quantities as plain numbers, so that one table can hold parameters of every kind.

use crate::{Bandwidth, Bytes, Time};

pub(super) trait Number {
    fn number(self) -> f64;
    fn from_number(number: f64) -> Self;
}

impl Number for Time {
    fn number(self) -> f64 {
        self.picos() as f64
    }

    fn from_number(number: f64) -> Self {
        Self::from_picos(number.round() as u64)
    }
}

impl Number for Bandwidth {
    fn number(self) -> f64 {
        self.bytes_per_second()
    }

    fn from_number(number: f64) -> Self {
        Self::from_bytes_per_second(number)
    }
}

impl Number for Bytes {
    fn number(self) -> f64 {
        self.get() as f64
    }

    fn from_number(number: f64) -> Self {
        Self::new(number.round() as u64)
    }
}

impl Number for u32 {
    fn number(self) -> f64 {
        self.into()
    }

    fn from_number(number: f64) -> Self {
        number.round() as Self
    }
}

impl Number for f64 {
    fn number(self) -> f64 {
        self
    }

    fn from_number(number: f64) -> Self {
        number
    }
}
