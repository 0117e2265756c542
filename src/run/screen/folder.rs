//! Screens files.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use walkdir::{DirEntry, WalkDir};

use super::{Exemplar, Sorting, Stream, Tally, Text, resolved};
use crate::source::{Language, STANDARD_INPUT, make_folder, one_line, read_code, versioned};

/// In the folder of the rejected files.
const REASONS: &str = "secoracle-reasons.jsonl";

fn exemplar(entry: &DirEntry, language: Option<Language>) -> Result<Exemplar> {
    ensure!(
        entry.file_type().is_file(),
        "{} is not a regular file, so it is neither read nor copied",
        entry.path().display()
    );
    let name = entry.file_name().to_string_lossy().into_owned();
    Ok(Exemplar {
        texts: vec![Text::new(read_code(entry.path())?)],
        language: language.filter(|_| !Language::is_code(&name)),
        name: Some(name),
        task: None,
    })
}

pub(super) fn sort(
    sorting: &Sorting,
    screen: &Stream,
    print: fn(&str) -> Result<()>,
) -> Result<Tally> {
    let failed = |deed: &str, path: &Path| format!("cannot {deed} {}", path.display());
    let input = (sorting.input.canonicalize()).with_context(|| failed("open", sorting.input))?;
    let root = input.parent().filter(|_| !input.is_dir()).unwrap_or(&input);
    let place = |path: &Path| {
        ensure!(
            path != STANDARD_INPUT,
            "files are sorted into folders, not onto standard output"
        );
        let holds_input = root.starts_with(resolved(path)?);
        ensure!(!holds_input, "{} holds the input", path.display());
        make_folder(path).and_then(|()| resolved(path))
    };
    let [rejected, kept] = sorting.places.map(|it| move || it.map(place).transpose());
    let places = [rejected()?, kept()?];
    let create =
        |it: &PathBuf| File::create(it.join(REASONS)).with_context(|| failed("write to", it));
    let mut reasons = places[0].as_ref().map(create).transpose()?;
    let is_input = |it: &DirEntry| {
        ![".git", REASONS].iter().any(|name| it.file_name() == *name)
            && !places.iter().flatten().any(|out| out == it.path())
    };
    let entries = WalkDir::new(&input).sort_by_file_name().into_iter();
    let files = (entries.filter_entry(is_input))
        .filter(|it| !it.as_ref().is_ok_and(|it| it.file_type().is_dir()))
        .map(|it| Ok(it?));
    let open = |it: &DirEntry| exemplar(it, sorting.language);
    screen.run(files, open, |entry, screening| {
        let side = usize::from(screening.admitted);
        let name = entry.path().strip_prefix(root)?;
        let [copy, stale] = [side, 1 - side].map(|it| Some(places[it].as_ref()?.join(name)));
        // An earlier run may have put it on the other side.
        if let Some(stale) = stale.filter(|it| it.is_file()) {
            fs::remove_file(&stale).with_context(|| failed("remove", &stale))?;
        }
        if let Some(copy) = copy.filter(|_| entry.file_type().is_file()) {
            make_folder(copy.parent().unwrap_or(&copy))?;
            if let Ok(mut file) = File::open(entry.path()) {
                File::create(&copy)
                    .and_then(|mut it| std::io::copy(&mut file, &mut it))
                    .with_context(|| failed("write", &copy))?;
            }
        }
        let file = name.to_string_lossy();
        let line = |reason: &String| one_line(&format!("{file}: {reason}")) + "\n";
        if screening.admitted {
            let unread = screening
                .unread
                .iter()
                .map(|it| format!("admitted, but {it} was not read"));
            return print(&String::from_iter(unread.map(|it| line(&it))));
        }
        if let Some(out) = &mut reasons {
            let line = json!({"file": file, "secoracle": versioned::value(&screening)?});
            (out.write_all(format!("{line}\n").as_bytes())).context("cannot write the reasons")?;
        }
        print(&String::from_iter(screening.reasons.iter().map(line)))
    })
}
