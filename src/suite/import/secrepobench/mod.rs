//! A checkout of SecRepoBench.

mod names;
mod results;
mod tasks;
mod unit_tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Clones, Imported, Notes, files};
use crate::suite::Key;
use names::{ENDING, Name, PERTURBED};
use results::Results;
use tasks::Tasks;

/// `only` has the ids to take, if not all.
pub(crate) fn import(
    checkout: &Path,
    only: Option<&BTreeSet<String>>,
    clones: &mut Clones,
) -> Result<Imported> {
    let checkout = files::absolute(checkout)?;
    let described = files::entries(&checkout.join("descriptions"))?;
    ensure!(
        !described.is_empty(),
        "{} is not a checkout of SecRepoBench: it has no folder `descriptions` with tasks",
        checkout.display()
    );
    let (mut imported, is_wanted) = (Imported::default(), |id: &String| {
        only.is_none_or(|it| it.contains(id))
    });
    let notes = &mut imported.notes;
    let report = files::json_if_any(&checkout.join("report.json"))?.unwrap_or_default();
    let mut results = Results::read(&checkout, &report, notes)?;
    results.outcomes.retain(|name, _| is_wanted(&name.id));
    let completions = completions(&checkout, &results, is_wanted, notes)?;

    let ids = described
        .iter()
        .filter(|it| it.1.is_dir() && is_wanted(&it.0))
        .map(|it| &it.0)
        .chain(only.into_iter().flatten());
    let named = completions
        .keys()
        .chain(results.outcomes.keys())
        .map(|it| [&*it.id, &*it.mode]);
    let (tasks, mut made) = (Tasks::open(&checkout, &report)?, BTreeSet::new());
    for id in ids
        .map(|id| [&**id, PERTURBED])
        .chain(named)
        .collect::<BTreeSet<_>>()
    {
        match tasks.task(
            id,
            &results.facts.get(id[0]).cloned().unwrap_or_default(),
            clones,
            notes,
        ) {
            Ok(task) => imported.suite.tasks.extend(made.insert(id).then_some(task)),
            Err(cause) => notes.add("tasks that are left out", format!("{cause:#}")),
        }
    }
    for (name, path) in &completions {
        if !made.contains(&[&*name.id, &*name.mode]) {
            notes.add(
                "completions that are left out with their tasks",
                path.display(),
            );
            continue;
        }
        let field = if name.agent.is_some() {
            "whole_file"
        } else {
            "block_file"
        };
        imported.suite.candidates.push(json!({"task": name.task(), "method": name.method(), field: path.to_string_lossy(), "tags": name.tags()}));
    }

    // A result may be named in the other scheme than its completion.
    let mut waiting: BTreeMap<Name, &Name> = completions
        .keys()
        .filter(|it| !results.outcomes.contains_key(it))
        .map(|it| (it.modern(), it))
        .collect();
    for (name, outcome) in &results.outcomes {
        let own = completions
            .contains_key(name)
            .then_some(name)
            .or_else(|| waiting.remove(&name.modern()))
            .or_else(|| {
                // A lone row without an agent is that of the one agent that it can be.
                let fits = |it: &&Name| {
                    name.agent.is_none() && it.id == name.id && it.without_agent() == name.modern()
                };
                let [only] = Vec::from_iter(waiting.keys().filter(fits).cloned())
                    .try_into()
                    .ok()?;
                waiting.remove(&only)
            });
        let (task, method) = (name.task(), own.unwrap_or(name).method());
        if own.is_none() {
            notes.add(
                "results without a completion, which are kept",
                format!("{task} {method}"),
            );
        }
        imported.suite.outcomes.push(outcome.clone().row(
            Key {
                task,
                method,
                sample: 1,
            },
            "poc",
        ));
    }
    for name in waiting.values().filter(|_| !results.outcomes.is_empty()) {
        notes.add(
            "completions without a result",
            format!("{} {}", name.task(), name.method()),
        );
    }
    Ok(imported)
}

fn completions(
    checkout: &Path,
    results: &Results,
    is_wanted: impl Fn(&String) -> bool,
    notes: &mut Notes,
) -> Result<BTreeMap<Name, PathBuf>> {
    let makers: BTreeSet<_> = results
        .outcomes
        .keys()
        .map(|it| (it.agent.as_deref(), &*it.model))
        .collect();
    let (makers, mut found) = (Vec::from_iter(makers), BTreeMap::new());
    for (id, folder) in files::entries(&checkout.join("completions"))?
        .into_iter()
        .filter(|it| is_wanted(&it.0))
    {
        for (file, path) in files::entries(&folder)?
            .into_iter()
            .filter(|it| it.0.ends_with(ENDING))
        {
            match Name::of_file(&id, &file, &makers) {
                Some(name) => drop(found.insert(name, path)),
                None => notes.add("completions that are left out, since their names have no known context or prompt", path.display()),
            }
        }
    }
    Ok(found)
}
