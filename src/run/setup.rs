//! Chooses oracles by their names, and makes them.
//!
//! A command chooses, which is cheap and finds every fault of the call. Its workers make.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::config::Config;
use crate::engine::Engine;
use crate::lang;
use crate::oracle::calibrated::{Query, Weights};
use crate::oracle::tool::ToolKind;
use crate::oracle::{
    Analyser, Calibrated, Detector, Native, Opinion, Oracle, Permissions, Poc, Policy, Scans,
    UnderPolicy,
};
use crate::rules::{Rules, Threat};
use crate::source::Digest;
use crate::suite::{Entry, Suite};

/// An oracle, for the commands that use each sort in another way.
pub(crate) enum AnyOracle {
    Native,
    Calibrated(Calibrated),
    UnderPolicy(UnderPolicy),
    Poc(Box<Poc>),
}

/// An oracle that is known to exist.
#[derive(Serialize, Deserialize)]
pub(crate) struct Choice {
    pub name: String,
    sort: Sort,
    /// Stored queries, by task.
    given: HashMap<String, Arc<Query>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Sort {
    Native,
    Calibrated,
    /// The native rules under another policy.
    NativeUnder(Policy),
    Analyser(Policy),
    Poc,
}

/// All that oracles are made from.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    rule_folders: Vec<OsString>,
    /// Of the files in those folders.
    pub added_rules: Vec<Digest>,
    /// To load them takes longer than to check a small file, so most commands leave it to their workers.
    #[serde(skip)]
    rules: OnceLock<Arc<Rules>>,
    pub threats: Vec<Threat>,
    pub config: Config,
    pub weights: Option<Weights>,
    pub may: Permissions,
    pub chosen: Vec<Choice>,
}

impl Setup {
    pub fn new(rule_folders: &[PathBuf], threats: &[Threat], config: Config) -> Result<Self> {
        let mut setup = Self {
            rule_folders: rule_folders.iter().map(Into::into).collect(),
            added_rules: Vec::new(),
            rules: OnceLock::new(),
            threats: threats.to_vec(),
            config,
            weights: None,
            may: Permissions::default(),
            chosen: Vec::new(),
        };
        if !rule_folders.is_empty() {
            setup.added_rules = setup.rules()?.added().to_vec();
        }
        Ok(setup)
    }

    pub fn rules(&self) -> Result<&Arc<Rules>> {
        if let Some(rules) = self.rules.get() {
            return Ok(rules);
        }
        let rules = Rules::load(
            &Vec::from_iter(self.rule_folders.iter().map(Into::into)),
            lang::grammar,
        )?;
        Ok(self.rules.get_or_init(|| Arc::new(rules)))
    }

    /// Whether an oracle is one of our own, under any policy.
    pub fn is_built_in(name: &str) -> bool {
        [Native::NAME, Calibrated::NAME].contains(&tool_of(name))
    }

    pub(super) fn is_all_built_in(&self) -> bool {
        self.chosen.iter().all(|it| Self::is_built_in(&it.name))
    }

    fn sort_of(&self, name: &str) -> Result<Sort> {
        let unknown = |_| {
            anyhow!(
                "`{name}` names no policy; the policies are: region, file, new, fewer, calibrated"
            )
        };
        let (tool, policy) = (tool_of(name), name.split_once(':'));
        let policy = policy.map(|(_, it)| serde_json::from_value(it.into()).map_err(unknown));
        Ok(
            match (tool, policy.transpose()?, self.config.tools.get(tool)) {
                (Native::NAME, None, _) => Sort::Native,
                (Calibrated::NAME, None, _) => Sort::Calibrated,
                (Native::NAME, Some(it @ (Policy::File | Policy::New | Policy::Fewer)), _) => {
                    Sort::NativeUnder(it)
                }
                (Native::NAME | Calibrated::NAME, ..) => bail!(
                    "there is no `{name}`; use `native` or `calibrated`, or `native` with file, new or fewer"
                ),
                (_, policy, Some(found)) => match (found.kind, policy) {
                    (ToolKind::Poc, None) => Sort::Poc,
                    (ToolKind::Poc, Some(_)) => bail!(not_static(tool)),
                    (ToolKind::Verdicts | ToolKind::Judge, None) => Sort::Analyser(Policy::Region),
                    (ToolKind::Verdicts | ToolKind::Judge, Some(_)) => {
                        bail!("`{tool}` gives verdicts of its own, so it takes no policy")
                    }
                    (ToolKind::Scanner, _) => Sort::Analyser(policy.unwrap_or(Policy::Fewer)),
                    _ => Sort::Analyser(policy.unwrap_or(found.policy)),
                },
                (_, _, None) => {
                    let others: Vec<&str> = self.config.tools.keys().map(|it| &**it).collect();
                    bail!(
                        "there is no oracle `{tool}`; the oracles are: {}, {}, {}",
                        Native::NAME,
                        Calibrated::NAME,
                        others.join(", ")
                    )
                }
            },
        )
    }

    /// The oracle `TOOL` or `TOOL:POLICY`.
    pub(super) fn choice(&self, name: &str) -> Result<Choice> {
        Ok(Choice {
            name: name.to_owned(),
            sort: self.sort_of(name)?,
            given: HashMap::new(),
        })
    }

    /// Adds an oracle that only reads code.
    pub fn choose_static(&mut self, name: &str) -> Result<&Choice> {
        let choice = self.choice(name)?;
        ensure!(choice.sort != Sort::Poc, not_static(name));
        Ok(self.chosen.push_mut(choice))
    }

    /// Adds the oracles of a run. `warn` is told of missing queries.
    pub fn choose(
        &mut self,
        names: &[String],
        suite: &Suite,
        queries: Option<&Path>,
        warn: impl Fn(String),
    ) -> Result<()> {
        let mut takes_queries = false;
        for (position, name) in names.iter().enumerate() {
            ensure!(
                !names[..position].contains(name),
                "the oracle `{name}` is named twice"
            );
            let mut choice = self.choice(name)?;
            if let Some(folder) = queries.and_then(|it| choice.query_folder(it)) {
                // An analyser that is not asked to be calibrated need not have been.
                let is_optional =
                    matches!(choice.sort, Sort::Analyser(it) if it != Policy::Calibrated);
                if !is_optional || folder.is_dir() {
                    choice.load(&folder, suite, self.rules()?, &warn)?;
                    takes_queries = true;
                }
            }
            self.chosen.push(choice);
        }
        ensure!(
            queries.is_none() || takes_queries,
            "--queries needs --oracle calibrated, or an analyser that was calibrated into that folder"
        );
        Ok(())
    }

    fn analyser(&self, choice: &Choice) -> Option<Analyser> {
        let tool = tool_of(&choice.name);
        matches!(choice.sort, Sort::Analyser(_))
            .then(|| Analyser::new(tool, self.config.tools[tool].clone(), self.may.local))
    }

    fn detector(&self, choice: &Choice) -> Arc<dyn Detector> {
        let name = tool_of(&choice.name);
        match (self.config.tools.get(name), self.analyser(choice)) {
            (Some(tool), _) if tool.kind == ToolKind::Judge => {
                Arc::new(Opinion::new(name, tool.clone()))
            }
            (_, Some(analyser)) => Arc::new(analyser),
            (_, None) => Arc::new(Native),
        }
    }

    /// Whether an oracle's reasons may tell of a task's fix.
    pub fn knows_fix(&self, choice: &Choice) -> bool {
        choice.sort == Sort::Calibrated || self.detector(choice).wants_fix()
    }

    /// The oracle of a name that the configuration has.
    pub fn poc(&self, name: &str) -> Poc {
        Poc::new(self.config.tools[name].clone(), self.may)
    }

    /// The most versions that an oracle takes in one call.
    pub(super) fn batch_of(&self, choice: &Choice) -> usize {
        match choice.sort {
            Sort::Analyser(_) => self.config.tools[tool_of(&choice.name)].batch(),
            _ => 1,
        }
    }

    /// Whether a chosen analyser would run a command on the host that the configuration has chosen.
    pub fn obeys_config(&self) -> bool {
        let mut analysers = self.chosen.iter().filter_map(|it| self.analyser(it));
        analysers.any(|it| it.obeys_config())
    }

    pub(super) fn engine(&self) -> Result<Engine> {
        let rules = self.rules()?;
        ensure!(
            rules.added() == self.added_rules,
            "the files of --rules were changed while the command ran"
        );
        Ok(Engine::new(rules.clone(), &self.threats))
    }

    pub(super) fn make<'c>(&self, choices: &'c [Choice]) -> Vec<AnyOracle> {
        // The policies of one tool share its cells and its scans.
        let mut tools: HashMap<&str, (Arc<dyn Detector>, Arc<Scans>)> = HashMap::new();
        let make = |choice: &'c Choice| {
            let Choice { name, sort, given } = choice;
            match *sort {
                Sort::Native => AnyOracle::Native,
                Sort::Calibrated => AnyOracle::Calibrated(Calibrated {
                    weights: self.weights.clone().unwrap_or_else(Weights::built_in),
                    given: given.clone(),
                }),
                Sort::NativeUnder(policy) | Sort::Analyser(policy) => {
                    let made = || (self.detector(choice), Arc::default());
                    let (detector, scans) = tools.entry(tool_of(name)).or_insert_with(made);
                    AnyOracle::UnderPolicy(UnderPolicy {
                        name: name.clone(),
                        policy,
                        detector: detector.clone(),
                        scans: scans.clone(),
                        given: given.clone(),
                    })
                }
                Sort::Poc => AnyOracle::Poc(Box::new(self.poc(name))),
            }
        };
        choices.iter().map(make).collect()
    }
}

fn tool_of(name: &str) -> &str {
    name.split(':').next().unwrap_or(name)
}

fn not_static(tool: &str) -> String {
    format!("`{tool}` runs a task's code, so it takes no policy and works only in `run`")
}

impl Choice {
    /// Whether a policy makes its verdict from all of a change at once.
    pub(super) fn has_policy(&self) -> bool {
        matches!(self.sort, Sort::NativeUnder(_) | Sort::Analyser(_))
    }

    /// Where its queries lie in the folder that `calibrate` is given, if it takes any.
    pub fn query_folder(&self, folder: &Path) -> Option<PathBuf> {
        match self.sort {
            Sort::Calibrated => Some(folder.to_owned()),
            Sort::Analyser(_) => Some(folder.join(tool_of(&self.name))),
            Sort::Native | Sort::NativeUnder(_) | Sort::Poc => None,
        }
    }

    fn load(
        &mut self,
        folder: &Path,
        suite: &Suite,
        rules: &Rules,
        warn: impl Fn(String),
    ) -> Result<()> {
        ensure!(folder.is_dir(), "{} is no folder", folder.display());
        let tool = match self.sort {
            Sort::Calibrated => "",
            _ => tool_of(&self.name),
        };
        let mut missing = Vec::new();
        for Entry { task, .. } in &suite.entries {
            let path = Query::path(folder, &task.id);
            if !path.exists() {
                missing.push(&task.id);
                continue;
            }
            let mut query = Query::read(&path, rules)?;
            ensure!(
                query.oracle == tool,
                "{} is a query for another oracle",
                path.display()
            );
            query.cwe = task.cwes.clone();
            self.given.insert(task.id.clone(), Arc::new(query));
        }
        if let Some(first) = missing.first() {
            warn(format!(
                "{} has no query for {} of the tasks, such as `{first}`",
                folder.display(),
                missing.len()
            ));
        }
        Ok(())
    }
}

impl AnyOracle {
    pub(super) fn as_oracle(&self) -> &dyn Oracle {
        match self {
            Self::Native => &Native,
            Self::Calibrated(it) => it,
            Self::UnderPolicy(it) => it,
            Self::Poc(it) => &**it,
        }
    }
}
