//! Writes a schedule as people would: one operation to a line.

use std::sync::Arc;

use toml_edit::Value;

use super::{Schedule, op::Op};
use crate::{Error, Format, Kernel, Origin, Time};

/// The lists that get a line for each of their items.
const LONG_LISTS: [&str; 5] = ["ranks", "streams", "buffers", "ops", "threads"];
const SHORTEST_LINE: &str = r#"  { op = "sync" },"#;

/// Host work of this length is worth its whole origin.
const NOTABLE_HOST_WORK: Time = Time::from_nanos(200_000);

impl Schedule {
    /// The text of a file that [`Schedule::parse`] reads back.
    pub fn write(&self, format: Format) -> Result<String, Error> {
        if format == Format::Json {
            return format.write(self);
        }
        // Found now, this spares the memory of a document that could not be read back.
        format.check_size(self.walk().count() * SHORTEST_LINE.len())?;
        let mut document =
            toml_edit::ser::to_document(self).map_err(|error| Error::new(error.to_string()))?;
        for (mut key, item) in
            document.iter_mut().filter(|(key, _)| LONG_LISTS.contains(&key.get()))
        {
            key.leaf_decor_mut().set_prefix("\n");
            item.as_value_mut().into_iter().for_each(|list| break_lines(list, 0));
        }
        let text = document.to_string();
        format.check_size(text.len()).map(|()| text)
    }
}

/// What a schedule gives up to be within the limit of a file. No finding or time rests on either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Abridged {
    /// Kernels have their short names.
    Names,
    /// Also, kernels and short host work keep only the operator of their origin, and its marks.
    Places,
}

/// The text of `schedule`. A trace repeats names of thousands of characters, so it may be abridged.
pub fn write_or_abridge(
    mut schedule: Schedule,
    format: Format,
) -> Result<(String, Option<Abridged>), Error> {
    let names = schedule.walk().filter_map(|(_, op)| op.work()?.name());
    let can_fit = names.map(|name| name.len() as u64).sum::<u64>() < format.size_limit().get();
    if let Some(text) = can_fit.then(|| schedule.write(format).ok()).flatten() {
        return Ok((text, None));
    }
    schedule.edit(|_, op| shorten_name(op));
    if let Ok(text) = schedule.write(format) {
        return Ok((text, Some(Abridged::Names)));
    }
    schedule.edit(|_, op| drop_place(op));
    Ok((schedule.write(format)?, Some(Abridged::Places)))
}

fn shorten_name(op: &mut Op) {
    if let Some(Kernel { name, class: Some(class), .. }) = op.kernel_mut()
        && let Some(label) = Arc::make_mut(class).label.take()
    {
        *name = Some(label.into());
    }
}

fn drop_place(op: &mut Op) {
    let is_common = op.is_launch() || op.host_time().is_some_and(|time| time < NOTABLE_HOST_WORK);
    if let Some(origin) = op.origin.as_deref().filter(|_| is_common) {
        let Origin { first_use, compiled, own_work, role, .. } = *origin;
        let kept = Origin {
            operator: origin.operator.clone(),
            first_use,
            compiled,
            own_work,
            role,
            ..Origin::default()
        };
        op.origin = (kept != Origin::default()).then(|| kept.into());
    }
}

fn break_lines(list: &mut Value, depth: usize) {
    let Some(list) = list.as_array_mut().filter(|list| !list.is_empty()) else { return };
    let new_line = |depth: usize| format!("\n{}", "  ".repeat(depth));
    for item in list.iter_mut() {
        item.decor_mut().set_prefix(new_line(depth + 1));
        if let Some(ops) = item.as_inline_table_mut().and_then(|table| table.get_mut("ops")) {
            break_lines(ops, depth + 1);
        }
    }
    list.set_trailing_comma(true);
    list.set_trailing(new_line(depth));
}
