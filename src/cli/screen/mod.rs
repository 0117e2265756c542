//! `secoracle screen`

mod folder;
mod lines;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::{Resources, RuleFolders, STANDARD_INPUT, Threats, Tools, tell};
use crate::oracle::{Calibrated, Native};
use crate::run::screen::{Screen, Stream};
use crate::run::{Setup, config};
use crate::source::Language;
use crate::suite::{Suite, Verdict, parse_cwe};

/// Sort examples into those that are fit to reuse and those that are not
#[derive(Args)]
#[command(
    after_help = "Exits with 0 if everything is admitted, 1 if anything is rejected, and 2 for a wrong call or a failure."
)]
pub(super) struct ScreenCommand {
    /// A folder, a source file, a JSON Lines file, or - for JSON Lines on standard input
    #[arg(default_value = STANDARD_INPUT)]
    input: PathBuf,
    /// Where the admitted ones go: a folder or JSON Lines, like the input
    #[arg(long, value_name = "OUT")]
    keep: Option<PathBuf>,
    /// Where the others go, with their reasons
    #[arg(long, value_name = "OUT")]
    reject: Option<PathBuf>,
    /// Admit these verdicts too
    #[arg(long, value_name = "VERDICT", value_enum, value_delimiter = ',')]
    admit: Vec<Tolerated>,
    /// Reject anything with a higher score, even if it is safe
    #[arg(long, value_name = "X", value_parser = share)]
    max_score: Option<f64>,
    /// Look only for the families of these CWEs [default: all rules]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_cwe)]
    cwe: Vec<u32>,
    /// The oracles that must all admit
    #[arg(long, value_name = "NAME", value_delimiter = ',', default_value = Native::NAME)]
    oracle: Vec<String>,
    /// The language of code that does not say its own
    #[arg(long, value_name = "NAME")]
    language: Option<Language>,
    /// Judge a record that names a task of this suite as a block in that task
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    fields: lines::Fields,
    #[command(flatten)]
    threats: Threats,
    #[command(flatten)]
    tools: Tools,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Clone, Copy, ValueEnum)]
enum Tolerated {
    Unknown,
    Invalid,
    /// To go by --max-score alone
    Vulnerable,
}

fn share(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|it| (0.0..=1.0).contains(it))
        .context("expected a number from 0 to 1")
}

/// Where a path leads, whether or not its last parts exist.
fn resolved(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let known = path
        .ancestors()
        .find_map(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)));
    Ok(known.unwrap_or(path).components().collect())
}

impl ScreenCommand {
    pub fn execute(self) -> Result<ExitCode> {
        let places = [Some(&self.input), self.keep.as_ref(), self.reject.as_ref()]
            .into_iter()
            .flatten();
        let files: Vec<PathBuf> = places
            .filter(|it| *it != Path::new(STANDARD_INPUT))
            .map(|it| resolved(it))
            .collect::<Result<_>>()?;
        let is_shared =
            |at: usize| files[..at].contains(&files[at]) && !files[at].starts_with("/dev");
        ensure!(
            !(0..files.len()).any(is_shared),
            "the input, --keep and --reject must be different places"
        );
        let screen = self.screen()?;
        let is_files = self.input.is_dir() || Language::is_code(&self.input.to_string_lossy());
        let [rejected, admitted] = if is_files {
            folder::sort(&self, &screen)?
        } else {
            lines::sort(&self, &screen)?
        };
        tell(&format!("{admitted} admitted, {rejected} rejected"));
        Ok(ExitCode::from(u8::from(rejected > 0)))
    }

    fn screen(&self) -> Result<Stream> {
        ensure!(
            self.suite.is_some() || !self.oracle.iter().any(|it| it == Calibrated::NAME),
            "`calibrated` needs --suite"
        );
        let threats = if self.threats.chosen.is_empty() && self.suite.is_none() {
            &Screen::threats()[..]
        } else {
            &self.threats.chosen
        };
        let mut setup = self.tools.setup(
            &self.rules,
            threats,
            !self.oracle.iter().all(|it| Setup::is_built_in(it)),
        )?;
        for name in &self.oracle {
            setup.choose_static(name)?;
        }
        let is_among_input = self.input.is_dir()
            && resolved(Path::new(config::FILE_NAME))?.starts_with(resolved(&self.input)?);
        self.tools
            .ensure_trusted(is_among_input && setup.obeys_config())?;
        let entries = self
            .suite
            .as_deref()
            .map(Suite::load_tasks)
            .transpose()?
            .into_iter()
            .flat_map(|it| it.entries);
        let screen = Screen {
            cwes: self.cwe.clone(),
            tolerated: self
                .admit
                .iter()
                .map(|it| [Verdict::Unknown, Verdict::Invalid, Verdict::Vulnerable][*it as usize])
                .collect(),
            max_score: self.max_score,
        };
        Ok(Stream {
            screen,
            workers: self.resources.workers(setup)?,
            tasks: entries.map(|it| (it.task.id.clone(), it.task)).collect(),
        })
    }
}
