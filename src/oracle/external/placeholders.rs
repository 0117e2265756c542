//! The `{placeholders}` in a tool's command.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::{Captures, Regex};

const SINGLE: [&str; 5] = ["program", "source", "output", "language", "dialect"];
/// Each is a whole word, and gives any number of words.
const LISTS: [&str; 2] = ["{files}", "{queries}"];

/// A name in braces: doubled, as a shell's variable, or as a placeholder.
static BRACED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\{(?<doubled>\{[A-Za-z_][\w-]*\})\}|(?<dollar>\$)?\{(?<name>[A-Za-z_][\w-]*)\}";
    Regex::new(pattern).expect("it is valid")
});

pub(crate) fn check(command: &[String]) -> Result<()> {
    let words = command.iter().filter(|it| !LISTS.contains(&it.as_str()));
    for found in words.flat_map(|it| BRACED.captures_iter(it)) {
        let name = found
            .name("name")
            .filter(|_| found.name("dollar").is_none());
        match name.map(|it| it.as_str()).filter(|it| !SINGLE.contains(it)) {
            Some(_) if LISTS.contains(&&found[0]) => {
                bail!("`{}` must be a word of its own in `command`", &found[0])
            }
            Some(name) => bail!(
                "`{{{name}}}` in `command` is no placeholder; there are {{{}}}, {}, and `{{{{{name}}}}}` gives the braces themselves",
                SINGLE.join("}, {"),
                LISTS.join(", ")
            ),
            None => {}
        }
    }
    Ok(())
}

/// The values are in the order of [`SINGLE`] and of [`LISTS`].
pub(super) fn expand(command: &[String], single: [&str; 5], lists: [&[String]; 2]) -> Vec<String> {
    let value = |found: &Captures| {
        let text = |name| found.name(name).map(|it| it.as_str());
        match SINGLE.iter().position(|it| Some(*it) == text("name")) {
            Some(at) => [text("dollar").unwrap_or_default(), single[at]].concat(),
            None => text("doubled").unwrap_or(&found[0]).to_owned(),
        }
    };
    let words = |word: &String| match LISTS.iter().position(|it| it == word) {
        Some(at) => lists[at].to_vec(),
        None => vec![BRACED.replace_all(word, value).into_owned()],
    };
    command.iter().flat_map(words).collect()
}
