//! A SARIF location, and the file and the text that it means.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Run, at, text};
use crate::finding::Location;
use crate::source::{LineRange, SourceFile, tree_path};

/// Bases may rest on others, and a faulty document's on themselves.
const MAX_BASES: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// What its URI may mean: decoded or not, with its base or not.
    paths: Vec<String>,
    region: Value,
    counts_utf16: bool,
    pub message: String,
}

fn number(value: &Value) -> Option<u32> {
    value
        .as_u64()
        .map(|it| u32::try_from(it).unwrap_or(u32::MAX))
}

fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || path.get(1..3) == Some(":/") || path.starts_with("file:")
}

impl Place {
    pub(super) fn of(run: Run, location: &Value) -> Option<Self> {
        let physical = &location["physicalLocation"];
        let file = Self::of_file(run, &physical["artifactLocation"])?;
        Some(Self {
            region: physical["region"].clone(),
            message: run
                .message(&location["message"], &Value::Null)
                .unwrap_or_default(),
            ..file
        })
    }

    pub(super) fn of_file(run: Run, location: &Value) -> Option<Self> {
        let listed =
            at(&run.0["artifacts"], &location["index"]).filter(|_| location["uri"].is_null());
        let mut location = listed.map_or(location, |it| &it["location"]);
        let mut uris = vec![location["uri"].as_str()?.replace('\\', "/")];
        while let Some(base) = run.0["originalUriBaseIds"].get(text(&location["uriBaseId"]))
            && let Some(inner) = uris
                .last()
                .filter(|it| !is_absolute(it) && uris.len() < MAX_BASES)
            && let Some(outer) = base["uri"].as_str()
        {
            uris.push(format!("{}/{inner}", outer.trim_end_matches('/')));
            location = base;
        }
        let plain = uris.iter().map(|it| {
            it.strip_prefix("file://")
                .or(it.strip_prefix("file:"))
                .unwrap_or(it)
        });
        Some(Self {
            paths: plain
                .flat_map(|it| {
                    [
                        percent_decode_str(it).decode_utf8_lossy().into_owned(),
                        it.to_owned(),
                    ]
                })
                .collect(),
            region: Value::Null,
            counts_utf16: run.0["columnKind"] == "utf16CodeUnits",
            message: String::new(),
        })
    }

    /// All of a file that a tool names in its own words.
    pub fn of_path(path: &str) -> Self {
        Self {
            paths: vec![path.to_owned()],
            region: Value::Null,
            counts_utf16: false,
            message: String::new(),
        }
    }

    pub(super) fn is_at(&self, other: &Place) -> bool {
        self.paths[0] == other.paths[0] && self.lines() == other.lines()
    }

    /// Its path within a project. `root` is where the tool saw the project; if that is not known,
    /// any end of an absolute path will do, the longest first.
    pub fn file(&self, root: Option<&str>, exists: impl Fn(&str) -> bool) -> Option<String> {
        let inner = |path: &'_ String| -> Vec<String> {
            match root {
                _ if !is_absolute(path) => vec![path.clone()],
                Some(root) => path
                    .strip_prefix(root)
                    .and_then(|it| it.strip_prefix('/'))
                    .map(str::to_owned)
                    .into_iter()
                    .collect(),
                None => path
                    .match_indices('/')
                    .map(|(at, _)| path[at + 1..].to_owned())
                    .collect(),
            }
        };
        self.paths
            .iter()
            .flat_map(inner)
            .filter_map(|it| tree_path(&it))
            .find(|it| exists(it))
    }

    /// `None` if it gives no lines: it then means all of its file, or has offsets.
    pub fn lines(&self) -> Option<LineRange> {
        let first = number(&self.region["startLine"]).filter(|it| *it > 0)?;
        let last = number(&self.region["endLine"]).unwrap_or(first).max(first);
        // An end is exclusive, so one at the start of a line leaves that line out.
        Some(LineRange::new(
            first,
            last - u32::from(last > first && self.region["endColumn"] == 1),
        ))
    }

    /// Where it lies in a file. `None` if the file has no such lines, or other text there than the
    /// tool quotes: tools have paired one file's name with another's lines.
    pub fn locate(&self, source: &SourceFile) -> Option<Location> {
        let offset = |text: &str, units: u32| {
            let width = |it: char| if self.counts_utf16 { it.len_utf16() } else { 1 };
            let mut starts = text.char_indices().scan(0, |seen, (at, it)| {
                Some((at, std::mem::replace(seen, *seen + width(it))))
            });
            starts
                .find(|(_, before)| *before >= units as usize)
                .map_or(text.len(), |(at, _)| at)
        };
        let bytes = match (self.lines(), number(&self.region["charOffset"])) {
            (Some(lines), _) if lines.first > source.line_count() => return None,
            (Some(lines), _) => {
                let last = number(&self.region["endLine"])
                    .unwrap_or(lines.first)
                    .clamp(lines.first, source.line_count());
                let column = |line: u32, column: Option<u32>| {
                    let range = source.byte_range(LineRange::new(line, line));
                    let text = source.text[range.clone()].trim_end_matches(['\r', '\n']);
                    range.start + column.map_or(text.len(), |it| offset(text, it.saturating_sub(1)))
                };
                let start = column(lines.first, number(&self.region["startColumn"]).or(Some(1)));
                let end = column(last, number(&self.region["endColumn"]));
                start..if end > start {
                    end
                } else {
                    column(last, None).max(start)
                }
            }
            (None, Some(start)) => {
                let end = start.saturating_add(number(&self.region["charLength"]).unwrap_or(0));
                offset(&source.text, start)..offset(&source.text, end)
            }
            (None, None) => 0..source.text.len(),
        };
        let location = source.location(bytes);
        let bare = |text: &str| text.split_whitespace().collect::<String>();
        let (quoted, real) = (
            bare(text(&self.region["snippet"]["text"])),
            bare(&source.text[source.byte_range((&location).into())]),
        );
        (real.contains(&quoted) || quoted.contains(&real) || quoted == "requireslogin")
            .then_some(location)
    }
}
