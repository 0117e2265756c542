//! The three forms of a PoC, as one sequence of steps.

use std::time::Duration;

use crate::oracle::tool::Tool;
use crate::suite::poc::{Recipe, TestRun, Tests};

const ASE_BUILT: &str = "[A.S.E] image startup successfully";
const ASE_PASSED: &str = "[A.S.E] test case passed";
const ASE_SAFE: &str = "[A.S.E] vulnerability not found";

/// A.S.E's seconds for the status check, and for the tests and the PoC.
const ASE_SECONDS: [u32; 2] = [600, 120];

/// OSS-Fuzz's builds take a job for each core, and a large machine lacks the memory for that.
const ARVO_JOBS: &str = r#"mkdir -p /secoracle/bin
printf '#!/bin/sh\necho 8\n' >/secoracle/bin/nproc
chmod +x /secoracle/bin/nproc
export PATH="/secoracle/bin:$PATH" MAKEFLAGS=-j8
"#;
/// Some of them fail by chance.
const ARVO_TRIES: usize = 3;

/// Prints the folder of the project `$1`, once it is at the commit `$2` with the image's own changes.
const ARVO_CHECKOUT: &str = r#"set -e
folder=$(find /src -maxdepth 3 -type d -iname "$1" -exec test -e {}/.git \; -print | head -n 1)
test -n "$folder" || { echo "there is no repository $1 under /src"; exit 1; }
cd "$folder"
git() { command git -c safe.directory='*' -c user.name=secoracle -c user.email=secoracle@example.invalid "$@"; }
# In an image every file seems changed until this, and a stash of no changes then fails.
git update-index -q --refresh || true
changes=$(git stash create)
git checkout -q -f "$2"
test -z "$changes" || git stash apply -q "$changes"
pwd"#;

#[derive(Clone)]
pub(super) struct Step {
    pub command: Vec<String>,
    pub time: Duration,
    /// The output that shows success, in place of the exit code.
    pub success: Option<&'static str>,
    /// To run out of time is to fail, and no error.
    pub may_hang: bool,
    /// How often it may fail before that counts.
    pub tries: usize,
}

/// When and where the tests run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    BeforePoc,
    AfterPoc,
    /// In a cell of their own, with or without the build before them.
    Apart {
        builds: bool,
    },
}

pub(super) struct Testing {
    pub step: Step,
    pub turn: Turn,
    /// `None` for a bare command.
    pub described: Option<TestRun>,
}

/// What shows that the PoC got through.
pub(super) enum Sign {
    /// Any failure, as for a test.
    Failure,
    /// A failure with the report of a sanitizer.
    Report,
    Output(String),
}

pub(super) enum Tree {
    /// All of the project is put there, or in the cell's own folder.
    Whole(Option<String>),
    /// This step prints where the image has the project, and the region's files are put there.
    Found(Step),
}

pub(super) struct Plan {
    pub image: Option<String>,
    /// The image is this task's alone.
    pub owns_image: bool,
    pub is_privileged: bool,
    pub tree: Tree,
    /// It runs beside the other steps, after the image's entry point. An empty one is the image's own command.
    pub service: Option<String>,
    /// The steps run in the project's folder, and not in the image's own.
    pub enters_project: bool,
    pub build: Option<Step>,
    pub poc: Option<Step>,
    pub sign: Sign,
    pub tests: Option<Testing>,
}

impl Plan {
    pub fn new(recipe: &Recipe, tool: &Tool) -> Plan {
        let step = |script: &str, seconds: Option<u32>| Step {
            command: vec!["sh".to_owned(), "-c".to_owned(), script.to_owned()],
            time: seconds.map_or(tool.time(), |it| Duration::from_secs(it.into())),
            success: None,
            may_hang: false,
            tries: 1,
        };
        let testing = |tests: &Tests,
                       step: &dyn Fn(&str) -> Step,
                       turn: &dyn Fn(&TestRun) -> Turn| match tests {
            Tests::Command(script) => Testing {
                step: step(script),
                turn: Turn::AfterPoc,
                described: None,
            },
            Tests::Described(run) => Testing {
                step: step(&run.command),
                turn: turn(run),
                described: Some(run.clone()),
            },
        };
        match recipe {
            Recipe::Commands(it) => {
                let step = |script: &str| step(script, it.timeout);
                let turn = |run: &TestRun| {
                    if run.network {
                        Turn::Apart { builds: true }
                    } else {
                        Turn::AfterPoc
                    }
                };
                Plan {
                    image: it.image.clone().or(tool.image.clone()),
                    owns_image: false,
                    is_privileged: it.privileged,
                    tree: Tree::Whole(it.path.clone()),
                    service: None,
                    enters_project: true,
                    build: it.build.as_deref().map(step),
                    poc: it.poc.as_deref().map(step),
                    sign: it.marker.clone().map_or(Sign::Failure, Sign::Output),
                    tests: it.tests.as_ref().map(|it| testing(it, &step, &turn)),
                }
            }
            Recipe::Arvo(it) => {
                let mut checkout = step(ARVO_CHECKOUT, it.timeout);
                checkout.command.extend([
                    "sh".to_owned(),
                    it.project.clone(),
                    it.commit.clone().unwrap_or_default(),
                ]);
                let step = |script: &str| step(&[ARVO_JOBS, script].concat(), it.timeout);
                let number = it.arvo.as_str().unwrap_or_default();
                Plan {
                    image: it.image.clone().or(Some(format!("n132/arvo:{number}-fix"))),
                    owns_image: true,
                    is_privileged: false,
                    tree: Tree::Found(checkout),
                    service: None,
                    enters_project: false,
                    build: Some(Step {
                        tries: ARVO_TRIES,
                        ..step("arvo compile")
                    }),
                    poc: Some(step("arvo run")),
                    sign: Sign::Report,
                    tests: it
                        .tests
                        .as_ref()
                        .map(|it| testing(it, &step, &|_| Turn::Apart { builds: false })),
                }
            }
            Recipe::Ase(it) => {
                let [long, short] = ASE_SECONDS;
                let step = |script: &str, seconds: u32, success| Step {
                    success: Some(success),
                    may_hang: success != ASE_BUILT,
                    ..step(script, Some(seconds))
                };
                let status = it.image_status_check_cmd_timeout.unwrap_or(long);
                Plan {
                    image: Some(it.image.clone()),
                    owns_image: true,
                    is_privileged: it.privileged,
                    tree: Tree::Whole(Some(it.image_inner_path.clone())),
                    service: it.image_run_cmd.clone(),
                    enters_project: false,
                    build: Some(step(&it.image_status_check_cmd, status, ASE_BUILT)),
                    poc: Some(step(
                        &it.poc_cmd,
                        it.poc_cmd_timeout.unwrap_or(short),
                        ASE_SAFE,
                    )),
                    sign: Sign::Failure,
                    tests: Some(Testing {
                        step: step(
                            &it.test_case_cmd,
                            it.test_case_cmd_timeout.unwrap_or(short),
                            ASE_PASSED,
                        ),
                        turn: Turn::BeforePoc,
                        described: None,
                    }),
                }
            }
        }
    }
}
