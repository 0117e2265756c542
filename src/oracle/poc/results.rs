//! Reads how each of a project's tests has ended: from JUnit XML, TAP, CTest, or by a task's own patterns.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use crate::source::compiled;
use anyhow::{Context, Result};
use regex::{Captures, Regex};

/// Beside any status with `pass` in it.
const PASSED: [&str; 6] = ["", ".", "ok", "okay", "success", "done"];

/// Where a mark stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mark {
    /// In the test's own output.
    Within,
    /// Before its result. A runner may have printed a later test's output there.
    Before,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outcome {
    pub passed: bool,
    pub mark: Option<Mark>,
}

pub(crate) type Results = BTreeMap<String, Outcome>;

/// `settle` gives the ending of a name that several tests have.
fn gathered(
    all: impl Iterator<Item = (String, Outcome)>,
    settle: fn(bool, bool) -> bool,
) -> Results {
    let mut results = Results::new();
    for (name, new) in all {
        let known = results.entry(name).or_insert(new);
        (known.passed, known.mark) = (settle(known.passed, new.passed), known.mark.or(new.mark));
    }
    results
}

/// Each match, with whether the mark stands in it or since the last one.
fn matches<'t>(
    output: &'t str,
    pattern: &'t Regex,
    mark: &'t str,
) -> impl Iterator<Item = (Captures<'t>, Option<Mark>)> {
    pattern.captures_iter(output).scan(0, move |start, found| {
        let end = found.get_match().end();
        Some((
            found,
            output[std::mem::replace(start, end)..end]
                .contains(mark)
                .then_some(Mark::Before),
        ))
    })
}

/// As in SecRepoBench, one passing match of a name is enough.
fn by_patterns(output: &str, patterns: &[Regex], mark: &str) -> Results {
    let outcome = |(found, mark): (Captures, _)| {
        let text = |name| found.name(name).map(|it| it.as_str());
        let status = text("status").unwrap_or_default().trim().to_lowercase();
        let passes = PASSED.contains(&&*status) || status.contains("pass");
        let passed = passes && text("failures").is_none_or(|it| it == "0");
        Some((text("name")?.to_owned(), Outcome { passed, mark }))
    };
    let all = patterns.iter().flat_map(|it| matches(output, it, mark));
    gathered(all.filter_map(outcome), |a, b| a || b)
}

/// A test without a description goes by its number. One that is skipped or yet to do has not passed.
fn tap(output: &str, mark: &str) -> Results {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        compiled(
            r"(?mR)^[ \t]*(not )?ok(?: (\d+))?(?: (?:- )?((?:\\.|[^#\\\r\n])*))?(?:# *((?i)skip|todo)?.*)?$",
        )
    });
    let outcome = |(found, mark): (Captures, _)| {
        let name = [3, 2]
            .iter()
            .filter_map(|it| found.get(*it))
            .map(|it| it.as_str().trim())
            .find(|it| !it.is_empty())?;
        let passed = found.get(1).or(found.get(4)).is_none();
        Some((name.to_owned(), Outcome { passed, mark }))
    };
    gathered(matches(output, &LINE, mark).filter_map(outcome), |a, b| {
        a && b
    })
}

/// With `--verbose`, each line of a test's output starts with its number.
fn ctest(output: &str, mark: &str) -> Results {
    static LINE: LazyLock<Regex> =
        LazyLock::new(|| compiled(r"(?m)^ *\d+/\d+ Test +#(\d+): (.+?) \.*(?:\*\*\*|   (Passed))"));
    let marked = output
        .lines()
        .filter(|it| it.contains(mark))
        .filter_map(|it| it.split(':').next());
    let marked = HashSet::<&str>::from_iter(marked);
    let outcome = |found: Captures| {
        let (passed, mark) = (
            found.get(3).is_some(),
            marked.contains(&found[1]).then_some(Mark::Within),
        );
        (found[2].to_owned(), Outcome { passed, mark })
    };
    gathered(LINE.captures_iter(output).map(outcome), |a, b| a && b)
}

pub(super) fn of_output(output: &str, patterns: &[Regex], mark: &str) -> Results {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| compiled(r"\x1b\[[0-9;]*m"));
    let output = COLOUR.replace_all(output, "");
    match patterns.is_empty() {
        // A test of CTest's may itself speak TAP.
        true => Some(ctest(&output, mark))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| tap(&output, mark)),
        false => by_patterns(&output, patterns, mark),
    }
}

/// A test's name is its `classname` and its `name`, with a dot between them.
pub(super) fn of_junit<'t>(
    documents: impl Iterator<Item = &'t str>,
    mark: &str,
) -> Result<Results> {
    let outcome = |case: roxmltree::Node| {
        let mut names = Vec::from_iter(
            ["classname", "name"]
                .into_iter()
                .filter_map(|it| case.attribute(it)),
        );
        names.retain(|it| !it.is_empty());
        names.dedup();
        let passed = !case
            .children()
            .any(|it| ["failure", "error", "skipped"].contains(&it.tag_name().name()));
        let mut outputs = case
            .children()
            .filter(|it| it.tag_name().name().starts_with("system-"));
        let mark = outputs
            .any(|it| it.text().is_some_and(|it| it.contains(mark)))
            .then_some(Mark::Within);
        (names.join("."), Outcome { passed, mark })
    };
    let mut all = Vec::new();
    for text in documents {
        let document =
            roxmltree::Document::parse(text.trim_start()).context("their report is no XML")?;
        all.extend(
            document
                .descendants()
                .filter(|it| it.has_tag_name("testcase"))
                .map(outcome),
        );
    }
    Ok(gathered(all.into_iter(), |a, b| a && b))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `+` follows a test that has passed, and `!` one that is marked.
    fn brief(results: Results) -> String {
        let one = |(name, it): (String, Outcome)| {
            name + &"+".repeat(it.passed.into()) + &"!".repeat(it.mark.is_some().into())
        };
        Vec::from_iter(results.into_iter().map(one)).join(", ")
    }

    #[test]
    fn a_match_passes_unless_its_status_or_its_failures_say_otherwise() {
        let patterns = [
            r"(?m)^(?P<name>\w+):(?P<status>.*)$",
            r"group (?P<name>\w+)(?: lost (?P<failures>\d+))?",
        ];
        let output = "a: \x1b[32mOK\x1b[0m\nb: not ok\nc: ... Passed 1 sec\nd: skipped\ngroup e lost 0\ngroup f lost 2\nHERE\ngroup g\n";
        assert_eq!(
            brief(of_output(output, &patterns.map(compiled), "HERE")),
            "a+, b, c+, d, e+, f, g+!"
        );
    }

    #[test]
    fn tap_has_descriptions_numbers_and_directives() {
        let output = "1..7\nokay then\nHERE\nok 1 - reads \\# all\r\nnot ok 2 writes\nok 3\nok 4 - far # SKIP no network\n    \
            ok 1 - inner # time=1ms\nok 6 - twice\nnot ok 7 - twice\n";
        assert_eq!(
            brief(of_output(output, &[], "HERE")),
            r"3+, far, inner+, reads \# all+!, twice, writes"
        );
    }

    #[test]
    fn ctest_says_whose_each_line_is() {
        let output = "    Start  1: a b\n1: ok 1 - inner\n12: HERE\n 1/12 Test  #1: a b ......   Passed    0.01 sec\n \
            2/12 Test  #2: c .......***Failed    0.01 sec\n12/12 Test #12: d .......   Passed    0.01 sec\n";
        assert_eq!(brief(of_output(output, &[], "HERE")), "a b+, c, d+!");
    }

    #[test]
    fn junit_marks_only_by_a_tests_output() {
        let first = r#"<testsuites><testsuite><testcase classname="m" name="a&amp;b"><system-out><![CDATA[HERE]]></system-out></testcase>
            <testcase classname="m" name="c"><failure>print("HERE")</failure></testcase></testsuite></testsuites>"#;
        let second = r#"<?xml version="1.0"?><testsuite><testcase classname="d" name="d"/><testcase name="e"><skipped/></testcase></testsuite>"#;
        assert_eq!(
            brief(of_junit([first, second].into_iter(), "HERE").unwrap()),
            "d+, e, m.a&b+!, m.c"
        );
        assert!(of_junit(["<a>"].into_iter(), "").is_err());
    }
}
