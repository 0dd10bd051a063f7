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

/// Defines an enum whose values are words in kebab case, which are read by [`choose`]. The noun is
/// what an error calls such a word. `as` gives a value another spelling.
#[doc(hidden)]
#[macro_export]
macro_rules! keywords {
    (
        $(#[$meta:meta])* $visibility:vis enum $name:ident as $noun:literal {
            $($(#[$value_meta:meta])* $value:ident $(as $word:literal)?,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        $visibility enum $name {
            $($(#[$value_meta])* $(#[serde(rename = $word)] #[strum(serialize = $word)])? $value,)+
        }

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
