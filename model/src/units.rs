//! Sizes, times and rates are read as people type them and written without loss.

mod bandwidth;
mod bytes;
mod flop_rate;
mod time;

pub use bandwidth::Bandwidth;
pub use bytes::Bytes;
pub use flop_rate::FlopRate;
pub use time::Time;

use std::{fmt, marker::PhantomData, str::FromStr};

use serde::de;

/// Text that is not a valid size, time or rate.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnitError(String);

/// What differs between quantities when one is read.
trait Quantity: FromStr<Err = UnitError> {
    const NOUN: &str;
    const EXAMPLE: &str;

    /// How many base units `unit`, in lower case, stands for.
    fn scale(unit: &str) -> Option<u64>;
}

/// Reads `text` as a whole number of the quantity's base unit.
fn parse<Q: Quantity>(text: &str) -> Result<u64, UnitError> {
    let fail = |why: &str| {
        UnitError(format!("`{text}` is not a {}: {why}; write it like `{}`", Q::NOUN, Q::EXAMPLE))
    };
    let compact: String =
        text.to_lowercase().chars().filter(|c| !c.is_whitespace() && *c != '_').collect();
    let number_end = compact.rfind(|c: char| c.is_ascii_digit() || c == '.').map_or(0, |at| at + 1);
    let (number, unit) = compact.split_at(number_end);
    if number.contains(',') {
        return Err(fail("a comma could mark decimals or thousands"));
    }
    let value: f64 = number.parse().map_err(|_| fail("it does not start with a number"))?;
    if value < 0.0 {
        return Err(fail("it is negative"));
    }
    let scale = Q::scale(unit).ok_or_else(|| match unit {
        "" => fail("it has no unit"),
        _ => fail(&format!("`{unit}` is not a known unit")),
    })?;
    // Whole numbers stay exact beyond the 53 bits of a float.
    let scaled = match number.parse::<u64>() {
        Ok(whole) => u128::from(whole) * u128::from(scale),
        Err(_) => (value * scale as f64).round() as u128,
    };
    u64::try_from(scaled).map_err(|_| fail("it is so large that it overflows"))
}

/// The number of bytes that a lower-case unit stands for.
fn byte_scale(unit: &str) -> Option<u64> {
    Some(match unit {
        "b" | "byte" | "bytes" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "tb" => 1_000_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        "tib" => 1 << 40,
        _ => return None,
    })
}

/// Writes `value` to three significant figures in the largest of `units` that it reaches.
fn write_rounded(f: &mut fmt::Formatter<'_>, value: u64, units: &[(&str, u64)]) -> fmt::Result {
    let smallest = units[units.len() - 1];
    let (unit, scale) =
        units.iter().copied().find(|&(_, scale)| value >= scale).unwrap_or(smallest);
    let scaled = value as f64 / scale as f64;
    let decimals = usize::from(scaled < 100.0) + usize::from(scaled < 10.0);
    let power = 10f64.powi(decimals as i32);
    f.pad(&format!("{} {unit}", (scaled * power).round() / power))
}

/// `value` in the largest of `units` that holds it exactly within three decimals.
fn exact(value: u64, units: &[(&str, u64)]) -> String {
    let thousandths = u128::from(value) * 1000;
    let fits = |&(_, scale): &(&str, u64)| value >= scale && thousandths % u128::from(scale) == 0;
    let (unit, scale) = units.iter().copied().find(fits).unwrap_or(units[units.len() - 1]);
    let fraction = format!(".{:03}", thousandths / u128::from(scale) % 1000);
    format!("{}{} {unit}", value / scale, fraction.trim_end_matches('0').trim_end_matches('.'))
}

/// Sends strings and bare numbers alike through the quantity's parser.
struct QuantityVisitor<Q>(PhantomData<Q>);

impl<Q: Quantity> de::Visitor<'_> for QuantityVisitor<Q> {
    type Value = Q;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a {} such as \"{}\"", Q::NOUN, Q::EXAMPLE)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Q, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Q, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Q, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Q, E> {
        self.visit_str(&number.to_string())
    }
}

/// Gives a quantity its text form in files and in JSON Schemas.
macro_rules! stored_as_text {
    ($quantity:ident, $json_types:tt) => {
        impl std::str::FromStr for $quantity {
            type Err = super::UnitError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                super::parse::<Self>(text).map(Self)
            }
        }

        impl serde::Serialize for $quantity {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.exact())
            }
        }

        impl<'de> serde::Deserialize<'de> for $quantity {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_any(super::QuantityVisitor(std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $quantity {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($quantity).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": $json_types, "examples": [Self::EXAMPLE] })
            }
        }
    };
}
use stored_as_text;
