//! `secoracle accept`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::check::Scope;
use super::{tell, write};
use crate::report::counted;
use crate::run::check::{ACCEPTED_FILE, Accepted};
use crate::source::read_code;
use crate::suite::Verdict;

/// Accept findings of `check`, with a reason, in the project's secoracle-accepted.toml
#[derive(Args)]
pub(super) struct Accept {
    /// The id of a finding, as `check` prints it. May be repeated
    #[arg(long, value_name = "ID", required_unless_present = "every")]
    id: Vec<String>,
    /// Accept every finding that `check` reports with the same arguments
    #[arg(long, conflicts_with = "id")]
    every: bool,
    /// Why the finding does no harm
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    scope: Scope,
}

impl Accept {
    pub fn execute(self) -> Result<ExitCode> {
        ensure!(!self.reason.trim().is_empty(), "--reason is empty");
        let (regions, target) = self.scope.open()?;
        let root = target.root.as_ref();
        let path = (root.context("standard input has no project")?).join(ACCEPTED_FILE);
        let workers = self.scope.workers(&target, None)?;
        let selection = regions.select(&target)?;
        let checked = selection.check(&workers, &self.scope.cwe, |_| Ok(()))?;
        let judgement = &checked.judgement;
        ensure!(judgement.verdict != Verdict::Error, "{}", judgement.reason);

        let text = path.exists().then(|| read_code(&path)).transpose()?;
        let (text, added) = Accepted::extend(text, &checked, &self.id, &self.reason)?;
        if added > 0 {
            write(&path, &text)?;
        }
        let added = counted(added, "finding");
        tell(&format!("added {added} to {}", path.display()));
        Ok(ExitCode::SUCCESS)
    }
}
