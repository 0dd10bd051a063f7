//! A size is read and written with its unit.

use std::{fmt, iter::Sum, ops};

use super::{Quantity, bandwidth::Bandwidth, time::Time};

const BINARY: [(&str, u64); 5] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];
const DECIMAL: [(&str, u64); 4] =
    [("GB", 1_000_000_000), ("MB", 1_000_000), ("kB", 1_000), ("B", 1)];

/// A size. MB is 10^6 bytes and MiB is 2^20. Arithmetic saturates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(u64);

impl Bytes {
    pub const ZERO: Self = Self(0);

    pub const fn new(bytes: u64) -> Self {
        Self(bytes)
    }

    pub const fn kib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 10))
    }

    pub const fn mib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 20))
    }

    pub const fn get(self) -> u64 {
        self.0
    }

    /// In MiB and rounded up, so that a need can be given back as a cap.
    pub const fn whole_mib(self) -> u64 {
        self.0.div_ceil(1 << 20)
    }

    pub const fn is_zero(&self) -> bool {
        self.0 == 0
    }

    /// Decimal units for a size that was evidently given in them, binary units otherwise.
    fn units(self) -> &'static [(&'static str, u64)] {
        let decimal = self.0.is_multiple_of(1_000_000)
            || (self.0.is_multiple_of(1_000) && !self.0.is_multiple_of(1_024));
        if decimal { &DECIMAL } else { &BINARY }
    }

    fn exact(self) -> String {
        super::exact(self.0, self.units())
    }
}

impl Quantity for Bytes {
    const NOUN: &str = "size";
    const EXAMPLE: &str = "64 MiB";

    fn scale(unit: &str) -> Option<u64> {
        if unit.is_empty() { Some(1) } else { super::byte_scale(unit) }
    }
}

super::stored_as_text!(Bytes, ["string", "integer"]);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::write_rounded(f, self.0, self.units())
    }
}

impl ops::Add for Bytes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl ops::Sub for Bytes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl ops::Mul<u64> for Bytes {
    type Output = Self;

    fn mul(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }
}

impl ops::Div<Bandwidth> for Bytes {
    type Output = Time;

    fn div(self, bandwidth: Bandwidth) -> Time {
        Time::from_micros(self.0 as f64 * 1e6 / bandwidth.bytes_per_second())
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::ZERO, ops::Add::add)
    }
}
