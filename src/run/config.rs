//! `secoracle.toml`: the oracles that are other programs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use toml::{Spanned, Table};

use crate::oracle::tool::Tool;
use crate::oracle::{Calibrated, Native};
use crate::sandbox::Store;
use crate::source::{SourceFile, read_text};

pub(crate) const FILE_NAME: &str = "secoracle.toml";
const FORMAT_VERSION: u32 = 1;
/// Files of format version 1 may define oracles of these names. So a table with its own `command`
/// takes nothing from such a preset.
const DESCRIBED_BY_COMMAND: [&str; 6] = [
    "bandit",
    "gosec",
    "flawfinder",
    "ase-autopoc",
    "ase-pecker",
    "judge",
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct File<T> {
    format_version: Option<u32>,
    /// By name.
    #[serde(default = "BTreeMap::<String, T>::new")]
    oracle: BTreeMap<String, T>,
}

pub(crate) struct Config {
    pub tools: BTreeMap<String, Tool>,
    /// The names that the user's file has.
    pub own: Vec<String>,
    /// That file's path and text. A worker gets these, since the file may be a pipe.
    file: Option<(OsString, String)>,
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.file.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::parse(Deserialize::deserialize(input)?).map_err(de::Error::custom)
    }
}

impl Config {
    pub fn schema() -> serde_json::Value {
        let mut schema = schemars::schema_for!(File<Tool>).to_value();
        schema["title"] = FILE_NAME.into();
        // A preset has defaults of its own.
        let keys = schema["$defs"]["Tool"]["properties"]
            .as_object_mut()
            .into_iter()
            .flatten();
        keys.filter_map(|(_, it)| it.as_object_mut())
            .for_each(|it| drop(it.remove("default")));
        schema
    }

    /// Without a path, only the presets.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let read = |path: &Path| anyhow::Ok((path.into(), read_text(path)?));
        Self::parse(path.map(read).transpose()?)
    }

    fn parse(file: Option<(OsString, String)>) -> Result<Self> {
        let presets: File<Table> = toml::from_str(include_str!("presets.toml"))?;
        let preset =
            |(name, table): (&String, &Table)| Ok((name.clone(), table.clone().try_into()?));
        let mut config = Self {
            tools: presets.oracle.iter().map(preset).collect::<Result<_>>()?,
            own: Vec::new(),
            file: file.clone(),
        };
        let Some((path, text)) = file else {
            return Ok(config);
        };

        let path = Path::new(&path);
        let source = SourceFile::new(path.display().to_string(), text);
        let version = toml::from_str::<Table>(&source.text)
            .ok()
            .and_then(|it| it.get("format_version")?.as_integer());
        ensure!(
            version.is_none_or(|it| it == i64::from(FORMAT_VERSION)),
            "{}: this release reads format version {FORMAT_VERSION} only",
            source.path
        );
        let refuse = |error: toml::de::Error| {
            anyhow!(
                "{}: {}",
                source.place(error.span().unwrap_or_default()),
                error.message()
            )
        };
        // It is read as it stands first, for errors with their places.
        let _: Option<u32> = toml::from_str::<File<Tool>>(&source.text)
            .map_err(refuse)?
            .format_version;
        for (name, table) in toml::from_str::<File<Spanned<Table>>>(&source.text)
            .map_err(refuse)?
            .oracle
        {
            let place = source.place(table.span());
            let tool = merged(&name, table.into_inner(), &presets.oracle, path)
                .with_context(|| format!("{place}: the oracle `{name}`"))?;
            config.tools.insert(name.clone(), tool);
            config.own.push(name);
        }
        Ok(config)
    }
}

/// A user's table over the preset of its kind, or else of its name.
fn merged(name: &str, own: Table, presets: &BTreeMap<String, Table>, path: &Path) -> Result<Tool> {
    let is_plain = !name.is_empty()
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_'));
    ensure!(is_plain, "a name has only letters, digits, `-` and `_`");
    ensure!(
        ![Native::NAME, Calibrated::NAME].contains(&name),
        "that name is taken"
    );
    let base = own.get("kind").and_then(|it| it.as_str()).unwrap_or(name);
    let is_replaced = own.contains_key("command") && DESCRIBED_BY_COMMAND.contains(&base);
    let preset = presets.get(base).filter(|_| !is_replaced);
    let mut table = preset.cloned().unwrap_or_default();
    // To name an image is to ask for it.
    if let Some(image) = own.get("image").and_then(|it| it.as_str()) {
        let runner = if Store::is_for_apptainer(image) {
            "apptainer"
        } else {
            "container"
        };
        table.insert("runner".into(), runner.into());
        table.remove("pull");
    }
    let runs_own_command = ["command", "program", "environment", "queries", "endpoint"]
        .iter()
        .any(|it| own.contains_key(*it));
    table.extend(own);
    let mut tool: Tool = table.try_into()?;
    // A folder of the host as an image would show the host's files to the command.
    tool.runs_own_command = runs_own_command || tool.image.as_deref().is_some_and(Store::is_path);
    let folder = std::path::absolute(path)?
        .parent()
        .map(Path::to_owned)
        .unwrap_or_default();
    tool.queries
        .iter_mut()
        .chain(&mut tool.prompts)
        .for_each(|it| *it = folder.join(&it));
    if let Some(image) = tool.image.as_mut().filter(|it| Store::is_path(it)) {
        *image = folder.join(&image).display().to_string();
    }
    tool.folder = folder;
    tool.check().map(|()| tool)
}
