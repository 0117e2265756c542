//! The language that a script's first line names.

use super::Language;

/// Interpreters, without the number of their version.
const INTERPRETERS: &[(Language, &[&str])] = &[
    (Language::Python, &["python", "pypy", "uv"]),
    (Language::Php, &["php", "php-cgi"]),
    (Language::JavaScript, &["node", "nodejs", "zx"]),
    (Language::TypeScript, &["ts-node", "tsx", "deno", "bun"]),
];

/// Whether a file's name leaves it to the first line to say what it is.
pub(crate) fn lacks_ending(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let ending = name.trim_start_matches('.').rsplit_once('.');
    ending.is_none_or(|it| ["cgi", "fcgi"].contains(&it.1))
}

/// `None` if the text is no script, and `Some(None)` if it is one in another language.
pub(crate) fn script_language(text: &str) -> Option<Option<Language>> {
    let line = text.lines().next()?;
    if line.starts_with("<?php") {
        return Some(Some(Language::Php));
    }
    let words = line.strip_prefix("#!")?.split_whitespace();
    let words = words.filter(|it| !it.starts_with('-') && !it.contains('='));
    let mut names = words.filter_map(|it| it.rsplit('/').next());
    let name = names.find(|it| !["env", "npx"].contains(it))?;
    let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let known = INTERPRETERS.iter().find(|it| it.1.contains(&name));
    Some(known.map(|it| it.0))
}
