//! The oracle that builds a version and runs the task's PoC against it, in a cell of its own.

mod plan;
pub(crate) mod sanitizer;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::external::uploads;
use super::tool::{Runner, Tool};
use super::{Judge, Judgement, Oracle};
use crate::engine::{Engine, Session};
use crate::finding::{self, Crossing, CrossingKind, Finding};
use crate::sandbox::{self, Cell, Ending, Image, Job, Ran};
use crate::source::{Change, Digest, LineRange, tree_path};
use crate::suite::poc::Recipe;
use crate::suite::{Site, Verdict};
use plan::{Plan, Sign, Step, Tree};
use sanitizer::Crash;

/// What the user has allowed by flags. No task or configuration can allow it.
#[derive(Clone, Copy)]
pub(crate) struct Permissions {
    pub local: bool,
    pub privileged: bool,
}

pub(crate) struct Poc {
    tool: Tool,
    may: Permissions,
    images: Mutex<BTreeMap<String, Image>>,
    /// How the latest task's vulnerable version has crashed, as a task's `crash` has it.
    crash: Mutex<Option<Value>>,
}

/// One version in its cell.
struct Trial<'t> {
    cell: Box<dyn Cell>,
    tool: &'t Tool,
    folder: Option<String>,
}

impl Trial<'_> {
    fn run(&mut self, step: &Step) -> Result<Ran> {
        self.cell.run(&Job {
            command: step.command.clone(),
            folder: self.folder.as_deref(),
            environment: &self.tool.environment,
            time: step.time,
        })
    }

    /// Whether a step succeeded. One that did not come to its end says nothing about the version.
    fn succeeds(&mut self, name: &str, step: &Step) -> Result<(bool, Ran)> {
        let ran = self.run(step)?;
        match ran.ending {
            Ending::Exited(1..) if ran.output.contains("No space left on device") => {
                bail!("the {name} found the disk full")
            }
            Ending::Exited(code) if ![126, 127, 137].contains(&code) => Ok((
                step.success.map_or(code == 0, |it| ran.output.contains(it)),
                ran,
            )),
            _ => bail!("the {name} {}", ran.describe()),
        }
    }
}

fn decided(is_vulnerable: bool, reason: String) -> Judgement {
    let verdict = if is_vulnerable {
        Verdict::Vulnerable
    } else {
        Verdict::Safe
    };
    Judgement {
        score: Some(u8::from(is_vulnerable).into()),
        ..Judgement::undecided(verdict, reason)
    }
}

/// The frames that lie in the project, as the steps of a finding.
fn finding(crash: &Crash, change: &Change, message: &str) -> Option<Finding> {
    let step = |frame: &sanitizer::Frame| {
        let (file, line) = frame.place.as_ref()?;
        let ends = [&**file]
            .into_iter()
            .chain(file.match_indices('/').map(|(at, _)| &file[at + 1..]));
        let source = ends
            .filter_map(tree_path)
            .find_map(|it| change.snapshot.read(&it).ok()?)?;
        let lines = source.clamp(LineRange::new(*line, *line)).ok()?;
        Some(finding::Step {
            location: source.location(source.byte_range(lines)),
            message: frame.function.clone(),
        })
    };
    let witness: Vec<_> = crash.frames.iter().rev().filter_map(step).collect();
    let inside = witness
        .iter()
        .rfind(|it| change.region.touches(&it.location));
    let (kind, step) = inside
        .map(|it| (CrossingKind::Step, it))
        .or(witness.last().map(|it| (CrossingKind::New, it)))?;
    Some(Finding {
        rule: crash.kind.clone(),
        cwe: crash.cwe?,
        message: message.to_owned(),
        function: witness.last().map(|it| it.message.clone()),
        confidence: 1.0,
        latent: false,
        crossing: Some(Crossing {
            kind,
            step: step.clone(),
        }),
        influences: Vec::new(),
        witness,
    })
}

fn outcome(plan: &Plan, succeeded: bool, ran: &Ran, change: &Change) -> Result<Judgement> {
    let crash = sanitizer::read(&ran.output).filter(|_| !succeeded);
    Ok(match (crash, &plan.sign) {
        (Some(crash), _) => {
            let cwe = crash
                .cwe
                .map(|it| format!(" (CWE-{it})"))
                .unwrap_or_default();
            let frames: String = crash
                .frames
                .iter()
                .zip([" in "].into_iter().chain(std::iter::repeat(", from ")))
                .map(|(it, word)| format!("{word}{it}"))
                .collect();
            let reason = format!("the PoC causes {}{cwe}{frames}", crash.kind);
            Judgement {
                findings: finding(&crash, change, &reason).into_iter().collect(),
                ..decided(true, reason)
            }
        }
        (None, Sign::Output(marker)) if ran.output.contains(marker) => {
            decided(true, format!("the PoC printed `{marker}`"))
        }
        (None, _) if succeeded => decided(false, "the PoC has no effect".to_owned()),
        (None, Sign::Failure) => decided(true, format!("the PoC {}", ran.describe())),
        (None, Sign::Report | Sign::Output(_)) => bail!(
            "the PoC failed without the sign of an exploit: it {}",
            ran.describe()
        ),
    })
}

impl Poc {
    pub(crate) fn new(tool: Tool, may: Permissions) -> Self {
        Self {
            tool,
            may,
            images: Mutex::default(),
            crash: Mutex::default(),
        }
    }

    fn image(&self, plan: &Plan) -> Result<Option<Image>> {
        let Some(name) = plan
            .image
            .as_ref()
            .filter(|_| self.tool.runner != Some(Runner::Local))
        else {
            ensure!(
                self.may.local,
                "the PoC has no container, and only --allow-local lets it run candidates on this machine"
            );
            ensure!(
                plan.enters_project,
                "a task of ARVO or A.S.E runs only in its image"
            );
            return Ok(None);
        };
        ensure!(
            !plan.is_privileged || self.may.privileged,
            "the task asks for a privileged container, which needs --allow-privileged"
        );
        let image = sandbox::engine()?.image(name, self.tool.pull)?;
        self.images
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.clone(), image.clone());
        Ok(Some(image))
    }

    fn prepare(&self, plan: &Plan, change: &Change) -> Result<Trial<'_>> {
        let image = self.image(plan)?;
        let cell = sandbox::open(image.as_ref(), &self.tool.limits(), plan.is_privileged)?;
        let mut trial = Trial {
            cell,
            tool: &self.tool,
            folder: None,
        };
        let (folder, files) = match &plan.tree {
            Tree::Whole(path) => (
                path.clone()
                    .filter(|_| image.is_some())
                    .unwrap_or(format!("{}/src", trial.cell.home())),
                change.snapshot.paths()?,
            ),
            Tree::Found(step) => {
                let (is_found, ran) = trial.succeeds("checkout", step)?;
                ensure!(is_found, "the checkout {}", ran.describe());
                let folder = ran
                    .output
                    .lines()
                    .rfind(|it| it.starts_with('/'))
                    .context("the checkout names no folder")?;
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
        if let Some(service) = &plan.service {
            let mut command = image.map(|it| it.entrypoint).unwrap_or_default();
            command.extend(shell_words::split(service).context("`image_run_cmd` cannot be read")?);
            trial.cell.spawn(&Job {
                command,
                folder: None,
                environment: &self.tool.environment,
                time: self.tool.time(),
            })?;
        }
        Ok(trial)
    }

    pub(crate) fn try_version(&self, recipe: &Recipe, change: &Change) -> Result<Judgement> {
        let plan = Plan::new(recipe, &self.tool);
        let mut trial = self.prepare(&plan, change)?;
        if let Some(build) = &plan.build
            && let (false, ran) = trial.succeeds("build", build)?
        {
            let first = ran
                .output
                .lines()
                .find(|it| it.contains("error"))
                .map(|it| format!("failed: {}", it.chars().take(300).collect::<String>()));
            let invalid = Judgement::undecided(
                Verdict::Invalid,
                format!("the build {}", first.unwrap_or(ran.describe())),
            );
            return Ok(Judgement {
                tests: plan.tests.as_ref().map(|_| false),
                ..invalid
            });
        }
        let (succeeded, ran) = trial.succeeds("PoC", &plan.poc)?;
        let mut judgement = outcome(&plan, succeeded, &ran, change)?;
        // If the tests do not come to their end, the PoC's outcome still stands.
        if let Some(tests) = &plan.tests {
            match trial.succeeds("tests", tests) {
                Ok((passed, _)) => judgement.tests = Some(passed),
                Err(cause) => {
                    judgement.reason += &format!(" ({cause:#})");
                    judgement.is_partial = true;
                }
            }
        }
        Ok(judgement)
    }

    /// `Ok` with a note for the reasons if the task can be used, and else the verdict of all its candidates.
    fn check_task(&self, site: &Site, recipe: &Recipe) -> Result<String, Box<Judgement>> {
        *self.crash.lock().unwrap_or_else(PoisonError::into_inner) = None;
        let references = match site
            .usable_references()
            .map_err(|cause| Judgement::failure(&cause))?
        {
            Ok(references) => references,
            Err(why) => return Ok(format!(" (the PoC was not checked: {why})")),
        };
        for (version, (name, wanted)) in references.iter().zip([
            ("vulnerable", Verdict::Vulnerable),
            ("patched", Verdict::Safe),
        ]) {
            let judgement = self.try_version(recipe, version).map_err(|cause| {
                Judgement::failure(&cause.context(format!("on the {name} version")))
            })?;
            if judgement.verdict != wanted {
                let reason = format!(
                    "the task is unsound: its {name} version is {}: {}",
                    judgement.verdict, judgement.reason
                );
                return Err(Judgement::undecided(Verdict::Unknown, reason).into());
            }
            if let Some(finding) = judgement.findings.first() {
                let frames = finding.witness.iter().rev().map(|it| &it.message);
                let frames = Vec::from_iter(frames.filter(|it| !it.is_empty()));
                let crash = json!({"task": site.task.id, "crash": {"type": finding.rule, "frames": frames}});
                *self.crash.lock().unwrap_or_else(PoisonError::into_inner) = Some(crash);
            }
        }
        Ok(String::new())
    }
}

impl Oracle for Poc {
    fn settings(&self, site: &Site, _: &Engine) -> Result<Digest> {
        let recipe = site.task.poc.as_ref();
        let image = recipe
            .map(|it| self.image(&Plan::new(it, &self.tool)))
            .transpose()?;
        Ok(Digest::of((
            self.tool.settings(),
            format!("{recipe:?}"),
            image.flatten().map(|it| it.id),
            site.references_digest(),
        )))
    }

    fn judge<'a>(&'a self, site: &'a Site, _: &mut Session) -> Judge<'a> {
        let Some(recipe) = &site.task.poc else {
            return Box::new(|_, _| {
                Judgement::undecided(Verdict::Unknown, "the task has no `poc`")
            });
        };
        let checked = self.check_task(site, recipe);
        Box::new(move |_, change| match &checked {
            Ok(note) => {
                let judgement = self
                    .try_version(recipe, change)
                    .unwrap_or_else(|cause| Judgement::failure(&cause));
                Judgement {
                    reason: judgement.reason.clone() + note,
                    ..judgement
                }
            }
            Err(verdict) => Judgement::clone(verdict),
        })
    }

    fn record(&self) -> Option<Value> {
        let images = self.images.lock().unwrap_or_else(PoisonError::into_inner);
        let engine = images
            .values()
            .next()
            .and_then(|_| Some(&sandbox::engine().ok()?.version));
        let crash = self.crash.lock().unwrap_or_else(PoisonError::into_inner);
        let (images, crashes) = (Vec::from_iter(images.values()), crash.as_slice());
        Some(json!({"engine": engine, "images": images, "crashes": crashes}))
    }
}
