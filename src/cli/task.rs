//! `secoracle task`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use super::calibrate::Storing;
use super::suite_folder::SuiteFolder;
use super::{Resources, RuleFolders, Tools, print, read, tell};
use crate::builder::task::{Order, Proposal, proposals, read_list};
use crate::engine::threads::guarded;
use crate::oracle::Calibrated;
use crate::report::{calibration, counted, one_line};
use crate::run::workers::Workers;
use crate::run::{Setup, building};
use crate::source::MAX_TEXT;
use crate::suite::TableFile;
use crate::suite::poc::{Commands, Recipe};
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
    /// More of them: one a line, or a table with commit and perhaps id, repo, cwe, crash_type, file, function and poc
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
    /// Also take merges and larger fixes: mask the change in which calibration finds the flaw, and give both references the others
    #[arg(long)]
    pick: bool,
    /// Like --pick, among the changes to this file
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// Like --pick, among the changes to the functions of this name
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    #[command(flatten)]
    harness: Harness,
    #[command(flatten)]
    tools: Tools,
    #[command(flatten)]
    storing: Storing,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    resources: Resources,
}

/// The tasks' field `poc`.
#[derive(Args)]
struct Harness {
    /// The image that the commands run in
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// Builds the project
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// The exploit, which fails if it works
    #[arg(long, value_name = "COMMAND")]
    poc: Option<String>,
    /// Runs the project's tests
    #[arg(long, value_name = "COMMAND")]
    tests: Option<String>,
    /// Keep the tests that reach the function and pass on the fixed version. They print TAP, or are run by `ctest --verbose`
    #[arg(long, requires = "tests")]
    find_tests: bool,
    /// Read the tests' results from these files of JUnit XML instead, as in 'reports/*.xml'
    #[arg(long, value_name = "FILES", requires = "find_tests")]
    junit: Option<String>,
}

impl Harness {
    /// Gives a task its `poc`, if there is anything to run, and says what tests it has.
    fn equip(&self, setup: &Setup, order: &Order, proposal: &mut Proposal) -> Result<String> {
        let mut recipe = json!({"image": self.image, "build": self.build, "poc": order.poc, "tests": self.tests});
        recipe
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|_, value| !value.is_null()));
        let mut said = String::new();
        if self.find_tests {
            recipe["tests"] = json!({"command": self.tests});
            self.junit
                .iter()
                .for_each(|it| recipe["tests"]["report"] = json!(it));
            said = building::find_tests(&setup.poc("poc"), proposal, &mut recipe)?;
        }
        if order.poc.is_some() || self.tests.is_some() {
            proposal.task["poc"] = recipe;
        }
        Ok(said)
    }

    /// Adds the task, and says what it masks. The error says why the commit does not qualify.
    fn make(&self, workers: &Workers, order: &Order, suite: &mut Draft) -> Result<String> {
        let proposals = proposals(order, workers.setup.rules()?)?;
        let (id, count) = (proposals[0].task["id"].clone(), proposals.len());
        ensure!(
            suite.tasks.iter().all(|it| it["id"] != id),
            "there is already a task `{}`",
            id.as_str().unwrap_or_default()
        );
        let mut proposal = building::choose(workers, proposals)?;
        let tests = self.equip(&workers.setup, order, &mut proposal)?;
        proposal.add_to(suite);
        let among = if count > 1 {
            format!(", of {count} changes")
        } else {
            String::new()
        };
        Ok(format!(
            "masks {}{among}{tests}{}",
            proposal.place, proposal.note
        ))
    }
}

impl Task {
    pub fn execute(self) -> Result<ExitCode> {
        ensure!(self.repo.is_dir(), "{} is no folder", self.repo.display());
        let mut setup = self
            .tools
            .setup(&self.rules, &[], self.harness.find_tests)?;
        setup.choose_static(Calibrated::NAME)?;
        if self.harness.find_tests {
            let recipe = Recipe::Commands(Commands {
                image: self.harness.image.clone(),
                ..Commands::default()
            });
            let found = setup.poc("poc").ensure_place(&recipe);
            found.context("--find-tests needs an --image that can be run, or --allow-local")?;
        }
        let (workers, folder) = (
            self.resources.workers(setup)?,
            SuiteFolder::open(&self.out, "task.json")?,
        );
        let defaults = Order {
            repo: self.repo,
            cwes: self.cwe,
            crash_type: self.crash_type,
            file: self.file,
            function: self.function,
            picks: self.pick,
            poc: self.harness.poc.clone(),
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
            let made = guarded(|| self.harness.make(&workers, order, &mut suite)).flatten();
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
            &workers,
            &Suite::load_tasks(&self.out)?,
            &self.out.join("queries"),
        )?;
        print(&calibration::text(&lines))?;
        Ok(ExitCode::SUCCESS)
    }
}
