//! Answers hold times and sizes as plain numbers, where files hold text with a unit. These types
//! write them so, as `#[serde(with = "Micros")]`, and stand for them in a schema.
#![allow(dead_code, reason = "each type only names a way to write a field")]

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::{Bytes, Time};

macro_rules! written_as {
    ($name:ident, $quantity:ty => $number:ty, $convert:expr) => {
        #[derive(JsonSchema)]
        #[schemars(transparent)]
        pub struct $name($number);

        impl $name {
            pub fn serialize<S: Serializer>(value: &$quantity, out: S) -> Result<S::Ok, S::Error> {
                let convert: fn(&$quantity) -> $number = $convert;
                convert(value).serialize(out)
            }
        }
    };
}

written_as!(Micros, Time => f64, |time| time.micros());
written_as!(AllMicros, [Time] => Vec<f64>, |times| times.iter().map(|time| time.micros()).collect());
written_as!(ByteCount, Bytes => u64, |size| size.get());
written_as!(OptionalByteCount, Option<Bytes> => Option<u64>, |size| size.map(Bytes::get));
written_as!(OptionalMicros, Option<Time> => Option<f64>, |time| time.map(Time::micros));
