//! `secoracle doctor`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Plain, RuleFolders, Tools, print};
use crate::oracle::Native;
use crate::report;
use crate::run::doctor;
use crate::source::versioned;

/// Say which oracles work here, and what to install for the others
#[derive(Args)]
#[command(
    after_help = "Exits with 1 if an oracle that is named, or is in the configuration, does not work."
)]
pub(super) struct Doctor {
    /// The oracles to try; only their images are pulled [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    oracle: Vec<String>,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: Plain,
    #[command(flatten)]
    tools: Tools,
    #[command(flatten)]
    rules: RuleFolders,
}

impl Doctor {
    pub fn execute(self) -> Result<ExitCode> {
        let mut setup = self.tools.setup(&self.rules, &[], true)?;
        let (names, required) = match self.oracle.is_empty() {
            true => (
                [Native::NAME.to_owned()]
                    .into_iter()
                    .chain(setup.config.tools.keys().cloned())
                    .collect(),
                setup.config.own.clone(),
            ),
            false => (self.oracle.clone(), self.oracle.clone()),
        };
        let examine = |name: &String| doctor::examine(&mut setup, name, !self.oracle.is_empty());
        let diagnoses = names.iter().map(examine).collect::<Result<Vec<_>>>()?;
        let engine = doctor::engine(&setup, &names);
        print(&match self.format {
            Plain::Text => report::doctor::text(engine.as_ref(), &diagnoses),
            Plain::Json => versioned::document(
                json!({"engine": engine.and_then(Result::ok), "oracles": diagnoses}),
            )?,
        })?;
        Ok(ExitCode::from(u8::from(
            diagnoses
                .iter()
                .any(|it| !it.works && required.contains(&it.oracle)),
        )))
    }
}
