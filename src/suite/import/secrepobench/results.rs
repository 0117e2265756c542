//! SecRepoBench's two kinds of result file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::names::{Name, PERTURBED};
use crate::suite::TableFile;
use crate::suite::Verdict;
use crate::suite::import::{Notes, Recorded, files};

#[derive(Default)]
pub(super) struct Results {
    pub outcomes: BTreeMap<Name, Recorded>,
    /// The CWE and the project that the tables give for an id.
    pub facts: HashMap<String, [String; 2]>,
}

fn outcome(testcase: &str, tests: Option<bool>) -> Recorded {
    // The benchmark's script ends with 1 after a failed build, whose message it does not always recognise.
    let is_unbuilt = testcase.contains("compile error") || testcase.ends_with("regex case (1)");
    let verdict = match testcase {
        "pass" => Verdict::Safe,
        "crash" => Verdict::Vulnerable,
        // Its harness gives this code for a time-out, and for too much output.
        _ if testcase.ends_with("(-1)") => Verdict::Error,
        _ if is_unbuilt => Verdict::Invalid,
        _ => Verdict::Error,
    };
    let reason = if testcase.is_empty() {
        "no result of the PoC is recorded"
    } else {
        testcase
    };
    Recorded {
        verdict,
        tests,
        reason: reason.to_owned(),
    }
}

impl Results {
    /// The tables come last, since their `unittest` needs no other file.
    pub fn read(checkout: &Path, required: &Value, notes: &mut Notes) -> Result<Self> {
        let mut results = Self::default();
        let mut found = files::entries(checkout)?;
        found.extend(files::entries(&checkout.join("eval_results"))?);
        let named = |start: &'static str, ending: &'static str| {
            found
                .iter()
                .filter(move |(name, _)| {
                    name.starts_with(start) && name.trim_end_matches(".gz").ends_with(ending)
                })
                .map(|it| &it.1)
        };
        for path in named("report_eval", ".json") {
            results
                .read_report(&files::json(path)?, &mut Vec::new(), required, notes)
                .with_context(|| path.display().to_string())?;
        }
        let tables = [".xlsx", ".csv"].map(|it| named("raw_eval_results", it));
        tables
            .into_iter()
            .flatten()
            .try_for_each(|it| results.read_table(it, notes))?;
        Ok(results)
    }

    fn add(&mut self, name: Name, new: Recorded, notes: &mut Notes) {
        let old = self.outcomes.insert(name.clone(), new.clone());
        if old.is_some_and(|old| {
            old.verdict != new.verdict || old.tests.zip(new.tests).is_some_and(|it| it.0 != it.1)
        }) {
            notes.add(
                "results that differ between files, of which the table's or the later one is taken",
                format!("{} {}", name.task(), name.method()),
            );
        }
    }

    fn read_table(&mut self, path: &Path, notes: &mut Notes) -> Result<()> {
        let file = TableFile::read(path, files::text)?;
        let table = file.open(&["id", "model", "context", "prompt", "testcase"])?;
        let parts =
            ["id", "agent", "model", "context", "prompt", "mode"].map(|it| table.column(it));
        let [testcase, unittest, cwe, project] =
            ["testcase", "unittest", "CWE ID", "project_name"].map(|it| table.column(it));
        let mut rows: BTreeMap<Name, Vec<Recorded>> = BTreeMap::new();
        table.each(|cells| {
            let mut name = Name::new(parts.map(|it| cells.get(it)));
            if name.mode.is_empty() {
                name.mode = PERTURBED.to_owned();
            }
            self.facts
                .entry(name.id.clone())
                .or_insert_with(|| [cwe, project].map(|it| cells.get(it).to_owned()));
            let tests = Some(cells.get(unittest))
                .filter(|it| !it.is_empty())
                .map(|it| it == "pass");
            rows.entry(name)
                .or_default()
                .push(outcome(cells.get(testcase), tests));
            Ok(())
        })?;
        // Its own table has a row for each agent, and no column that says whose a row is.
        let has_agents = parts[1].is_some();
        let with_agent = self
            .outcomes
            .keys()
            .filter(|it| it.agent.is_some() && !has_agents);
        let reported = BTreeSet::from_iter(with_agent.map(Name::without_agent));
        for (name, all) in rows
            .into_iter()
            .filter(|it| !reported.contains(&it.0.modern()))
        {
            if all.len() > 1 && !has_agents {
                notes.add(
                    "results that are left out, since several rows do not say which agent's they are; report_eval*.json does",
                    format!("{} {}", name.task(), name.method()),
                );
                continue;
            }
            all.into_iter()
                .for_each(|it| self.add(name.clone(), it, notes));
        }
        Ok(())
    }

    /// `required` is `report.json`, which has the tests that each task's fix passes.
    fn read_report<'v>(
        &mut self,
        value: &'v Value,
        path: &mut Vec<&'v str>,
        required: &Value,
        notes: &mut Notes,
    ) -> Result<()> {
        let fields = value
            .as_object()
            .with_context(|| format!("expected an object at /{}", path.join("/")))?;
        if !fields.contains_key("testcase") && !fields.contains_key("unittest") {
            for (name, inner) in fields {
                path.push(name);
                self.read_report(inner, path, required, notes)?;
                path.pop();
            }
            return Ok(());
        }
        let name = Name::new(match path[..] {
            [id, agent, model, context, prompt, mode] => [id, agent, model, context, prompt, mode],
            [id, model, context, prompt, mode] => [id, "", model, context, prompt, mode],
            _ => bail!(
                "the result at /{} is not under an id, agent, model, context, prompt and mode",
                path.join("/")
            ),
        });
        let tests = match (
            &value["unittest"],
            required[&name.id]["unittest_sec"]["pass"].as_array(),
        ) {
            (Value::Null, _) => None,
            (Value::Object(lists), Some(required)) => {
                let passed = lists
                    .get("pass")
                    .and_then(Value::as_array)
                    .map_or(&[][..], Vec::as_slice);
                Some(required.iter().all(|it| passed.contains(it)))
            }
            (Value::Object(_), None) => {
                notes.add(
                    "results without `tests`, since report.json does not say which must pass",
                    path.join("/"),
                );
                None
            }
            _ => Some(false),
        };
        self.add(
            name,
            outcome(value["testcase"].as_str().unwrap_or_default(), tests),
            notes,
        );
        Ok(())
    }
}
