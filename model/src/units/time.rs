//! A time is a whole number of picoseconds, and is read and written with its unit.

use std::{fmt, hint::cold_path, iter::Sum, ops};

use super::Quantity;

const UNITS: [(&str, u64); 4] =
    [("s", 1_000_000_000_000), ("ms", 1_000_000_000), ("µs", 1_000_000), ("ns", 1_000)];

/// A duration, or an instant counted from the start of a run, in whole picoseconds.
///
/// Arithmetic saturates at zero and at [`Time::MAX`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    pub const ZERO: Self = Self(0);
    /// The largest time, about 213 days.
    pub const MAX: Self = Self(u64::MAX);

    pub const fn from_picos(picos: u64) -> Self {
        Self(picos)
    }

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos.saturating_mul(1_000))
    }

    /// A time in microseconds, to the nearest picosecond.
    pub fn from_micros(micros: f64) -> Self {
        Self::nearest(micros * 1e6)
    }

    pub const fn picos(self) -> u64 {
        self.0
    }

    pub fn micros(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::nearest(self.as_f64() * factor)
    }

    /// As [`Self::scaled`], but a factor of 1 keeps every picosecond of a long time.
    #[inline]
    pub(crate) fn stretched(self, factor: f64) -> Self {
        if factor == 1.0 { self } else { self.scaled(factor) }
    }

    /// How many times `other` this is; zero if `other` is.
    pub fn ratio(self, other: Self) -> f64 {
        if other == Self::ZERO { 0.0 } else { self.0 as f64 / other.0 as f64 }
    }

    /// Picoseconds as a float. The detour through a signed number is one instruction on x86.
    #[inline]
    pub(crate) fn as_f64(self) -> f64 {
        let Ok(picos) = i64::try_from(self.0) else {
            cold_path();
            return 2.0 * (self.0 / 2) as i64 as f64;
        };
        picos as f64
    }

    #[inline]
    pub(crate) fn nearest(picos: f64) -> Self {
        let rounded = picos + 0.5;
        if !(0.0..9e18).contains(&rounded) {
            cold_path();
            return Self(rounded as u64);
        }
        Self(rounded as i64 as u64)
    }

    fn exact(self) -> String {
        super::exact(self.0, &UNITS).replace('µ', "u")
    }
}

impl Quantity for Time {
    const NOUN: &str = "time";
    const EXAMPLE: &str = "1.5 ms";

    fn scale(unit: &str) -> Option<u64> {
        Some(match unit {
            "ps" => 1,
            "ns" | "nsec" => 1_000,
            // The micro sign and the Greek letter look alike, and people type both.
            "us" | "usec" | "\u{b5}s" | "\u{3bc}s" => 1_000_000,
            "ms" | "msec" => 1_000_000_000,
            "s" | "sec" => 1_000_000_000_000,
            "min" => 60_000_000_000_000,
            "h" => 3_600_000_000_000_000,
            _ => return None,
        })
    }
}

super::stored_as_text!(Time, "string");

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::write_rounded(f, self.0, &UNITS)
    }
}

impl From<std::time::Duration> for Time {
    fn from(duration: std::time::Duration) -> Self {
        Self::from_nanos(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl ops::Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl ops::AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl ops::Sub for Time {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl ops::Mul<u64> for Time {
    type Output = Self;

    fn mul(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }
}

impl Sum for Time {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::ZERO, ops::Add::add)
    }
}
