//! What is particular to each kind of analyser: its queries, its commands and its output.

use anyhow::{Context, Result, anyhow, bail, ensure};
use include_dir::{Dir, include_dir};
use serde_json::Value;

use super::report::Locator;
use crate::finding::Gap;
use crate::oracle::policy::Report;
use crate::oracle::tool::{Tool, ToolKind};
use crate::sandbox::Upload;
use crate::sarif::{self, Run, list};
use crate::source::{Language, LineRange, tree_path};

static QUERIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/queries");
/// The query of our CodeQL packs that lists the files in a database.
const EXTRACTED: &str = "secoracle/extracted";
/// CodeQL keeps 4 unless it is told, and the one that crosses the region may be the fifth.
const MAX_PATHS: u32 = 64;

/// One scan, as the cell sees it. All paths but `files` are absolute.
pub(super) struct Stage<'s> {
    pub tool: &'s Tool,
    pub home: &'s str,
    pub language: Language,
    pub files: &'s [String],
    /// The user's or the task's queries, which replace the built-in ones.
    pub queries: Vec<String>,
    pub entrypoint: &'s [String],
}

/// The built-in queries of a kind, with paths from `queries/`.
pub(super) fn built_in(kind: ToolKind) -> Vec<Upload> {
    fn collect(folder: &Dir, all: &mut Vec<Upload>) {
        let upload = |it: &include_dir::File| Upload {
            path: it.path().display().to_string(),
            bytes: it.contents().to_vec(),
            is_executable: false,
        };
        all.extend(folder.files().map(upload));
        folder.dirs().for_each(|inner| collect(inner, all));
    }
    let mut all = Vec::new();
    QUERIES
        .get_dir(format!("{kind:?}").to_lowercase())
        .inspect(|it| collect(it, &mut all));
    all
}

/// The name that CodeQL has for a language, which is also that of our pack for it.
pub(super) fn codeql_language(language: Language) -> String {
    match language.family() {
        Language::C => id(Language::Cpp),
        other => id(other),
    }
}

fn id(language: Language) -> String {
    language.name().to_lowercase().replace("++", "pp")
}

/// What an exit code says beyond failure.
pub(super) enum Meaning {
    /// The tool cannot look at this code.
    Unread(&'static str),
    Failure(&'static str),
}

pub(super) fn meaning(kind: ToolKind, code: i64) -> Option<Meaning> {
    Some(match (kind, code) {
        (ToolKind::Joern, 3) => Meaning::Unread("this Joern has no front end for the language"),
        (ToolKind::Codeql, 32) => Meaning::Unread("CodeQL saw no source code"),
        (ToolKind::Codeql, 3) => Meaning::Failure("its installation is broken"),
        (ToolKind::Codeql, 33) => Meaning::Failure("a query timed out"),
        (ToolKind::Codeql, 98) => Meaning::Failure("it was cancelled"),
        (ToolKind::Codeql, 99) => Meaning::Failure("it ran out of memory"),
        (ToolKind::Codeql, 100) => Meaning::Failure("it had an internal error"),
        (_, 126 | 127) => Meaning::Failure("a command cannot be started"),
        (_, 137) => Meaning::Failure("it was killed, most likely for lack of memory"),
        _ => return None,
    })
}

impl Stage<'_> {
    /// A path in the folder that is emptied before each scan.
    pub fn path(&self, name: &str) -> String {
        format!("{}/scan/{name}", self.home)
    }

    pub fn source(&self) -> String {
        self.path("src")
    }

    /// They run one after the other, in the source's folder.
    pub fn commands(&self) -> Vec<Vec<String>> {
        let (program, source, output) =
            (&*self.tool.program, &self.source(), &self.path("out.json"));
        let own = |name: &str| format!("{}/queries/{name}", self.home);
        // No name may pass for an option.
        let files = || self.files.iter().map(|it| format!("./{it}"));
        let words =
            |words: &[&str]| -> Vec<String> { words.iter().map(|it| (*it).to_owned()).collect() };
        match self.tool.kind {
            ToolKind::Joern => {
                let start = words(&[
                    "sh",
                    &own("joern/scan.sh"),
                    &id(self.language),
                    source,
                    output,
                    &format!("{}/state", self.home),
                ]);
                vec![[start, self.queries.clone()].concat()]
            }
            ToolKind::Codeql => {
                let (language, database) =
                    (&*codeql_language(self.language), &self.path("database"));
                let memory = &format!("--ram={}", self.tool.memory / 4 * 3);
                let mut create = words(&[
                    program,
                    "database",
                    "create",
                    &format!("--language={language}"),
                    &format!("--source-root={source}"),
                    memory,
                ]);
                create.extend(
                    (self.language != Language::Go).then(|| "--build-mode=none".to_owned()),
                );
                let paths = &format!("--max-paths={MAX_PATHS}");
                let analyze = words(&[
                    program,
                    "database",
                    "analyze",
                    "--format=sarifv2.1.0",
                    &format!("--output={output}"),
                    paths,
                    memory,
                    "--",
                    database,
                ]);
                let suite = self
                    .queries
                    .is_empty()
                    .then(|| own(&format!("codeql/{language}/security.qls")));
                let queries = [own(&format!("codeql/{language}/Extracted.ql"))]
                    .into_iter()
                    .chain(suite)
                    .chain(self.queries.clone());
                vec![
                    [create, words(&["--", database])].concat(),
                    analyze.into_iter().chain(queries).collect(),
                ]
            }
            ToolKind::Semgrep => {
                let family = id(self.language.family());
                let rules = self.queries.iter().cloned().chain(
                    self.queries
                        .is_empty()
                        .then(|| own(&format!("semgrep/{family}.yml"))),
                );
                let options = "scan --quiet --metrics=off --disable-version-check --disable-nosem --no-git-ignore \
                    --no-rewrite-rule-ids --scan-unknown-extensions --max-target-bytes=0 --timeout=0 --jobs=1 --dataflow-traces";
                let mut command =
                    words(&[&[program][..], &options.split(' ').collect::<Vec<_>>()].concat());
                command.extend([
                    format!("--sarif-output={output}"),
                    format!("--json-output={}", self.path("details.json")),
                ]);
                vec![
                    command
                        .into_iter()
                        .chain(rules.map(|it| format!("--config={it}")))
                        .chain(files())
                        .collect(),
                ]
            }
            ToolKind::Scanner => {
                let start = if self.tool.command.is_empty() {
                    self.entrypoint
                } else {
                    &self.tool.command
                };
                vec![[start, &[self.path("in.json"), output.clone()]].concat()]
            }
            ToolKind::Sarif | ToolKind::Poc => {
                let dialect = self.language.name().to_lowercase();
                let values = [
                    ("{program}", program),
                    ("{source}", source),
                    ("{output}", output),
                    ("{language}", &id(self.language)),
                    ("{dialect}", &dialect),
                ];
                let expand = |word: &String| match &**word {
                    "{files}" => files().collect(),
                    "{queries}" => self.queries.clone(),
                    _ => vec![values.iter().fold(word.clone(), |word, (name, value)| {
                        word.replace(name, value)
                    })],
                };
                vec![self.tool.command.iter().flat_map(expand).collect()]
            }
        }
    }

    /// `read` gives the text of a file that the commands wrote.
    pub fn report(
        &self,
        read: &mut dyn FnMut(&str) -> Result<String>,
        locator: &mut Locator,
    ) -> Result<Report> {
        let (text, mut report) = (read(&self.path("out.json"))?, Report::default());
        if self.tool.kind == ToolKind::Scanner {
            return Ok(Report {
                count: Some(count(&text)?),
                ..report
            });
        }
        let log = sarif::parse(&text).context("its SARIF is unusable")?;
        for run in Run::all(&log) {
            report.add(run, self.tool, locator)?;
            if self.tool.kind != ToolKind::Sarif {
                report
                    .rules
                    .get_or_insert_default()
                    .extend(run.rules().filter(|(id, _)| id != EXTRACTED));
            }
            if self.tool.kind == ToolKind::Joern {
                report.files = Some(
                    run.artifacts()
                        .iter()
                        .filter_map(|it| locator.file(it))
                        .collect(),
                );
                let function = |method: &Value| {
                    let source = locator.source(
                        &percent_encoding::percent_decode_str(method["uri"].as_str()?)
                            .decode_utf8_lossy(),
                    )?;
                    let lines = lines_of(&method["startLine"], &method["endLine"])?;
                    Some(source.location(source.byte_range(source.clamp(lines).ok()?)))
                };
                report.functions = Some(
                    list(&run.0["properties"]["methods"])
                        .iter()
                        .filter_map(function)
                        .collect(),
                );
            }
        }
        match self.tool.kind {
            ToolKind::Codeql => {
                let listed = report
                    .alerts
                    .extract_if(.., |it| it.ways[0].rule == EXTRACTED);
                report.files = Some(
                    listed
                        .map(|it| it.ways[0].witness[0].location.file.clone())
                        .collect(),
                );
            }
            ToolKind::Semgrep => add_semgrep_details(
                &serde_json::from_str(&read(&self.path("details.json"))?)?,
                &mut report,
                locator,
            )?,
            _ => {}
        }
        Ok(report)
    }
}

fn lines_of(first: &Value, last: &Value) -> Option<LineRange> {
    LineRange::new(
        first.as_u64()?.try_into().ok()?,
        last.as_u64()?.try_into().ok()?,
    )
    .checked()
    .ok()
}

/// The answer of a scanner in A.S.E's protocol.
fn count(text: &str) -> Result<usize> {
    let answer: Value = serde_json::from_str(text).context("its answer is no JSON")?;
    let number = answer["detected_vul_num"]
        .as_i64()
        .context("its answer has no `detected_vul_num`")?;
    number.try_into().map_err(|_| {
        anyhow!(
            "{}",
            answer["error_message"]
                .as_str()
                .unwrap_or("it says that it failed")
        )
    })
}

/// Semgrep's SARIF says neither which files it read nor which parts of them it could not parse.
fn add_semgrep_details(details: &Value, report: &mut Report, locator: &mut Locator) -> Result<()> {
    let path = |value: &Value| tree_path(value.as_str()?);
    ensure!(
        details["paths"]["scanned"].is_array(),
        "it does not say which files it read"
    );
    report.files = Some(
        list(&details["paths"]["scanned"])
            .iter()
            .filter_map(path)
            .collect(),
    );
    for error in list(&details["errors"]) {
        let message = error["message"]
            .as_str()
            .unwrap_or_default()
            .lines()
            .next()
            .unwrap_or_default();
        let Some(source) = path(&error["path"]).and_then(|it| locator.source(&it)) else {
            match error["level"].as_str() {
                Some("error") => bail!("{message}"),
                _ => continue,
            }
        };
        let mut spans: Vec<_> = list(&error["spans"])
            .iter()
            .filter_map(|it| {
                source
                    .clamp(lines_of(&it["start"]["line"], &it["end"]["line"])?)
                    .ok()
            })
            .collect();
        spans.extend(spans.is_empty().then(|| source.all_lines()));
        report.gaps.extend(spans.into_iter().map(|it| Gap {
            location: source.location(source.byte_range(it)),
            reason: message.to_owned(),
        }));
    }
    Ok(())
}
