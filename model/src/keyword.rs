//! Enums whose values are words in files and on the command line.

use crate::{Error, error::nearest};

/// The value that `typed` names, whatever its letter case, spacing, hyphens and underscores.
pub fn choose<'a, T>(
    typed: &str,
    noun: &str,
    choices: impl Iterator<Item = (&'a str, T)> + Clone,
) -> Result<T, Error> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let kept = name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '-' | '_'));
        kept.map(|c| c.to_ascii_lowercase())
    }
    if let Some((_, value)) = choices.clone().find(|(name, _)| letters(name).eq(letters(typed))) {
        return Ok(value);
    }
    let names: Vec<&str> = choices.map(|(name, _)| name).collect();
    let all = names.join(", ");
    Err(Error::new(match nearest(typed, names) {
        Some(near) => format!("unknown {noun} `{typed}`; the nearest is `{near}`, of {all}"),
        None => format!("unknown {noun} `{typed}`; the known ones are {all}"),
    }))
}

/// Reads an enum by [`choose`]. It must derive strum's `IntoStaticStr` and `VariantArray`.
#[doc(hidden)]
#[macro_export]
macro_rules! read_as_keyword {
    ($name:ident, $noun:literal) => {
        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(typed: &str) -> Result<Self, Self::Err> {
                let all = <Self as strum::VariantArray>::VARIANTS.iter();
                $crate::choose(typed, $noun, all.map(|&value| (value.into(), value)))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
