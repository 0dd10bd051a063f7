//! Reads a profile, and changes it by the names that its parameters have in a file.

use serde::Deserialize;
use toml::{Table, Value};

use super::{Profile, provenance::SourceKind};
use crate::{Error, Fabric, Figure, Format, document::described, error::nearest};

const COLLECTIVES: &str = "gpu.collectives.";

/// Parameters that a profile may leave out, and so cannot be found by looking at one.
const OPTIONAL_KEYS: &[&str] = &[
    "gpu.registers_per_block",
    "gpu.shared_memory_per_block",
    "gpu.clock_mhz",
    "gpu.plain_per_sm",
    "gpu.double_per_sm",
    "gpu.tensor_per_sm",
    "gpu.fp8_per_sm",
    "gpu.double_tensor_per_sm",
    "gpu.cache",
    "gpu.watts",
    "gpu.tensor_half_only",
    "gpu.nvlink",
    "gpu.collectives.falloff",
    "gpu.collectives.switch_efficiency",
    "link.bandwidth",
    "link.peer",
    "link.far_memory",
    "link.far_h2d",
    "link.far_d2h",
];

impl Profile {
    /// Reads a profile from TOML or JSON. With `extends = "NAME"` it need only give what differs from
    /// that built-in profile.
    pub fn parse(text: &str) -> Result<Self, Error> {
        // A file's ending cannot tell, as releases have written TOML under any name.
        Self::completed(Format::of(text.as_bytes()).parse(text)?)
    }

    /// Reads one inside another document in the same way, so that it too outlasts new parameters.
    pub(crate) fn deserialize_within<'de, D: serde::Deserializer<'de>>(
        input: D,
    ) -> Result<Option<Box<Self>>, D::Error> {
        let profile = Self::completed(Table::deserialize(input)?);
        profile.map(|profile| Some(profile.into())).map_err(serde::de::Error::custom)
    }

    fn completed(own: Table) -> Result<Self, Error> {
        Self::extending(own, Self::built_in)
    }

    /// `base_named` gives the profile that `own` extends.
    pub(super) fn extending(
        mut own: Table,
        base_named: impl Fn(&str) -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        own.remove("$schema");
        let mut whole = match own.remove("extends") {
            None => include_str!("defaults.toml").parse().expect("it is valid TOML"),
            Some(Value::String(name)) => {
                let base = base_named(&name).map_err(|error| error.at("extends"))?;
                base.marked_modified().to_table()
            }
            Some(_) => {
                return Err(Error::new("expected the name of a built-in profile").at("extends"));
            }
        };
        merge(&mut whole, own);
        Self::from_table(whole)
    }

    /// The same profile with one parameter changed, such as `link.lanes` to `8`.
    pub fn with(&self, key: &str, value: &str) -> Result<Self, Error> {
        self.with_all([(key, value)])
    }

    /// The same profile with several parameters changed. Only the result need be valid.
    pub fn with_all<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Error> {
        let (mut change, mut base) = (Table::new(), self.clone().marked_modified());
        for (key, value) in changes {
            let key = in_lower_case(key.trim());
            if key.starts_with(COLLECTIVES) {
                base.gpu.collectives = Some(Fabric::of(self).figures);
            }
            base.check_key(&key)?;
            base.source.guessed.retain(|guessed| *guessed != key);
            // Quantities are typed without their quotes.
            let value = value.trim().parse().unwrap_or_else(|_| Value::from(value.trim()));
            let nested = key.rsplit('.').fold(value, |inner, name| {
                Value::Table(Table::from_iter([(name.to_owned(), inner)]))
            });
            merge(&mut change, nested.try_into().expect("a key has at least one part"));
        }
        if change.is_empty() {
            return Ok(self.clone());
        }
        let mut whole = base.to_table();
        merge(&mut whole, change);
        Self::from_table(whole)
    }

    /// The JSON Schema of a profile file. Nothing is required, as `extends` can supply it.
    pub fn json_schema() -> serde_json::Value {
        let optional = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
            schema.remove("required");
        });
        let settings = schemars::generate::SchemaSettings::default().with_transform(optional);
        let mut schema = settings.into_generator().into_root_schema_for::<Self>().to_value();
        let names: Vec<&str> = Self::built_in_names().collect();
        schema["properties"]["$schema"] = serde_json::json!({ "type": "string" });
        schema["properties"]["extends"] = serde_json::json!({
            "description": "The built-in profile that supplies whatever this one leaves out.",
            "enum": names,
        });
        schema
    }

    fn check_key(&self, key: &str) -> Result<(), Error> {
        let table = self.to_table();
        let sections = table.iter().filter_map(|(name, value)| Some((name, value.as_table()?)));
        let collectives = table["gpu"].get("collectives").and_then(Value::as_table);
        let known: Vec<String> = sections
            .flat_map(|(name, section)| section.keys().map(move |field| format!("{name}.{field}")))
            .chain(
                collectives
                    .into_iter()
                    .flat_map(Table::keys)
                    .map(|field| format!("{COLLECTIVES}{field}")),
            )
            .chain(OPTIONAL_KEYS.iter().map(ToString::to_string))
            .chain(Figure::ALL.iter().map(|figure| format!("gpu.{}", figure.key())))
            .collect();
        let of_shared_link = key.starts_with("shared.") && key.split('.').count() == 3;
        if of_shared_link || known.iter().any(|known| known == key) {
            return Ok(());
        }
        Err(Error::new(match nearest(key, known.iter().map(String::as_str)) {
            Some(near) => format!("unknown parameter `{key}`; the nearest known one is `{near}`"),
            None => format!("unknown parameter `{key}`; a profile's schema lists them"),
        }))
    }

    /// The same profile with these fields of its `gpu` section changed.
    pub(super) fn with_gpu_fields(self, fields: &Value) -> Result<Self, Error> {
        let mut whole = self.to_table();
        merge(&mut whole, Table::from_iter([("gpu".to_owned(), fields.clone())]));
        Self::from_table(whole)
    }

    fn marked_modified(mut self) -> Self {
        if self.source.kind != SourceKind::Modified {
            self.source.note =
                format!("Changed from `{}`, which is {}.", self.name, self.source.kind);
            self.source.kind = SourceKind::Modified;
        }
        self
    }

    fn to_table(&self) -> Table {
        Table::try_from(self).expect("a profile holds only what TOML can")
    }

    fn from_table(table: Table) -> Result<Self, Error> {
        let profile: Self = serde_path_to_error::deserialize(table)
            .map_err(|error| described(error.inner().message(), error.path()))?;
        profile.check()?;
        Ok(profile)
    }
}

/// The name of a shared link is the user's own, and keeps its case.
pub fn in_lower_case(key: &str) -> String {
    match key.split('.').collect::<Vec<_>>()[..] {
        [section, name, field] => [&section.to_lowercase(), name, &field.to_lowercase()].join("."),
        _ => key.to_lowercase(),
    }
}

fn merge(base: &mut Table, changes: Table) {
    // Asking for a PCIe generation or width means asking for PCIe.
    if changes.contains_key("generation") || changes.contains_key("lanes") {
        base.remove("bandwidth");
    }
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(Value::Table(section)), Value::Table(change)) => merge(section, change),
            (_, change) => drop(base.insert(key, change)),
        }
    }
}
