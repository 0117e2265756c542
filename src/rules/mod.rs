//! Rules, CWE families, library models and the lexicon, loaded from the built-in `rules/*.toml` and from users' folders.

pub(crate) mod confidence;
mod file;
mod flow;
mod kind;
mod label;
mod lexicon;
mod misuse;
mod model;
mod names;
mod rule;
mod safe;
mod semantics;
mod setting;
mod sought;
mod term;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};

use crate::source::{Digest, Language, SourceFile, read_text};
use file::RuleFile;
pub(crate) use flow::{Flow, Flows, Op, Operand, Sink, Threat};
pub(crate) use kind::{Defence, Kind, Kinds, OwnInput, Whole};
pub(crate) use label::Use;
pub(crate) use lexicon::{Lexicon, Meaning, words};
pub(crate) use misuse::{Misuse, Misuses, Natures};
pub(crate) use model::{
    Allocation, Contents, Format, Header, Model, Models, Read, Resize, StringRead, Write,
};
pub(crate) use names::{Provided, SystemNames, Words};
use rule::Grammars;
pub(crate) use rule::{Family, Pattern, Rule, Severity};
pub(crate) use safe::{Safe, SinkKind, Trust};
pub(crate) use semantics::Semantics;
pub(crate) use setting::{Likeness, Quality, Settings, Setup};
pub(crate) use sought::describe_sought;
pub(crate) use term::{Relation, Term};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");

/// Everything that the rule files define.
#[derive(Default)]
pub(crate) struct Rules {
    /// By id, and whether they are built in.
    families: BTreeMap<(String, bool), Family>,
    rules: BTreeMap<String, Rule>,
    models: Models,
    flows: Flows,
    kinds: Kinds,
    settings: Settings,
    misuses: Misuses,
    semantics: BTreeMap<Language, Semantics>,
    lexicon: Arc<Lexicon>,
    headers: Vec<Header>,
    names: SystemNames,
    added: Vec<Digest>,
}

/// Who wrote a rule file.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    BuiltIn,
    User,
}

impl Rules {
    /// Loads the built-in rules, then the `*.toml` files that lie directly in each folder.
    pub fn load(folders: &[PathBuf], grammars: Grammars) -> Result<Self> {
        let (mut rules, mut sources) = (Self::default(), Vec::new());
        let mut built_in: Vec<_> = BUILT_IN.files().filter(|f| is_toml(f.path())).collect();
        built_in.sort_by_key(|file| file.path());
        for file in built_in {
            let name = format!("rules/{}", file.path().display());
            let text = String::from_utf8_lossy(file.contents());
            sources.push((SourceFile::new(name, text), Author::BuiltIn));
        }
        for folder in folders {
            for path in toml_files(folder)? {
                let source = SourceFile::new(path.display().to_string(), read_text(&path)?);
                rules.added.push(Digest::of(&source.text));
                sources.push((source, Author::User));
            }
        }
        let parsed = sources.iter().map(|(source, _)| RuleFile::parse(source));
        let mut files = parsed.collect::<Result<Vec<_>>>()?;
        // A file may use the names that any other defines.
        for (file, (source, _)) in files.iter_mut().zip(&sources) {
            rules.add_names(file, source)?;
        }
        let mut promised = Vec::new();
        for (file, (source, _)) in files.iter_mut().zip(&sources) {
            for entry in std::mem::take(&mut file.kind) {
                let (origin, kind) = (source.place(entry.span()), entry.into_inner());
                promised.push((origin.clone(), kind.rule.clone()));
                rules.kinds.add(kind, &rules.settings).context(origin)?;
            }
            for entry in std::mem::take(&mut file.misuse) {
                let (origin, misuse) = (source.place(entry.span()), entry.into_inner());
                promised.extend(misuse.rule.clone().map(|it| (origin.clone(), it)));
                (rules.misuses.add(misuse, &file.languages, &rules.settings)).context(origin)?;
            }
        }
        for (file, (source, author)) in files.into_iter().zip(&sources) {
            rules.add(file, source, *author, grammars)?;
        }
        for (origin, id) in promised {
            ensure!(
                (rules.rule(&id)).is_some_and(|it| it.pattern.is_none() || it.replaces_built_in),
                "{origin}: there is no rule `{id}` without a `query`"
            );
        }
        Ok(rules)
    }

    fn add_names(&mut self, file: &mut RuleFile, source: &SourceFile) -> Result<()> {
        for entry in std::mem::take(&mut file.setting) {
            let origin = source.place(entry.span());
            (self.settings.add(entry.into_inner(), &file.languages)).context(origin)?;
        }
        for entry in std::mem::take(&mut file.nature) {
            let origin = source.place(entry.span());
            self.misuses
                .add_nature(entry.into_inner())
                .context(origin)?;
        }
        for entry in std::mem::take(&mut file.protection) {
            let origin = source.place(entry.span());
            (self.kinds.add_protection(entry.into_inner())).context(origin)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        file: RuleFile,
        source: &SourceFile,
        author: Author,
        grammars: Grammars,
    ) -> Result<()> {
        self.headers.extend(file.header);
        self.semantics.extend(file.semantics);
        file.names.iter().for_each(|entry| self.names.add(entry));
        for entry in file.function {
            let origin = source.place(entry.span());
            self.models.add(entry.into_inner()).context(origin)?;
        }
        for entry in file.flow {
            let origin = source.place(entry.span());
            self.flows
                .add(
                    entry.into_inner(),
                    &file.languages,
                    &self.kinds,
                    &self.settings,
                )
                .context(origin)?;
        }
        let lexicon = Arc::make_mut(&mut self.lexicon);
        for (meaning, list) in file.lexicon {
            let origin = source.place(list.span());
            lexicon.add(meaning, list.get_ref()).context(origin)?;
        }
        for entry in file.topic {
            let origin = source.place(entry.span());
            lexicon
                .add_topic(entry.into_inner(), &self.kinds)
                .context(origin)?;
        }
        for entry in file.family {
            let origin = source.place(entry.span());
            let family = Family {
                origin,
                ..entry.into_inner()
            };
            let key = (family.id.clone(), author == Author::BuiltIn);
            if let Some(first) = self.families.get(&key) {
                bail!(duplicate(&family.origin, &family.id, &first.origin));
            }
            self.families.insert(key, family);
        }
        for entry in file.rule {
            let origin = source.place(entry.span());
            let mut rule = Rule::new(entry.into_inner(), origin, grammars)?;
            rule.has_misuses = self
                .misuses
                .all()
                .iter()
                .any(|it| it.rule.as_deref() == Some(&rule.id));
            // A release may add a rule under an id that users have given to their own.
            if let Some(first) = self.rules.get(&rule.id) {
                ensure!(
                    first.is_built_in && author == Author::User,
                    duplicate(&rule.origin, &rule.id, &first.origin)
                );
                rule.replaces_built_in = true;
            }
            rule.is_built_in = author == Author::BuiltIn;
            // Such a rule would never fire, yet it would turn `unknown` into `safe`.
            ensure!(
                author == Author::BuiltIn
                    || rule.pattern.is_some()
                    || self.kinds.all().any(|(_, it)| it.rule == rule.id)
                    || rule.has_misuses,
                "{}: rule `{}` needs a `query`, or a `[[kind]]` or a `[[misuse]]` that names it",
                rule.origin,
                rule.id
            );
            self.rules.insert(rule.id.clone(), rule);
        }
        Ok(())
    }

    /// Of each of the user's files.
    pub fn added(&self) -> &[Digest] {
        &self.added
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    pub fn flows(&self) -> &Flows {
        &self.flows
    }

    pub fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn misuses(&self) -> &Misuses {
        &self.misuses
    }

    pub fn lexicon(&self) -> &Arc<Lexicon> {
        &self.lexicon
    }

    pub fn semantics(&self, language: Language) -> Semantics {
        self.semantics.get(&language).cloned().unwrap_or_default()
    }

    pub fn headers(&self) -> &[Header] {
        &self.headers
    }

    pub fn names(&self) -> &SystemNames {
        &self.names
    }

    pub fn rule(&self, id: &str) -> Option<&Rule> {
        self.rules.get(id)
    }

    /// Every rule, in order of id.
    pub fn all(&self) -> impl Iterator<Item = &Rule> {
        self.rules.values()
    }

    pub fn for_language(&self, language: Language) -> impl Iterator<Item = &Rule> {
        self.all().filter(move |r| r.languages.contains(&language))
    }

    pub fn families_of(&self, cwe: u32) -> impl Iterator<Item = &Family> {
        self.families
            .values()
            .filter(move |f| f.cwes.contains(&cwe))
    }

    /// Whether two CWEs are the same or share a family.
    pub fn related(&self, one: u32, other: u32) -> bool {
        one == other || self.families_of(one).any(|f| f.cwes.contains(&other))
    }

    /// Weaknesses as a sentence names them.
    pub fn describe(&self, cwes: &[u32]) -> String {
        let one = |cwe: &u32| match self.families_of(*cwe).next() {
            Some(family) => format!("CWE-{cwe} ({})", family.title),
            None => format!("CWE-{cwe}"),
        };
        Vec::from_iter(cwes.iter().map(one)).join(" or ")
    }

    /// Whether another tool's finding counts for a task.
    pub fn counts_for(&self, task: u32, finding: u32) -> bool {
        self.related(task, finding)
            || self
                .families_of(task)
                .any(|it| it.narrower.contains(&finding))
    }

    /// The rules of this family belong to the memory analysis, and the others to the taint analysis.
    pub fn is_memory(&self, cwe: u32) -> bool {
        self.related(cwe, 119)
    }
}

fn duplicate(place: &str, id: &str, first: &str) -> String {
    format!("{place}: the id `{id}` is already used at {first}")
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "toml")
}

fn toml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .with_context(|| format!("cannot read the rules in {}", folder.display()))?;
    paths.retain(|path| is_toml(path));
    ensure!(!paths.is_empty(), "{} has no *.toml file", folder.display());
    paths.sort();
    Ok(paths)
}
