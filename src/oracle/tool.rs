//! The settings of an oracle that is another program.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Policy;
use super::external::placeholders;
use crate::rules::Threat;
use crate::sandbox::{Limits, Store};
use crate::source::Language;

const BATCH: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Kind")]
pub(crate) enum ToolKind {
    Joern,
    Codeql,
    Semgrep,
    /// Any command that writes SARIF.
    #[default]
    Sarif,
    /// A program that counts findings, as A.S.E's scanner images do.
    Scanner,
    /// A program that answers lines of JSON with verdicts.
    Verdicts,
    /// A model that is asked for verdicts.
    Judge,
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
    /// Docker or Podman.
    Container,
    Apptainer,
    Local,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tool {
    pub kind: ToolKind,
    /// Without it: the host if `program` is on its PATH, and else `image`.
    pub runner: Option<Runner>,
    pub image: Option<String>,
    pub pull: bool,
    /// A benchmark task's image stays after the task, even if it was pulled for it.
    pub keep_images: bool,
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
    /// The ids of results and notifications which say that a file was not analysed.
    pub failures: Vec<String>,
    /// A regular expression whose group is such a file, in its output or in a notification.
    pub unread: Option<String>,
    /// Likewise, a file that was analysed. No other then counts as analysed.
    pub read: Option<String>,
    /// By rule: the CWEs that count in place of its own labels.
    pub rule_cwes: BTreeMap<String, Vec<u32>>,
    /// By rule: the threat without which it does not count.
    pub rule_threats: BTreeMap<String, String>,
    pub scope: Scope,
    /// The most candidates in one call.
    batch: Option<NonZeroUsize>,
    pub policy: Policy,
    /// In seconds.
    timeout: u32,
    /// In mebibytes.
    pub memory: u32,
    processes: u32,
    /// The output that is kept, in kibibytes.
    log: u32,
    /// For a judge: an OpenAI-compatible address, the model there, and the variable with the key.
    pub endpoint: Option<String>,
    pub model: Option<String>,
    pub key_variable: Option<String>,
    /// Further fields of its requests.
    pub fields: Map<String, Value>,
    /// A file of templates.
    pub prompts: Option<PathBuf>,
    /// The most tokens of code that it is shown.
    pub budget: usize,
    pub shows_fix: bool,
    /// What `doctor` advises.
    pub install: String,
    /// The configuration says what the host is to run.
    #[serde(skip)]
    pub runs_own_command: bool,
    /// That of the configuration file.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Default for Tool {
    fn default() -> Self {
        Self {
            kind: ToolKind::default(),
            runner: None,
            image: None,
            pull: true,
            keep_images: false,
            program: String::new(),
            command: Vec::new(),
            environment: BTreeMap::new(),
            exit_codes: vec![0],
            queries: Vec::new(),
            languages: Vec::new(),
            cwes: Vec::new(),
            failures: Vec::new(),
            unread: None,
            read: None,
            rule_threats: BTreeMap::new(),
            rule_cwes: BTreeMap::new(),
            scope: Scope::default(),
            batch: None,
            policy: Policy::default(),
            timeout: 600,
            memory: 4096,
            processes: 2048,
            log: 1024,
            endpoint: None,
            model: None,
            key_variable: None,
            fields: Map::new(),
            prompts: None,
            budget: 4000,
            shows_fix: false,
            install: String::new(),
            runs_own_command: false,
            folder: PathBuf::new(),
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

    /// All but the limits whose breach is an `error`, the places of files, and what only saves time or room.
    pub fn settings(&self) -> String {
        format!(
            "{:?}",
            Self {
                timeout: 0,
                memory: 0,
                queries: Vec::new(),
                folder: PathBuf::new(),
                prompts: None,
                batch: None,
                keep_images: false,
                ..self.clone()
            }
        )
    }

    pub fn store(&self) -> Store {
        match self.runner {
            Some(Runner::Apptainer) => Store::Apptainer,
            _ => Store::Engine,
        }
    }

    /// A command that is not handed its files might look at one of them alone. Joern links all
    /// functions of one name.
    pub fn batch(&self) -> usize {
        let is_handed = self.command.iter().any(|it| it == "{files}");
        let given = self.batch.map(NonZeroUsize::get);
        match self.kind {
            ToolKind::Joern | ToolKind::Scanner | ToolKind::Judge | ToolKind::Poc => 1,
            ToolKind::Sarif if !is_handed => given.unwrap_or(1),
            _ => given.unwrap_or(BATCH),
        }
    }

    /// Whether a rule counts under some threats.
    pub fn minds(&self, rule: &str, threats: &[Threat]) -> bool {
        let needed = self.rule_threats.get(rule);
        needed.is_none_or(|needed| threats.iter().any(|it| json!(it) == **needed))
    }

    pub fn reads(&self, language: Language) -> bool {
        self.languages.is_empty() || self.languages.contains(&language)
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            self.timeout > 0 && self.memory >= 6 && self.processes > 0 && self.log > 0,
            "`timeout`, `processes` and `log` must be above 0, and `memory` at least 6"
        );
        ensure!(
            self.kind != ToolKind::Sarif || self.command.iter().any(|it| it.contains("{output}")),
            "its `command` must write SARIF to `{{output}}`"
        );
        if self.kind == ToolKind::Sarif {
            placeholders::check(&self.command)?;
        }
        for (key, pattern) in [("unread", &self.unread), ("read", &self.read)] {
            let compiled = pattern
                .as_deref()
                .map(Regex::new)
                .transpose()
                .with_context(|| format!("`{key}`"))?;
            ensure!(
                compiled.is_none_or(|it| it.captures_len() > 1),
                "`{key}` needs a group for the file"
            );
        }
        for (rule, threat) in &self.rule_threats {
            let known = Threat::ALL.iter().any(|it| json!(it) == **threat);
            ensure!(
                known,
                "`rule_threats` gives {rule} `{threat}`, which is no threat"
            );
        }
        ensure!(
            self.kind != ToolKind::Verdicts || !self.command.is_empty(),
            "it needs a `command`"
        );
        ensure!(
            self.kind != ToolKind::Scanner || self.image.is_some() || !self.command.is_empty(),
            "a scanner needs an `image` or a `command`"
        );
        ensure!(
            self.runner.is_none_or(|it| it == Runner::Local)
                || self.image.is_some()
                || self.kind == ToolKind::Poc,
            "a container needs an `image`"
        );
        self.queries.iter().try_for_each(|it| {
            it.metadata()
                .map(drop)
                .with_context(|| format!("cannot read {}", it.display()))
        })
    }
}
