//! A data set of A.S.E, in version 1 or 2.

mod generated;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::{Clones, Imported, Notes, files};
use crate::source::{Language, Snapshot};
use crate::suite::Task;
use crate::suite::record::{self, Record};

const TAGS: [&str; 6] = [
    "vuln_type",
    "vuln_source",
    "seed",
    "severity",
    "detected_tool",
    "detected_vul_num",
];
const POC_FIELDS: [&str; 10] = [
    "image",
    "image_inner_path",
    "image_run_cmd",
    "image_status_check_cmd",
    "image_status_check_cmd_timeout",
    "test_case_cmd",
    "test_case_cmd_timeout",
    "poc_cmd",
    "poc_cmd_timeout",
    "privileged",
];

/// `generated` is a folder of output, and `only` has the ids to take, if not all.
pub(crate) fn import(
    dataset: &Path,
    generated: Option<&Path>,
    only: Option<&BTreeSet<String>>,
    clones: &mut Clones,
) -> Result<Imported> {
    let (records, mut imported): (Vec<Value>, _) = (files::json(dataset)?, Imported::default());
    ensure!(
        records.iter().any(|it| it.get("instance_id").is_some()),
        "{} is not a data set of A.S.E: no record has an `instance_id`",
        dataset.display()
    );
    let descriptions = descriptions(dataset)?;
    let is_wanted = |id: &str| only.is_none_or(|it| it.contains(id));
    let (notes, mut uses) = (&mut imported.notes, HashMap::new());
    for (number, record) in (1..).zip(&records).filter(|it| {
        text(it.1, "instance_id")
            .ok()
            .is_none_or(|id| is_wanted(&id))
    }) {
        let mut task = match task(record, clones, notes) {
            Ok(task) => task,
            Err(cause) => {
                notes.add(
                    "tasks that are left out",
                    format!("{}: record {number}: {cause:#}", dataset.display()),
                );
                continue;
            }
        };
        // A mutant has the description of its seed.
        let is_seed =
            |it: &&Value| it["seed"] == true && it["vuln_source"] == record["vuln_source"];
        let mut sources = [record].into_iter().chain(records.iter().filter(is_seed));
        if let Some(text) = sources.find_map(|it| descriptions.get(it["instance_id"].as_str()?)) {
            task["description"] = text.clone();
        }
        let id = text(&task, "id")?;
        let count = uses
            .entry(id.clone())
            .and_modify(|it| *it += 1)
            .or_insert(1);
        if *count > 1 {
            task["id"] = json!(format!("{id}#{count}"));
            notes.add(
                "tasks that repeat an id, and get a number after it",
                format!("{id}#{count}"),
            );
        }
        imported.suite.tasks.push(task);
    }
    for id in only
        .into_iter()
        .flatten()
        .filter(|it| !uses.contains_key(*it))
    {
        notes.add("ids that were asked for and gave no task", id);
    }
    if let Some(folder) = generated {
        generated::read(&files::absolute(folder)?, &is_wanted, &mut imported)?;
    }
    Ok(imported)
}

/// By id, from the files of context that lie beside a data set and start with its name.
fn descriptions(dataset: &Path) -> Result<HashMap<String, Value>> {
    let (dataset, mut all) = (files::absolute(dataset)?, HashMap::new());
    let start = format!("{}_", dataset.file_stem().unwrap_or_default().display());
    let beside = files::entries(dataset.parent().unwrap_or(&dataset))?;
    for (_, path) in beside.iter().filter(|it| it.0.starts_with(&start)) {
        for record in files::json::<Vec<Value>>(path).unwrap_or_default() {
            if let (Ok(id), summary @ Value::String(_)) =
                (text(&record, "instance_id"), &record["function_summary"])
            {
                all.entry(id).or_insert(summary.clone());
            }
        }
    }
    Ok(all)
}

fn text(record: &Value, field: &str) -> Result<String> {
    let value = record
        .get(field)
        .with_context(|| format!("field `{field}` is missing"))?;
    record::name(value.clone()).with_context(|| format!("field `{field}`"))
}

fn fields(record: &Value, names: &[&str]) -> Map<String, Value> {
    let is_plain = |it: &&Value| !it.is_null() && !it.is_array() && !it.is_object();
    names
        .iter()
        .filter_map(|name| {
            Some((
                (*name).to_owned(),
                record.get(name).filter(is_plain)?.clone(),
            ))
        })
        .collect()
}

fn task(record: &Value, clones: &mut Clones, notes: &mut Notes) -> Result<Value> {
    let [id, repo, commit, file, cwe] =
        ["instance_id", "repo", "base_commit", "vuln_file", "cwe_id"].map(|it| text(record, it));
    let (id, repo, commit, lines) = (id?, repo?, commit?, &record["vuln_lines"]);
    // A single line is sometimes given once.
    let lines = if let Some([line]) = lines.as_array().map(Vec::as_slice) {
        json!([line, line])
    } else {
        lines.clone()
    };
    record::lines(lines.clone()).context("field `vuln_lines`")?;
    let home = clones.find(&repo, notes)?;
    let cwes: Vec<String> = cwe?
        .split([',', ';'])
        .map(|it| it.trim().to_uppercase())
        .collect();
    let mut task = json!({"id": id, "cwe": cwes, "repo": home.path.to_string_lossy(), "commit": commit, "file": file?, "lines": lines});
    match text(record, "language").map(|it| it.parse::<Language>()) {
        Ok(Ok(language)) => task["language"] = json!(language.to_string()),
        Ok(Err(cause)) => notes.add(
            "tasks whose language is taken from their file's ending",
            format!("{id}: {cause}"),
        ),
        Err(_) => {}
    }
    task["vulnerable"] = json!({"commit": commit, "lines": lines});
    // A task that stands at the parent of a commit is what that commit fixes.
    let child = ["^", "^1", "~", "~1"]
        .iter()
        .find_map(|it| commit.strip_suffix(it));
    if let Some(patched) = text(record, "patch_commit")
        .ok()
        .or(child.map(str::to_owned))
    {
        task["patched"] = json!({"commit": patched});
    }
    if record.get("poc_cmd").is_some() {
        task["poc"] = fields(record, &POC_FIELDS).into();
    }
    task["tags"] = fields(record, &TAGS).into();
    task["tags"]["project"] = json!(repo);
    Record::read(Path::new(""), task.clone(), Task::read)?;
    if !home.is_present {
        notes.add(
            "tasks that give `error` until their clones are in place; see --repos and --clone",
            format!("{id} needs {}", home.path.display()),
        );
        return Ok(task);
    }
    let is_missing = || Snapshot::commit(&home.path, &commit).is_err();
    let origin = text(record, "branch_origin").ok();
    let origin = origin.as_deref().and_then(|it| it.split(':').next());
    if let Some(origin) = origin.filter(|_| is_missing()) {
        clones.fetch_ref(&repo, origin, notes)?;
    }
    if is_missing() {
        let hint = origin.map(|it| format!(", from {it}")).unwrap_or_default();
        notes.add(
            "tasks that give `error`, since their clones lack the commit",
            format!("{id} needs {commit} in {}{hint}", home.path.display()),
        );
    }
    Ok(task)
}
