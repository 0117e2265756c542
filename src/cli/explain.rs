//! `secoracle explain`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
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
        let run = Run(&self.run);
        let rows = run.rows_of(&self.task, &self.method, self.sample)?;
        let key = rows[0].key.clone();
        let grounds = run.grounds(|it| *it == key)?.pop().map(|(_, it)| it);
        let explanation = Explanation {
            query: run.queries(|it| it == self.task)?.remove(&self.task),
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
