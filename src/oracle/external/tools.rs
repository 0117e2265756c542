//! What is particular to each kind of analyser: its queries, its commands and its output.

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};
use serde_json::Value;

use super::codeql::{self, EXTRACTED};
use super::parcel::Parcel;
use super::report::Locator;
use super::{placeholders, protocol};
use crate::finding::Gap;
use crate::oracle::policy::Report;
use crate::oracle::tool::{Tool, ToolKind};
use crate::sandbox::Upload;
use crate::sarif::{self, Run, list};
use crate::source::{Language, LineRange, tree_path};

static QUERIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/queries");

/// One scan, as the cell sees it. All paths but the parcel's are absolute.
pub(super) struct Stage<'s> {
    pub tool: &'s Tool,
    pub home: &'s str,
    pub parcel: &'s Parcel,
    /// The user's or the task's queries, which replace the built-in ones.
    pub queries: Vec<String>,
    pub entrypoint: &'s [String],
}

/// The built-in queries of a kind, with paths from `queries/`.
pub(super) fn built_in(kind: ToolKind) -> Vec<Upload> {
    fn collect(folder: &Dir, all: &mut Vec<Upload>) {
        let upload =
            |it: &include_dir::File| Upload::plain(it.path().display().to_string(), it.contents());
        all.extend(folder.files().map(upload));
        folder.dirs().for_each(|inner| collect(inner, all));
    }
    let mut all = Vec::new();
    QUERIES
        .get_dir(format!("{kind:?}").to_lowercase())
        .inspect(|it| collect(it, &mut all));
    all
}

pub(super) fn id(language: Language) -> String {
    language.name().to_lowercase().replace("++", "pp")
}

/// What an exit code says beyond failure.
pub(super) enum Meaning {
    /// The tool cannot look at this code.
    Unread(&'static str),
    Failure(&'static str),
}

pub(super) fn meaning(kind: ToolKind, code: i64, output: &str) -> Option<Meaning> {
    let lacks_pack =
        |line: &str| line.contains(" pack ") && line.contains("codeql/") && line.contains("found");
    Some(match (kind, code) {
        (ToolKind::Codeql, 2) if output.lines().any(lacks_pack) => {
            Meaning::Failure("it lacks its query packs, which only the CodeQL bundle has")
        }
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

    pub fn output(&self) -> String {
        self.path("out.json")
    }

    /// What it needs besides the code, by paths in the scan's folder.
    pub fn inputs(&self) -> Vec<Upload> {
        let terms = &self.parcel.terms;
        let input = |text: String| vec![Upload::plain("in.json", text)];
        match self.tool.kind {
            ToolKind::Scanner => input(
                protocol::scanner_input(&self.source(), terms.language, &terms.cwes).to_string(),
            ),
            ToolKind::Verdicts => input(
                self.parcel
                    .lines
                    .iter()
                    .map(|it| format!("{it}\n"))
                    .collect(),
            ),
            ToolKind::Codeql => {
                let mut all = codeql::manifests(self.parcel);
                all.iter_mut().for_each(|it| it.path.insert_str(0, "src/"));
                all
            }
            _ => Vec::new(),
        }
    }

    /// They run one after the other.
    pub fn commands(&self) -> Vec<Vec<String>> {
        let (program, source, output) = (&*self.tool.program, &self.source(), &self.output());
        let language = self.parcel.terms.language;
        let own = |name: &str| format!("{}/queries/{name}", self.home);
        // No name may pass for an option.
        let files = || self.parcel.given.iter().map(|it| format!("./{it}"));
        let words =
            |words: &[&str]| -> Vec<String> { words.iter().map(|it| (*it).to_owned()).collect() };
        match self.tool.kind {
            ToolKind::Joern => {
                let start = words(&[
                    "sh",
                    &own("joern/scan.sh"),
                    &id(language),
                    source,
                    output,
                    &format!("{}/state", self.home),
                ]);
                vec![[start, self.queries.clone()].concat()]
            }
            ToolKind::Codeql => codeql::commands(self),
            ToolKind::Semgrep => {
                let family = id(language.family());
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
            ToolKind::Verdicts => {
                let piped = words(&[
                    "sh",
                    "-c",
                    r#"exec <"$0" >"$1" && shift && exec "$@""#,
                    &self.path("in.json"),
                    output,
                ]);
                vec![[piped, self.tool.command.clone()].concat()]
            }
            ToolKind::Sarif | ToolKind::Judge | ToolKind::Poc => {
                let single = [
                    program,
                    source,
                    output,
                    &id(language),
                    &language.name().to_lowercase(),
                ];
                let lists = [&Vec::from_iter(files())[..], &self.queries];
                vec![placeholders::expand(&self.tool.command, single, lists)]
            }
        }
    }

    /// `read` gives the text of a file that the commands wrote, and `said` is their output.
    pub fn report(
        &self,
        read: &mut dyn FnMut(&str) -> Result<String>,
        said: &str,
        locator: &mut Locator,
    ) -> Result<Report> {
        let (text, mut report) = (read(&self.output())?, Report::default());
        match self.tool.kind {
            ToolKind::Scanner => report.count = Some(protocol::scanner_count(&text)?),
            ToolKind::Verdicts => {
                report.answers = protocol::answers(&text, self.parcel.lines.len())?
            }
            _ => {
                self.add_sarif(&text, &mut report, read, locator)?;
                report.add_output(said, self.tool, locator)?;
            }
        }
        Ok(report)
    }

    fn add_sarif(
        &self,
        text: &str,
        report: &mut Report,
        read: &mut dyn FnMut(&str) -> Result<String>,
        locator: &mut Locator,
    ) -> Result<()> {
        let log = sarif::parse(text).context("its SARIF is unusable")?;
        for run in Run::all(&log) {
            report.add(run, self.tool, self.parcel, locator)?;
            if self.tool.kind != ToolKind::Sarif {
                let counts =
                    |id: &str| id != EXTRACTED && self.tool.minds(id, &self.parcel.terms.threats);
                let labelled = |(id, own)| {
                    let cwes = self.tool.rule_cwes.get(&id).cloned().unwrap_or(own);
                    (id, cwes)
                };
                let rules = run.rules().filter(|it| counts(&it.0)).map(labelled);
                report.rules.get_or_insert_default().extend(rules);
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
                report,
                locator,
            )?,
            _ => {}
        }
        Ok(())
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
