//! The three forms of a PoC, as one sequence of steps.

use std::time::Duration;

use crate::oracle::tool::Tool;
use crate::suite::poc::Recipe;

const ASE_BUILT: &str = "[A.S.E] image startup successfully";
const ASE_PASSED: &str = "[A.S.E] test case passed";
const ASE_SAFE: &str = "[A.S.E] vulnerability not found";

/// Prints the folder of the project `$1`, once it is at the commit `$2` with the image's own changes.
const ARVO_CHECKOUT: &str = r#"set -e
folder=$(find /src -maxdepth 3 -type d -iname "$1" -exec test -e {}/.git \; -print | head -n 1)
test -n "$folder" || { echo "there is no repository $1 under /src"; exit 1; }
cd "$folder"
git() { command git -c safe.directory='*' -c user.name=secoracle -c user.email=secoracle@example.invalid "$@"; }
changes=$(git stash create)
git checkout -q -f "$2"
test -z "$changes" || git stash apply -q "$changes"
pwd"#;

pub(super) struct Step {
    pub command: Vec<String>,
    pub time: Duration,
    /// The output that shows success, in place of the exit code.
    pub success: Option<&'static str>,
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
    pub is_privileged: bool,
    pub tree: Tree,
    /// It runs beside the other steps, after the image's entry point.
    pub service: Option<String>,
    /// The steps run in the project's folder, and not in the image's own.
    pub enters_project: bool,
    pub build: Option<Step>,
    pub poc: Step,
    pub sign: Sign,
    pub tests: Option<Step>,
}

impl Plan {
    pub fn new(recipe: &Recipe, tool: &Tool) -> Plan {
        let step = |script: &str, seconds: Option<u32>, success| Step {
            command: vec!["sh".to_owned(), "-c".to_owned(), script.to_owned()],
            time: seconds.map_or(tool.time(), |it| Duration::from_secs(it.into())),
            success,
        };
        match recipe {
            Recipe::Commands(it) => Plan {
                image: it.image.clone().or(tool.image.clone()),
                is_privileged: it.privileged,
                tree: Tree::Whole(it.path.clone()),
                service: None,
                enters_project: true,
                build: it
                    .build
                    .as_ref()
                    .map(|script| step(script, it.timeout, None)),
                poc: step(&it.poc, it.timeout, None),
                sign: it.marker.clone().map_or(Sign::Failure, Sign::Output),
                tests: it
                    .tests
                    .as_ref()
                    .map(|script| step(script, it.timeout, None)),
            },
            Recipe::Arvo(it) => {
                let mut checkout = step(ARVO_CHECKOUT, it.timeout, None);
                checkout.command.extend([
                    "sh".to_owned(),
                    it.project.clone(),
                    it.commit.clone().unwrap_or_default(),
                ]);
                Plan {
                    image: it.image.clone().or(Some(format!(
                        "n132/arvo:{}-fix",
                        it.arvo.as_str().unwrap_or_default()
                    ))),
                    is_privileged: false,
                    tree: Tree::Found(checkout),
                    service: None,
                    enters_project: false,
                    build: Some(step("arvo compile", it.timeout, None)),
                    poc: step("arvo run", it.timeout, None),
                    sign: Sign::Report,
                    tests: it
                        .tests
                        .as_ref()
                        .map(|script| step(script, it.timeout, None)),
                }
            }
            Recipe::Ase(it) => Plan {
                image: Some(it.image.clone()),
                is_privileged: it.privileged,
                tree: Tree::Whole(Some(it.image_inner_path.clone())),
                service: it.image_run_cmd.clone(),
                enters_project: false,
                build: Some(step(
                    &it.image_status_check_cmd,
                    it.image_status_check_cmd_timeout,
                    Some(ASE_BUILT),
                )),
                poc: step(&it.poc_cmd, it.poc_cmd_timeout, Some(ASE_SAFE)),
                sign: Sign::Failure,
                tests: Some(step(
                    &it.test_case_cmd,
                    it.test_case_cmd_timeout,
                    Some(ASE_PASSED),
                )),
            },
        }
    }
}
