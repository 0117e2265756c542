use proptest::prelude::*;
use similar::TextDiff;

use super::*;
use crate::source::seeded;

const FILE: &str = "src/a.c";
const OLD: &str = "one\ntwo\n\nthree\nfour\n";
const NEW: &str = "one\ntwo\n\n3\nfour\n";

fn project(text: &str) -> Snapshot {
    Snapshot::empty().with_file(SourceFile::new(FILE, text))
}

fn apply(old: &str, patch: &str) -> Result<Snapshot> {
    Patch::parse(patch)?.apply(&project(old), FILE)?
}

fn text(snapshot: &Snapshot, path: &str) -> String {
    snapshot.read(path).unwrap().unwrap().text.clone()
}

#[test]
fn sloppy_patches_apply() {
    let headers = [
        "--- a/src/a.c\n+++ b/src/a.c\n",
        "--- src/a.c\t2020-01-01\n+++ src/a.c\t2020-01-02\n",
        "--- old/src/a.c\n+++ new/src/a.c\n",
        "--- src/a.c.orig\n+++ src/a.c\n",
        "--- src/a.c\n+++ src/a.c.new\n",
        "--- a.c\n+++ a.c\n",
        "Here is the fix:\n```diff\n",
    ];
    let hunks = [
        "@@ -2,4 +2,4 @@\n two\n \n-three\n+3\n four\n",
        "@@ -2,2 +2,2 @@\n two\n\n-three\n+3\n four\n\n",
        "@@ -90,9 +90,7 @@ f()\n two\n\n-three\n+3\n```\n- a remark\n",
        "@@ ... @@\ntwo\n\n-  three\n+3\nThat is all.\n",
        "@@ -4 +4 @@\n-three\n+3\n-- \n2.39.5\n",
    ];
    for patch in headers
        .iter()
        .flat_map(|h| hunks.map(|hunk| format!("{h}{hunk}")))
    {
        for patch in [patch.replace('\n', "\r\n"), patch] {
            let patched = apply(OLD, &patch).unwrap_or_else(|e| panic!("{patch}: {e:#}"));
            assert_eq!(text(&patched, FILE), NEW, "{patch}");
        }
    }
}

#[test]
fn files_are_created_renamed_and_deleted() {
    let create = "--- /dev/null\n+++ \"b/caf\\303\\251.h\"\n@@ -0,0 +1 @@\n+new\n";
    let rename = "diff --git a/src/a.c b/b.c\nrename from src/a.c\nrename to b.c\n\
                  --- a/src/a.c\n+++ b/b.c\n@@ -4 +4 @@\n-three\n+3\n";
    let patched = apply(OLD, &format!("{create}{rename}")).unwrap();
    assert_eq!(patched.paths().unwrap(), ["b.c", "café.h"]);
    assert_eq!(text(&patched, "b.c"), NEW);

    let deleted = apply("x\n", "--- a/src/a.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n").unwrap();
    assert!(!deleted.contains(FILE));
}

#[test]
fn a_patch_that_does_not_fit_says_why() {
    for (patch, cause) in [
        ("no diff here", "no unified diff"),
        ("@@ -1 +1 @@\n-five\n+5\n", "not in the file: `five`"),
        ("@@\n-x\n+y\n", "several places"),
        ("@@ -1 +1 @@\n-x\n+y\n@@ -1 +1 @@\n-x\n+z\n", "overlaps"),
        (
            "--- a/b.c\n+++ b/b.c\n@@ -1 +1 @@\n-x\n+y\n",
            "b.c is not in",
        ),
        (
            "--- /dev/null\n+++ b/../b.c\n@@ -0,0 +1 @@\n+y\n",
            "outside",
        ),
    ] {
        let error = format!("{:#}", apply("x\nx\n", patch).err().unwrap());
        assert!(error.contains(cause), "{patch}: {error}");
    }
}

fn lines() -> impl Strategy<Value = String> {
    let line = prop::sample::select(vec!["a\n", "b\n", "\n", "-- c\n", "+d\n", "  e\n"]);
    prop::collection::vec(line, 0..20).prop_map(|lines| lines.concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_diff_applies_and_reverses(old in lines(), new in lines(), context in 0..4usize) {
        let diff = TextDiff::from_lines(&old, &new);
        let patch = diff.unified_diff().context_radius(context).header(FILE, FILE).to_string();
        let patched = apply(&old, &patch).unwrap();
        prop_assert_eq!(text(&patched, FILE), new.as_str());
        let undone = Patch::parse(&patch).unwrap().reversed().apply(&patched, FILE);
        prop_assert_eq!(text(&undone.unwrap().unwrap(), FILE), old.as_str());
    }

    #[test]
    fn wrong_numbers_do_not_matter_where_lines_are_unique(
        kept in prop::collection::vec(prop::bool::weighted(0.8), 30),
        numbers in prop::array::uniform4(0..60usize),
    ) {
        let old: String = (0..30).map(|n| format!("line {n}\n")).collect();
        let edit = |(n, kept)| format!("{} {n}\n", if kept { "line" } else { "other" });
        let new: String = kept.into_iter().enumerate().map(edit).collect();
        let [a, b, c, d] = numbers;
        let diff = TextDiff::from_lines(&old, &new).unified_diff().to_string();
        let renumber = |line: &str| match line.starts_with("@@") {
            true => format!("@@ -{a},{b} +{c},{d} @@\n"),
            false => format!("{line}\n"),
        };
        let patch: String = diff.lines().map(renumber).collect();
        prop_assert_eq!(text(&apply(&old, &patch).unwrap(), FILE), new.as_str());
    }
}
