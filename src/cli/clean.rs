//! `secoracle clean`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::print;
use crate::report::counted;
use crate::sandbox;

/// Remove the containers that killed runs have left
#[derive(Args)]
pub(super) struct Clean {
    /// Also remove those of runs that may still be going, here or on other hosts
    #[arg(long)]
    all: bool,
}

impl Clean {
    pub fn execute(self) -> Result<ExitCode> {
        let (removed, kept) = sandbox::engine()?.clean(self.all)?;
        let rest = if kept > 0 {
            format!("; kept {kept} whose run may still be going")
        } else {
            String::new()
        };
        print(&format!(
            "removed {}{rest}\n",
            counted(removed, "container")
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}
