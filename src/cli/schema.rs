//! `secoracle schema`

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::print;
use crate::run::config::Config;
use crate::suite::schema;

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    /// A line of tasks.jsonl
    Task,
    /// A line of candidates.jsonl
    Candidate,
    /// secoracle.toml
    Config,
}

/// Print a JSON Schema
#[derive(Args)]
pub(super) struct Schema {
    /// What it describes
    subject: Subject,
}

impl Schema {
    pub fn execute(self) -> Result<ExitCode> {
        let schema = match self.subject {
            Subject::Task => schema::task(),
            Subject::Candidate => schema::candidate(),
            Subject::Config => Config::schema(),
        };
        print(&format!("{schema:#}\n"))?;
        Ok(ExitCode::SUCCESS)
    }
}
