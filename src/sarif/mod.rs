//! Reads SARIF as analysers really write it. The document stays as it is, so that it can be filtered.

mod message;
mod place;

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;

pub(crate) use message::escape;
pub(crate) use place::Place;

/// One result of an analyser.
#[derive(Clone, Debug)]
pub(crate) struct Alert {
    pub rule: String,
    pub cwes: Vec<u32>,
    pub message: String,
    pub level: String,
    /// The first is the primary one.
    pub places: Vec<Place>,
    /// Each leads from a cause to the harm. If the tool gave none, there are none.
    pub paths: Vec<Vec<Place>>,
    /// What the message links to.
    pub related: Vec<Place>,
}

/// Something that went wrong in the analyser.
pub(crate) struct Trouble {
    pub message: String,
    pub places: Vec<Place>,
    pub is_error: bool,
}

/// One element of `runs`.
#[derive(Clone, Copy)]
pub(crate) struct Run<'r>(pub &'r Value);

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn at<'v>(values: &'v Value, index: &Value) -> Option<&'v Value> {
    values.get(usize::try_from(index.as_u64()?).ok()?)
}

/// A document in which every run has its list of results.
pub(crate) fn parse(text: &str) -> Result<Value> {
    ensure!(!text.trim().is_empty(), "it is empty");
    let log: Value = serde_json::from_str(text).context("it is no JSON")?;
    let version = log["version"].as_str().unwrap_or("2.1.0");
    ensure!(
        version.starts_with("2."),
        "it is SARIF {version}, not 2.1.0"
    );
    ensure!(!list(&log["runs"]).is_empty(), "it has no `runs`");
    for (number, run) in (1..).zip(list(&log["runs"])) {
        // By the standard, an absent list says that the tool did not get as far as looking.
        let results = run["results"]
            .as_array()
            .with_context(|| format!("run {number} has no `results`"))?;
        ensure!(
            results.iter().all(Value::is_object),
            "run {number} has a result that is no object"
        );
    }
    Ok(log)
}

/// The CWEs in the tags, the properties and the relationships of a rule or a result.
fn cwes_of(item: &Value) -> Vec<u32> {
    static CWE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\bcwe[-/: ]?0*([1-9]\d{0,4})\b").expect("it is valid"));
    let related = list(&item["relationships"])
        .iter()
        .map(|it| &it["target"])
        .chain(list(&item["taxa"]))
        .map(|it| {
            let taxonomy = if text(&it["toolComponent"]["name"]).eq_ignore_ascii_case("cwe") {
                "CWE-"
            } else {
                ""
            };
            format!("{taxonomy}{}", text(&it["id"]))
        });
    let properties = &item["properties"];
    let plain = list(&properties["tags"])
        .iter()
        .chain(list(&properties["cwe"]))
        .chain([&properties["cwe"]]);
    let texts: Vec<String> = plain.map(|it| text(it).to_owned()).chain(related).collect();
    texts
        .iter()
        .flat_map(|it| CWE.captures_iter(it))
        .filter_map(|found| found[1].parse().ok())
        .collect()
}

impl<'r> Run<'r> {
    pub fn all(log: &'r Value) -> impl Iterator<Item = Run<'r>> {
        list(&log["runs"]).iter().map(Run)
    }

    /// The tool's name and version.
    pub fn tool(self) -> String {
        let driver = &self.0["tool"]["driver"];
        let version = driver["semanticVersion"]
            .as_str()
            .unwrap_or(text(&driver["version"]));
        format!("{} {version}", text(&driver["name"]))
            .trim()
            .to_owned()
    }

    fn descriptors(self) -> impl Iterator<Item = &'r Value> {
        let tool = &self.0["tool"];
        [&tool["driver"]]
            .into_iter()
            .chain(list(&tool["extensions"]))
            .flat_map(|it| list(&it["rules"]))
    }

    /// The rules that it lists, each with its CWEs.
    pub fn rules(self) -> impl Iterator<Item = (String, Vec<u32>)> {
        self.descriptors()
            .map(|it| (text(&it["id"]).to_owned(), cwes_of(it)))
    }

    fn rule_of(self, result: &'r Value) -> (&'r str, &'r Value) {
        let (tool, reference) = (&self.0["tool"], &result["rule"]);
        let component = at(&tool["extensions"], &reference["toolComponent"]["index"])
            .unwrap_or(&tool["driver"]);
        let id = result["ruleId"].as_str().or(reference["id"].as_str());
        let indexed = at(&component["rules"], &reference["index"])
            .or(at(&component["rules"], &result["ruleIndex"]));
        let rule = self
            .descriptors()
            .find(|it| id.is_some_and(|id| it["id"] == id));
        let rule = indexed
            .filter(|it| id.is_none_or(|id| it["id"] == id))
            .or(rule)
            .or(indexed)
            .unwrap_or(&Value::Null);
        (id.unwrap_or(text(&rule["id"])), rule)
    }

    fn message(self, message: &Value, rule: &Value) -> Option<String> {
        let shared = &self.0["tool"]["driver"]["globalMessageStrings"];
        message::plain(message, &[&rule["messageStrings"], shared])
    }

    fn places(self, locations: &Value) -> Vec<Place> {
        list(locations)
            .iter()
            .filter_map(|it| Place::of(self, it))
            .collect()
    }

    /// A suppressed result is an alert like any other, since generated code must not silence one.
    /// `None` for a result that reports no problem.
    pub fn alert(self, result: &'r Value) -> Option<Alert> {
        if ["pass", "notApplicable"].contains(&text(&result["kind"]))
            || result["baselineState"] == "absent"
        {
            return None;
        }
        let (id, rule) = self.rule_of(result);
        let step = |step: &Value| {
            let shared = at(&self.0["threadFlowLocations"], &step["index"])
                .filter(|_| step["location"].is_null());
            Place::of(self, &shared.unwrap_or(step)["location"])
        };
        let threads = list(&result["codeFlows"])
            .iter()
            .flat_map(|flow| list(&flow["threadFlows"]));
        let paths = threads.map(|thread| {
            list(&thread["locations"])
                .iter()
                .filter_map(step)
                .collect::<Vec<_>>()
        });
        let own = self.message(&result["message"], rule);
        Some(Alert {
            rule: id.to_owned(),
            cwes: [cwes_of(result), cwes_of(rule)].concat(),
            message: own
                .or_else(|| self.message(&rule["shortDescription"], rule))
                .unwrap_or_else(|| id.to_owned()),
            level: result["level"]
                .as_str()
                .or(rule["defaultConfiguration"]["level"].as_str())
                .unwrap_or("warning")
                .to_owned(),
            places: self.places(&result["locations"]),
            paths: paths.filter(|it| !it.is_empty()).collect(),
            related: self.places(&result["relatedLocations"]),
        })
    }

    pub fn alerts(self) -> impl Iterator<Item = Alert> {
        list(&self.0["results"])
            .iter()
            .filter_map(move |result| self.alert(result))
    }

    pub fn artifacts(self) -> Vec<Place> {
        list(&self.0["artifacts"])
            .iter()
            .filter_map(|it| Place::of_file(self, &it["location"]))
            .collect()
    }

    /// Its errors, and its other notifications with these ids. That it claims success proves nothing,
    /// but that it denies it does.
    pub fn troubles(self, ids: &[String]) -> Vec<Trouble> {
        let mut all = Vec::new();
        for invocation in list(&self.0["invocations"]) {
            let notes = [
                "toolExecutionNotifications",
                "toolConfigurationNotifications",
            ]
            .map(|it| list(&invocation[it]))
            .concat();
            let is_listed = |note: &Value| ids.iter().any(|it| note["descriptor"]["id"] == **it);
            let errors = notes
                .iter()
                .filter(|it| it["level"] == "error" || is_listed(it));
            let before = all.len();
            all.extend(errors.map(|it| {
                Trouble {
                    message: self
                        .message(&it["message"], &Value::Null)
                        .unwrap_or_default(),
                    places: self.places(&it["locations"]),
                    is_error: it["level"] == "error",
                }
            }));
            if invocation["executionSuccessful"] == false
                && !all[before..].iter().any(|it| it.is_error)
            {
                all.push(Trouble {
                    message: "it says that it failed".to_owned(),
                    places: Vec::new(),
                    is_error: true,
                });
            }
        }
        all
    }
}

impl Alert {
    /// Every way to the harm that it tells of. Without a path, its other places stand for one.
    pub fn witnesses(&self) -> Vec<Vec<Place>> {
        let others = || {
            vec![
                self.related
                    .iter()
                    .chain(self.places.iter().skip(1))
                    .cloned()
                    .collect(),
            ]
        };
        let mut all = if self.paths.is_empty() {
            others()
        } else {
            self.paths.clone()
        };
        for path in &mut all {
            let harm = self
                .places
                .first()
                .filter(|harm| path.last().is_none_or(|last| !last.is_at(harm)));
            path.extend(harm.cloned());
        }
        all.retain(|it| !it.is_empty());
        all
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::source::SourceFile;

    #[test]
    fn a_results_rule_and_its_cwes_are_found_however_they_are_written() {
        let run = json!({"tool": {
            "driver": {"rules": [
                {"id": "tagged", "properties": {"tags": ["external/cwe/cwe-022", "CWE-79: Improper"]}},
                {"id": "related", "relationships": [{"target": {"id": "120", "toolComponent": {"name": "CWE"}}}]},
            ]},
            "extensions": [{"rules": [{"id": "packed", "properties": {"cwe": "CWE-89"}, "defaultConfiguration": {"level": "error"}}]}],
        }, "results": [
            {"ruleId": "tagged"}, {"ruleIndex": 1}, {"rule": {"index": 0, "toolComponent": {"index": 0}}}, {"ruleId": "tagged", "kind": "pass"},
        ]});
        let found: Vec<String> = Run(&run)
            .alerts()
            .map(|it| format!("{} {:?} {}", it.rule, it.cwes, it.level))
            .collect();
        assert_eq!(
            found,
            [
                "tagged [22, 79] warning",
                "related [120] warning",
                "packed [89] error"
            ]
        );
    }

    #[test]
    fn messages_get_their_arguments_and_their_braces() {
        let run = json!({"tool": {"driver": {
            "rules": [{"id": "r", "messageStrings": {"own": {"text": "{1} reaches {0}"}}}],
            "globalMessageStrings": {"shared": {"text": "{{{0}}}"}},
        }}, "results": [
            {"ruleId": "r", "message": {"id": "own", "arguments": ["a", "{0}"]}},
            {"ruleId": "r", "message": {"id": "shared", "arguments": ["a"]}},
            {"ruleId": "r", "message": {"text": "x{2} in {y}"}},
            {"ruleId": "r", "message": {"text": escape("f'{0}' {{}}"), "arguments": ["a"]}},
        ]});
        let found = Vec::from_iter(Run(&run).alerts().map(|it| it.message));
        assert_eq!(
            found,
            ["{0} reaches a", "{a}", "x{2} in {y}", "f'{0}' {{}}"]
        );
    }

    #[test]
    fn columns_and_offsets_count_in_the_runs_units() {
        let source = SourceFile::new("a.js", "a\n😀 = b;\n");
        for (kind, region) in [
            (
                "utf16CodeUnits",
                json!({"startLine": 2, "startColumn": 6, "endColumn": 7}),
            ),
            (
                "unicodeCodePoints",
                json!({"startLine": 2, "startColumn": 5, "endColumn": 6}),
            ),
            ("utf16CodeUnits", json!({"charOffset": 7, "charLength": 1})),
        ] {
            let location = json!({"physicalLocation": {"artifactLocation": {"uri": "a.js"}, "region": region}});
            let place = Place::of(Run(&json!({"columnKind": kind})), &location).unwrap();
            assert_eq!(
                &source.text[source.span(&place.locate(&source).unwrap())],
                "b"
            );
        }
    }
}
