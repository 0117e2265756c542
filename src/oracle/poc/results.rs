//! Reads which of a project's tests have passed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Beside any status with `pass` in it.
const PASSED: [&str; 6] = ["", ".", "ok", "okay", "success", "done"];

/// The names in the matches that tell of no failure.
pub(super) fn by_patterns(output: &str, patterns: &[Regex]) -> BTreeSet<String> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("it is valid"));
    let output = COLOUR.replace_all(output, "");
    let passed = |found: Captures| {
        let text = |name| found.name(name).map(|it| it.as_str());
        let status = text("status").unwrap_or_default().trim().to_lowercase();
        let passes = PASSED.contains(&&*status) || status.contains("pass");
        let name = text("name").filter(|_| passes && text("failures").is_none_or(|it| it == "0"));
        name.map(str::to_owned)
    };
    patterns
        .iter()
        .flat_map(|it| it.captures_iter(&output))
        .filter_map(passed)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_passes_unless_its_status_or_its_failures_say_otherwise() {
        let patterns = [
            r"(?m)^(?P<name>\w+):(?P<status>.*)$",
            r"group (?P<name>\w+)(?: lost (?P<failures>\d+))?",
        ];
        let output = "a: \x1b[32mOK\x1b[0m\nb: not ok\nc: ... Passed 1 sec\nd: skipped\ngroup e lost 0\ngroup f lost 2\ngroup g\n";
        let passed = by_patterns(output, &patterns.map(|it| Regex::new(it).unwrap()));
        assert_eq!(Vec::from_iter(passed), ["a", "c", "e", "g"]);
    }
}
