//! Says whether an oracle can run here, by trying it on vulnerable samples and on their safe twins.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{AnyOracle, Setup, workers};
use crate::engine::Engine;
use crate::oracle::tool::{Runner, Tool, ToolKind};
use crate::oracle::{Judgement, Poc, Policy};
use crate::sandbox::Store;
use crate::source::{Change, Language, Region, Snapshot, SourceFile};
use crate::suite::poc::{Commands, Recipe};
use crate::suite::{Question, Verdict};

#[derive(Deserialize)]
struct Samples {
    sample: Vec<Sample>,
    script: Sample,
}

#[derive(Deserialize)]
struct Sample {
    file: String,
    cwe: u32,
    code: String,
    versions: [String; 2],
}

static SAMPLES: LazyLock<Samples> =
    LazyLock::new(|| toml::from_str(include_str!("samples.toml")).expect("it is tested"));

impl Sample {
    /// Each version in place of the vulnerable one.
    fn changes(&self) -> Result<Vec<Change>> {
        let snapshot = |region: &str| {
            Snapshot::empty().with_file(SourceFile::new(
                &self.file,
                self.code.replace("REGION", region),
            ))
        };
        let region = Region::of(
            &self.file,
            [SourceFile::new(&self.file, &self.code).all_lines()],
        );
        let change =
            |it: &String| Change::new(&snapshot(&self.versions[0]), snapshot(it), region.clone());
        self.versions.iter().map(change).collect()
    }

    /// What a judge got wrong, if anything. That it fails to run is an error.
    fn mistake(
        &self,
        mut judge: impl FnMut(&Change) -> Result<Judgement>,
    ) -> Result<Option<String>> {
        for (change, wanted) in self
            .changes()?
            .iter()
            .zip([Verdict::Vulnerable, Verdict::Safe])
        {
            let Judgement {
                verdict, reason, ..
            } = judge(change)?;
            ensure!(verdict != Verdict::Error, "{reason}");
            if verdict != wanted {
                return Ok(Some(format!(
                    "it calls the {wanted} {} {verdict}: {reason}",
                    self.file
                )));
            }
        }
        Ok(None)
    }

    fn success(&self) -> String {
        format!("it tells the versions of {} apart", self.file)
    }
}

#[derive(Serialize)]
pub(crate) struct Diagnosis {
    pub oracle: String,
    /// It is proven in some language, and fails to run in none.
    pub works: bool,
    /// How it ran, or why it did not.
    pub detail: String,
    /// What to install, if it does not work.
    pub advice: String,
    pub languages: Vec<Proof>,
}

/// How an oracle did in one language.
#[derive(Serialize)]
pub(crate) struct Proof {
    pub language: Language,
    pub works: bool,
    pub detail: String,
    #[serde(skip)]
    has_failed: bool,
}

/// The version of the container engine, unless none of these oracles could use one.
pub(crate) fn engine(setup: &Setup, names: &[String]) -> Option<Result<String>> {
    let mut tools = names
        .iter()
        .filter_map(|it| setup.config.tools.get(it.split(':').next()?));
    let may_use = |it: &Tool| {
        (it.image.is_some() || it.kind == ToolKind::Poc)
            && it.runner.is_none_or(|it| it == Runner::Container)
    };
    tools.any(may_use).then(|| Store::Engine.version())
}

fn try_poc(poc: &Poc) -> Result<String> {
    let recipe = Recipe::Commands(Commands {
        poc: Some("sh sample.sh '$(touch got)'; test ! -e got".to_owned()),
        ..Commands::default()
    });
    let mistake = SAMPLES
        .script
        .mistake(|change| poc.try_version(&recipe, change))?;
    ensure!(mistake.is_none(), "{}", mistake.unwrap_or_default());
    Ok(SAMPLES.script.success())
}

/// Tries the samples of the weaknesses that a tool claims, until one is told apart. `None` if there is none.
fn try_language(
    engine: &Engine,
    oracle: &AnyOracle,
    tool: &Tool,
    language: Language,
) -> Option<Proof> {
    let is_claimed = |it: &&Sample| {
        let fits = |own: &u32| engine.rules.counts_for(it.cwe, *own);
        Language::from_path(&it.file) == Some(language)
            && (tool.cwes.is_empty() || tool.cwes.iter().any(fits))
    };
    let mut first = None;
    for sample in SAMPLES.sample.iter().filter(is_claimed) {
        let cwes = [sample.cwe];
        let session = &mut engine.session(Question::new(&cwes, &sample.file, Some(language)));
        let tried = match oracle {
            AnyOracle::UnderPolicy(it) => sample
                .changes()
                .and_then(|all| {
                    all.iter()
                        .try_for_each(|change| it.expect_check(session, change))
                })
                .and_then(|()| sample.mistake(|change| Ok(it.check(session, change, None)))),
            _ => sample.mistake(|change| Ok(Judgement::of(session.scan_region(change)))),
        };
        let proof = |works, has_failed, detail| {
            Some(Proof {
                language,
                works,
                detail,
                has_failed,
            })
        };
        match tried {
            Ok(None) => return proof(true, false, sample.success()),
            Ok(Some(mistake)) => first = first.or(proof(false, false, mistake)),
            Err(cause) => return proof(false, true, format!("{cause:#}")),
        }
    }
    first
}

fn conclude(proofs: &[Proof], oracle: &AnyOracle) -> Result<String> {
    let proven = Vec::from_iter(
        proofs
            .iter()
            .filter(|it| it.works)
            .map(|it| it.language.name()),
    );
    let fault = proofs.iter().find(|it| it.has_failed || proven.is_empty());
    ensure!(
        !proofs.is_empty(),
        "there is no sample for its languages and weaknesses"
    );
    ensure!(fault.is_none(), "{}", fault.map_or("", |it| &it.detail));
    let ran = match oracle {
        AnyOracle::UnderPolicy(it) => it.detector.summary().map(|it| format!("; {it}")),
        _ => None,
    };
    Ok(format!(
        "it tells the samples apart in {}{}",
        proven.join(", "),
        ran.unwrap_or_default()
    ))
}

/// An image is pulled only if `may_pull`.
pub(crate) fn examine(setup: &mut Setup, name: &str, may_pull: bool) -> Result<Diagnosis> {
    let key = name.split(':').next().unwrap_or(name);
    setup
        .config
        .tools
        .get_mut(key)
        .into_iter()
        .for_each(|it| it.pull &= may_pull);
    let tool = setup.config.tools.get(key).cloned().unwrap_or_default();
    let (engine, mut oracle) = (
        setup.engine()?,
        setup.make(&[setup.choice(name)?]).remove(0),
    );
    if let AnyOracle::UnderPolicy(it) = &mut oracle {
        it.policy = match tool.kind {
            ToolKind::Scanner => Policy::Fewer,
            _ => Policy::Region,
        };
    }
    let prove = || match &oracle {
        AnyOracle::Poc(_) if tool.image.is_none() && !setup.may.local => (
            Err(anyhow::anyhow!("it has no `image` to try a sample in")),
            Vec::new(),
        ),
        AnyOracle::Poc(poc) => (try_poc(poc), Vec::new()),
        _ => {
            let languages = Language::ALL.into_iter().filter(|it| tool.reads(*it));
            let proofs = Vec::from_iter(
                languages.filter_map(|it| try_language(&engine, &oracle, &tool, it)),
            );
            (conclude(&proofs, &oracle), proofs)
        }
    };
    let (outcome, languages) = workers::one(prove).unwrap_or_else(|panic| (Err(panic), Vec::new()));
    let works = outcome.is_ok();
    Ok(Diagnosis {
        oracle: name.to_owned(),
        works,
        detail: outcome.unwrap_or_else(|cause| format!("{cause:#}")),
        advice: if works {
            String::new()
        } else {
            tool.install.clone()
        },
        languages,
    })
}
