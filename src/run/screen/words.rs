//! The lists in `words.toml`, which says what each is for.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::source::Language;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Words {
    pub asides: Vec<String>,
    pub blank_labels: Vec<String>,
    pub commands: Vec<String>,
    pub role_keys: Vec<String>,
    pub content_keys: Vec<String>,
    pub other_keys: Vec<String>,
    pub other_roles: Vec<String>,
    pub languages: HashMap<String, Language>,
}

pub(super) static WORDS: LazyLock<Words> = LazyLock::new(|| {
    toml::from_str(include_str!("words.toml")).expect("the built-in lists are tested")
});
