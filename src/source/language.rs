//! Which language a file is in.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Endings of code that no [`Language`] reads.
const OTHER_CODE: &[&str] = &[
    "asm", "asp", "aspx", "bash", "cs", "cu", "dart", "erl", "ex", "f90", "groovy", "hs", "inc",
    "ino", "jsp", "kt", "l", "lua", "m", "ml", "mm", "pl", "pm", "rb", "rs", "s", "scala", "sh",
    "svelte", "swift", "y", "zig",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub(crate) enum Language {
    C,
    Cpp,
    Php,
    Python,
    Go,
    JavaScript,
    TypeScript,
    Java,
}

impl schemars::JsonSchema for Language {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Language".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "A language's name or a file ending", "type": "string", "examples": Self::ALL})
    }
}

impl Language {
    pub const ALL: [Self; 8] = [
        Self::C,
        Self::Cpp,
        Self::Php,
        Self::Python,
        Self::Go,
        Self::JavaScript,
        Self::TypeScript,
        Self::Java,
    ];

    /// The language that a file's ending stands for. `.h` is C.
    pub fn from_path(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "C" | "H" => Some(Self::Cpp),
            ending => Self::from_ending(&ending.to_ascii_lowercase()),
        }
    }

    /// Whether a file's ending stands for code, in these languages or another. Unread code cannot
    /// be called safe, whereas a document or a picture is merely skipped.
    pub fn is_code(path: &str) -> bool {
        let is_other = |(_, ending): (&str, &str)| OTHER_CODE.contains(&&*ending.to_lowercase());
        Self::from_path(path).is_some() || path.rsplit_once('.').is_some_and(is_other)
    }

    fn from_ending(ending: &str) -> Option<Self> {
        let has_ending = |language: &Self| language.endings().contains(&ending);
        Self::ALL.into_iter().find(has_ending)
    }

    /// File endings without the dot, the usual one first.
    pub fn endings(self) -> &'static [&'static str] {
        match self {
            Self::C => &["c", "h"],
            Self::Cpp => &[
                "cpp", "cc", "cxx", "c++", "hpp", "hh", "hxx", "h++", "inl", "ipp", "tcc", "tpp",
            ],
            Self::Php => &["php", "phtml", "php3", "php4", "php5", "php7", "php8"],
            Self::Python => &["py", "pyw", "wsgi"],
            Self::Go => &["go"],
            Self::JavaScript => &["js", "mjs", "cjs", "jsx", "vue"],
            Self::TypeScript => &["ts", "mts", "cts", "tsx"],
            Self::Java => &["java"],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::C => "C",
            Self::Cpp => "C++",
            Self::Php => "PHP",
            Self::Python => "Python",
            Self::Go => "Go",
            Self::JavaScript => "JavaScript",
            Self::TypeScript => "TypeScript",
            Self::Java => "Java",
        }
    }

    /// The first of the languages that it mixes with.
    pub fn family(self) -> Self {
        match self {
            Self::Cpp => Self::C,
            Self::TypeScript => Self::JavaScript,
            other => other,
        }
    }

    /// Whether code in the two languages is commonly part of one program.
    pub fn mixes_with(self, other: Self) -> bool {
        self.family() == other.family()
    }
}

impl FromStr for Language {
    type Err = String;

    /// Takes a name or a file ending, in either case.
    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.trim();
        let has_name = |language: &Self| language.name().eq_ignore_ascii_case(name);
        let named = Self::ALL.into_iter().find(has_name);
        named
            .or_else(|| Self::from_ending(&name.to_ascii_lowercase()))
            .or(name.eq_ignore_ascii_case("golang").then_some(Self::Go))
            .ok_or_else(|| {
                let names = Self::ALL.map(Self::name).join(", ");
                format!("unknown language `{name}`, expected one of {names}")
            })
    }
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Language {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endings_and_names_give_languages() {
        assert_eq!(Language::from_path("src/a.h"), Some(Language::C));
        assert_eq!(Language::from_path("a.C"), Some(Language::Cpp));
        assert_eq!(Language::from_path("a.PHP"), Some(Language::Php));
        assert_eq!(Language::from_path("lib.c/Makefile"), None);
        assert_eq!("C".parse(), Ok(Language::C));
        assert_eq!("cpp".parse(), Ok(Language::Cpp));
        assert_eq!("javascript".parse(), Ok(Language::JavaScript));
        assert!("cobol".parse::<Language>().is_err());
    }
}
