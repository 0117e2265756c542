//! The modules keep to the table in the manual.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// The text of all files of each module.
fn modules() -> BTreeMap<String, String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut all = BTreeMap::<String, String>::new();
    for file in walkdir::WalkDir::new(&source) {
        let file = file.unwrap().into_path();
        let inner = file.strip_prefix(&source).unwrap().to_str().unwrap();
        if let Some(inner) = inner.strip_suffix(".rs")
            && !["lib", "main"].contains(&inner)
        {
            let module = inner.split('/').next().unwrap().to_owned();
            *all.entry(module).or_default() += &std::fs::read_to_string(&file).unwrap();
        }
    }
    all
}

fn captured<'t>(pattern: &str, text: &'t str) -> BTreeSet<&'t str> {
    let pattern = Regex::new(pattern).unwrap();
    let found = pattern.captures_iter(text).map(|it| it.extract());
    found.map(|(_, [name])| name).collect()
}

#[test]
fn dependencies_point_down_the_table() {
    let table = include_str!("../../docs/architecture.md")
        .lines()
        .skip_while(|it| !it.starts_with("| `src/`"))
        .skip(2)
        .take_while(|it| !it.is_empty());
    let rows = Vec::from_iter(table.map(|it| it.split('|').nth(1).unwrap()));
    let row = |module: &str| {
        let found = rows
            .iter()
            .position(|it| it.contains(&format!("`{module}`")));
        found.unwrap_or_else(|| panic!("the table lacks `{module}`"))
    };
    for (module, text) in &modules() {
        assert!(
            module == "cli" || !text.contains("clap::"),
            "{module} uses clap"
        );
        for other in captured(r"\bcrate::(\w+|\{)", text) {
            assert!(
                other == module || row(other) > row(module),
                "{module} uses {other}"
            );
        }
    }
}

/// The types that get inherent methods in a text which does not define them.
fn extended(text: &str) -> Vec<&str> {
    let own = captured(r"\b(?:struct|enum|trait) (\w+)", text);
    let block = r"(?m)^ *impl(?:<[^\n]*?>)? (?:dyn )?(?:\w+::)*(\w+)(?:<[\w', ]*>)? \{";
    Vec::from_iter(captured(block, text).difference(&own).copied())
}

/// Else a lower module could call such a method without naming the module that it lies in.
#[test]
fn types_have_methods_in_their_own_module_alone() {
    let planted =
        "struct Own;\nimpl Own {}\nimpl From<Own> for Other {}\nimpl<'a> source::Language<'a> {}";
    assert_eq!(extended(planted), ["Language"]);
    for (module, text) in &modules() {
        assert_eq!(extended(text), [""; 0], "{module} adds methods to these");
    }
}
