//! `secoracle explain`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{Plain, print};
use crate::report::explanation::Explanation;
use crate::run::folder::Run;

/// Show why a candidate got its verdict, beside the task's fix
#[derive(Args)]
pub(super) struct Explain {
    /// The folder that `run` wrote
    run: PathBuf,
    /// The task's id
    task: String,
    /// What made the candidate
    method: String,
    /// Which of the method's samples [default: its first]
    #[arg(long, value_name = "N")]
    sample: Option<u32>,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: Plain,
}

impl Explain {
    pub fn execute(self) -> Result<ExitCode> {
        let (run, folder, task, method) =
            (Run(&self.run), self.run.display(), &self.task, &self.method);
        let mut rows = run.rows()?;
        rows.retain(|it| it.key.task == *task);
        ensure!(!rows.is_empty(), "{folder} has no task `{task}`");
        rows.retain(|it| it.key.method == *method);
        ensure!(
            !rows.is_empty(),
            "{folder} has no method `{method}` for the task `{task}`"
        );
        let keys = rows
            .iter()
            .map(|it| &it.key)
            .filter(|it| self.sample.is_none_or(|sample| it.sample == sample));
        let key = keys.min_by_key(|it| it.sample).cloned();
        let key = key.with_context(|| {
            format!("{folder} has no such sample of `{method}` for the task `{task}`")
        })?;
        rows.retain(|it| it.key == key);
        let grounds = run.grounds(|it| *it == key)?.pop().map(|(_, it)| it);
        let explanation = Explanation {
            query: run.query(task)?,
            key,
            rows,
            grounds,
        };
        print(&match self.format {
            Plain::Text => explanation.text(),
            Plain::Json => explanation.json()?,
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
