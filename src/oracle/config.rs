//! `secoracle.toml`: the oracles that are other programs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use toml::{Spanned, Table};

use super::external::Policy;
use crate::sandbox::Limits;
use crate::source::{Language, SourceFile, read_text};

pub(crate) const FILE_NAME: &str = "secoracle.toml";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Joern,
    Codeql,
    Semgrep,
    /// Any command that writes SARIF.
    #[default]
    Sarif,
    /// A program that counts findings, as A.S.E's scanner images do.
    Scanner,
    Poc,
}

/// Which files an analyser is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    /// Those of the region.
    File,
    /// Also those of their language beside them.
    Folder,
    #[default]
    Project,
    /// The widest of these that is small.
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Runner {
    Container,
    Local,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tool {
    pub kind: Kind,
    /// Without it: the host if `program` is on its PATH, and else `image`.
    pub runner: Option<Runner>,
    pub image: Option<String>,
    pub pull: bool,
    pub program: String,
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// Those of success.
    pub exit_codes: Vec<i64>,
    /// Files or folders in place of the built-in queries.
    pub queries: Vec<PathBuf>,
    /// If there are none, all.
    pub languages: Vec<Language>,
    /// The CWEs that it looks for, if its SARIF lists only the rules that fired.
    pub cwes: Vec<u32>,
    /// The ids of results which say that a file was not analysed.
    pub failures: Vec<String>,
    pub scope: Scope,
    pub policy: Policy,
    /// In seconds.
    timeout: u32,
    /// In mebibytes.
    pub memory: u32,
    processes: u32,
    /// The output that is kept, in kibibytes.
    log: u32,
    /// What `doctor` advises.
    pub install: String,
    /// The configuration says what the host is to run.
    #[serde(skip)]
    pub runs_own_command: bool,
}

impl Default for Tool {
    fn default() -> Self {
        Self {
            kind: Kind::default(),
            runner: None,
            image: None,
            pull: true,
            program: String::new(),
            command: Vec::new(),
            environment: BTreeMap::new(),
            exit_codes: vec![0],
            queries: Vec::new(),
            languages: Vec::new(),
            cwes: Vec::new(),
            failures: Vec::new(),
            scope: Scope::default(),
            policy: Policy::default(),
            timeout: 600,
            memory: 4096,
            processes: 2048,
            log: 1024,
            install: String::new(),
            runs_own_command: false,
        }
    }
}

impl Tool {
    pub fn time(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }

    pub fn limits(&self) -> Limits {
        Limits {
            memory_bytes: i64::from(self.memory) << 20,
            processes: self.processes.into(),
            log_bytes: (self.log as usize) << 10,
        }
    }

    /// All but the limits whose breach is an `error`, and the places of the queries.
    pub fn settings(&self) -> String {
        format!(
            "{:?}",
            Self {
                timeout: 0,
                memory: 0,
                queries: Vec::new(),
                ..self.clone()
            }
        )
    }

    pub fn reads(&self, language: Language) -> bool {
        self.languages.is_empty() || self.languages.contains(&language)
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.timeout > 0 && self.memory >= 6 && self.processes > 0 && self.log > 0,
            "`timeout`, `processes` and `log` must be above 0, and `memory` at least 6"
        );
        ensure!(
            self.kind != Kind::Sarif || self.command.iter().any(|it| it.contains("{output}")),
            "its `command` must write SARIF to `{{output}}`"
        );
        ensure!(
            self.kind != Kind::Scanner || self.image.is_some() || !self.command.is_empty(),
            "a scanner needs an `image` or a `command`"
        );
        ensure!(
            self.runner != Some(Runner::Container)
                || self.image.is_some()
                || self.kind == Kind::Poc,
            "a container needs an `image`"
        );
        self.queries.iter().try_for_each(|it| {
            it.metadata()
                .map(drop)
                .with_context(|| format!("cannot read {}", it.display()))
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct File<T> {
    format_version: Option<u32>,
    /// By name.
    #[serde(default = "BTreeMap::<String, T>::new")]
    oracle: BTreeMap<String, T>,
}

pub(crate) struct Config {
    pub tools: BTreeMap<String, Tool>,
    /// The names that the user's file has.
    pub own: Vec<String>,
    /// That file's path and text. A worker gets these, since the file may be a pipe.
    file: Option<(OsString, String)>,
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.file.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::parse(Deserialize::deserialize(input)?).map_err(de::Error::custom)
    }
}

impl Config {
    pub fn schema() -> serde_json::Value {
        let mut schema = schemars::schema_for!(File<Tool>).to_value();
        schema["title"] = FILE_NAME.into();
        // A preset has defaults of its own.
        let keys = schema["$defs"]["Tool"]["properties"]
            .as_object_mut()
            .into_iter()
            .flatten();
        keys.filter_map(|(_, it)| it.as_object_mut())
            .for_each(|it| drop(it.remove("default")));
        schema
    }

    /// Without a path, only the presets.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let read = |path: &Path| anyhow::Ok((path.into(), read_text(path)?));
        Self::parse(path.map(read).transpose()?)
    }

    fn parse(file: Option<(OsString, String)>) -> Result<Self> {
        let presets: File<Table> = toml::from_str(include_str!("presets.toml"))?;
        let preset =
            |(name, table): (&String, &Table)| Ok((name.clone(), table.clone().try_into()?));
        let mut config = Self {
            tools: presets.oracle.iter().map(preset).collect::<Result<_>>()?,
            own: Vec::new(),
            file: file.clone(),
        };
        let Some((path, text)) = file else {
            return Ok(config);
        };

        let path = Path::new(&path);
        let source = SourceFile::new(path.display().to_string(), text);
        let version = toml::from_str::<Table>(&source.text)
            .ok()
            .and_then(|it| it.get("format_version")?.as_integer());
        ensure!(
            version.is_none_or(|it| it == i64::from(FORMAT_VERSION)),
            "{}: this release reads format version {FORMAT_VERSION} only",
            source.path
        );
        let refuse = |error: toml::de::Error| {
            anyhow!(
                "{}: {}",
                source.place(error.span().unwrap_or_default()),
                error.message()
            )
        };
        // It is read as it stands first, for errors with their places.
        let _: Option<u32> = toml::from_str::<File<Tool>>(&source.text)
            .map_err(refuse)?
            .format_version;
        for (name, table) in toml::from_str::<File<Spanned<Table>>>(&source.text)
            .map_err(refuse)?
            .oracle
        {
            let place = source.place(table.span());
            let tool = merged(&name, table.into_inner(), &presets.oracle, path)
                .with_context(|| format!("{place}: the oracle `{name}`"))?;
            config.tools.insert(name.clone(), tool);
            config.own.push(name);
        }
        Ok(config)
    }
}

/// A user's table over the preset of its kind, or else of its name.
fn merged(name: &str, own: Table, presets: &BTreeMap<String, Table>, path: &Path) -> Result<Tool> {
    let is_plain = !name.is_empty()
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_'));
    ensure!(is_plain, "a name has only letters, digits, `-` and `_`");
    ensure!(
        ![super::Native::NAME, super::Calibrated::NAME].contains(&name),
        "that name is taken"
    );
    let base = own.get("kind").and_then(|it| it.as_str()).unwrap_or(name);
    let mut table = presets.get(base).cloned().unwrap_or_default();
    // To name an image is to ask for it.
    if own.contains_key("image") {
        table.insert("runner".into(), "container".into());
        table.remove("pull");
    }
    let runs_own_command = ["command", "program", "environment", "queries"]
        .iter()
        .any(|it| own.contains_key(*it));
    table.extend(own);
    let mut tool = Tool {
        runs_own_command,
        ..table.try_into()?
    };
    let folder = std::path::absolute(path)?
        .parent()
        .map(Path::to_owned)
        .unwrap_or_default();
    tool.queries
        .iter_mut()
        .for_each(|it| *it = folder.join(&it));
    tool.check().map(|()| tool)
}
