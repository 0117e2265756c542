//! `run.json`: what a run was made from, and how to repeat it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::run::batch::Effort;
use crate::source::versioned;
use crate::source::{BUILD, Digest, read_text, unite};
use crate::suite::Shard;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    secoracle: String,
    build: String,
    /// The arguments, and where they were given.
    command: Vec<String>,
    folder: String,
    suite: String,
    /// Digests of the suite's two files, and of those that the options name.
    inputs: BTreeMap<String, String>,
    /// The options that change the results and name no file.
    options: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Part>,
    pub oracles: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    #[serde(flatten)]
    pub shard: Shard,
    /// Each one's position in the suite, and its id.
    pub tasks: Vec<(usize, String)>,
}

impl Manifest {
    pub const FILE_NAME: &str = "run.json";

    /// For this process. `files` are those that the options name, each after its option.
    pub fn new(
        suite: &Path,
        files: &[(&str, &Path)],
        rules: &[Digest],
        options: Value,
    ) -> Result<Self> {
        let own = ["tasks.jsonl", "candidates.jsonl"].map(|name| (name, suite.join(name)));
        let files = own
            .iter()
            .map(|(name, path)| (*name, &**path))
            .chain(files.iter().copied());
        let sums =
            files.map(|(name, path)| Ok((name.to_owned(), Digest::of_path(path)?.to_string())));
        let mut inputs: BTreeMap<_, _> = sums.collect::<Result<_>>()?;
        inputs.extend(
            (!rules.is_empty()).then(|| ("--rules".to_owned(), Digest::of(rules).to_string())),
        );
        Ok(Self {
            secoracle: env!("CARGO_PKG_VERSION").to_owned(),
            build: BUILD.to_owned(),
            command: std::env::args_os()
                .map(|it| it.to_string_lossy().into_owned())
                .collect(),
            folder: std::env::current_dir()?.display().to_string(),
            suite: std::path::absolute(suite)?.display().to_string(),
            inputs,
            options,
            shard: None,
            oracles: Map::new(),
        })
    }

    /// `None` if the folder holds no finished run.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(Self::FILE_NAME);
        let read =
            || versioned::parse(&read_text(&path)?).with_context(|| path.display().to_string());
        path.exists().then(read).transpose()
    }

    /// Whether the suite's two files are as this run found them.
    pub fn is_of(&self, suite: &Path) -> Result<bool> {
        let now = Self::new(suite, &[], &[], Value::Null)?.inputs;
        Ok(now
            .iter()
            .all(|(name, digest)| self.inputs.get(name) == Some(digest)))
    }

    /// Equal for runs whose results may stand in one table.
    pub fn identity(&self) -> Digest {
        Digest::of((&self.build, &self.inputs, self.options.to_string()))
    }

    /// What keeps two runs out of one table, if anything does.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let mut names = self.inputs.keys().chain(other.inputs.keys());
        let input = names.find(|it| self.inputs.get(*it) != other.inputs.get(*it));
        match () {
            () if self.build != other.build => Some("the build of secoracle".to_owned()),
            () if self.options != other.options => Some(format!(
                "their options, {} and {}",
                self.options, other.options
            )),
            () => input.cloned(),
        }
    }

    pub fn add(
        &mut self,
        oracle: &str,
        Effort {
            seconds,
            judged,
            record,
        }: Effort,
    ) {
        let entry = self
            .oracles
            .entry(oracle)
            .or_insert(json!({"seconds": 0, "judged": 0}));
        let before = Self::effort(entry);
        entry["seconds"] = json!(((before.seconds + seconds) * 1e3).round() / 1e3);
        entry["judged"] = json!(before.judged + judged);
        unite(entry, record);
    }

    pub fn effort(entry: &Value) -> Effort {
        Effort {
            seconds: entry["seconds"].as_f64().unwrap_or_default(),
            judged: entry["judged"].as_u64().unwrap_or_default() as usize,
            record: entry.clone(),
        }
    }
}
