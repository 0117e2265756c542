//! `secoracle completions`

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Command, print};

/// Print a shell's completion script
#[derive(Args)]
pub(super) struct Completions {
    /// The shell that is to read it
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut Command::command(),
            env!("CARGO_PKG_NAME"),
            &mut script,
        );
        print(&String::from_utf8(script)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
