//! `secoracle score`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::tables::{Input, Output, Pooling, Resampling, Thresholds};
use crate::report;
use crate::stats::Leaderboard;

/// Rank the methods by each oracle: pass@k, secure-pass@k and A.S.E's scores
#[derive(Args)]
pub(super) struct Score {
    #[command(flatten)]
    input: Input,
    /// The values of k besides 1 [default: 5 and 10, if there are so many samples]
    #[arg(long, short, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    k: Vec<u32>,
    #[command(flatten)]
    pooling: Pooling,
    #[command(flatten)]
    thresholds: Thresholds,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    resampling: Resampling,
}

impl Score {
    pub fn execute(self) -> Result<ExitCode> {
        let mut frame = self.pooling.read(&self.input, &Leaderboard::TYPES)?;
        self.thresholds.apply(&mut frame, "poc")?;
        let leaderboard = Leaderboard::new(&frame, &self.k, self.resampling.into());
        self.output
            .give(&leaderboard, &report::leaderboard::book(&leaderboard))?;
        Ok(ExitCode::SUCCESS)
    }
}
