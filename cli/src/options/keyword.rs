//! Reads an option's word as files do, and lists the words for help and completions.

use std::{ffi::OsStr, marker::PhantomData, str::FromStr};

use clap::builder::{PossibleValue, TypedValueParser};
use lanecast_library::model::Error;
use strum::VariantArray;

#[derive(Clone)]
pub struct Keyword<T>(PhantomData<T>);

pub fn keyword<T>() -> Keyword<T> {
    Keyword(PhantomData)
}

impl<T> TypedValueParser for Keyword<T>
where
    T: FromStr<Err = Error> + VariantArray + Into<&'static str> + Copy + Send + Sync,
{
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        option: Option<&clap::Arg>,
        typed: &OsStr,
    ) -> Result<T, clap::Error> {
        T::from_str.parse_ref(command, option, typed)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(T::VARIANTS.iter().map(|&value| PossibleValue::new(value.into()))))
    }
}
