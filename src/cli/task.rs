//! `secoracle task`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::calibrate::Storing;
use super::suite_folder::SuiteFolder;
use super::{Resources, RuleFolders, Tools, print, read, tell};
use crate::builder::task::{Order, make, read_list};
use crate::engine::threads::guarded;
use crate::oracle::Calibrated;
use crate::report::{calibration, counted, one_line};
use crate::source::MAX_TEXT;
use crate::suite::TableFile;
use crate::suite::{Draft, Suite, parse_cwe};

/// Make tasks from fixing commits, and calibrate them
#[derive(Args)]
#[command(
    after_help = "Exits with 0 if any commit qualifies, 1 if none does, and 2 for a wrong call or a failure."
)]
pub(super) struct Task {
    /// A git repository, or the folder that the column `repo` of --commits starts from
    repo: PathBuf,
    /// The fixing commits
    #[arg(value_name = "COMMIT", required_unless_present = "list")]
    commits: Vec<String>,
    /// More of them: one a line, or a table with commit and perhaps id, repo, cwe and crash_type
    #[arg(long = "commits", value_name = "FILE")]
    list: Option<PathBuf>,
    /// The folder for the suite
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The CWEs at stake [default: by the crash type, or by the commit's message]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_cwe)]
    cwe: Vec<u32>,
    /// What a sanitizer or OSS-Fuzz called the crash, such as Heap-buffer-overflow
    #[arg(long, value_name = "TYPE")]
    crash_type: Option<String>,
    #[command(flatten)]
    storing: Storing,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    resources: Resources,
}

impl Task {
    pub fn execute(self) -> Result<ExitCode> {
        ensure!(self.repo.is_dir(), "{} is no folder", self.repo.display());
        let mut setup = Tools::default().setup(&self.rules, &[], false)?;
        setup.choose_static(Calibrated::NAME)?;
        let (rules, folder) = (setup.rules()?, SuiteFolder::open(&self.out, "task.json")?);
        let defaults = Order {
            repo: self.repo,
            cwes: self.cwe,
            crash_type: self.crash_type,
            ..Order::default()
        };
        let mut orders: Vec<Order> = self
            .commits
            .into_iter()
            .map(|commit| Order {
                commit,
                ..defaults.clone()
            })
            .collect();
        if let Some(list) = &self.list {
            orders.extend(read_list(
                &TableFile::read(list, |it| read(it, MAX_TEXT))?,
                &defaults,
            )?);
        }
        let (mut suite, mut record) = (Draft::default(), Vec::new());
        for order in &orders {
            let made = guarded(|| make(order, rules, &mut suite)).flatten();
            let (name, qualifies) = (order.id.as_ref().unwrap_or(&order.commit), made.is_ok());
            let reason = made.unwrap_or_else(|cause| format!("{cause:#}"));
            print(
                &(one_line(&format!(
                    "{name}: {}{reason}",
                    if qualifies { "" } else { "does not qualify: " }
                )) + "\n"),
            )?;
            record.push(json!({"commit": order.commit, "id": order.id, "qualifies": qualifies, "reason": reason}));
        }
        tell(&format!(
            "{} of {} qualified",
            suite.tasks.len(),
            counted(orders.len(), "commit")
        ));
        if suite.tasks.is_empty() {
            return Ok(ExitCode::FAILURE);
        }
        folder.fill(suite, json!({"commits": record}))?;
        let lines = self.storing.calibrate(
            &self.resources.workers(setup)?,
            &Suite::load_tasks(&self.out)?,
            &self.out.join("queries"),
        )?;
        print(&calibration::text(&lines))?;
        Ok(ExitCode::SUCCESS)
    }
}
