//! Lists the commands with their options, and the keywords that those take.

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
    let mut groups: Vec<(&str, Vec<&Arg>, Vec<&str>)> = Vec::new();
    for command in root.get_subcommands() {
        page += &of_command(command);
        for option in command.get_arguments() {
            let Some(title) = option.get_help_heading() else { continue };
            let known = groups.iter().position(|(known, ..)| *known == title);
            let index = known.unwrap_or(groups.len());
            groups.extend(known.is_none().then(|| (title, Vec::new(), Vec::new())));
            let (_, members, users) = &mut groups[index];
            if members.iter().all(|member| member.get_id() != option.get_id()) {
                members.push(option);
            }
            users.push(command.get_name());
            users.dedup();
        }
    }
    for (title, members, users) in groups {
        page += &(heading(2, title)
            + &paragraph(&format!("For {}.", names(users)))
            + &options(members));
    }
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
