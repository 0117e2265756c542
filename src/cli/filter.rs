//! `secoracle filter`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};

use super::{print, read, tell, warn};
use crate::report::counted;
use crate::run::check::RegionSpec;
use crate::run::filter::filter;
use crate::sarif;
use crate::source::{MAX_CODE, MAX_TEXT, Patch, Region, tree_path};

/// Keep the results of any analyser's SARIF that cross a region
#[derive(Args)]
#[command(
    group = ArgGroup::new("regions").required(true),
    after_help = "Exits with 1 if any result remains, 0 if none does, and 2 for a wrong call or a failure."
)]
pub(super) struct Filter {
    /// A SARIF file, or - for standard input
    file: PathBuf,
    /// Keep the results with a step on these lines
    #[arg(
        long,
        value_name = "FILE:FIRST-LAST",
        group = "regions",
        allow_hyphen_values = true
    )]
    region: Vec<RegionSpec>,
    /// Take the regions from the new side of a unified diff (- for standard input)
    #[arg(long, value_name = "FILE", group = "regions")]
    diff: Option<PathBuf>,
}

impl Filter {
    pub fn execute(self) -> Result<ExitCode> {
        let region = self.region()?;
        let mut log = sarif::parse(&read(&self.file, MAX_TEXT)?)
            .with_context(|| format!("{} is no usable SARIF", self.file.display()))?;
        let tally = filter(&mut log, &region);
        print(&(serde_json::to_string_pretty(&log)? + "\n"))?;
        tally
            .troubles
            .iter()
            .for_each(|it| warn(&format!("the analyser reported an error: {it}")));
        if tally.results > 0 && !tally.knows_region && region.files().next().is_some() {
            warn(
                "the document never names a file of the region; is its path as the analyser saw it?",
            );
        }
        tell(&format!(
            "kept {} of {}; {} came without a path",
            tally.kept,
            counted(tally.results, "result"),
            tally.pathless
        ));
        Ok(ExitCode::from(u8::from(tally.kept > 0)))
    }

    fn region(&self) -> Result<Region> {
        if let Some(diff) = &self.diff {
            ensure!(
                *diff != self.file,
                "the results and the diff cannot both come from one place"
            );
            return Patch::parse(&read(diff, MAX_CODE)?)
                .and_then(|it| it.new_lines())
                .with_context(|| diff.display().to_string());
        }
        let mut region = Region::default();
        for spec in &self.region {
            let file = tree_path(spec.file.trim_start_matches('/'))
                .with_context(|| format!("`{}` is no path within a project", spec.file))?;
            region.add(&file, [spec.lines]);
        }
        Ok(region)
    }
}
