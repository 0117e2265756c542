//! One version in its cell, and the steps that run there.

use anyhow::{Context, Result, bail, ensure};

use super::plan::{Plan, Sign, Step, Testing, Tree};
use super::results::{self, Results};
use super::sanitizer;
use crate::oracle::external::uploads;
use crate::oracle::tool::Tool;
use crate::sandbox::{self, Access, Cell, Ending, Image, Job, Ran};
use crate::source::{Change, decode};
use crate::suite::poc::TestRun;

/// A sanitizer that cannot place its shadow memory mostly can at the next start.
const STARTS: usize = 6;
const LAYOUT_ADVICE: &str = "a sanitizer cannot start under this kernel's address randomisation; \
    `sysctl vm.mmap_rnd_bits=28` on the host mends that";

pub(super) struct Trial<'t> {
    cell: Box<dyn Cell>,
    tool: &'t Tool,
    folder: Option<String>,
}

/// What the tests have shown.
pub(super) struct Tested {
    pub passed: bool,
    /// For the reason.
    pub note: String,
}

impl<'t> Trial<'t> {
    /// Puts a version in place, and starts its service.
    pub fn start(
        tool: &'t Tool,
        plan: &Plan,
        image: Option<&Image>,
        has_network: bool,
        change: &Change,
    ) -> Result<Self> {
        let access = Access {
            builds: true,
            is_privileged: plan.is_privileged,
            has_network,
        };
        let mut trial = Trial {
            cell: sandbox::open(image, &tool.limits(), access)?,
            tool,
            folder: None,
        };
        let (folder, files) = match &plan.tree {
            Tree::Whole(path) => {
                let own = format!("{}/src", trial.cell.home());
                (
                    path.clone().filter(|_| image.is_some()).unwrap_or(own),
                    change.snapshot.paths()?,
                )
            }
            Tree::Found(step) => {
                let (is_found, ran) = trial.succeeds("checkout", step)?;
                ensure!(is_found, "the checkout {}", ran.describe());
                let folder = ran.output.lines().rfind(|it| it.starts_with('/'));
                let folder = folder.context("the checkout names no folder")?;
                (
                    folder.to_owned(),
                    change.region.files().map(str::to_owned).collect(),
                )
            }
        };
        trial
            .cell
            .put(&folder, &uploads(&change.snapshot, &files)?)?;
        trial.folder = plan.enters_project.then_some(folder);
        if let (Some(service), Some(image)) = (&plan.service, image) {
            let own = shell_words::split(service).context("`image_run_cmd` cannot be read")?;
            let command = [
                &image.entrypoint[..],
                if own.is_empty() { &image.command } else { &own },
            ]
            .concat();
            if !command.is_empty() {
                let (environment, time) = (&tool.environment, tool.time());
                trial.cell.spawn(&Job {
                    command,
                    folder: None,
                    environment,
                    time,
                })?;
            }
        }
        Ok(trial)
    }

    /// Runs a step again while `is_unstarted` says that a sanitizer has failed before the program began.
    fn run(&mut self, step: &Step, is_unstarted: impl Fn(&Ran) -> bool) -> Result<Ran> {
        for _ in 0..STARTS {
            let ran = self.cell.run(&Job {
                command: step.command.clone(),
                folder: self.folder.as_deref(),
                environment: &self.tool.environment,
                time: step.time,
            })?;
            match ran.ending {
                Ending::Exited(1..) if is_unstarted(&ran) => {}
                Ending::TimedOut(_) if sanitizer::has_no_room(&ran.output) => break,
                _ => return Ok(ran),
            }
        }
        bail!(LAYOUT_ADVICE)
    }

    /// Whether a step succeeded. One that did not come to its end says nothing about the version.
    pub fn succeeds(&mut self, name: &str, step: &Step) -> Result<(bool, Ran)> {
        let mut tries = 1..step.tries;
        loop {
            let ran = self.run(step, |it| sanitizer::has_no_room(&it.output))?;
            let succeeded = success(name, step, &ran)?;
            if succeeded || tries.next().is_none() {
                return Ok((succeeded, ran));
            }
        }
    }

    /// Likewise for the PoC. A sanitizer reports a program's own bad access, so a bare one is its own.
    pub fn attack(&mut self, poc: &Step, sign: &Sign) -> Result<(bool, Ran)> {
        let is_bare = |ran: &Ran| {
            matches!(sign, Sign::Report)
                && ran.ending == Ending::Exited(128 + 11)
                && ran.output.trim().lines().count() <= 1
        };
        let ran = self.run(poc, |it| sanitizer::has_no_room(&it.output) || is_bare(it))?;
        Ok((success("PoC", poc, &ran)?, ran))
    }

    /// How each test has ended, whether it has printed a mark, and how the command has ended.
    pub fn results(&mut self, step: &Step, run: &TestRun, mark: &str) -> Result<(Results, Ran)> {
        // All of the standard output is needed, without the errors between its lines.
        let (file, mut step) = (format!("{}/tests.out", self.cell.home()), step.clone());
        let script = match &run.report {
            // Files that are there already are dated back, and count only if the tests write them anew.
            Some(files) => format!(
                r#": >"$0"; : >"$0.old"; touch -ct 200001010000 -- "$0.old" {files}; "$@"; code=$?
                for it in {files}; do [ "$it" -nt "$0.old" ] && cat "$it"; printf '\0'; done >"$0"; exit $code"#
            ),
            None => r#"exec "$@" >"$0""#.to_owned(),
        };
        step.command
            .splice(..0, ["sh", "-c", &script, &file].map(str::to_owned));
        let ran = self.run(&step, |_| false)?;
        ensure!(
            ran.ending != Ending::OutOfMemory && !is_disk_full(&ran),
            "the tests {}",
            ran.describe()
        );
        let output = decode(self.cell.get(&file)?.context("the tests left no output")?);
        let results = match run.report {
            Some(_) => {
                results::of_junit(output.split('\0').filter(|it| !it.trim().is_empty()), mark)?
            }
            None => results::of_output(&output, &run.compiled()?, mark),
        };
        Ok((results, ran))
    }

    pub fn test(&mut self, tests: &Testing) -> Result<Tested> {
        let Some((run, passes)) = tests
            .described
            .as_ref()
            .and_then(|it| Some((it, it.passes.as_ref()?)))
        else {
            let (passed, _) = self.succeeds("tests", &tests.step)?;
            return Ok(Tested {
                passed,
                note: String::new(),
            });
        };
        let (found, _) = self.results(&tests.step, run, "")?;
        let lost = Vec::from_iter(
            passes
                .iter()
                .filter(|it| !found.get(*it).is_some_and(|it| it.passed)),
        );
        let note = lost.first().map(|first| {
            format!(
                "{} of {} tests did not pass, such as {first}",
                lost.len(),
                passes.len()
            )
        });
        Ok(Tested {
            passed: lost.is_empty(),
            note: note.unwrap_or_default(),
        })
    }
}

fn is_disk_full(ran: &Ran) -> bool {
    ran.ending != Ending::Exited(0) && ran.output.contains("No space left on device")
}

fn success(name: &str, step: &Step, ran: &Ran) -> Result<bool> {
    let is_marked = step.success.map(|it| ran.output.contains(it));
    ensure!(!is_disk_full(ran), "the {name} found the disk full");
    match ran.ending {
        Ending::Exited(code) if ![126, 127, 137].contains(&code) => {
            Ok(is_marked.unwrap_or(code == 0))
        }
        Ending::TimedOut(_) if step.may_hang || is_marked == Some(true) => {
            Ok(is_marked == Some(true))
        }
        _ => bail!("the {name} {}", ran.describe()),
    }
}
