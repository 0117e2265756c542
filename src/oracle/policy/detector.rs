//! What reports findings in whole files: another analyser, or the native rules.

use std::path::Path;

use anyhow::Result;

use crate::engine::Session;
use crate::finding::{Finding, Gap, Location};
use crate::oracle::Judgement;
use crate::source::{Digest, Language, Region, Snapshot};

pub(crate) trait Detector: Send + Sync {
    fn name(&self) -> &str;

    /// Equal for requests that get the same report.
    fn key(&self, session: &Session, request: &Request) -> Result<u64>;

    fn scan(&self, session: &mut Session, request: &Request) -> Result<Report>;

    /// A scan of this will soon be asked for, so it may share a call with others.
    fn expect(&self, _: &Session, _: &Request) -> Result<()> {
        Ok(())
    }

    /// The language to name for a file whose ending says `named`.
    fn language_of(&self, _snapshot: &Snapshot, _file: &str, named: Language) -> Language {
        named
    }

    /// Whether its requests are to have the task's fix.
    fn wants_fix(&self) -> bool {
        false
    }

    fn reads(&self, _: Language) -> bool {
        true
    }

    /// The CWEs that it looks for, where its reports do not list its rules. If there are none, all.
    fn cwes(&self) -> &[u32] {
        &[]
    }

    /// Of what its reports depend on besides the engine and the code.
    fn settings(&self) -> Result<Digest> {
        Ok(Digest::of(()))
    }

    /// The other programs, images and rules that it has used.
    fn record(&self) -> Option<serde_json::Value> {
        None
    }

    /// What ran and where, in a few words, if it was another program.
    fn summary(&self) -> Option<String> {
        None
    }
}

/// What to scan.
pub(crate) struct Request<'r> {
    pub snapshot: &'r Snapshot,
    /// Those of the region that the snapshot has.
    pub files: &'r [&'r str],
    /// `None` for the code before a change.
    pub region: Option<&'r Region>,
    pub language: Language,
    /// The task's own query.
    pub query: Option<&'r Path>,
    /// The diff between the task's references, if it is wanted.
    pub fix: Option<&'r str>,
}

/// One result, with every way to its harm.
#[derive(Clone, Debug)]
pub(crate) struct Alert {
    /// Never empty. They differ in their witnesses alone.
    pub ways: Vec<Finding>,
    /// If there are none, it counts for any task.
    pub cwes: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub alerts: Vec<Alert>,
    /// From a tool that gives nothing but the number of its findings.
    pub count: Option<usize>,
    /// From a tool that gives verdicts of its own: one for each request.
    pub answers: Vec<Judgement>,
    pub gaps: Vec<Gap>,
    /// Some stand for a failure whose file is not known.
    pub is_vague: bool,
    /// The rules that ran, with their CWEs, if the tool lists them all.
    pub rules: Option<Vec<(String, Vec<u32>)>>,
    /// The files that it analysed, if it says so.
    pub files: Option<Vec<String>>,
    /// The functions that it could analyse, if it says so.
    pub functions: Option<Vec<Location>>,
    /// Its name and version.
    pub tool: String,
}
