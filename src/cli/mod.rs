//! The command line: one file a command.

mod accept;
mod calibrate;
mod check;
mod choices;
mod clean;
mod compare;
mod completions;
mod context;
mod doctor;
mod estimate;
mod examples;
mod explain;
mod export;
mod filter;
mod fit;
mod generate;
mod groups;
mod import;
mod init;
mod learn;
mod merge;
mod mutate;
mod rules;
mod run;
mod schema;
mod score;
mod screen;
mod suite_folder;
mod tables;
mod task;
mod threats;
mod trace;

use std::io::{ErrorKind, Write};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, CommandFactory, FromArgMatches, Parser, ValueEnum};

use crate::oracle::Permissions;
use crate::report::printable;
use crate::rules::Threat;
use crate::run::config::{self, Config};
use crate::run::workers::Workers;
use crate::run::{Setup, serve_if_worker};
use crate::source::{STANDARD_INPUT, make_folder, read_stream, read_within, write};
use threats::Threats;

/// The exit code for a wrong call or a failure. clap uses the same.
const FAILURE: u8 = 2;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    Init(init::Init),
    Check(check::Check),
    Accept(accept::Accept),
    Run(run::Run),
    Merge(merge::Merge),
    Calibrate(calibrate::Calibrate),
    Explain(explain::Explain),
    Fit(fit::Fit),
    Import(import::Import),
    Export(export::Export),
    Generate(generate::Generate),
    Compare(compare::Compare),
    Score(score::Score),
    Estimate(estimate::Estimate),
    Learn(learn::Learn),
    Screen(screen::ScreenCommand),
    Task(task::Task),
    Mutate(mutate::Mutate),
    Trace(trace::Trace),
    Context(context::ContextCommand),
    Filter(filter::Filter),
    Rules(rules::RulesCommand),
    Doctor(doctor::Doctor),
    Clean(clean::Clean),
    Schema(schema::Schema),
    Completions(completions::Completions),
}

/// Runs the command that the process's arguments give, and returns its exit code.
///
/// Commands that judge code start the same program again as their workers, with the one argument
/// `--worker`. So a program that calls this must call it for those arguments too.
pub fn main() -> ExitCode {
    serve_if_worker();
    let arguments = groups::added_to(examples::added_to(Command::command())).get_matches();
    let result = match Command::from_arg_matches(&arguments).unwrap_or_else(|it| it.exit()) {
        Command::Init(command) => command.execute(),
        Command::Merge(command) => command.execute(),
        Command::Schema(command) => command.execute(),
        Command::Completions(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Accept(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Calibrate(command) => command.execute(),
        Command::Explain(command) => command.execute(),
        Command::Fit(command) => command.execute(),
        Command::Import(command) => command.execute(),
        Command::Export(command) => command.execute(),
        Command::Generate(command) => command.execute(),
        Command::Compare(command) => command.execute(),
        Command::Score(command) => command.execute(),
        Command::Estimate(command) => command.execute(),
        Command::Learn(command) => command.execute(),
        Command::Screen(command) => command.execute(),
        Command::Task(command) => command.execute(),
        Command::Mutate(command) => command.execute(),
        Command::Trace(command) => command.execute(),
        Command::Context(command) => command.execute(),
        Command::Filter(command) => command.execute(),
        Command::Doctor(command) => command.execute(),
        Command::Clean(command) => command.execute(),
        Command::Rules(command) => command.execute(),
    };
    result.unwrap_or_else(|error| {
        tell(&format!("error: {error:#}"));
        ExitCode::from(FAILURE)
    })
}

#[derive(Args, Clone)]
struct RuleFolders {
    /// Add the rules in this folder's *.toml files
    #[arg(long = "rules", value_name = "DIR", global = true)]
    folders: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Plain {
    Text,
    Json,
}

#[derive(Args, Clone, Default)]
struct Tools {
    /// The file that configures other analysers [default: secoracle.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Let candidates be built and run on this machine, without a container
    #[arg(long)]
    allow_local: bool,
    /// Give a privileged container to the tasks that ask for one
    #[arg(long)]
    allow_privileged: bool,
    /// Give a network to the tests of the tasks that ask for one
    #[arg(long)]
    allow_network: bool,
}

impl Tools {
    /// `is_suspect` says that the default file lies among the judged code, and chooses a command for the host.
    fn ensure_trusted(&self, is_suspect: bool) -> Result<()> {
        ensure!(
            !is_suspect || self.config.is_some(),
            "{} belongs to the checked code and says what to run on this machine; name it with --config if you trust it",
            config::FILE_NAME
        );
        Ok(())
    }

    /// The default file counts only if it `is_needed`.
    fn file(&self, is_needed: bool) -> Option<&Path> {
        let default = Some(Path::new(config::FILE_NAME)).filter(|it| is_needed && it.exists());
        self.config.as_deref().or(default)
    }

    fn setup(&self, rules: &RuleFolders, threats: &[Threat], is_needed: bool) -> Result<Setup> {
        let mut setup = Setup::new(&rules.folders, threats, Config::load(self.file(is_needed))?)?;
        setup.may = Permissions {
            local: self.allow_local,
            privileged: self.allow_privileged,
            network: self.allow_network,
        };
        Ok(setup)
    }
}

#[derive(Args, Clone)]
struct Jobs {
    /// How many things are worked on at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Jobs {
    fn count(&self) -> usize {
        let cores = || std::thread::available_parallelism().ok();
        self.jobs.or_else(cores).map_or(1, NonZeroUsize::get)
    }
}

#[derive(Args, Clone)]
struct Resources {
    #[command(flatten)]
    jobs: Jobs,
    /// The most memory of each worker process, in MiB or as in 8G. What needs more is an error
    #[arg(long, value_name = "SIZE", default_value = "4G", value_parser = mebibytes)]
    memory: u32,
}

impl Resources {
    fn workers(&self, setup: Setup) -> Result<Workers> {
        Workers::new(setup, self.jobs.count(), self.memory)
    }
}

fn mebibytes(text: &str) -> Result<u32> {
    let unit = text.trim_start_matches(|it: char| it.is_ascii_digit());
    let factor = match &*unit.trim().to_uppercase() {
        "" | "M" | "MB" | "MIB" => Some(1),
        "G" | "GB" | "GIB" => Some(1024),
        _ => None,
    };
    let count = text[..text.len() - unit.len()].parse::<NonZeroU32>().ok();
    let size = count
        .zip(factor)
        .and_then(|(it, by)| it.get().checked_mul(by));
    size.context("expected a size such as 512, 512M or 8G")
}

/// Writes a result to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

/// Writes a message to standard error.
fn tell(message: &str) {
    // If this fails, there is nowhere left to say so.
    let _ = writeln!(std::io::stderr(), "{}", printable(message));
}

fn warn(message: &str) {
    tell(&format!("warning: {message}"));
}

/// The text of a file, or of standard input.
fn read(path: &Path, limit: usize) -> Result<String> {
    match path == Path::new(STANDARD_INPUT) {
        true => read_stream(std::io::stdin(), limit).context("cannot read standard input"),
        false => read_within(path, limit),
    }
}
