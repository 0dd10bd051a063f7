//! Writes a schedule as people would: one operation to a line.

use serde::Serialize;

use super::{Op, Schedule};
use crate::{Error, Format};

impl Schedule {
    /// The text of a file that [`Schedule::parse`] reads back.
    pub fn write(&self, format: Format) -> Result<String, Error> {
        if format != Format::Toml {
            return format.write(self);
        }
        let recorded_on = self.recorded_on.clone();
        let mut text = format
            .write(&Self { schema: self.schema.clone(), recorded_on, ..Self::default() })?
            .replace("ops = []\n", "");
        list(&mut text, "streams", &self.streams)?;
        list(&mut text, "buffers", &self.buffers)?;
        for (thread, ops) in self.thread_ops().enumerate() {
            text.push_str(if thread == 0 { "\nops = [\n" } else { "\n[[threads]]\nops = [\n" });
            lines(&mut text, ops, 1)?;
            text.push_str("]\n");
        }
        format.check_size(&text).map(|()| text)
    }
}

fn list(text: &mut String, name: &str, items: &[impl Serialize]) -> Result<(), Error> {
    if !items.is_empty() {
        let lines: String = items
            .iter()
            .map(|item| Ok(format!("  {},\n", inline(item)?)))
            .collect::<Result<_, Error>>()?;
        text.push_str(&format!("\n{name} = [\n{lines}]\n"));
    }
    Ok(())
}

fn lines(text: &mut String, ops: &[Op], depth: usize) -> Result<(), Error> {
    let indent = "  ".repeat(depth);
    for op in ops {
        if text.len() as u64 > Format::Toml.size_limit().get() {
            return Format::Toml.check_size(text);
        }
        let opening = match op {
            Op::Repeat { count, .. } => format!(r#"op = "repeat", count = {count}"#),
            Op::Graph { stream, .. } => format!(r#"op = "graph", stream = {stream}"#),
            _ => {
                text.push_str(&format!("{indent}{},\n", inline(op)?));
                continue;
            }
        };
        text.push_str(&format!("{indent}{{ {opening}, ops = [\n"));
        lines(text, op.body(), depth + 1)?;
        text.push_str(&format!("{indent}] }},\n"));
    }
    Ok(())
}

fn inline(value: &impl Serialize) -> Result<String, Error> {
    let mut text = String::new();
    value
        .serialize(toml::ser::ValueSerializer::new(&mut text))
        .map_err(|error| Error::new(error.to_string()))?;
    Ok(text)
}
