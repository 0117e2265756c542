//! `secoracle import`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use super::suite_folder::SuiteFolder;
use super::{print, read, tell, warn, write};
use crate::report::counted;
use crate::source::MAX_TEXT;
use crate::suite::import::verdicts::{Mapping, assignment, further, translation};
use crate::suite::import::{Clones, Imported, Notes, ase, ids, secrepobench};
use crate::suite::{Suite, table_text};

const RECORD: &str = "import.json";

/// Turn a benchmark into a suite, or any table into a verdict table
#[derive(Args)]
pub(super) struct Import {
    #[command(subcommand)]
    source: Source,
    /// Fail and write nothing if there is any warning
    #[arg(long, global = true)]
    strict: bool,
}

#[derive(Subcommand)]
enum Source {
    /// The tasks, completions and results in a checkout of SecRepoBench
    Secrepobench {
        checkout: PathBuf,
        #[command(flatten)]
        target: Target,
    },
    /// The tasks in a data set of A.S.E, version 1 or 2
    Ase {
        #[arg(value_name = "DATASET.json")]
        dataset: PathBuf,
        /// Its output trees and result files
        #[arg(long, value_name = "DIR")]
        generated: Option<PathBuf>,
        #[command(flatten)]
        target: Target,
    },
    /// Verdicts in CSV, JSON or JSON Lines
    Verdicts {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Take a field from a column of another name, as in task=id or verdict=result.status
        #[arg(long = "column", value_name = "FIELD=NAME", value_parser = assignment)]
        columns: Vec<(String, String)>,
        /// Give a field one value in every row, as in oracle=codeql
        #[arg(long = "set", value_name = "FIELD=VALUE", value_parser = assignment)]
        constants: Vec<(String, String)>,
        /// Translate a verdict, as in crash=vulnerable, or another field's value, as in tests:ok=pass; * is any other
        #[arg(long = "map", value_name = "[FIELD:]FROM=TO", value_parser = translation)]
        translations: Vec<[String; 3]>,
        /// Carry further columns over, for `compare --by`
        #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = further)]
        keep: Vec<String>,
        /// Report the rows and the candidates of this suite that do not match
        #[arg(long, value_name = "DIR")]
        suite: Option<PathBuf>,
        /// Where the table is written [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

#[derive(Args)]
struct Target {
    /// The folder for the suite
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A folder of clones, or a path with {owner} and {name} in it [default: repos, in the suite]
    #[arg(long, value_name = "DIR")]
    repos: Option<PathBuf>,
    /// Fetch the missing clones with git
    #[arg(long)]
    clone: bool,
    /// Take only the tasks whose ids start the lines of this file
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
}

fn report_notes(notes: &Notes, is_strict: bool) -> Result<()> {
    notes.summaries().for_each(|it| warn(&it));
    ensure!(
        !is_strict || notes.is_empty(),
        "nothing is written, because of --strict"
    );
    Ok(())
}

impl Target {
    fn fill(
        &self,
        is_strict: bool,
        import: impl FnOnce(Option<&BTreeSet<String>>, &mut Clones) -> Result<Imported>,
    ) -> Result<()> {
        let out = &self.out;
        let folder = SuiteFolder::open(out, RECORD)?;
        let announce = |address: &str| tell(&format!("cloning {address}"));
        let mut clones = Clones::new(
            &self.repos.clone().unwrap_or_else(|| out.join("repos")),
            self.clone.then_some(&announce),
        )?;
        let list = self.ids.as_ref().map(|it| read(it, MAX_TEXT));
        let Imported { suite, notes } =
            import(list.transpose()?.as_deref().map(ids).as_ref(), &mut clones)?;
        report_notes(&notes, is_strict)?;
        ensure!(!suite.tasks.is_empty(), "no task could be imported");
        folder.fill(suite, json!({"warnings": notes}))
    }
}

impl Import {
    pub fn execute(self) -> Result<ExitCode> {
        match self.source {
            Source::Secrepobench { checkout, target } => target
                .fill(self.strict, |only, clones| {
                    secrepobench::import(&checkout, only, clones)
                })?,
            Source::Ase {
                dataset,
                generated,
                target,
            } => target.fill(self.strict, |only, clones| {
                ase::import(&dataset, generated.as_deref(), only, clones)
            })?,
            Source::Verdicts {
                files,
                columns,
                constants,
                translations,
                keep,
                suite,
                out,
            } => {
                let place = out.as_ref().and_then(|it| it.canonicalize().ok());
                ensure!(
                    place.is_none() || files.iter().all(|it| it.canonicalize().ok() != place),
                    "--out names a file that is imported"
                );
                let (suite, mut notes) = (
                    suite.as_deref().map(Suite::load).transpose()?,
                    Notes::default(),
                );
                let mapping = Mapping {
                    columns,
                    constants,
                    translations,
                    keep,
                };
                let rows = mapping.import(&files, suite.as_ref(), &mut notes)?;
                report_notes(&notes, self.strict)?;
                let count = counted(rows.len(), "row");
                let table = table_text(&Vec::from_iter(mapping.keep.iter().map(|it| &**it)), rows)?;
                out.map_or_else(|| print(&table), |it| write(&it, &table))?;
                tell(&format!("imported {count}"));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
