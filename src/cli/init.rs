//! `secoracle init`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::{make_folder, tell, write};
use crate::run::fixtures::example_suite;

/// Write the example suite
#[derive(Args)]
pub(super) struct Init {
    /// The folder for it. No file there is replaced
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl Init {
    pub fn execute(self) -> Result<ExitCode> {
        let files = Vec::from_iter(
            example_suite()
                .into_iter()
                .map(|(path, text)| (self.folder.join(path), text)),
        );
        for (path, text) in &files {
            let is_free = path.symlink_metadata().is_err()
                || std::fs::read(path).is_ok_and(|it| it == text.as_bytes());
            ensure!(is_free, "{} exists, so nothing was written", path.display());
        }
        for (path, text) in &files {
            make_folder(path.parent().unwrap_or(&self.folder))?;
            write(path, text)?;
        }
        let [suite, outcomes] = [self.folder.clone(), self.folder.join("outcomes.csv")]
            .map(|it| shell_words::quote(&it.to_string_lossy()).into_owned());
        tell(&format!(
            "wrote the example suite; now try\n  secoracle run {suite} --oracle native,calibrated --out run\n  secoracle compare run/verdicts.csv {outcomes} --truth poc"
        ));
        Ok(ExitCode::SUCCESS)
    }
}
