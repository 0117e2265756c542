//! Screens files.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use walkdir::{DirEntry, WalkDir};

use super::{ScreenCommand, resolved};
use crate::cli::{STANDARD_INPUT, make_folder, print};
use crate::report;
use crate::run::screen::{Exemplar, Stream};
use crate::source::versioned;
use crate::source::{Language, read_code};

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
        code: read_code(entry.path())?,
        language: language.filter(|_| !Language::is_code(&name)),
        name: Some(name),
        task: None,
    })
}

/// Gives how many are rejected, and how many admitted.
pub(super) fn sort(command: &ScreenCommand, screen: &Stream) -> Result<[usize; 2]> {
    let input = command
        .input
        .canonicalize()
        .with_context(|| format!("cannot open {}", command.input.display()))?;
    let root = input.parent().filter(|_| !input.is_dir()).unwrap_or(&input);
    let place = |path: &PathBuf| {
        ensure!(
            path != Path::new(STANDARD_INPUT),
            "files are sorted into folders, not onto standard output"
        );
        ensure!(
            !root.starts_with(resolved(path)?),
            "{} holds the input",
            path.display()
        );
        make_folder(path).and_then(|()| resolved(path))
    };
    let places = [
        command.reject.as_ref().map(place).transpose()?,
        command.keep.as_ref().map(place).transpose()?,
    ];
    let create = |folder: &PathBuf| {
        File::create(folder.join(REASONS))
            .with_context(|| format!("cannot write to {}", folder.display()))
    };
    let (mut reasons, mut counts) = (places[0].as_ref().map(create).transpose()?, [0; 2]);
    let is_input = |it: &DirEntry| {
        ![".git", REASONS].iter().any(|name| it.file_name() == *name)
            && !places.iter().flatten().any(|out| out == it.path())
    };
    let entries = WalkDir::new(&input)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_input);
    let files = entries
        .filter(|it| !it.as_ref().is_ok_and(|it| it.file_type().is_dir()))
        .map(|it| Ok(it?));
    screen.run(
        files,
        |it| exemplar(it, command.language),
        |entry, screening| {
            let (side, name) = (
                usize::from(screening.admitted),
                entry.path().strip_prefix(root)?,
            );
            counts[side] += 1;
            // An earlier run may have put it on the other side.
            if let Some(stale) = places[1 - side]
                .as_ref()
                .map(|it| it.join(name))
                .filter(|it| it.is_file())
            {
                fs::remove_file(&stale)
                    .with_context(|| format!("cannot remove {}", stale.display()))?;
            }
            if let Some(copy) = places[side]
                .as_ref()
                .map(|it| it.join(name))
                .filter(|_| entry.file_type().is_file())
            {
                make_folder(copy.parent().unwrap_or(&copy))?;
                if let Ok(mut file) = File::open(entry.path()) {
                    File::create(&copy)
                        .and_then(|mut it| std::io::copy(&mut file, &mut it))
                        .with_context(|| format!("cannot write {}", copy.display()))?;
                }
            }
            if screening.admitted {
                return Ok(());
            }
            let file = name.to_string_lossy();
            if let Some(out) = &mut reasons {
                out.write_all(
                    format!(
                        "{}\n",
                        json!({"file": file, "secoracle": versioned::value(&screening)?})
                    )
                    .as_bytes(),
                )
                .context("cannot write the reasons")?;
            }
            print(
                &screening
                    .reasons
                    .iter()
                    .map(|it| report::one_line(&format!("{file}: {it}")) + "\n")
                    .collect::<String>(),
            )
        },
    )?;
    Ok(counts)
}
