//! `secoracle merge`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{tell, warn};
use crate::run::folder::{RunFolder, Shards};

/// Join the shards of a run
#[derive(Args)]
pub(super) struct Merge {
    /// The shards' folders, or a folder that holds them
    #[arg(value_name = "DIR", required = true)]
    shards: Vec<PathBuf>,
    /// The folder for the whole run's results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Merge {
    pub fn execute(self) -> Result<ExitCode> {
        let shards = Shards::find(&self.shards)?;
        join(&shards, &mut RunFolder::hold(&self.out, tell)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn join(shards: &Shards, folder: &mut RunFolder) -> Result<()> {
    shards.warnings.iter().for_each(|it| warn(it));
    shards.merge(folder).map(|summary| tell(&summary))
}
