//! Writes the parts of a JSON Schema as Markdown.

use serde_json::Value;

pub fn heading(level: usize, title: &str) -> String {
    format!("\n{} {title}\n", "#".repeat(level))
}

pub fn paragraph(text: &str) -> String {
    format!("\n{text}\n")
}

/// Each name with its meaning.
pub fn glossary(entries: impl IntoIterator<Item = (String, String)>) -> String {
    let lines: String =
        entries.into_iter().map(|(name, meaning)| format!("- `{name}`: {meaning}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

pub fn names<'a>(all: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(all.into_iter().map(|name| format!("`{name}`"))).join(", ")
}

/// The first paragraph of the comment on its definition.
pub fn description(schema: &Value) -> String {
    let whole = schema["description"].as_str().unwrap_or_default();
    whole.split("\n\n").next().unwrap().replace('\n', " ")
}

pub fn first_sentence(text: &str) -> String {
    text.split_inclusive(". ").next().unwrap_or_default().trim_end().into()
}

pub fn fields(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = schema["properties"].as_object().into_iter().flatten();
    all.map(|(name, field)| (&**name, field))
        .filter(|(name, _)| !["$schema", "version"].contains(name))
}

/// The definition among `definitions` that a field refers to, if it is optional or a list too.
pub fn type_of<'a>(field: &Value, definitions: &'a Value) -> &'a Value {
    let places = [field, &field["anyOf"][0], &field["items"], &field["additionalProperties"]];
    let reference = places.into_iter().find_map(|place| place["$ref"].as_str());
    &definitions[reference.unwrap_or_default().trim_start_matches("#/$defs/")]
}

/// The words that a type of keywords takes, each with its meaning if it has one.
pub fn keywords(schema: &Value) -> Vec<(String, String)> {
    let choices = schema["oneOf"].as_array().map_or(std::slice::from_ref(schema), Vec::as_slice);
    let of_choice = |choice: &Value| {
        let plain =
            choice["enum"].as_array().into_iter().flatten().map(|word| (word, String::new()));
        let all = plain.chain(choice.get("const").map(|word| (word, description(choice))));
        Vec::from_iter(all.map(|(word, meaning)| (word.as_str().unwrap().to_owned(), meaning)))
    };
    choices.iter().flat_map(of_choice).collect()
}
