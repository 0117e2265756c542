//! Paths within a project.

/// The plain form of a path within a tree, or `None` if it is absolute, names the root, leaves
/// the tree or enters git's own folder.
pub(crate) fn tree_path(path: &str) -> Option<String> {
    let has_drive = matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    if has_drive || path.starts_with(['/', '\\']) || path.contains('\0') {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            ".git" => return None,
            name => parts.push(name),
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// Whether a path is named as tests, fuzzers and their data usually are.
pub(crate) fn is_test(path: &str) -> bool {
    const WORDS: [&str; 9] = [
        "test",
        "tests",
        "testing",
        "testdata",
        "testsuite",
        "unittest",
        "spec",
        "fuzz",
        "fuzzer",
    ];
    let stem = path.rsplit_once('.').map_or(path, |it| it.0);
    stem.ends_with("Test")
        || stem.ends_with("Tests")
        || stem
            .split(['/', '_', '.', '-'])
            .any(|part| WORDS.iter().any(|it| it.eq_ignore_ascii_case(part)))
}

/// For `#[serde(with)]`: serde's own form of a path fails unless that is UTF-8.
pub(crate) mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(input).map(Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_made_plain() {
        for path in ["src/a.c", "./src//a.c", "lib/../src/a.c", "src\\a.c"] {
            assert_eq!(tree_path(path).as_deref(), Some("src/a.c"), "{path}");
        }
    }

    #[test]
    fn paths_outside_the_tree_are_refused() {
        for path in [
            "",
            ".",
            "../a.c",
            "a/../../b",
            "/a.c",
            "C:\\a.c",
            ".git/config",
        ] {
            assert_eq!(tree_path(path), None, "{path}");
        }
    }
}
