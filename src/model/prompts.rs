//! Templates for prompts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};

use super::Message;
use crate::source::read_text;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([a-z_]+)\}").expect("it is valid"));

#[derive(Hash)]
pub(crate) struct Prompts(BTreeMap<String, String>);

impl Prompts {
    pub const BUILT_IN: &str = include_str!("prompts.toml");

    /// The built-in ones, under those of a user's file.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let mut all: BTreeMap<String, String> = toml::from_str(Self::BUILT_IN)?;
        let Some(path) = path else {
            return Ok(Self(all));
        };
        let own: BTreeMap<String, String> =
            toml::from_str(&read_text(path)?).with_context(|| path.display().to_string())?;
        for (name, text) in own {
            let Some(known) = all.get_mut(&name) else {
                bail!("{}: there is no prompt `{name}`", path.display())
            };
            if let Some(stray) = PLACEHOLDER
                .find_iter(&text)
                .find(|it| !known.contains(it.as_str()))
            {
                bail!(
                    "{}: the prompt `{name}` has no placeholder `{}`",
                    path.display(),
                    stray.as_str()
                );
            }
            *known = text;
        }
        Ok(Self(all))
    }

    /// What is put in is never searched for placeholders.
    pub fn fill(&self, name: &str, values: &[(&str, &str)]) -> String {
        let value = |found: &Captures| {
            values
                .iter()
                .find(|it| it.0 == &found[1])
                .map_or("", |it| it.1)
        };
        PLACEHOLDER.replace_all(&self.0[name], value).into_owned()
    }

    /// A template that wraps one value of its own name, and is left out with it.
    pub fn around(&self, name: &str, value: &str) -> String {
        if value.is_empty() {
            String::new()
        } else {
            self.fill(name, &[(name, value)])
        }
    }
}

impl Message {
    pub fn opening(system: String, user: String) -> Vec<Self> {
        vec![
            Self {
                role: "system",
                content: system,
            },
            Self {
                role: "user",
                content: user,
            },
        ]
    }
}

/// In a fence that the text cannot close.
pub(crate) fn fenced(text: &str) -> String {
    let fence = crate::suite::fence::around(text);
    format!(
        "{fence}\n{}\n{fence}",
        text.trim_end().trim_start_matches(['\r', '\n'])
    )
}
