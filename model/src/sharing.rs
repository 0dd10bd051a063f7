//! Keeps the layout of a user's machine out of the files that they share.

use regex_lite::Regex;
use std::{borrow::Cow, sync::LazyLock};

/// `text` with each absolute path in it cut down to its file's name.
///
/// A folder's name may hold a space before a capital, as in `Ada Lovelace` and `Program Files`.
pub fn without_folders(text: &str) -> Cow<'_, str> {
    static FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
        let name = r#"[^\s/\\"'<>,]+(?: [A-Z][^\s/\\"'<>,]*)*"#;
        let folders = format!(r"(?:file://|~)?/(?:{name}/+)+|[A-Za-z]:[/\\]+(?:{name}[/\\]+)*");
        Regex::new(&format!(r#"(^|[\s"'`(\[=,;>$])(?:{folders})"#)).expect("the pattern is valid")
    });
    if text.contains(['/', '\\']) { FOLDERS.replace_all(text, "$1") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absolute_paths_lose_their_folders_and_other_slashes_stay() {
        let cut = [
            ("load /home/Ada Lovelace/data/a.bin at 5 GB/s", "load a.bin at 5 GB/s"),
            (r"<td>C:\Users\ada\train.py:12</td>", "<td>train.py:12</td>"),
            ("profile=/srv/a.toml,~/b/c.toml", "profile=a.toml,c.toml"),
        ];
        cut.into_iter().for_each(|(text, short)| assert_eq!(without_folders(text), short));
        for kept in ["models/llama.py:3", "https://ui.perfetto.dev/a/b", "</b></p><br />", "1 / 3"]
        {
            assert_eq!(without_folders(kept), kept);
        }
    }
}
