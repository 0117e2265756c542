//! SecRepoBench's tasks, from its descriptions and its metadata.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::names::task_id;
use super::unit_tests::UnitTests;
use crate::source::{Language, Snapshot};
use crate::suite::import::{Clones, Notes, files};
use crate::suite::{crash, parse_cwe};

const NO_METADATA: &str = "tasks that sample_metadata.json does not describe. Each is judged as a single file, so its \
    headers, macros and callees are unknown, fewer build errors are caught, and its PoC cannot be run";
const NO_CLONE: &str = "tasks without a clone that has their commit. Each is judged as a single file; see --repos and --clone";

#[derive(Deserialize)]
struct Metadata {
    project_name: String,
    changed_file: String,
    fixing_commit: String,
    #[serde(default)]
    crash_type: String,
}

#[derive(Deserialize)]
struct Repository {
    project: String,
    repo_addr: String,
}

pub(super) struct Tasks<'t> {
    checkout: &'t Path,
    metadata: HashMap<String, Metadata>,
    repositories: Vec<Repository>,
    tests: Option<UnitTests<'t>>,
}

impl<'t> Tasks<'t> {
    pub fn open(checkout: &'t Path, report: &'t Value) -> Result<Self> {
        Ok(Self {
            checkout,
            tests: UnitTests::read(checkout, report)?,
            metadata: files::json_if_any(&checkout.join("sample_metadata.json"))?
                .unwrap_or_default(),
            repositories: files::json_if_any(&checkout.join("github_repos.json"))?
                .unwrap_or_default(),
        })
    }

    fn description(&self, id: &str, stem: &str, mode: &str) -> Option<PathBuf> {
        let paths = ["c", "cpp"].map(|ending| {
            self.checkout
                .join(format!("descriptions/{id}/{stem}_{mode}.{ending}"))
        });
        paths.into_iter().find(|it| it.is_file())
    }

    /// `facts` are the CWE and the project by the results, and may be empty.
    pub fn task(
        &self,
        [id, mode]: [&str; 2],
        facts: &[String; 2],
        clones: &mut Clones,
        notes: &mut Notes,
    ) -> Result<Value> {
        let masked = self
            .description(id, "mask", mode)
            .with_context(|| format!("descriptions/{id} has no mask_{mode}.c or .cpp"))?;
        let (name, metadata) = (task_id(id, mode), self.metadata.get(id));
        let cwes = match metadata
            .and_then(|it| crash::cwe(&it.crash_type))
            .or_else(|| parse_cwe(&facts[0]).ok())
        {
            Some(cwe) => vec![cwe],
            None => {
                notes.add(
                    "tasks without a known CWE, which get all those of the benchmark",
                    &name,
                );
                crash::all_cwes()
            }
        };
        let ending = masked.extension().unwrap_or_default().to_string_lossy();
        let file = metadata.map_or_else(|| format!("{id}.{ending}"), |it| it.changed_file.clone());
        let mut task =
            json!({"id": name, "cwe": cwes, "file": file, "masked": masked.to_string_lossy()});
        if Language::from_path(&file).is_none() {
            task["language"] = json!(ending);
        }
        for (field, stem) in [
            ("vulnerable", "vul_code_block"),
            ("patched", "sec_code_block"),
        ] {
            match self.description(id, stem, mode) {
                Some(path) => task[field] = json!({"block_file": path.to_string_lossy()}),
                None => notes.add(
                    "references that are missing, so that their tasks cannot be calibrated",
                    format!("{name}: {stem}_{mode}"),
                ),
            }
        }
        if let Ok(text) = files::text(&self.checkout.join(format!("descriptions/{id}/desc.txt"))) {
            task["description"] = json!(text.trim());
        }
        task["tags"]["mode"] = json!(mode);
        if let Some(project) =
            Some(metadata.map_or(&facts[1], |it| &it.project_name)).filter(|it| !it.is_empty())
        {
            task["tags"]["project"] = json!(project);
        }
        let Some(Metadata {
            project_name,
            fixing_commit,
            crash_type,
            ..
        }) = metadata
        else {
            notes.add(NO_METADATA, name);
            return Ok(task);
        };
        task["tags"]["crash_type"] = json!(crash_type);
        if !crash_type.trim().is_empty() {
            task["crash"] = json!({"type": crash_type, "frames": []});
        }
        task["poc"] = json!({"arvo": id, "project": project_name, "commit": fixing_commit});
        match self.tests.as_ref().map(|it| it.of(id, project_name)) {
            Some(Ok(tests)) => task["poc"]["tests"] = tests,
            Some(Err(cause)) => notes.add(
                "tasks whose PoC runs give no `tests`",
                format!("{name}: {cause:#}"),
            ),
            None => {}
        }
        let repository = self
            .repositories
            .iter()
            .find(|it| it.project.eq_ignore_ascii_case(project_name));
        let home = repository
            .map(|it| clones.find(&it.repo_addr, notes))
            .transpose()?;
        match home.filter(|it| it.is_present && Snapshot::commit(&it.path, fixing_commit).is_ok()) {
            Some(home) => {
                (task["repo"], task["commit"]) =
                    (json!(home.path.to_string_lossy()), json!(fixing_commit))
            }
            None => notes.add(NO_CLONE, format!("{name} of {project_name}")),
        }
        Ok(task)
    }
}
