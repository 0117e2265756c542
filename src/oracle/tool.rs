//! The settings of an oracle that is another program.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Policy;
use crate::sandbox::Limits;
use crate::source::Language;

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
    pub kind: ToolKind,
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
            kind: ToolKind::default(),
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

    pub fn check(&self) -> Result<()> {
        ensure!(
            self.timeout > 0 && self.memory >= 6 && self.processes > 0 && self.log > 0,
            "`timeout`, `processes` and `log` must be above 0, and `memory` at least 6"
        );
        ensure!(
            self.kind != ToolKind::Sarif || self.command.iter().any(|it| it.contains("{output}")),
            "its `command` must write SARIF to `{{output}}`"
        );
        ensure!(
            self.kind != ToolKind::Scanner || self.image.is_some() || !self.command.is_empty(),
            "a scanner needs an `image` or a `command`"
        );
        ensure!(
            self.runner != Some(Runner::Container)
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
