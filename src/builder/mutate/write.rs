//! Mutants as the tasks of a new suite.

use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use similar::TextDiff;

use super::{Mutant, Recipe, Subject};
use crate::source::{Change, Language, Snapshot, SourceFile};
use crate::suite::{Draft, Site};

/// A patch from one snapshot to another, for their source files.
fn patch(old: &Snapshot, new: &Snapshot) -> Result<String> {
    let mut patch = String::new();
    for path in old
        .changed_paths(new)?
        .into_iter()
        .filter(|it| Language::is_code(it))
    {
        let files = [old.read_listed(&path)?, new.read_listed(&path)?];
        let [before, after] = files
            .each_ref()
            .map(|it| it.as_ref().map_or("", |it| &it.text));
        let [from, to] = [("a", &files[0]), ("b", &files[1])].map(|(side, file)| {
            file.as_ref()
                .map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"))
        });
        patch += &TextDiff::from_lines(before, after)
            .unified_diff()
            .header(&from, &to)
            .to_string();
    }
    Ok(patch)
}

/// A mutant as a task, before its files have names.
pub(crate) struct MutantTask {
    record: Value,
    masked: String,
    /// If the patched version is no block.
    patch: Option<String>,
}

impl MutantTask {
    pub fn add_to(mut self, suite: &mut Draft) {
        let file = self.record["file"].as_str().unwrap_or_default().to_owned();
        self.record["masked"] = json!(suite.attach("masked", &file, self.masked));
        if let Some(patch) = self.patch {
            self.record["patched"]["patch_file"] = json!(suite.attach("patched", "patch", patch));
        }
        suite.add_pair(self.record);
    }
}

fn describe(mutant: &Mutant, site: &Site, number: usize) -> Result<MutantTask> {
    let (task, first, changes) = (site.task, &mutant.states[0], mutant.changes());
    // The end of a block's last line stays in the masked file.
    let inner = |text: &str, hull: Range<usize>| {
        hull.start..hull.start + text[hull].trim_end_matches(['\r', '\n']).len()
    };
    let hole = inner(&first.text, first.hull());
    let masked = Draft::masked(
        mutant.subject.language,
        &first.text[..hole.start],
        &first.text[hole.end..],
    );
    let mut record = task.portable()?;
    record["id"] = json!(format!("{}~{number}", task.id));
    record["tags"]["mutant_of"] = json!(task.id);
    record["tags"]["mutations"] = json!(mutant.steps.join(" "));
    let [Change { snapshot: old, .. }, Change { snapshot: new, .. }] = &changes[..] else {
        return Ok(MutantTask {
            record,
            masked,
            patch: None,
        });
    };
    record["vulnerable"] = json!({"block": first.text[hole.clone()]});
    let second = &mutant.states[1];
    let own = inner(&second.text, second.hull());
    let is_alone = old
        .changed_paths(new)?
        .iter()
        .all(|it| *it == task.file || !Language::is_code(it));
    if is_alone
        && (&first.text[..hole.start], &first.text[hole.end..])
            == (&second.text[..own.start], &second.text[own.end..])
    {
        record["patched"] = json!({"block": second.text[own]});
        return Ok(MutantTask {
            record,
            masked,
            patch: None,
        });
    }
    if let [lines] = changes[1].region.lines(&task.file) {
        record["patched"]["lines"] = json!([lines.first, lines.last]);
    }
    let patch = patch(
        &site
            .project()
            .with_file(SourceFile::new(&task.file, &*masked)),
        new,
    )?;
    Ok(MutantTask {
        record,
        masked,
        patch: Some(patch),
    })
}

/// Mutates a task with its references, or else with its own code.
pub(crate) fn mutant_tasks(site: &Site, recipe: &Recipe) -> Result<Vec<MutantTask>> {
    let task = site.task;
    let versions: Vec<Change> = match site.references() {
        Some(_) => site
            .usable_references()?
            .map_err(|why| anyhow!(why))?
            .into(),
        None => vec![site.baseline()],
    };
    let subject = Subject::new(
        &versions,
        &task.file,
        task.language.context("its language is not supported")?,
    )?;
    (1..)
        .zip(subject.mutants(recipe))
        .map(|(number, it)| describe(&it, site, number))
        .collect()
}
