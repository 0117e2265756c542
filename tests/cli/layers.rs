//! The modules keep to the table in the manual.

use std::path::Path;

use regex::Regex;

#[test]
fn dependencies_point_down_the_table() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let table = include_str!("../../docs/architecture.md")
        .lines()
        .filter(|it| it.starts_with("| `"))
        .skip(1);
    let rows = Vec::from_iter(table.map(|it| it.split('|').nth(1).unwrap()));
    let row = |module: &str| {
        let found = rows
            .iter()
            .position(|it| it.contains(&format!("`{module}`")));
        found.unwrap_or_else(|| panic!("the table lacks `{module}`"))
    };
    let used = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    for file in walkdir::WalkDir::new(&source) {
        let file = file.unwrap().into_path();
        let Some(inner) = file
            .strip_prefix(&source)
            .unwrap()
            .to_str()
            .unwrap()
            .strip_suffix(".rs")
        else {
            continue;
        };
        let module = inner.split('/').next().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(
            module == "cli" || !text.contains("clap::"),
            "{inner} uses clap"
        );
        for (_, [other]) in used.captures_iter(&text).map(|it| it.extract()) {
            assert!(
                other == module || row(other) > row(module),
                "{inner} uses {other}"
            );
        }
    }
}
