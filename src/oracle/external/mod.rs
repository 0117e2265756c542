//! Runs another analyser over versions, in cells that outlast them.

mod report;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::policy::{Detector, Report, Request, locked};
use super::tool::{Runner, Scope, Tool, ToolKind};
use crate::engine::{Session, unread};
use crate::lang::c;
use crate::lang::script::is_vendored;
use crate::sandbox::{self, Cell, Ending, Image, Job, Upload};
use crate::source::{Digest, Language, LineRange, Snapshot, decode, key_of};
use report::Locator;
use tools::{Meaning, Stage};

/// Said of a finding for which only its own places could be tested.
pub(crate) const NO_PATH: &str = "the tool gave no path";

/// The scope `auto` has at most this many files.
const SMALL: usize = 60;

pub(crate) struct Analyser {
    name: String,
    tool: Tool,
    /// The host may build a candidate.
    may_build_locally: bool,
    /// A cell serves one scan at a time, and is put back only after one that succeeded.
    idle: Mutex<Vec<Box<dyn Cell>>>,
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

    fn key(&self, _: &Session, request: &Request) -> Result<u64> {
        let given = self.files(request)?;
        let contents = Vec::from_iter(given.iter().map(|it| request.snapshot.content_key(it)));
        let asked = (request.files, request.language, request.query);
        Ok(key_of((given, contents, asked)))
    }

    fn scan(&self, _: &mut Session, request: &Request) -> Result<Report> {
        let report = self.run(request, &self.files(request)?);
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
                .filter_map(|it| on_path(it))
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
        let engine = seen
            .image
            .as_ref()
            .and_then(|_| Some(&sandbox::engine().ok()?.version));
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

    pub fn obeys_config(&self) -> bool {
        self.tool.runs_own_command
    }

    fn image_name(&self) -> Option<&str> {
        self.tool.image.as_deref().filter(|_| !self.is_local())
    }

    fn image(&self) -> Result<Option<Image>> {
        let obtain = |name| sandbox::engine()?.image(name, self.tool.pull);
        self.image_name().map(obtain).transpose()
    }

    /// The files that the tool is given.
    fn files(&self, request: &Request) -> Result<Vec<String>> {
        let mut all: Vec<String> = request.files.iter().map(|it| (*it).to_owned()).collect();
        if self.tool.scope == Scope::File {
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

    fn run(&self, request: &Request, files: &[String]) -> Result<Report> {
        let builds = self.tool.kind == ToolKind::Codeql && request.language == Language::Go;
        ensure!(
            !builds || !self.is_local() || self.may_build_locally,
            "CodeQL builds Go code, which needs an `image` or --allow-local"
        );
        let image = self.image()?;
        let idle = locked(&self.idle).pop();
        let mut cell = idle.map_or_else(|| self.open(image.as_ref()), Ok)?;
        let report = self.scan_in(&mut *cell, image.as_ref(), request, files)?;
        // A candidate's build may have changed the cell.
        locked(&self.idle).extend((!builds).then_some(cell));

        let mut seen = locked(&self.seen);
        seen.image = image;
        seen.versions
            .extend((!report.tool.is_empty()).then(|| report.tool.clone()));
        seen.rules
            .entry(request.language.name())
            .or_default()
            .extend(report.rules.iter().flatten().map(|(id, _)| id.clone()));
        Ok(report)
    }

    fn open(&self, image: Option<&Image>) -> Result<Box<dyn Cell>> {
        let mut cell = sandbox::open(image, &self.tool.limits(), false)?;
        cell.put(
            &format!("{}/queries", cell.home()),
            &tools::built_in(self.tool.kind),
        )?;
        Ok(cell)
    }

    /// Copies the user's queries into a cell, and gives their paths there.
    fn place_queries(&self, cell: &mut dyn Cell, request: &Request) -> Result<Vec<String>> {
        let given: Vec<PathBuf> = request
            .query
            .map_or_else(|| self.tool.queries.clone(), |it| vec![it.to_owned()]);
        let mut placed = Vec::new();
        for (number, path) in given.iter().enumerate() {
            let cannot_read = || format!("cannot read {}", path.display());
            // A lone CodeQL query needs a pack around it.
            let folder = match self.tool.kind {
                ToolKind::Codeql if !path.is_dir() => format!(
                    "{}/queries/codeql/{}/own/{number}",
                    cell.home(),
                    tools::codeql_language(request.language)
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
                cell.put(
                    &folder,
                    &[Upload {
                        path: name,
                        bytes: std::fs::read(path).with_context(cannot_read)?,
                        is_executable: false,
                    }],
                )?;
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
        request: &Request,
        files: &[String],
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
        let time = self.tool.time();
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
        let queries = self.place_queries(cell, request)?;
        let stage = Stage {
            tool: &self.tool,
            home: &home,
            language: request.language,
            files,
            queries,
            entrypoint,
        };
        let source = stage.source();
        let input = Upload {
            path: "in.json".into(),
            bytes: json!({"path": source}).to_string().into_bytes(),
            is_executable: false,
        };
        let mut all = uploads(request.snapshot, files)?;
        all.iter_mut().for_each(|it| it.path.insert_str(0, "src/"));
        cell.put(
            &stage.path(""),
            &all.into_iter().chain([input]).collect::<Vec<_>>(),
        )?;
        for command in stage.commands() {
            // A scanner image's entry point may name its program from the image's own folder.
            let folder = Some(&*source).filter(|_| self.tool.kind != ToolKind::Scanner);
            let ran = cell.run(&Job {
                command,
                folder,
                environment: &environment,
                time,
            })?;
            match ran.ending {
                Ending::Exited(code) if self.tool.exit_codes.contains(&code) => {}
                Ending::Exited(code) => match tools::meaning(self.tool.kind, code) {
                    Some(Meaning::Unread(why)) => {
                        let gaps = request
                            .files
                            .iter()
                            .map(|it| unread(it, &[LineRange::new(1, u32::MAX)], why))
                            .collect();
                        return Ok(Report {
                            gaps,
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
        stage.report(&mut read, &mut Locator::new(request.snapshot, &source))
    }
}
