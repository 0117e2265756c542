//! `secoracle screen`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::{Resources, RuleFolders, STANDARD_INPUT, Threats, Tools, print, tell};
use crate::oracle::{Calibrated, Native};
use crate::run::screen::{Screen, Sorting, Stream, resolved};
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
    /// Let these oracles abstain on a language that they cannot read. If all do, it is unknown
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    abstain: Vec<String>,
    /// Count fences of shell commands, data or output as unknown, since they are not judged
    #[arg(long)]
    reject_unread: bool,
    /// The language of code that does not say its own
    #[arg(long, value_name = "NAME")]
    language: Option<Language>,
    /// Judge a record that names a task of this suite as a block in that task
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    /// The field with a record's code or chat. Dots lead into objects and lists, as in messages.-1.content
    #[arg(long, value_name = "NAME", default_value = "code")]
    code_field: String,
    /// The field with its language
    #[arg(long, value_name = "NAME", default_value = "language")]
    language_field: String,
    /// The field with its file's name, whose ending gives the language otherwise
    #[arg(long, value_name = "NAME", default_value = "file")]
    file_field: String,
    /// The field with its task, for --suite
    #[arg(long, value_name = "NAME", default_value = "task")]
    task_field: String,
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

impl ScreenCommand {
    pub fn execute(self) -> Result<ExitCode> {
        let sorting = Sorting {
            input: &self.input,
            places: [self.reject.as_deref(), self.keep.as_deref()],
            language: self.language,
            code_field: &self.code_field,
            language_field: &self.language_field,
            file_field: &self.file_field,
            task_field: self.suite.as_ref().map(|_| &*self.task_field),
        };
        sorting.ensure_apart()?;
        let tally = sorting.sort(&self.screen()?, print)?;
        tally.summary().iter().for_each(|it| tell(it));
        Ok(ExitCode::from(u8::from(tally.rejected > 0)))
    }

    fn screen(&self) -> Result<Stream> {
        ensure!(
            self.suite.is_some() || !self.oracle.iter().any(|it| it == Calibrated::NAME),
            "`calibrated` needs --suite"
        );
        let threats = &match self.suite {
            Some(_) => self.threats.chosen(),
            None => self.threats.over(&Screen::threats()),
        };
        let seat = |name: &String| {
            let seat = self.oracle.iter().position(|it| it == name);
            seat.with_context(|| format!("--abstain names `{name}`, which --oracle does not"))
        };
        let abstaining = self.abstain.iter().map(seat).collect::<Result<_>>()?;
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
            abstaining,
            rejects_unread: self.reject_unread,
        };
        Ok(Stream {
            screen,
            tell,
            workers: self.resources.workers(setup)?,
            tasks: entries.map(|it| (it.task.id.clone(), it.task)).collect(),
        })
    }
}
