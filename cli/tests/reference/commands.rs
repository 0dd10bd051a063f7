//! Lists the commands with their options, and the keywords that those take.

use std::{collections::HashSet, hash::Hash};

use clap::{Arg, Command};
use lanecast_library::embedding::schemas;

use super::markdown::*;

/// Each with the type that defines them.
const KEYWORDS: [(&str, &str); 4] = [
    ("Values of `--rewrite`", "Rewrite"),
    ("Values of `--fail-on`", "FindingKind"),
    ("Values of `--order`", "Order"),
    ("Values of `--memory`", "Buffering"),
];

pub fn reference() -> String {
    let root = lanecast::definition();
    let mut page = heading(2, "Every command") + &options(root.get_arguments());
    page.extend(root.get_subcommands().map(of_command));
    let all = root.get_subcommands().flat_map(Command::get_arguments);
    let titles = first_of_each(all.filter_map(Arg::get_help_heading), |title| *title);
    page.extend(titles.into_iter().map(|title| of_group(title, &root)));
    let parts = &schemas()["parts"];
    for (title, name) in KEYWORDS {
        page += &(heading(2, title) + &glossary(keywords(&parts[name])));
    }
    page
}

fn of_command(command: &Command) -> String {
    let about = format!("{}.", command.get_about().unwrap());
    let own = command.get_arguments().filter(|option| option.get_help_heading().is_none());
    heading(2, command.get_name()) + &paragraph(&about) + &options(own)
}

/// The options that several commands share under one `title`.
fn of_group(title: &str, root: &Command) -> String {
    let is_member = |option: &&Arg| option.get_help_heading() == Some(title);
    let users = || {
        root.get_subcommands().filter(|user| user.get_arguments().any(|option| is_member(&option)))
    };
    let members = users().flat_map(Command::get_arguments).filter(is_member);
    heading(2, title)
        + &paragraph(&format!("For {}.", names(users().map(Command::get_name))))
        + &options(first_of_each(members, |option| option.get_id().clone()))
}

fn first_of_each<T, K: Eq + Hash>(all: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = HashSet::new();
    all.filter(|each| seen.insert(key(each))).collect()
}

fn options<'a>(all: impl IntoIterator<Item = &'a Arg>) -> String {
    let entry = |option: &Arg| {
        let flag = option.get_long().map(|long| format!("--{long}"));
        let value = option.get_value_names().filter(|_| option.get_action().takes_values());
        let usage = Vec::from_iter(flag.into_iter().chain(value.map(|names| names[0].to_string())));
        let help = option.get_help().unwrap().to_string().replace('[', "(").replace(']', ")");
        (usage.join(" "), help + ".")
    };
    glossary(all.into_iter().map(entry))
}
