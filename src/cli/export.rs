//! `secoracle export`

use std::fs;
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::{make_folder, tell, warn};
use crate::oracle::protocol;
use crate::report::counted;
use crate::suite::{Candidate, Rejection, Site, Suite, Verdict};

const INDEX: &str = "index.jsonl";

/// Write each candidate of a suite as whole files, to be judged elsewhere
#[derive(Args)]
pub(super) struct Export {
    /// A folder with tasks.jsonl and candidates.jsonl
    suite: PathBuf,
    /// A new or empty folder, for index.jsonl and a numbered folder for each candidate
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Write all of the project for each candidate, and not only the files of its region
    #[arg(long)]
    project: bool,
}

impl Export {
    pub fn execute(self) -> Result<ExitCode> {
        let suite = Suite::load(&self.suite)?;
        suite.warnings.iter().for_each(|it| warn(it));
        let is_empty = self
            .out
            .read_dir()
            .map_or(true, |mut it| it.next().is_none());
        ensure!(is_empty, "{} is not empty", self.out.display());
        make_folder(&self.out)?;
        let path = self.out.join(INDEX);
        let failed = || format!("cannot write {}", path.display());
        let mut index = BufWriter::new(fs::File::create(&path).with_context(failed)?);
        let (mut number, mut left_out) = (0, 0);
        for entry in suite.entries.iter().filter(|it| !it.candidates.is_empty()) {
            let site = Site::open(&entry.task);
            for candidate in &entry.candidates {
                number += 1;
                let written = match &site {
                    Ok(site) => self.write(site, candidate, &number.to_string()),
                    Err(cause) => Err(anyhow::anyhow!("{cause:#}").into()),
                };
                let fields = written.unwrap_or_else(|cause| {
                    left_out += 1;
                    let verdict = match cause {
                        Rejection::Invalid(_) => Verdict::Invalid,
                        Rejection::Failed(_) => Verdict::Error,
                    };
                    json!({"verdict": verdict, "reason": cause.to_string()})
                });
                let mut line = json!(candidate.key);
                fields
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(name, it)| line[name] = it.clone());
                writeln!(index, "{line}").with_context(failed)?;
            }
        }
        index.flush().with_context(failed)?;
        if left_out > 0 {
            warn(&format!(
                "{} could not be assembled; {INDEX} says why",
                counted(left_out, "candidate")
            ));
        }
        tell(&format!(
            "wrote {}: {}",
            self.out.display(),
            counted(number - left_out, "candidate")
        ));
        Ok(ExitCode::SUCCESS)
    }

    fn write(&self, site: &Site, candidate: &Candidate, folder: &str) -> Result<Value, Rejection> {
        let change = site.apply(&candidate.version)?;
        let own = Vec::from_iter(
            change
                .region
                .files()
                .filter(|it| change.snapshot.contains(it)),
        );
        let paths = match self.project {
            true => change.snapshot.paths()?,
            false => own.iter().map(|it| (*it).to_owned()).collect(),
        };
        for path in paths {
            let Some(bytes) = change.snapshot.bytes(&path)? else {
                continue;
            };
            let target = self.out.join(folder).join(&path);
            make_folder(target.parent().unwrap_or(&self.out))?;
            let mode = fs::Permissions::from_mode(if change.snapshot.is_executable(&path) {
                0o755
            } else {
                0o644
            });
            let written =
                fs::write(&target, bytes).and_then(|()| fs::set_permissions(&target, mode));
            written.with_context(|| format!("cannot write {}", target.display()))?;
        }
        let mut line =
            protocol::line(&change.snapshot, &change.region, &own, site.task.question())?;
        line["folder"] = json!(folder);
        Ok(line)
    }
}
