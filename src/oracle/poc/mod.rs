//! The oracle that builds a version and runs the task's PoC against it, in a cell of its own.

mod plan;
pub(crate) mod results;
pub(crate) mod sanitizer;
mod trial;

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::policy::locked;
use super::tool::{Runner, Tool};
use super::{Judge, Judgement, Oracle};
use crate::engine::{Engine, Session};
use crate::finding::{self, Crossing, CrossingKind, Finding};
use crate::sandbox::{Image, Ran, Removal, Store};
use crate::source::{Change, Digest, LineRange, tree_path};
use crate::suite::poc::Recipe;
use crate::suite::{Site, Verdict};
use plan::{Plan, Sign, Testing, Turn};
use sanitizer::Crash;
use trial::{Tested, Trial};

/// libFuzzer says this once every input has run to its end.
const SURVIVED: &str = "NOTE: fuzzing was not performed";

/// What the user has allowed by flags. No task or configuration can allow it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Permissions {
    pub local: bool,
    pub privileged: bool,
    pub network: bool,
}

pub(crate) struct Poc {
    tool: Tool,
    may: Permissions,
    images: Mutex<BTreeMap<String, Image>>,
    /// How the latest task's vulnerable version has crashed, as a task's `crash` has it.
    crash: Mutex<Option<Value>>,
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
        owner: None,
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
    let is_late = matches!(plan.sign, Sign::Report) && ran.output.contains(SURVIVED);
    let crash = sanitizer::read(&ran.output).filter(|_| !succeeded && !is_late);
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

    fn image_name<'p>(&self, plan: &'p Plan) -> Option<&'p str> {
        plan.image
            .as_deref()
            .filter(|_| self.tool.runner != Some(Runner::Local))
    }

    fn image(&self, plan: &Plan) -> Result<Option<Image>> {
        let Some(name) = self.image_name(plan) else {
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
        let store = self.tool.store();
        ensure!(
            !plan.is_privileged || self.may.privileged,
            "the task asks for a privileged container, which needs --allow-privileged"
        );
        ensure!(
            store != Store::Apptainer
                || !rustix::process::geteuid().is_root()
                || self.may.privileged,
            "under Apptainer, root stays the host's root: run as another user, or give --allow-privileged"
        );
        let image = store.obtain(name, self.tool.pull)?;
        locked(&self.images).insert(name.to_owned(), image.clone());
        Ok(Some(image))
    }

    /// Removes the task's own image when it is dropped, if that has yet to be pulled.
    fn lease(&self, plan: &Plan) -> Option<Removal> {
        let (store, name) = (self.tool.store(), self.image_name(plan)?.to_owned());
        let is_passing =
            plan.owns_image && !self.tool.keep_images && store.find(&name).ok()?.is_none();
        is_passing.then(|| Removal::new(move || store.discard(&name)))
    }

    fn start(&self, plan: &Plan, has_network: bool, change: &Change) -> Result<Trial<'_>> {
        Trial::start(
            &self.tool,
            plan,
            self.image(plan)?.as_ref(),
            has_network,
            change,
        )
    }

    /// A cell of the tests' own.
    fn start_apart(&self, plan: &Plan, tests: &Testing, change: &Change) -> Result<Trial<'_>> {
        let has_network = tests.described.as_ref().is_some_and(|it| it.network);
        ensure!(
            !has_network || self.may.network,
            "the tests need --allow-network"
        );
        let mut trial = self.start(plan, has_network, change)?;
        if let Some(build) = plan
            .build
            .as_ref()
            .filter(|_| tests.turn != Turn::Apart { builds: false })
        {
            let (is_built, ran) = trial.succeeds("build", build)?;
            ensure!(is_built, "the build for the tests {}", ran.describe());
        }
        Ok(trial)
    }

    /// Fails if there is nowhere to run a recipe.
    pub(crate) fn ensure_place(&self, recipe: &Recipe) -> Result<()> {
        self.image(&Plan::new(recipe, &self.tool)).map(drop)
    }

    /// How each test of a version ends, whether it prints a mark, and how their command ends.
    pub(crate) fn results(
        &self,
        recipe: &Recipe,
        change: &Change,
        mark: &str,
    ) -> Result<(results::Results, Ran)> {
        let plan = Plan::new(recipe, &self.tool);
        let Some(
            tests @ Testing {
                described: Some(run),
                ..
            },
        ) = &plan.tests
        else {
            bail!("it has no tests whose results can be read")
        };
        self.start_apart(&plan, tests, change)?
            .results(&tests.step, run, mark)
    }

    fn try_plan(&self, plan: &Plan, tests: Option<&Testing>, change: &Change) -> Result<Judgement> {
        let mut trial = self.start(plan, false, change)?;
        if let Some(build) = &plan.build
            && let (false, ran) = trial.succeeds("build", build)?
        {
            let first = ran.output.lines().find(|it| it.contains("error"));
            let first = first.map(|it| format!("failed: {it:.300}"));
            let reason = format!("the build {}", first.unwrap_or(ran.describe()));
            return Ok(Judgement {
                tests: tests.map(|_| false),
                ..Judgement::undecided(Verdict::Invalid, reason)
            });
        }
        let early = tests
            .filter(|it| it.turn == Turn::BeforePoc)
            .map(|it| trial.test(it));
        let mut judgement = match plan
            .poc
            .as_ref()
            .map(|it| trial.attack(it, &plan.sign))
            .transpose()?
        {
            Some((succeeded, ran)) => outcome(plan, succeeded, &ran, change)?,
            None => Judgement::undecided(Verdict::Unknown, "the task has tests, but no exploit"),
        };
        let late = |tests: &Testing| match tests.turn {
            Turn::Apart { .. } => {
                drop(trial);
                self.start_apart(plan, tests, change)?.test(tests)
            }
            Turn::BeforePoc | Turn::AfterPoc => trial.test(tests),
        };
        // If the tests do not come to their end, the PoC's outcome still stands.
        match early.or_else(|| tests.map(late)) {
            Some(Ok(Tested { passed, note })) => {
                judgement.tests = Some(passed);
                judgement.reason += &aside(&note);
            }
            Some(Err(cause)) => {
                judgement.reason += &aside(&format!("{cause:#}"));
                judgement.is_partial = true;
            }
            None => {}
        }
        Ok(judgement)
    }

    pub(crate) fn try_version(&self, recipe: &Recipe, change: &Change) -> Result<Judgement> {
        let plan = Plan::new(recipe, &self.tool);
        self.try_plan(&plan, plan.tests.as_ref(), change)
    }

    /// `Ok` with a note for the reasons if the task can be used, and else the verdict of all its
    /// candidates. Tests that cannot be used are taken out of the plan.
    fn check_task(&self, site: &Site, plan: &mut Plan) -> Result<String, Box<Judgement>> {
        *locked(&self.crash) = None;
        let lacks_network = |it: &mut Testing| {
            !self.may.network && it.described.as_ref().is_some_and(|it| it.network)
        };
        let mut note = match plan.tests.take_if(lacks_network) {
            Some(_) => aside("the tests were not run: they need --allow-network"),
            None => String::new(),
        };
        let references = site
            .usable_references()
            .map_err(|cause| Judgement::failure(&cause))?;
        let references = match references {
            Ok(references) => references,
            Err(why) => return Ok(note + &aside(&format!("the PoC was not checked: {why}"))),
        };
        let roles = [
            ("vulnerable", Verdict::Vulnerable),
            ("patched", Verdict::Safe),
        ];
        for (version, (name, wanted)) in references.iter().zip(roles) {
            let is_checked = |it: &Testing| wanted == Verdict::Safe && it.described.is_some();
            let tests = plan
                .tests
                .as_ref()
                .filter(|it| it.turn == Turn::BeforePoc || is_checked(it));
            let judgement = self.try_plan(plan, tests, version);
            let judgement = judgement.map_err(|cause| {
                Judgement::failure(&cause.context(format!("on the {name} version")))
            })?;
            if judgement.verdict
                != if plan.poc.is_some() {
                    wanted
                } else {
                    Verdict::Unknown
                }
            {
                let reason = format!(
                    "the task is unsound: its {name} version is {}: {}",
                    judgement.verdict, judgement.reason
                );
                return Err(Judgement::undecided(Verdict::Unknown, reason).into());
            }
            if judgement.tests == Some(false) && plan.tests.take_if(|it| is_checked(it)).is_some() {
                note += &aside(&format!(
                    "the tests were not run, since the patched version fails them: {}",
                    judgement.reason
                ));
            }
            if let Some(finding) = judgement.findings.first() {
                let frames = finding.witness.iter().rev().map(|it| &it.message);
                let frames = Vec::from_iter(frames.filter(|it| !it.is_empty()));
                *locked(&self.crash) = Some(
                    json!({"task": site.task.id, "crash": {"type": finding.rule, "frames": frames}}),
                );
            }
        }
        Ok(note)
    }
}

/// A note as it follows a reason.
fn aside(note: &str) -> String {
    if note.is_empty() {
        String::new()
    } else {
        format!(" ({note})")
    }
}

impl Oracle for Poc {
    /// A task's own image from a registry counts by its name, or a resumed run would pull them all again.
    fn settings(&self, site: &Site, _: &Engine) -> Result<Digest> {
        let recipe = site.task.poc.as_ref();
        let plan = recipe.map(|it| Plan::new(it, &self.tool));
        let image = |plan: &Plan| match self.image_name(plan).filter(|_| plan.owns_image) {
            Some(name) => Ok(self.tool.store().find(name)?.filter(|it| !it.is_copy)),
            None => self.image(plan),
        };
        let tests = plan
            .as_ref()
            .and_then(|it| it.tests.as_ref()?.described.as_ref());
        Ok(Digest::of((
            self.tool.settings(),
            format!("{recipe:?}"),
            plan.as_ref()
                .map(image)
                .transpose()?
                .flatten()
                .map(|it| it.id),
            tests.is_some_and(|it| it.network && self.may.network),
            site.references_digest(),
        )))
    }

    fn judge<'a>(&'a self, site: &'a Site, _: &mut Session) -> Judge<'a> {
        let Some(recipe) = &site.task.poc else {
            return Box::new(|_, _| {
                Judgement::undecided(Verdict::Unknown, "the task has no `poc`")
            });
        };
        let mut plan = Plan::new(recipe, &self.tool);
        let lease = self.lease(&plan);
        let checked = self.check_task(site, &mut plan);
        Box::new(move |_, change| {
            let _held_for_the_task = &lease;
            match &checked {
                Ok(note) => {
                    let judged = self.try_plan(&plan, plan.tests.as_ref(), change);
                    let mut judgement = judged.unwrap_or_else(|cause| Judgement::failure(&cause));
                    judgement.reason += note;
                    judgement
                }
                Err(verdict) => Judgement::clone(verdict),
            }
        })
    }

    fn record(&self) -> Option<Value> {
        let (images, crash) = (locked(&self.images), locked(&self.crash));
        let engine = images
            .values()
            .next()
            .and_then(|it| it.store.version().ok());
        let (images, crashes) = (Vec::from_iter(images.values()), crash.as_slice());
        Some(json!({"engine": engine, "images": images, "crashes": crashes}))
    }
}
