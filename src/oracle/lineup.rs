//! Makes oracles from their names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;

use super::calibrated::{Query, Robustness, Weights};
use super::config::{Config, Kind};
use super::external::{Analyser, External, Policy, Scans};
use super::poc::{Permissions, Poc};
use super::workers::{self, guarded};
use super::{Calibrated, Native, Oracle};
use crate::rules::{Rules, Threat};
use crate::suite::{Entry, Site, Suite};

/// An oracle that reads code and does not run it.
pub(crate) enum Static {
    Native(Native),
    Calibrated(Calibrated),
    External(External),
}

pub(crate) struct Lineup {
    pub rules: Arc<Rules>,
    pub threats: Vec<Threat>,
    pub config: Config,
    pub weights: Option<Weights>,
    pub allows_local: bool,
    pub allows_privileged: bool,
    analysers: HashMap<String, Arc<Analyser>>,
    scans: HashMap<String, Arc<Scans>>,
}

impl Lineup {
    pub fn new(rules: Arc<Rules>, threats: &[Threat], config: Config) -> Self {
        Self {
            rules,
            threats: threats.to_vec(),
            config,
            weights: None,
            allows_local: false,
            allows_privileged: false,
            analysers: HashMap::new(),
            scans: HashMap::new(),
        }
    }

    /// Whether an oracle is one of our own, under any policy.
    pub fn is_built_in(name: &str) -> bool {
        [Native::NAME, Calibrated::NAME].contains(&name.split(':').next().unwrap_or(name))
    }

    /// The oracle `TOOL` or `TOOL:POLICY`.
    pub fn static_oracle(&mut self, name: &str) -> Result<Static> {
        let (tool, policy) = name
            .split_once(':')
            .map_or((name, None), |(tool, policy)| (tool, Some(policy)));
        let unknown = |_| {
            anyhow!(
                "`{name}` names no policy; the policies are: region, file, new, fewer, calibrated"
            )
        };
        let policy = policy
            .map(|it| Policy::from_str(it, false).map_err(unknown))
            .transpose()?;
        let native = Native::new(self.rules.clone()).with_threats(&self.threats);
        let (analyser, policy) = match (tool, policy, self.config.tools.get(tool)) {
            (Native::NAME, None, _) => return Ok(Static::Native(native)),
            (Calibrated::NAME, None, _) => {
                return Ok(Static::Calibrated(Calibrated::new(
                    native,
                    self.weights.clone(),
                )));
            }
            (Native::NAME, Some(policy @ (Policy::File | Policy::New | Policy::Fewer)), _) => {
                (None, policy)
            }
            (Native::NAME | Calibrated::NAME, ..) => bail!(
                "there is no `{name}`; use `native` or `calibrated`, or `native` with file, new or fewer"
            ),
            (_, _, Some(found)) if found.kind == Kind::Poc => {
                bail!("`{tool}` runs a task's code, so it takes no policy and works only in `run`")
            }
            (_, _, Some(found)) => {
                let make = || Arc::new(Analyser::new(tool, found.clone(), self.allows_local));
                let own = if found.kind == Kind::Scanner {
                    Policy::Fewer
                } else {
                    found.policy
                };
                (
                    Some(
                        self.analysers
                            .entry(tool.to_owned())
                            .or_insert_with(make)
                            .clone(),
                    ),
                    policy.unwrap_or(own),
                )
            }
            (_, _, None) => {
                let others: Vec<&str> = self.config.tools.keys().map(|it| &**it).collect();
                bail!(
                    "there is no oracle `{tool}`; the oracles are: {}, {}, {}",
                    Native::NAME,
                    Calibrated::NAME,
                    others.join(", ")
                )
            }
        };
        Ok(Static::External(External {
            name: name.to_owned(),
            policy,
            analyser,
            scans: self.scans.entry(tool.to_owned()).or_default().clone(),
            native,
            given: HashMap::new(),
        }))
    }

    pub(super) fn poc(&self, name: &str) -> Option<Poc> {
        let tool = self
            .config
            .tools
            .get(name)
            .filter(|it| it.kind == Kind::Poc)?;
        Some(Poc::new(
            name,
            tool.clone(),
            Permissions {
                local: self.allows_local,
                privileged: self.allows_privileged,
            },
        ))
    }

    /// The oracles of a run, in the order of their names. `warn` is told of missing queries.
    pub fn named(
        &mut self,
        names: &[String],
        suite: &Suite,
        queries: Option<&Path>,
        warn: impl Fn(String),
    ) -> Result<Vec<Box<dyn Oracle>>> {
        let (mut oracles, mut takes_queries) = (Vec::<Box<dyn Oracle>>::new(), false);
        for (position, name) in names.iter().enumerate() {
            ensure!(
                !names[..position].contains(name),
                "the oracle `{name}` is named twice"
            );
            if let Some(poc) = self.poc(name) {
                oracles.push(Box::new(poc));
                continue;
            }
            let mut oracle = self.static_oracle(name)?;
            if let Some(folder) = queries.and_then(|it| oracle.query_folder(it)) {
                // An analyser that is not asked to be calibrated need not have been.
                let is_optional =
                    matches!(&oracle, Static::External(it) if it.policy != Policy::Calibrated);
                if !is_optional || folder.is_dir() {
                    oracle.load(&folder, suite, &self.rules, &warn)?;
                    takes_queries = true;
                }
            }
            oracles.push(match oracle {
                Static::Native(it) => Box::new(it),
                Static::Calibrated(it) => Box::new(it),
                Static::External(it) => Box::new(it),
            });
        }
        ensure!(
            queries.is_none() || takes_queries,
            "--queries needs --oracle calibrated, or an analyser that was calibrated into that folder"
        );
        Ok(oracles)
    }
}

impl Static {
    /// Where its queries lie in the folder that `calibrate` is given, if it takes any.
    pub fn query_folder(&self, folder: &Path) -> Option<PathBuf> {
        match self {
            Static::Calibrated(_) => Some(folder.to_owned()),
            Static::External(it) if it.analyser.is_some() => Some(folder.join(it.tool_name())),
            Static::Native(_) | Static::External(_) => None,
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
        let (tool, given) = match self {
            Static::Calibrated(it) => (String::new(), &mut it.given),
            Static::External(it) => (it.tool_name().to_owned(), &mut it.given),
            Static::Native(_) => return Ok(()),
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
            given.insert(task.id.clone(), Arc::new(query));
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

    /// Derives each task's query, tries one of our own on so many `mutants`, and hands it over in the suite's order.
    pub fn calibrate(
        &self,
        suite: &Suite,
        mutants: u32,
        jobs: usize,
        deliver: impl FnMut(&Entry, Result<(Query, Robustness)>) -> Result<()>,
    ) -> Result<()> {
        let derive = |entry: &Entry| match self {
            Static::Calibrated(it) => it.calibrate(&Site::open(&entry.task)?, mutants),
            Static::External(it) => Ok((
                it.calibrate(&Site::open(&entry.task)?)?,
                Robustness::default(),
            )),
            Static::Native(_) => bail!("`native` takes no queries"),
        };
        workers::in_order(
            &suite.entries,
            jobs,
            |entry| guarded(|| derive(entry)).flatten(),
            deliver,
        )
    }

    /// Whether it would run a command on the host that the configuration has chosen.
    pub fn obeys_config(&self) -> bool {
        matches!(self, Static::External(it) if it.analyser.as_ref().is_some_and(|it| it.is_local() && it.obeys_config()))
    }
}
