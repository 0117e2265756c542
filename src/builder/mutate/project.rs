//! What the rest of a project means for the changes that are safe in one file.

use std::collections::HashSet;

use crate::lang::Feature::{FolderPackages, Preprocessor};
use crate::lang::index::folder;
use crate::lang::syntax::{Form, mentions, words};
use crate::lang::{frontend, has};
use crate::source::{Language, Snapshot};

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The words in the bodies of the macros that a file and its headers define, and their names after a `#`.
/// A header is found by its name alone.
pub(super) fn macro_words(
    snapshot: &Snapshot,
    (file, language): (&str, Language),
    paths: &[String],
) -> HashSet<String> {
    let (mut found, mut pending, mut seen) = (HashSet::new(), vec![file], HashSet::from([file]));
    while let Some(path) = pending.pop() {
        let Ok(Some(source)) = snapshot.read(path) else {
            continue;
        };
        for definition in frontend(language)
            .outline(&source)
            .into_iter()
            .filter(|it| it.form == Form::Macro)
        {
            let (text, name) = (&source.text[definition.bytes], &definition.names[0]);
            let rest = text
                .split_once("define")
                .and_then(|it| it.1.split_once(name.as_str()))
                .map_or("", |it| it.1);
            let (parameters, body) = rest
                .strip_prefix('(')
                .and_then(|it| it.split_once(')'))
                .unwrap_or(("", rest));
            let is_member = |at: usize| body[..at].ends_with('.') || body[..at].ends_with("->");
            found.extend(
                words(body)
                    .filter(|it| !mentions(parameters, it.0) && !is_member(it.1))
                    .map(|it| it.0.to_owned()),
            );
            found.insert(format!("#{name}"));
        }
        let directives = source.text.lines().filter_map(|it| {
            it.trim_start()
                .strip_prefix('#')?
                .trim_start()
                .strip_prefix("include")
        });
        let included: HashSet<&str> = directives
            .filter_map(|it| it.split(['"', '<', '>']).nth(1))
            .map(base_name)
            .collect();
        pending.extend(
            paths
                .iter()
                .map(String::as_str)
                .filter(|it| included.contains(base_name(it)) && seen.insert(it)),
        );
    }
    found
}

/// Whether another file that could call a function of `file` has its name.
pub(super) fn is_shared(
    snapshot: &Snapshot,
    (file, language): (&str, Language),
    paths: &[String],
    name: &str,
) -> bool {
    if has(language, Preprocessor) {
        return file
            .rsplit('.')
            .next()
            .is_some_and(|it| !it.starts_with(['c', 'C']));
    }
    let is_near = |path: &str| !has(language, FolderPackages) || folder(path) == folder(file);
    let is_kin = |path: &str| {
        Language::from_path(path).is_some_and(|it| it.mixes_with(language))
            || path.ends_with(".html")
    };
    let mut others = paths
        .iter()
        .filter(|it| *it != file && is_kin(it) && is_near(it));
    others.any(|it| {
        snapshot
            .read(it)
            .map_or(true, |it| it.is_some_and(|it| mentions(&it.text, name)))
    })
}
