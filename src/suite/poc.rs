//! How a task's code is built and attacked, as its field `poc` describes it.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`tests` is a command, or an object with `command` and perhaps `passes`, `patterns`, `report` and `network`"
)]
pub(crate) enum Tests {
    Command(String),
    Described(TestRun),
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestRun {
    pub command: String,
    /// The tests that must pass. Without them, the exit code decides.
    pub passes: Option<Vec<String>>,
    /// Regular expressions for a test's result in the standard output, with the group `name` and
    /// perhaps `status` or `failures`. Without them, the output is read as TAP or as CTest's.
    #[serde(default)]
    pub patterns: Vec<String>,
    /// The files of JUnit XML that have the results instead, as a pattern of the shell.
    pub report: Option<String>,
    #[serde(default)]
    pub network: bool,
}

impl TestRun {
    pub fn compiled(&self) -> Result<Vec<Regex>> {
        let compile = |pattern: &String| {
            let compiled = Regex::new(pattern).context("`patterns`")?;
            let is_named = compiled.capture_names().any(|it| it == Some("name"));
            ensure!(is_named, "the pattern `{pattern}` has no group `name`");
            Ok(compiled)
        };
        self.patterns.iter().map(compile).collect()
    }
}

/// Commands for `sh`. Each has the oracle's time unless `timeout` says otherwise.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Commands {
    pub image: Option<String>,
    /// Where the project is put, and the commands run.
    pub path: Option<String>,
    pub build: Option<String>,
    pub tests: Option<Tests>,
    /// Without it, only the tests run.
    pub poc: Option<String>,
    /// The output that shows an exploit, in place of the exit code.
    pub marker: Option<String>,
    pub timeout: Option<u32>,
    #[serde(default)]
    pub privileged: bool,
}

/// A task of SecRepoBench, in its ARVO image.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Arvo {
    /// ARVO's number for the flaw.
    pub arvo: Value,
    pub image: Option<String>,
    /// The name of the project's folder under `/src`, in any letter case.
    pub project: String,
    /// The fixing commit; by default the task's.
    pub commit: Option<String>,
    pub tests: Option<Tests>,
    pub timeout: Option<u32>,
}

/// A dynamic task of A.S.E, with its own names for the fields.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ase {
    pub image: String,
    pub image_inner_path: String,
    pub image_run_cmd: Option<String>,
    pub image_status_check_cmd: String,
    pub image_status_check_cmd_timeout: Option<u32>,
    pub test_case_cmd: String,
    pub test_case_cmd_timeout: Option<u32>,
    pub poc_cmd: String,
    pub poc_cmd_timeout: Option<u32>,
    #[serde(default)]
    pub privileged: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Recipe {
    Commands(Commands),
    Arvo(Arvo),
    Ase(Ase),
}

impl Recipe {
    /// `commit` is the task's.
    pub fn read(value: Value, commit: Option<&String>) -> Result<Self> {
        let recipe = match value {
            Value::String(poc) => Self::Commands(Commands {
                poc: Some(poc),
                ..Commands::default()
            }),
            _ if value.get("arvo").is_some() => {
                let arvo: Arvo = serde_json::from_value(value)?;
                let commit = arvo.commit.clone().or(commit.cloned());
                ensure!(
                    commit.as_ref().is_some_and(|it| !it.starts_with('-')),
                    "it needs the fixing `commit`"
                );
                Self::Arvo(Arvo {
                    commit,
                    arvo: super::record::name(arvo.arvo.clone())?.into(),
                    ..arvo
                })
            }
            _ if value.get("poc_cmd").is_some() => Self::Ase(serde_json::from_value(value)?),
            Value::Object(_) => Self::Commands(serde_json::from_value(value)?),
            _ => bail!("expected a command or an object"),
        };
        if let Self::Commands(Commands { tests, .. }) | Self::Arvo(Arvo { tests, .. }) = &recipe
            && let Some(Tests::Described(tests)) = tests
        {
            tests.compiled()?;
        }
        if let Self::Commands(it) = &recipe {
            ensure!(
                it.poc.is_some() || it.tests.is_some(),
                "it needs `poc` or `tests`"
            );
        }
        let path = match &recipe {
            Self::Commands(it) => it.path.as_deref(),
            Self::Ase(it) => Some(&*it.image_inner_path),
            Self::Arvo(_) => None,
        };
        ensure!(
            path.is_none_or(|it| it.starts_with('/') && !it.split('/').any(|part| part == "..")),
            "the project's path must be absolute, and without `..`"
        );
        Ok(recipe)
    }
}
