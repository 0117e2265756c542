//! Runs another analyser over versions, in cells that outlast them.

mod codeql;
mod parcel;
pub(super) mod placeholders;
pub(crate) mod protocol;
mod queue;
mod report;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::policy::{Detector, Report, Request, locked};
use super::tool::{Runner, Scope, Tool, ToolKind};
use crate::engine::{Session, unread};
use crate::lang::c;
use crate::lang::script::is_vendored;
use crate::sandbox::{self, Access, Cell, Ending, Image, Job, Store, Upload};
use crate::source::{Digest, Language, LineRange, Snapshot, decode};
use parcel::{Parcel, Terms};
use queue::{Names, Queue};
use report::Locator;
use tools::{Meaning, Stage};

/// Said of a finding for which only its own places could be tested.
pub(crate) const NO_PATH: &str = "the tool gave no path";

/// The scope `auto` has at most this many files.
const SMALL: usize = 60;
/// A call for many requests gets the time of so many.
const BATCH_TIMES: usize = 4;

pub(crate) struct Analyser {
    name: String,
    tool: Tool,
    /// The host may build a candidate.
    may_build_locally: bool,
    /// A cell serves one scan at a time, and is put back only after one that succeeded.
    idle: Mutex<Vec<Box<dyn Cell>>>,
    queue: Mutex<Queue>,
    image: OnceLock<Result<Option<Image>, String>>,
    seen: Mutex<Seen>,
    settings: OnceLock<Result<Digest, String>>,
}

/// What ran.
#[derive(Default)]
struct Seen {
    image: Option<Image>,
    versions: BTreeSet<String>,
    rules: BTreeMap<&'static str, BTreeSet<String>>,
}

/// The file that the host would run.
fn on_path(program: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders)
        .map(|it| it.join(program))
        .find(|it| it.is_file())
}

/// Those of the listed files whose bytes a snapshot has.
pub(crate) fn uploads(snapshot: &Snapshot, paths: &[String]) -> Result<Vec<Upload>> {
    let mut all = Vec::new();
    for path in paths {
        let upload = |bytes| Upload {
            path: path.clone(),
            bytes,
            is_executable: snapshot.is_executable(path),
        };
        all.extend(snapshot.bytes(path)?.map(upload));
    }
    Ok(all)
}

impl Detector for Analyser {
    fn name(&self) -> &str {
        &self.name
    }

    fn key(&self, session: &Session, request: &Request) -> Result<u64> {
        Ok(self.parcel(session, request)?.key())
    }

    fn expect(&self, session: &Session, request: &Request) -> Result<()> {
        let has_use = request.region.is_some() || self.tool.kind != ToolKind::Verdicts;
        if self.tool.batch() == 1 || !has_use {
            return Ok(());
        }
        let parcel = self.parcel(session, request)?;
        let names = match self.tool.kind {
            _ if !parcel.stands_alone() => None,
            ToolKind::Codeql => codeql::names(&parcel, session.question.cwes),
            _ => Some(Names::default()),
        };
        let key = parcel.key();
        if let Some(names) = names
            && let Some(parcel) = parcel.detached()?
        {
            locked(&self.queue).add(key, parcel, names);
        }
        Ok(())
    }

    fn scan(&self, session: &mut Session, request: &Request) -> Result<Report> {
        let parcel = self.parcel(session, request)?;
        let report = self
            .among_many(parcel.key())
            .map_or_else(|| self.run(&parcel, 1), Ok);
        report.with_context(|| self.name.clone())
    }

    /// Other tools go by endings, and would read a header in C++ as C.
    fn language_of(&self, snapshot: &Snapshot, file: &str, named: Language) -> Language {
        // The scan reports a file that cannot be read.
        let source = snapshot.read(file).ok().flatten();
        source.map_or(named, |it| c::dialect(&it, named))
    }

    fn reads(&self, language: Language) -> bool {
        self.tool.reads(language)
    }

    fn cwes(&self) -> &[u32] {
        &self.tool.cwes
    }

    /// Of its configuration, its queries, and its image or the host's files that its command names.
    fn settings(&self) -> Result<Digest> {
        let digest = || {
            let queries = self.tool.queries.iter().map(|it| Digest::of_path(it));
            let words = [&self.tool.program].into_iter().chain(&self.tool.command);
            // A launcher's text stays the same when its package is upgraded, and its time does not.
            let stamp = |file: PathBuf| {
                Some((
                    Digest::of_path(&file).ok()?,
                    file.metadata().ok()?.modified().ok()?,
                ))
            };
            let programs = words
                .filter(|_| self.is_local())
                .filter_map(|it| on_path(it).or_else(|| self.beside_config(it)))
                .map(stamp);
            anyhow::Ok(Digest::of((
                self.tool.settings(),
                queries.collect::<Result<Vec<_>>>()?,
                self.image()?.map(|it| it.id),
                programs.collect::<Vec<_>>(),
            )))
        };
        let settings = self
            .settings
            .get_or_init(|| digest().map_err(|cause| format!("{cause:#}")));
        settings.clone().map_err(|cause| anyhow!(cause))
    }

    fn summary(&self) -> Option<String> {
        let tool = locked(&self.seen)
            .versions
            .first()
            .cloned()
            .unwrap_or(self.name.clone());
        Some(format!(
            "{tool} {}",
            self.image_name()
                .map_or("on this machine".to_owned(), |it| format!(
                    "in the image {it}"
                ))
        ))
    }

    fn record(&self) -> Option<Value> {
        let seen = locked(&self.seen);
        let engine = seen.image.as_ref().and_then(|it| it.store.version().ok());
        Some(
            json!({"tool": seen.versions, "engine": engine, "image": seen.image, "rules": seen.rules}),
        )
    }
}

impl Analyser {
    pub fn new(name: &str, tool: Tool, may_build_locally: bool) -> Self {
        Self {
            name: name.to_owned(),
            tool,
            may_build_locally,
            idle: Mutex::default(),
            queue: Mutex::default(),
            image: OnceLock::new(),
            seen: Mutex::default(),
            settings: OnceLock::new(),
        }
    }

    pub fn is_local(&self) -> bool {
        let is_at_hand = || self.tool.image.is_none() || on_path(&self.tool.program).is_some();
        self.tool
            .runner
            .map_or_else(is_at_hand, |it| it == Runner::Local)
    }

    /// Whether the configuration chooses a command that sees the host's files.
    pub fn obeys_config(&self) -> bool {
        self.tool.runs_own_command && (self.is_local() || self.tool.store() == Store::Apptainer)
    }

    /// The file that a word of the command names, where that runs in the configuration's folder.
    fn beside_config(&self, word: &str) -> Option<PathBuf> {
        let is_there = self.tool.kind == ToolKind::Verdicts;
        Some(self.tool.folder.join(word)).filter(|it| is_there && it.is_file())
    }

    fn image_name(&self) -> Option<&str> {
        self.tool.image.as_deref().filter(|_| !self.is_local())
    }

    fn image(&self) -> Result<Option<Image>> {
        let obtain = |name| self.tool.store().obtain(name, self.tool.pull);
        let image = || {
            self.image_name()
                .map(obtain)
                .transpose()
                .map_err(|cause| format!("{cause:#}"))
        };
        self.image
            .get_or_init(image)
            .clone()
            .map_err(|cause| anyhow!(cause))
    }

    fn parcel(&self, session: &Session, request: &Request) -> Result<Parcel> {
        let (kind, question) = (self.tool.kind, session.question);
        let has_threats = kind == ToolKind::Codeql || !self.tool.rule_threats.is_empty();
        let region = request.region.filter(|_| kind == ToolKind::Verdicts);
        let line = region.map(|it| protocol::line(request.snapshot, it, request.files, question));
        Ok(Parcel {
            terms: Terms {
                language: request.language,
                query: request.query.map(Path::to_owned),
                threats: if has_threats {
                    session.threats().to_vec()
                } else {
                    Vec::new()
                },
                cwes: if kind == ToolKind::Scanner {
                    question.cwes.to_vec()
                } else {
                    Vec::new()
                },
            },
            snapshot: request.snapshot.clone(),
            files: request.files.iter().map(|it| (*it).to_owned()).collect(),
            given: self.files(request)?,
            lines: line.into_iter().collect::<Result<_>>()?,
        })
    }

    /// The report from one call for this request and others that are expected. If that call fails,
    /// each of them is scanned alone in its turn.
    fn among_many(&self, key: u64) -> Option<Report> {
        let mut queue = locked(&self.queue);
        queue.report(key).or_else(|| {
            let (keys, members) = queue.take(key, self.tool.batch());
            let parcel = Parcel::of_many(Some(&members).filter(|it| it.len() > 1)?).ok()?;
            let whole = self
                .run(&parcel, members.len())
                .ok()
                .filter(|it| !it.is_vague)?;
            let parts = keys.into_iter().zip(parcel::split(whole, members.len()));
            queue.keep(parts.filter_map(|(key, report)| Some((key, report?))));
            queue.report(key)
        })
    }

    /// The files that the tool is given.
    fn files(&self, request: &Request) -> Result<Vec<String>> {
        let mut all: Vec<String> = request.files.iter().map(|it| (*it).to_owned()).collect();
        if self.tool.scope == Scope::File || self.tool.kind == ToolKind::Verdicts {
            return Ok(all);
        }
        let mut others = request.snapshot.paths()?;
        if self.tool.scope != Scope::Project
            || matches!(self.tool.kind, ToolKind::Joern | ToolKind::Semgrep)
        {
            others.retain(|it| {
                !is_vendored(it)
                    && Language::from_path(it).is_some_and(|it| it.mixes_with(request.language))
            });
        }
        if self.tool.scope == Scope::Folder
            || self.tool.scope == Scope::Auto && others.len() > SMALL
        {
            others.retain(|it| {
                all.iter()
                    .any(|own| Path::new(own).parent() == Path::new(it).parent())
            });
        }
        if self.tool.scope != Scope::Auto || others.len() <= SMALL {
            all.extend(others);
        }
        all.sort();
        all.dedup();
        Ok(all)
    }

    /// `count` is the number of requests in the parcel.
    fn run(&self, parcel: &Parcel, count: usize) -> Result<Report> {
        let language = parcel.terms.language;
        let builds = self.tool.kind == ToolKind::Codeql && codeql::builds(parcel);
        ensure!(
            !builds || !self.is_local() || self.may_build_locally,
            "CodeQL runs the build of {language} code, which needs an `image` or --allow-local"
        );
        let time = self.tool.time() * count.min(BATCH_TIMES) as u32;
        let image = self.image()?;
        let idle = locked(&self.idle).pop();
        let mut cell = idle.map_or_else(|| self.open(image.as_ref()), Ok)?;
        let report = self.scan_in(&mut *cell, image.as_ref(), parcel, time)?;
        // A candidate's build may have changed the cell.
        locked(&self.idle).extend((!builds).then_some(cell));

        let mut seen = locked(&self.seen);
        seen.image = image;
        seen.versions
            .extend((!report.tool.is_empty()).then(|| report.tool.clone()));
        seen.rules
            .entry(language.name())
            .or_default()
            .extend(report.rules.iter().flatten().map(|(id, _)| id.clone()));
        Ok(report)
    }

    fn open(&self, image: Option<&Image>) -> Result<Box<dyn Cell>> {
        let mut cell = sandbox::open(image, &self.tool.limits(), Access::default())?;
        cell.put(
            &format!("{}/queries", cell.home()),
            &tools::built_in(self.tool.kind),
        )?;
        Ok(cell)
    }

    /// Copies the user's queries into a cell, and gives their paths there.
    fn place_queries(&self, cell: &mut dyn Cell, terms: &Terms) -> Result<Vec<String>> {
        let given = terms
            .query
            .clone()
            .map_or_else(|| self.tool.queries.clone(), |it| vec![it]);
        let mut placed = Vec::new();
        for (number, path) in given.iter().enumerate() {
            let cannot_read = || format!("cannot read {}", path.display());
            // A lone CodeQL query needs a pack around it.
            let folder = match self.tool.kind {
                ToolKind::Codeql if !path.is_dir() => format!(
                    "{}/queries/codeql/{}/own/{number}",
                    cell.home(),
                    codeql::pack(terms.language)
                ),
                _ => format!("{}/scan/own/{number}", cell.home()),
            };
            if path.is_dir() {
                let tree = Snapshot::folder(path)?;
                cell.put(&folder, &uploads(&tree, &tree.paths()?)?)?;
                placed.push(folder);
            } else {
                let name = path
                    .file_name()
                    .with_context(cannot_read)?
                    .display()
                    .to_string();
                placed.push(format!("{folder}/{name}"));
                let bytes = std::fs::read(path).with_context(cannot_read)?;
                cell.put(&folder, &[Upload::plain(name, bytes)])?;
            }
        }
        ensure!(
            self.tool.kind != ToolKind::Joern || placed.len() <= 1,
            "it takes one script of your own"
        );
        Ok(placed)
    }

    fn scan_in(
        &self,
        cell: &mut dyn Cell,
        image: Option<&Image>,
        parcel: &Parcel,
        time: Duration,
    ) -> Result<Report> {
        let home = cell.home().to_owned();
        let mut environment = self.tool.environment.clone();
        // The image's user may have no home, and the host's holds settings that would change results.
        if self.tool.kind == ToolKind::Semgrep {
            environment
                .entry("SEMGREP_SETTINGS_FILE".into())
                .or_insert(format!("{home}/settings.yml"));
            environment
                .entry("XDG_CONFIG_HOME".into())
                .or_insert(home.clone());
        }
        let clear = ["rm", "-rf", &format!("{home}/scan")]
            .map(str::to_owned)
            .to_vec();
        let cleared = cell.run(&Job {
            command: clear,
            folder: Some(&home),
            environment: &BTreeMap::new(),
            time,
        })?;
        ensure!(
            cleared.ending == Ending::Exited(0),
            "`rm` {}",
            cleared.describe()
        );

        let entrypoint = image.map_or(&[][..], |it| &it.entrypoint);
        let queries = self.place_queries(cell, &parcel.terms)?;
        let stage = Stage {
            tool: &self.tool,
            home: &home,
            parcel,
            queries,
            entrypoint,
        };
        let source = stage.source();
        let mut all = uploads(&parcel.snapshot, &parcel.given)?;
        all.iter_mut().for_each(|it| it.path.insert_str(0, "src/"));
        all.extend(stage.inputs());
        cell.put(&stage.path(""), &all)?;
        // These two may name their programs from the image's own folder, or from the configuration's.
        let folder = match self.tool.kind {
            ToolKind::Verdicts if image.is_none() => self.tool.folder.to_str(),
            ToolKind::Verdicts | ToolKind::Scanner => None,
            _ => Some(&*source),
        };
        let mut said = String::new();
        for command in stage.commands() {
            let ran = cell.run(&Job {
                command,
                folder,
                environment: &environment,
                time,
            })?;
            match ran.ending {
                Ending::Exited(code) if self.tool.exit_codes.contains(&code) => said += &ran.output,
                Ending::Exited(code) => match tools::meaning(self.tool.kind, code, &ran.output) {
                    Some(Meaning::Unread(why)) => {
                        let gaps = parcel
                            .files
                            .iter()
                            .map(|it| unread(it, &[LineRange::new(1, u32::MAX)], why))
                            .collect();
                        return Ok(Report {
                            gaps,
                            is_vague: true,
                            ..Report::default()
                        });
                    }
                    Some(Meaning::Failure(why)) => bail!("{why}: it {}", ran.describe()),
                    None => bail!("it {}", ran.describe()),
                },
                Ending::TimedOut(_) | Ending::OutOfMemory => bail!("it {}", ran.describe()),
            }
        }
        let mut read = |path: &str| Ok(decode(cell.get(path)?.context("it wrote no result")?));
        stage.report(
            &mut read,
            &said,
            &mut Locator::new(&parcel.snapshot, &source),
        )
    }
}
