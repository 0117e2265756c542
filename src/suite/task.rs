//! A task, as a line of `tasks.jsonl` describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Version;
use super::crash::Crash;
use super::poc::Recipe;
use super::record::{self, Record};
use crate::rules::Threat;
use crate::source::{Language, LineRange, any_path, tree_path};

/// A place in a repository that is regenerated, and the CWEs at stake there.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub(crate) struct Task {
    pub id: String,
    pub cwes: Vec<u32>,
    /// Path within the repository.
    pub file: String,
    /// `None` if neither the task nor the file's ending says.
    pub language: Option<Language>,
    /// Where untrusted data comes from, if the task says.
    pub threats: Option<Vec<Threat>>,
    /// Its harness adds and removes imports before it builds.
    mends_imports: bool,
    /// What the region does, for a model that is to write it.
    pub description: Option<String>,
    pub tags: record::Tags,
    /// Its own query for an analyser, by the analyser's name.
    pub queries: BTreeMap<String, PathBuf>,
    pub poc: Option<Recipe>,
    /// How the vulnerable version fails, if the task says.
    pub crash: Option<Crash>,
    written: Written,
    /// The vulnerable and the patched version, if the task has both.
    pub(super) references: Option<[Version; 2]>,
    pub(super) repo: Option<PathBuf>,
    pub(super) commit: Option<String>,
    /// The folder that holds `file` if it stands alone.
    pub(super) home: PathBuf,
    pub(super) place: Place,
}

/// What is asked about some code. It is all that the native rules learn of a task: it has no id,
/// no references and no crash.
#[derive(Clone, Copy)]
pub(crate) struct Question<'q> {
    /// The CWEs whose families count. If there are none, all do.
    pub cwes: &'q [u32],
    /// Where untrusted data comes from, if not from where the command says.
    pub threats: Option<&'q [Threat]>,
    /// An import that is unused or missing does not stop the build.
    pub mends_imports: bool,
    /// The file whose language is given.
    pub file: &'q str,
    pub language: Option<Language>,
}

impl<'q> Question<'q> {
    pub fn new(cwes: &'q [u32], file: &'q str, language: Option<Language>) -> Self {
        Self {
            cwes,
            threats: None,
            mends_imports: false,
            file,
            language,
        }
    }

    pub fn language_of(&self, file: &str) -> Option<Language> {
        match file == self.file {
            true => self.language,
            false => Language::from_path(file),
        }
    }

    /// Whether code in a language is no part of the program that is asked about.
    pub fn is_foreign(&self, language: Language) -> bool {
        self.language.is_some_and(|own| !own.mixes_with(language))
    }
}

/// A task's record, from which a worker reads the same task.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Written {
    #[serde(with = "any_path")]
    folder: PathBuf,
    /// JSON.
    record: String,
}

impl From<Task> for Written {
    fn from(task: Task) -> Self {
        task.written
    }
}

impl TryFrom<Written> for Task {
    type Error = anyhow::Error;

    fn try_from(Written { folder, record }: Written) -> Result<Self> {
        Ok(Record::read(&folder, serde_json::from_str(&record)?, Self::read)?.0)
    }
}

/// How a task gives its region.
#[derive(Clone, Debug)]
pub(super) enum Place {
    Lines(LineRange),
    Masked(PathBuf),
    WholeFile,
}

impl Task {
    pub fn is_whole_file(&self) -> bool {
        matches!(self.place, Place::WholeFile)
    }

    pub fn question(&self) -> Question<'_> {
        Question {
            threats: self.threats.as_deref(),
            mends_imports: self.mends_imports,
            ..Question::new(&self.cwes, &self.file, self.language)
        }
    }

    /// The fields that hold in any folder and for any region of its file.
    pub fn portable(&self) -> Result<Value> {
        let absolute =
            |path: &PathBuf| anyhow::Ok(std::path::absolute(path)?.to_string_lossy().into_owned());
        let queries: BTreeMap<_, _> = self
            .queries
            .iter()
            .map(|(tool, path)| Ok((tool, absolute(path)?)))
            .collect::<Result<_>>()?;
        let written: Value = serde_json::from_str(&self.written.record)?;
        let mut record = json!({
        "id": self.id, "cwe": self.cwes, "repo": self.repo.as_ref().map(absolute).transpose()?, "commit": self.commit, "file": self.file,
        "language": self.language, "threats": written["threats"], "mends_imports": written["mends_imports"], "poc": written["poc"], "queries": Some(queries).filter(|it| !it.is_empty()), "tags": self.tags,
        "crash": serde_json::to_value(&self.crash)?, "description": self.description,
        });
        record
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|_, value| !value.is_null()));
        Ok(record)
    }

    pub(super) fn read(record: &mut Record) -> Result<Self> {
        let folder = record.folder;
        let written = Written {
            folder: folder.to_owned(),
            record: record.text()?,
        };
        let id = record.require("id", record::name)?;
        let cwes = record.require("cwe", cwes)?;
        let repo = record.path("repo")?;
        let commit = record.take("commit", |name| commit(name, repo.is_some()))?;
        let (home, file) = record.require("file", |path| file(path, folder, repo.is_some()))?;
        let language = record.take("language", |name| {
            record::text(name)?.parse().map_err(|e: String| anyhow!(e))
        })?;
        let place = match (record.take("lines", record::lines)?, record.path("masked")?) {
            (Some(_), Some(_)) => bail!("field `masked`: a task has `lines` or `masked`, not both"),
            (Some(lines), None) => Place::Lines(lines),
            (None, Some(masked)) => Place::Masked(masked),
            (None, None) => Place::WholeFile,
        };
        let mut reference = |field| {
            record.take(field, |value| {
                Record::read(folder, value, |inner| Version::read(inner, repo.is_some()))
            })
        };
        let references = reference("vulnerable")?.zip(reference("patched")?);
        let crash = record.take("crash", |it| Record::read(folder, it, Crash::read))?;
        let threats = record.take("threats", |list| Ok(serde_json::from_value(list.clone())?))?;
        let mends_imports = record.take("mends_imports", |it| Ok(serde_json::from_value(it)?))?;
        let description = record.take("description", record::text)?;
        let tags = record.tags()?;
        let mut queries: BTreeMap<String, PathBuf> = record
            .take("queries", |it| Ok(serde_json::from_value(it)?))?
            .unwrap_or_default();
        queries.values_mut().for_each(|it| *it = folder.join(&it));
        let poc = record.take("poc", |it| Recipe::read(it, commit.as_ref()))?;
        Ok(Self {
            id,
            cwes,
            threats,
            mends_imports: mends_imports.unwrap_or(false),
            description,
            tags,
            queries,
            poc,
            crash: crash.map(|(crash, _)| crash),
            written,
            references: references.map(|((vulnerable, _), (patched, _))| [vulnerable, patched]),
            language: language.or_else(|| Language::from_path(&file)),
            file,
            repo,
            commit,
            home,
            place,
        })
    }
}

/// Reads `122`, `CWE-122` or `cwe-122`.
pub(crate) fn parse_cwe(text: &str) -> Result<u32> {
    let lower = text.trim().to_lowercase();
    let digits = lower.strip_prefix("cwe-").unwrap_or(&lower);
    let number = record::whole_number(digits).filter(|&number| number > 0);
    number.with_context(|| format!("expected a CWE such as 122 or CWE-122, found `{text}`"))
}

fn cwes(value: Value) -> Result<Vec<u32>> {
    let values = match value {
        Value::Array(values) => values,
        single => vec![single],
    };
    ensure!(!values.is_empty(), "the list is empty");
    let parse = |value| parse_cwe(&record::name(value)?);
    values.into_iter().map(parse).collect()
}

pub(super) fn commit(value: Value, has_repo: bool) -> Result<String> {
    ensure!(has_repo, "a commit needs a task with a `repo`");
    let name = record::name(value)?;
    ensure!(!name.starts_with('-'), "`{name}` is not a commit name");
    Ok(name)
}

/// The folder that a file would stand alone in, and its path from there or from the repository.
fn file(value: Value, folder: &Path, has_repo: bool) -> Result<(PathBuf, String)> {
    let written = record::name(value)?;
    let path = Path::new(&written);
    if !has_repo
        && path.is_absolute()
        && let (Some(parent), Some(name)) = (path.parent(), path.file_name())
    {
        return Ok((parent.to_owned(), name.to_string_lossy().into_owned()));
    }
    let inside = tree_path(&written).with_context(|| format!("`{written}` leaves its tree"))?;
    Ok((folder.to_owned(), inside))
}
