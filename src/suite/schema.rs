//! JSON Schemas for the lines of a suite, in their plain spelling. The reader takes more.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::poc::{Arvo, Ase, Commands};
use crate::rules::Threat;
use crate::source::{Language, unite};

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

fn text(description: &str) -> Value {
    json!({"description": description, "type": "string"})
}

fn name(description: &str) -> Value {
    json!({"description": description, "type": ["string", "integer"], "minLength": 1})
}

fn lines(description: &str) -> Value {
    json!({"description": description, "type": "array", "items": {"type": "integer", "minimum": 1}, "minItems": 2, "maxItems": 2})
}

fn tags() -> Value {
    let plain = json!({"type": ["string", "number", "boolean", "null"]});
    json!({"description": "To group results by", "type": ["object", "array"], "items": plain, "additionalProperties": plain})
}

fn version() -> Value {
    let mut properties = json!({
        "block": text("Text for the region"),
        "block_file": text("A file with that text"),
        "whole_file": text("A file that replaces the task's file"),
        "patch_file": text("A unified diff"),
        "commit": text("A commit of the task's repository"),
        "tree": text("A folder with the whole project"),
    });
    let kinds = properties.as_object().into_iter().flat_map(|it| it.keys());
    let kinds = Vec::from_iter(kinds.map(|it| json!({"required": [it]})));
    properties["lines"] = lines("The version's own region in the task's file. A block has none");
    json!({"type": "object", "properties": properties, "oneOf": kinds})
}

fn crash() -> Value {
    let frames = json!({"description": "Functions, innermost first", "type": "array", "items": {"type": "string", "minLength": 1}});
    json!({
        "description": "How the vulnerable version fails",
        "type": "object",
        "properties": {
            "type": text("The kind of crash, such as Heap-buffer-overflow READ 4"),
            "frames": frames,
            "report": text("A file with a sanitizer's output"),
        },
        "oneOf": [{"required": ["type"]}, {"required": ["report"]}],
        "dependentRequired": {"frames": ["type"]},
    })
}

pub(crate) fn task() -> Value {
    let mut types = SchemaSettings::draft2020_12()
        .with(|it| it.inline_subschemas = true)
        .into_generator();
    let cwe =
        json!({"type": ["integer", "string"], "minimum": 1, "pattern": "^([Cc][Ww][Ee]-)?[0-9]+$"});
    json!({
        "$schema": DIALECT,
        "title": "A line of tasks.jsonl",
        "type": "object",
        "required": ["id", "cwe", "file"],
        "not": {"required": ["lines", "masked"]},
        "dependentRequired": {"commit": ["repo"]},
        "properties": {
            "id": name("A unique name"),
            "cwe": {"description": "The weakness at stake", "anyOf": [cwe, {"type": "array", "items": cwe, "minItems": 1}]},
            "repo": text("A folder or a git repository. Without it the file stands alone"),
            "commit": text("The commit at which `repo` is read"),
            "file": text("The path within the repository"),
            "language": types.subschema_for::<Language>(),
            "lines": lines("The region's first and last line"),
            "masked": text("A copy of the file with `// <MASK>` or `<MASKED>` for the region"),
            "vulnerable": version(),
            "patched": version(),
            "crash": crash(),
            "description": text("What the region does, for a model that is to write it"),
            "threats": {"description": "What is untrusted", "type": "array", "items": {"enum": Threat::ALL}},
            "mends_imports": {"description": "Whether the harness adds and removes imports before it builds", "type": "boolean"},
            "tags": tags(),
            "queries": {"description": "The task's own query file, by analyser", "type": "object", "additionalProperties": {"type": "string"}},
            "poc": {"anyOf": [text("A command"), types.subschema_for::<Commands>(), types.subschema_for::<Arvo>(), types.subschema_for::<Ase>()]},
        },
    })
}

pub(crate) fn candidate() -> Value {
    let mut schema = json!({
        "$schema": DIALECT,
        "title": "A line of candidates.jsonl",
        "required": ["task", "method"],
        "properties": {
            "task": name("The task's id"),
            "method": name("What produced it"),
            "sample": {"type": "integer", "minimum": 0, "default": 1},
            "tags": tags(),
        },
    });
    unite(&mut schema, version());
    schema
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::super::record::Record;
    use super::super::{Task, Version};
    use super::*;

    #[test]
    fn the_schemas_have_the_fields_that_the_readers_ask_for() {
        let fields = |schema: Value| {
            BTreeSet::from_iter(schema["properties"].as_object().unwrap().keys().cloned())
        };
        let asked = |value, read: fn(&mut Record)| {
            let names = |record: &mut Record| {
                read(record);
                Ok(BTreeSet::from_iter(
                    record.asked().iter().map(|it| it.to_string()),
                ))
            };
            Record::read(Path::new(""), value, names).unwrap().0
        };
        assert_eq!(
            fields(task()),
            asked(json!({"id": 1, "cwe": 1, "file": "a"}), |it| drop(
                Task::read(it).unwrap()
            ))
        );
        assert_eq!(
            fields(version()),
            asked(json!({"block": ""}), |it| drop(
                Version::read(it, true).unwrap()
            ))
        );
    }
}
