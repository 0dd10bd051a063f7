//! A rate of arithmetic is read and written with its unit.

use std::fmt;

use super::Quantity;

const UNITS: [(&str, u64); 5] = [
    ("PFLOP/s", 1_000_000_000_000_000),
    ("TFLOP/s", 1_000_000_000_000),
    ("GFLOP/s", 1_000_000_000),
    ("MFLOP/s", 1_000_000),
    ("FLOP/s", 1),
];

/// A rate of arithmetic, in whole floating-point operations a second.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FlopRate(u64);

impl FlopRate {
    pub(crate) fn from_per_second(rate: f64) -> Self {
        Self(rate.round() as u64)
    }

    pub fn per_second(self) -> f64 {
        self.0 as f64
    }

    fn exact(self) -> String {
        super::exact(self.0, &UNITS)
    }
}

impl Quantity for FlopRate {
    const NOUN: &str = "rate of arithmetic";
    const EXAMPLE: &str = "500 GFLOP/s";

    fn scale(unit: &str) -> Option<u64> {
        // Data sheets write `TFLOPS`.
        let unit = unit.replace("flops", "flop/s");
        UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&unit)).map(|&(_, scale)| scale)
    }
}

super::stored_as_text!(FlopRate, "string");

impl fmt::Display for FlopRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::write_rounded(f, self.0, &UNITS)
    }
}
