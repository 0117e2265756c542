//! One file, which is parsed and lowered at most once.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use rustc_hash::FxHashMap;
use tree_sitter::Tree;

use super::binder::Bindings;
use super::{Context, ScriptFrontend};
use crate::ir::{Class, FileId, Function, Module, Name};
use crate::lang::{index, syntax};
use crate::source::{SourceFile, is_minified_or_binary};

pub(super) const MAX_BYTES: usize = 1 << 20;
const VENDORED: [&str; 6] = [
    "vendor",
    "node_modules",
    "third_party",
    "site-packages",
    "bower_components",
    "dist",
];

static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:function +&?|class |interface |enum |trait |type |const |func (?:\([^)\n]*\) *)?|define\( *['"])([A-Za-z0-9_]+)"#).expect("it is valid")
});

/// Whether a path lies among other projects' code, or among what a build has made.
pub fn is_vendored(path: &str) -> bool {
    path.ends_with(".min.js") || path.split('/').any(|part| VENDORED.contains(&part))
}

/// Why a file is not read.
pub(super) fn refusal(source: &SourceFile) -> Option<&'static str> {
    match () {
        _ if is_not_source(source) => Some("it is minified or binary"),
        _ if source.text.len() > MAX_BYTES => Some("it is larger than 1 MiB"),
        _ => None,
    }
}

pub fn is_not_source(source: &SourceFile) -> bool {
    is_minified_or_binary(&source.text)
}

/// The keys of the names that follow a word such as `function` or `class`, in lower case.
pub fn named_definitions(source: &SourceFile) -> Vec<u64> {
    let text = if refusal(source).is_none() {
        &*source.text
    } else {
        ""
    };
    let found = DEFINITION.captures_iter(text);
    found.map(|it| index::key(&it[1].to_lowercase())).collect()
}

/// A parsed file. The text may have been wrapped or mended.
pub struct Syntax {
    pub text: String,
    pub tree: Tree,
    /// The length of what was put before the source.
    pub shift: usize,
    /// It takes its names from a file that we lack.
    pub is_fragment: bool,
}

impl Syntax {
    /// Parses some code between a prefix and a suffix.
    pub fn new(
        (prefix, suffix): (&str, &str),
        code: &str,
        is_fragment: bool,
        parse: impl FnOnce(&str) -> Option<Tree>,
    ) -> Option<Syntax> {
        let text = [prefix, code, suffix].concat();
        Some(Syntax {
            tree: parse(&text)?,
            text,
            shift: prefix.len(),
            is_fragment,
        })
    }

    /// How many bytes did not parse. A missing token counts as one.
    pub fn damage(&self) -> usize {
        let errors = syntax::errors(self.tree.root_node());
        errors.map(|it| it.byte_range().len().max(1)).sum()
    }
}

/// A file's code, and where in it each name is defined.
pub struct Unit {
    pub(super) bindings: Bindings,
    pub module: Rc<Module>,
    /// By their names in lower case, and their owners.
    pub functions: FxHashMap<(Name, Option<Name>), Vec<Rc<Function>>>,
    pub classes: FxHashMap<Name, Rc<Class>>,
}

pub(crate) struct File {
    pub source: Arc<SourceFile>,
    pub frontend: &'static dyn ScriptFrontend,
    syntax: OnceCell<Option<Rc<Syntax>>>,
    unit: OnceCell<Option<Unit>>,
}

impl File {
    pub fn new(source: Arc<SourceFile>, frontend: &'static dyn ScriptFrontend) -> File {
        File {
            source,
            frontend,
            syntax: OnceCell::new(),
            unit: OnceCell::new(),
        }
    }

    pub fn syntax(&self) -> Option<&Rc<Syntax>> {
        let parse = || self.frontend.syntax(&self.source).map(Rc::new);
        self.syntax.get_or_init(parse).as_ref()
    }

    /// `None` if the file is refused or cannot be parsed. It must always be given the same `id`.
    pub(super) fn unit(&self, id: FileId) -> Option<&Unit> {
        let lower = || {
            refusal(&self.source).is_none().then_some(())?;
            let cx = Context::new(self.syntax()?, id);
            Some(self.frontend.lower(&self.source, cx))
        };
        self.unit.get_or_init(lower).as_ref()
    }
}

impl Unit {
    pub(super) fn new(module: Module, bindings: Bindings) -> Unit {
        let mut functions: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for function in &module.functions {
            let key = (
                function.name.to_ascii_lowercase().into(),
                function.traits.owner.clone(),
            );
            let overloads = functions.entry(key).or_default();
            // Of those that no call can tell apart, the first stands for all.
            let is_alike =
                |it: &Rc<Function>| it.name == function.name && arity(it) == arity(function);
            if !overloads.iter().any(is_alike) {
                overloads.push(function.clone());
            }
        }
        let classes = module
            .classes
            .iter()
            .rev()
            .map(|it| (it.name.clone(), it.clone()));
        Unit {
            classes: classes.collect(),
            functions,
            bindings,
            module: Rc::new(module),
        }
    }
}

pub(super) fn arity(function: &Function) -> usize {
    (function.signature.params.len()).saturating_sub(function.traits.has_receiver.into())
}
