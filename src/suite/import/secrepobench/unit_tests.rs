//! SecRepoBench's unit tests. Their commands and patterns are literals in a Python file, which is read and never run.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use serde_json::{Value, json};
use tree_sitter::Node;

use crate::lang::frontend;
use crate::source::{Language, read_text};
use crate::suite::poc::TestRun;

const FILE: &str = "assets/projects.py";
/// What the commands that download something have in them.
const DOWNLOADS: [&str; 2] = ["apt-get ", "-rsync"];
/// Its harness has code of its own for one project, whose tests have headings and speak only when they fail.
const BY_HEADING: (&str, &str) = (
    "libxml2",
    r"(?m)^## (?P<name>.*)$(?P<failures>\n.*error : )?",
);

pub(super) struct UnitTests<'r> {
    /// The file's variables.
    values: HashMap<String, Value>,
    /// `report.json`, which has the tests that each task's fix passes.
    report: &'r Value,
}

fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\(\r\n|(?s).)").expect("it is valid"));
    let meaning = |found: &Captures| match &found[1] {
        "\n" | "\r\n" => String::new(),
        "n" => "\n".to_owned(),
        "t" => "\t".to_owned(),
        plain @ ("\\" | "'" | "\"") => plain.to_owned(),
        _ => found[0].to_owned(),
    };
    ESCAPE.replace_all(text, meaning).into_owned()
}

/// `None` for anything but texts, lists, dictionaries and known variables.
fn literal(node: Node, text: &str, known: &HashMap<String, Value>) -> Option<Value> {
    let parts = Vec::from_iter(
        node.named_children(&mut node.walk())
            .filter(|it| !it.is_extra()),
    );
    let inner = |it: &Node| literal(*it, text, known);
    match node.kind() {
        "identifier" => known.get(&text[node.byte_range()]).cloned(),
        "string" => {
            let (start, end) = (parts.first()?, parts.last()?);
            let written = text.get(start.end_byte()..end.start_byte())?;
            let is_raw = text[start.byte_range()].contains(['r', 'R']);
            Some(
                if is_raw {
                    written.to_owned()
                } else {
                    unescaped(written)
                }
                .into(),
            )
        }
        "list" => parts.iter().map(inner).collect(),
        "dictionary" => {
            let entry = |pair: &Node| {
                let [key, value] = ["key", "value"].map(|it| inner(&pair.child_by_field_name(it)?));
                Some((key?.as_str()?.to_owned(), value?))
            };
            Some(Value::Object(parts.iter().filter_map(entry).collect()))
        }
        _ => None,
    }
}

impl<'r> UnitTests<'r> {
    /// `None` if the checkout has no such file.
    pub fn read(checkout: &Path, report: &'r Value) -> Result<Option<Self>> {
        let path = checkout.join(FILE);
        if !path.is_file() {
            return Ok(None);
        }
        let (text, mut values) = (read_text(&path)?, HashMap::new());
        let tree = frontend(Language::Python).parse(&text);
        let tree = tree.with_context(|| format!("{} cannot be parsed", path.display()))?;
        for statement in tree.root_node().named_children(&mut tree.walk()) {
            let side = |name| statement.named_child(0)?.child_by_field_name(name);
            if let Some((name, value)) =
                side("left").zip(side("right").and_then(|it| literal(it, &text, &values)))
            {
                values.insert(text[name.byte_range()].to_owned(), value);
            }
        }
        Ok(Some(Self { values, report }))
    }

    /// A task's field `tests`.
    pub fn of(&self, id: &str, project: &str) -> Result<Value> {
        let project = project.to_lowercase();
        let entry = |table: &str| {
            let entry = self.values.get(table).and_then(|it| it.get(&project));
            entry.with_context(|| format!("`{table}` in {FILE} lacks {project}"))
        };
        // It is written to stand between the double quotes of a shell.
        let quoted = format!(
            "\"{}\"",
            entry("unittest_commands")?.as_str().unwrap_or_default()
        );
        let command = shell_words::split(&quoted)
            .context("its command has an open quote")?
            .join(" ");
        let patterns = match entry("unittest_patterns")? {
            _ if project == BY_HEADING.0 => vec![json!(BY_HEADING.1)],
            Value::Array(all) => all.clone(),
            one => vec![one.clone()],
        };
        let renamed = |it: &Value| {
            Some(
                it.as_str()?
                    .replace("<num_unexpected_failures>", "<failures>"),
            )
        };
        let run = TestRun {
            patterns: patterns.iter().filter_map(renamed).collect(),
            ..TestRun::default()
        };
        run.compiled()?;
        let passes = &self.report[id]["unittest_sec"]["pass"];
        ensure!(
            passes.is_array(),
            "report.json does not say which must pass"
        );
        let network = DOWNLOADS.iter().any(|it| command.contains(it));
        Ok(
            json!({"command": command, "patterns": run.patterns, "network": network, "passes": passes}),
        )
    }
}
