//! `secoracle check`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::{
    FAILURE, Resources, RuleFolders, STANDARD_INPUT, Threats, Tools, print, read, tell, warn,
};
use crate::lang;
use crate::oracle::calibrated::Query;
use crate::oracle::{Calibrated, Native};
use crate::report;
use crate::report::terminal::Findings;
use crate::rules::Rules;
use crate::run::check::{
    ACCEPTED_FILE, Checked, RegionSpec, Regions, Selection, Target, check_query,
};
use crate::run::workers::Workers;
use crate::run::{Progress, Setup, config};
use crate::source::{Language, MAX_CODE, Unread};
use crate::suite::{Verdict, parse_cwe};

/// Judge folders, files or standard input
#[derive(Args)]
#[command(
    after_help = "Exits with 0 for safe, 1 for vulnerable, 2 for a wrong call or a failure, \
                        and 3 for invalid or unknown."
)]
pub(super) struct Check {
    #[command(flatten)]
    scope: Scope,
    /// Apply a query, as `calibrate` wrote it. Without --region, the query finds its own
    #[arg(long, value_name = "FILE", conflicts_with_all = ["diff", "base", "staged", "cwe"])]
    query: Option<PathBuf>,
    /// Which files in languages that are not read rule out `safe`. All of them are listed
    #[arg(long, value_enum, value_name = "WHICH", default_value = "programs")]
    fail_on_unread: Minded,
    /// Also show findings that are accepted, latent or do not cross the region
    #[arg(long)]
    all: bool,
    /// Name every file that was skipped, on standard error
    #[arg(long)]
    verbose: bool,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

/// What is judged, and by which oracle.
#[derive(Args)]
pub(super) struct Scope {
    /// Folders and files, or - for standard input [default with --staged: .]
    #[arg(value_name = "PATH", required_unless_present = "staged")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    place: Where,
    /// Judge what is in git's index, where it differs from HEAD or from --base
    #[arg(long, conflicts_with_all = ["region", "diff"])]
    staged: bool,
    /// Look only for the families of these CWEs [default: all rules]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_cwe)]
    pub cwe: Vec<u32>,
    /// A static oracle, perhaps with a policy [default: native, or the query's]
    #[arg(long, value_name = "NAME")]
    oracle: Option<String>,
    /// The language of a file or of standard input; for a folder or several paths, the only one to check
    #[arg(long, value_name = "NAME")]
    language: Option<Language>,
    /// The project's folder [default: PATH's git work tree, or else its folder]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    threats: Threats,
    #[command(flatten)]
    tools: Tools,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Args)]
pub(super) struct Where {
    /// The lines that matter. May be repeated
    #[arg(
        long,
        value_name = "FILE:FIRST-LAST",
        group = "regions",
        allow_hyphen_values = true
    )]
    region: Vec<RegionSpec>,
    /// Take the regions from a unified diff that is already applied (- for standard input)
    #[arg(long, value_name = "FILE", group = "regions")]
    diff: Option<PathBuf>,
    /// Take the regions from what has changed since a git commit; with REV..., since the merge base
    #[arg(long, value_name = "REV", group = "regions")]
    base: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
enum Minded {
    /// No such file does
    None,
    /// Programs, such as Rust, Ruby and shell scripts
    Programs,
    /// Also Dockerfiles, Makefiles, YAML, SQL, templates and a notebook's shell commands
    All,
}

impl Check {
    pub fn execute(self) -> Result<ExitCode> {
        let scope = &self.scope;
        let (regions, target) = scope.open()?;
        let target = target.minding(match self.fail_on_unread {
            Minded::None => None,
            Minded::Programs => Some(Unread::Program),
            Minded::All => Some(Unread::Aside),
        });
        let read =
            |path: &PathBuf| Query::read(path, &Rules::load(&scope.rules.folders, lang::grammar)?);
        let query = self.query.as_ref().map(read).transpose()?;
        let (workers, mut findings) =
            (scope.workers(&target, query.as_ref())?, Findings::default());
        let is_native = |name: &str| name.split(':').next() == Some(Native::NAME);
        let uses_rules = query.is_none() && scope.oracle.as_deref().is_none_or(is_native);
        let mut checked = match query {
            Some(query) => check_query(&workers, query, &target, regions)?,
            None => self.watch(regions.select(&target)?, &workers, &mut findings)?,
        };
        if uses_rules {
            checked.note_rules(&target, workers.setup.rules()?, &scope.cwe);
        }
        for path in checked.skipped.iter().filter(|_| self.verbose) {
            tell(&format!("skipped {}", path.escape_debug()));
        }
        findings.hide_secrets(&checked.judgement.findings);
        findings.hide_secrets(checked.accepted.iter().map(|it| &it.finding));
        if !self.all {
            checked.judgement.keep_counted();
        }
        print(&match self.format {
            Format::Text => {
                findings.new_among(&checked.judgement.findings, &checked.snapshot)?
                    + &findings.accepted(&checked, self.all)?
                    + &report::terminal::summary(&checked)
            }
            Format::Json => report::json::check(&checked)?,
            Format::Sarif => report::sarif::check(&checked, workers.setup.rules()?, self.all)?,
        })?;
        Ok(ExitCode::from(match checked.judgement.verdict {
            Verdict::Safe => 0,
            Verdict::Vulnerable => 1,
            Verdict::Error => FAILURE,
            Verdict::Invalid | Verdict::Unknown => 3,
        }))
    }

    /// Checks with a progress bar. As text, each file's findings are printed when it is done.
    fn watch(
        &self,
        mut selection: Selection,
        workers: &Workers,
        findings: &mut Findings,
    ) -> Result<Checked> {
        let pending = selection.heed_accepted()?;
        if pending > 0 {
            let findings = report::counted(pending, "finding");
            warn(&format!(
                "a change cannot accept its own findings: it adds {findings} to {ACCEPTED_FILE}, which will count as accepted once the change is part of the base"
            ));
        }
        let snapshot = selection.change.snapshot.clone();
        let progress = Progress::of_files(selection.change.region.files().count());
        selection.check(workers, &self.scope.cwe, |found| {
            progress.advance();
            if !matches!(self.format, Format::Text) {
                return Ok(());
            }
            findings.hide_secrets(found.all);
            let wanted = found.ready.into_iter().filter(|it| self.all || it.counts());
            match &*findings.new_among(wanted, &snapshot)? {
                "" => Ok(()),
                text => progress.aside(|| print(text)),
            }
        })
    }
}

impl Scope {
    pub fn open(&self) -> Result<(Regions, Target)> {
        let here = [PathBuf::from(".")];
        let paths = if self.paths.is_empty() {
            &here
        } else {
            &self.paths[..]
        };
        let regions = self.place.regions(&paths[0])?;
        if !paths.iter().any(|it| it == Path::new(STANDARD_INPUT)) {
            let target = Target::open(paths, self.root.as_deref(), self.language, self.staged)?;
            return Ok(match regions {
                Regions::Everything if self.staged => (Regions::staged(&target), target),
                given => (given, target),
            });
        }
        ensure!(
            paths.len() == 1,
            "standard input cannot be one of several paths"
        );
        ensure!(self.root.is_none(), "--root needs a file or a folder");
        ensure!(!self.staged, "--staged needs a file or a folder");
        let name = self.place.region.first().map(|region| region.file.as_str());
        let text = read(&paths[0], MAX_CODE)?;
        Ok((regions, Target::text(text, name, self.language)?))
    }

    pub fn workers(&self, target: &Target, query: Option<&Query>) -> Result<Workers> {
        let threats = &match query {
            Some(query) => self.threats.over(&query.threats),
            None => self.threats.chosen(),
        };
        let own = query.map(|it| {
            if it.oracle.is_empty() {
                Calibrated::NAME
            } else {
                &it.oracle
            }
        });
        let name = self.oracle.as_deref().or(own).unwrap_or(Native::NAME);
        ensure!(
            own.is_none_or(|it| name.split(':').next() == Some(it)),
            "the query is not one for `{name}`"
        );
        let mut setup = self
            .tools
            .setup(&self.rules, threats, !Setup::is_built_in(name))?;
        setup.choose_static(name)?;
        self.tools.ensure_trusted(
            setup.obeys_config() && target.is_around(Path::new(config::FILE_NAME)),
        )?;
        ensure!(
            query.is_some() || name != Calibrated::NAME,
            "`calibrated` needs --query"
        );
        self.resources.workers(setup)
    }
}

impl Where {
    /// `path` is where the code comes from.
    pub fn regions(&self, path: &Path) -> Result<Regions> {
        Ok(match (&self.diff, &self.base) {
            (Some(diff), _) => {
                ensure!(
                    diff != path,
                    "the code and the diff cannot both come from one place"
                );
                Regions::Diff(read(diff, MAX_CODE)?)
            }
            (_, Some(base)) => Regions::Base(base.clone()),
            _ if self.region.is_empty() => Regions::Everything,
            _ => Regions::Lines(self.region.clone()),
        })
    }
}
