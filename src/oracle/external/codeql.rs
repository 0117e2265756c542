//! What CodeQL is told, what it needs beside standalone files, and which of them can share a database.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::parcel::Parcel;
use super::queue::Names;
use super::tools::{Stage, id};
use crate::lang::frontend;
use crate::lang::index::key;
use crate::rules::Threat;
use crate::sandbox::Upload;
use crate::source::Language;
use crate::source::compiled;

/// The query of our packs that lists the files in a database.
pub(super) const EXTRACTED: &str = "secoracle/extracted";
/// CodeQL keeps 4 unless it is told, and the one that crosses the region may be the fifth.
const MAX_PATHS: u32 = 64;
/// Its query for this weakness looks for a defence anywhere in the database.
const CSRF: u32 = 352;

/// The name that CodeQL has for a language, which is also that of our pack for it.
pub(super) fn pack(language: Language) -> String {
    match language.family() {
        Language::C => id(Language::Cpp),
        other => id(other),
    }
}

/// Its own `local` also has files and databases, and it has no model for parameters.
fn threat_models(threats: &[Threat]) -> Vec<&'static str> {
    let models = |threat: &Threat| match threat {
        Threat::Stored => &["database", "database-access-result"][..],
        Threat::Local => &["commandargs", "environment", "stdin"],
        Threat::Remote | Threat::Parameters | Threat::Input | Threat::Unseen => &[],
    };
    let dropped = (!threats.contains(&Threat::Remote)).then_some("!default");
    dropped
        .into_iter()
        .chain(threats.iter().flat_map(models).copied())
        .collect()
}

pub(super) fn commands(stage: &Stage) -> Vec<Vec<String>> {
    let (terms, program) = (&stage.parcel.terms, &stage.tool.program);
    let (pack, database) = (pack(terms.language), stage.path("database"));
    let memory = format!("--ram={}", stage.tool.memory / 4 * 3);
    let start = |verb: &str| vec![program.clone(), "database".to_owned(), verb.to_owned()];
    let own = |name: &str| format!("{}/queries/codeql/{pack}/{name}", stage.home);

    let mut create = start("create");
    create.extend([
        format!("--language={pack}"),
        format!("--source-root={}", stage.source()),
        memory.clone(),
    ]);
    create.extend((terms.language != Language::Go).then(|| "--build-mode=none".to_owned()));
    create.extend(["--".to_owned(), database.clone()]);

    let mut analyze = start("analyze");
    analyze.extend([
        "--format=sarifv2.1.0".to_owned(),
        format!("--output={}", stage.output()),
        "--sarif-include-diagnostics".to_owned(),
        format!("--max-paths={MAX_PATHS}"),
        memory,
    ]);
    analyze.extend(
        threat_models(&terms.threats)
            .iter()
            .map(|it| format!("--threat-model={it}")),
    );
    analyze.extend([
        "--".to_owned(),
        database,
        own("Extracted.ql"),
        own("diagnostics.qls"),
    ]);
    analyze.extend(stage.queries.is_empty().then(|| own("security.qls")));
    analyze.extend(stage.queries.clone());
    vec![create, analyze]
}

/// Whether it runs the code's own build: always for Go, and for Java to learn the dependencies.
pub(super) fn builds(parcel: &Parcel) -> bool {
    let is_recipe = |it: &String| {
        ["pom.xml", ".gradle", ".gradle.kts"]
            .iter()
            .any(|end| it.ends_with(end))
    };
    match parcel.terms.language {
        Language::Go => true,
        Language::Java => parcel.given.iter().any(is_recipe),
        _ => false,
    }
}

/// Go is read only in a module. A function's parameters are sources only in a package.
pub(super) fn manifests(parcel: &Parcel) -> Vec<Upload> {
    let is_library = parcel.terms.threats.contains(&Threat::Parameters);
    let beside = |name: &str, text: &dyn Fn(&str) -> String| {
        let manifest = |file: &String| {
            let (path, own) = (
                Path::new(file).with_file_name(name),
                file.rsplit('/').next()?,
            );
            Some(Upload::plain(path.to_str()?, text(own)))
                .filter(|it| !parcel.given.contains(&it.path))
        };
        parcel.files.iter().filter_map(manifest).collect()
    };
    match parcel.terms.language.family() {
        _ if !parcel.stands_alone() => Vec::new(),
        Language::Go => vec![Upload::plain("go.mod", "module candidate\n\ngo 1.23\n")],
        Language::Python if is_library => beside("setup.py", &|_| String::new()),
        Language::JavaScript if is_library => beside("package.json", &|main| {
            json!({"name": "candidate", "main": main}).to_string()
        }),
        _ => Vec::new(),
    }
}

/// `None` if the files need a database of their own. CodeQL merges Java's classes of one name, links
/// C's declarations to any definition, and gives all scripts of JavaScript one scope.
pub(super) fn names(parcel: &Parcel, cwes: &[u32]) -> Option<Names> {
    static MODULE: LazyLock<Regex> =
        LazyLock::new(|| compiled(r"(?m)^\s*(import|export)\s|\brequire\(|\bmodule\.exports\b"));
    static TYPE: LazyLock<Regex> = LazyLock::new(|| {
        compiled(
            r"\b(?:class|interface|enum|record|struct|union)\s+(\w+)[^;(){=]*(?:\([^;{]*\)\s*)?\{",
        )
    });
    let (language, mut names) = (parcel.terms.language, Names::default());
    for path in &parcel.given {
        let file = parcel.snapshot.read(path).ok()??;
        match language.family() {
            Language::JavaScript => MODULE.is_match(&file.text).then_some(())?,
            Language::Python => (!cwes.is_empty() && !cwes.contains(&CSRF)).then_some(())?,
            Language::Go => {}
            _ => {
                let functions = frontend(language).definitions().map(|find| find(&file));
                names.defined.extend(
                    functions
                        .into_iter()
                        .flatten()
                        .filter(|it| *it != key("main")),
                );
                names
                    .defined
                    .extend(TYPE.captures_iter(&file.text).map(|it| key(&it[1])));
                names.used.extend(
                    file.text
                        .split(|it: char| !it.is_alphanumeric() && it != '_')
                        .map(key),
                );
            }
        }
    }
    Some(names)
}
