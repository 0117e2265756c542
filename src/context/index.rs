//! Finds a project's definitions, and their uses, by name.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::file::{File, Item};
use super::fit::{Fit, fit};
use super::slice::parameters;
use crate::lang::script::{is_not_source, is_vendored};
use crate::lang::syntax::{Form, mentions};
use crate::lang::{Feature, has, index};
use crate::source::{Language, Snapshot, SourceFile, compiled, is_test};

/// For one name, at most this many files are parsed: the nearest.
const MAX_FILES: usize = 24;
const CONSTRUCTORS: [&str; 3] = ["__init__", "__construct", "constructor"];
/// Where a macro makes one name of two.
static PASTE: LazyLock<Regex> = LazyLock::new(|| compiled(r"(\w+)[ \t]*##[ \t]*(\w+)"));

/// A place where an item is named.
#[derive(Clone)]
pub(super) struct Use {
    pub user: Item,
    pub at: usize,
}

pub(super) struct Index<'i> {
    snapshot: &'i Snapshot,
    /// For each family of languages, the project's own source files without tests.
    sources: RefCell<BTreeMap<Language, Vec<Arc<SourceFile>>>>,
    files: RefCell<BTreeMap<String, Rc<File>>>,
    uses: RefCell<HashMap<Item, Vec<Use>>>,
}

/// Whether a line could define a name, as far as that shows without parsing.
fn may_define(line: &str, name: &str, language: Language) -> bool {
    let Some((before, after)) = line.split_once(name).filter(|_| mentions(line, name)) else {
        return false;
    };
    let last = before
        .trim_end_matches([' ', '*', '&', '(', '\'', '"'])
        .rsplit(|c: char| c.is_whitespace())
        .next()
        .unwrap_or_default();
    let is_typed = has(language, Feature::TypeFirst);
    let after = after.trim();
    [
        "def",
        "function",
        "func",
        "class",
        "type",
        "const",
        "var",
        "let",
        "define",
        "#define",
        "interface",
        "enum",
        "struct",
        "}",
    ]
    .contains(&last)
        || before.starts_with("func (")
        || (before.trim().is_empty()
            && (before.is_empty()
                || after.starts_with(['=', ':', ','])
                || after.is_empty()
                || after.ends_with('{')))
        || (is_typed && !line.starts_with(char::is_whitespace))
        || (is_typed
            && before.ends_with([' ', '*', '&'])
            && !before.contains(['=', '('])
            && !last.is_empty()
            && last != "return")
        || before.ends_with("exports.")
        || before.ends_with("prototype.")
}

impl<'i> Index<'i> {
    pub fn new(snapshot: &'i Snapshot) -> Self {
        Self {
            snapshot,
            sources: RefCell::default(),
            files: RefCell::default(),
            uses: RefCell::default(),
        }
    }

    /// `None` if it cannot be read.
    pub fn file(&self, path: &str, language: Language) -> Option<Rc<File>> {
        if let Some(known) = self.files.borrow().get(path) {
            return Some(known.clone());
        }
        let source = self.snapshot.read(path).ok()??;
        let file = Rc::new(File::new(source, language));
        self.files
            .borrow_mut()
            .insert(path.to_owned(), file.clone());
        Some(file)
    }

    /// The other files that `is_wanted`, the nearest to `from` first.
    fn search(&self, from: &File, is_wanted: impl Fn(&str) -> bool) -> Vec<Rc<File>> {
        let (path, mut sources) = (&*from.source.path, self.sources.borrow_mut());
        let sources = sources.entry(from.language.family()).or_insert_with(|| {
            let is_own = |path: &str| !is_test(path) && !is_vendored(path);
            let main = (path, from.language);
            let index = index::Index::new(self.snapshot, main, is_own, Arc::default());
            let all = index
                .sources()
                .chain(is_own(path).then(|| from.source.clone()));
            all.filter(|it| !is_not_source(it)).collect()
        });
        let found = sources
            .iter()
            .filter(|it| it.path != path && is_wanted(&it.text));
        let mut found = Vec::from_iter(found.map(|it| &*it.path));
        found.sort_by_key(|it| index::distance(it, path));
        let nearest = found.into_iter().take(MAX_FILES);
        nearest
            .filter_map(|it| self.file(it, Language::from_path(it)?))
            .collect()
    }

    fn defined_elsewhere(&self, from: &File, name: &str) -> Vec<Item> {
        let files = self.search(from, |text| {
            text.contains(name) && text.lines().any(|it| may_define(it, name, from.language))
        });
        files
            .iter()
            .flat_map(|it| it.defining(name))
            .filter(|it| !it.is_private())
            .collect()
    }

    /// What the name at an offset of `user` most likely stands for. Nothing if several things are as likely.
    pub fn resolve(&self, user: &Item, name: &str, at: Option<usize>) -> Vec<Item> {
        let from = &user.file;
        let fits = |it: &Item| {
            (Rc::ptr_eq(&it.file, from) || !it.is_mention())
                && at.is_none_or(|at| fit(user, at, it) == Fit::Sure)
        };
        let mut found = Vec::from_iter(from.defining(name).into_iter().filter(fits));
        if found.is_empty() {
            found.extend(self.defined_elsewhere(from, name).into_iter().filter(fits));
        }
        let is_one_file = |all: &[Item]| all.iter().all(|it| Rc::ptr_eq(&it.file, &all[0].file));
        if !is_one_file(&found) {
            found.retain(|it| mentions(&from.source.text, it.owner()));
        }
        // A constructor has the name of its class, and a declaration that of its function.
        if found
            .iter()
            .any(|it| it.definition().form == Form::Function)
        {
            found.retain(|it| it.definition().form == Form::Function);
        }
        if is_one_file(&found) && found.len() <= 3 {
            found
        } else {
            Vec::new()
        }
    }

    /// The places in other items that call or name one, those in its own file first.
    pub fn uses(&self, item: &Item) -> Vec<Use> {
        let mut known = self.uses.borrow_mut();
        known
            .entry(item.clone())
            .or_insert_with(|| self.seek(item))
            .clone()
    }

    fn seek(&self, item: &Item) -> Vec<Use> {
        let is_default = item.file.before(item.definition().bytes.start).next() == Some("default");
        let name = match item.name() {
            name if is_default || name == Some("exports") => return self.importers(item),
            Some(name) if CONSTRUCTORS.contains(&name) => item.owner(),
            Some(name) => name,
            None => return Vec::new(),
        };
        let mut files = vec![item.file.clone()];
        if !item.is_private() {
            let owners = [item.kin(), vec![item.owner(), item.file.folder()]].concat();
            let namesakes = item.file.defining(name);
            let is_unique = namesakes.iter().all(|it| it.owner() == item.owner())
                && self.defined_elsewhere(&item.file, name).is_empty();
            files.extend(self.search(&item.file, |text| {
                mentions(text, name) && (is_unique || owners.iter().any(|it| mentions(text, it)))
            }));
        }
        let mut uses = Vec::from_iter(files.iter().flat_map(|it| named_or_renamed(it, name)));
        uses.retain(|it| it.user != *item && fit(&it.user, it.at, item) != Fit::No);
        if uses.is_empty() && has(item.file.language, Feature::Preprocessor) {
            return self.pasted(item, name);
        }
        uses
    }

    /// The calls of a field or a variable of this name, which may hold a function.
    pub fn calls_through(&self, from: &Rc<File>, field: &str) -> Vec<Use> {
        let call = format!("{field}(");
        let others = self.search(from, |text| text.contains(&call) && mentions(text, field));
        let all = std::iter::once(from)
            .chain(&others)
            .flat_map(|it| named(it, field));
        let is_held = |Use { user, at }: &Use| {
            let own = user.file.names(user.definition().bytes.start..*at);
            user.file.receiver(*at).is_some()
                || own
                    .into_iter()
                    .any(|it| it.0 == field && user.file.next(it.1) == "=")
        };
        all.filter(|it| it.user.file.is_call(it.at) && is_held(it))
            .collect()
    }

    /// The uses of what a module exports as a whole, under the names that its importers give it.
    fn importers(&self, item: &Item) -> Vec<Use> {
        let ends = ["'", "\"", ".js"].map(|it| format!("/{}{it}", item.file.stem()));
        let is_path = |text: &str| ends.iter().any(|it| text.contains(it));
        let mut uses = Vec::new();
        for file in self.search(&item.file, is_path) {
            for Use { at, .. } in places(&file, "import")
                .into_iter()
                .filter(|it| is_path(it.user.text()))
            {
                uses.extend(named(&file, file.next(at)));
            }
            for Use { user, at } in places(&file, "require") {
                match user.name().filter(|_| user.definition().form == Form::Data) {
                    _ if !file.after(at).nth(1).is_some_and(|it| is_path(it.0)) => {}
                    Some(name) => uses.extend(named(&file, name)),
                    None => uses.push(Use { user, at }),
                }
            }
        }
        uses
    }

    /// Where a macro makes the name of an argument and of a prefix or a suffix.
    fn pasted(&self, item: &Item, name: &str) -> Vec<Use> {
        let rests = |text: &str| -> Vec<&str> {
            let lines = text.lines().filter(|it| it.contains("##"));
            let pastes = lines.flat_map(|it| PASTE.captures_iter(it));
            let rests =
                pastes.filter_map(|it| name.strip_prefix(&it[1]).or(name.strip_suffix(&it[2])));
            let mut rests = Vec::from_iter(rests.filter(|it| mentions(text, it)));
            rests.sort_unstable();
            rests.dedup();
            rests
        };
        let others = self.search(&item.file, |text| {
            text.contains("##") && !rests(text).is_empty()
        });
        let mut uses = Vec::new();
        for file in std::iter::once(&item.file).chain(&others) {
            uses.extend(
                rests(&file.source.text)
                    .into_iter()
                    .flat_map(|it| named(file, it)),
            );
        }
        uses.retain(|it| it.user.definition().form == Form::Data);
        uses
    }
}

fn places(file: &Rc<File>, name: &str) -> Vec<Use> {
    // PHP names a callback by a string.
    let quoted = file
        .tokens(0..usize::MAX)
        .filter(|_| has(file.language, Feature::Pages));
    let last = |it: &str| {
        it.strip_suffix(['\'', '"'])?
            .rsplit(['\'', '"', '@', ':'])
            .next()
            .map(|it| it == name)
    };
    let quoted = quoted.filter(|it| last(it.0) == Some(true));
    let all = file.names(0..usize::MAX);
    let bare = all.filter(|it| it.0 == name && !file.source.text[..it.1].ends_with('$'));
    let uses = |(_, at)| {
        file.items_at(at..at + 1)
            .into_iter()
            .map(move |user| Use { user, at })
    };
    let mut all = Vec::from_iter(bare.chain(quoted));
    all.sort_by_key(|it| it.1);
    all.into_iter().flat_map(uses).collect()
}

/// The places of a name, other than where it is defined, declared or passed on, or is a parameter's.
fn named(file: &Rc<File>, name: &str) -> Vec<Use> {
    let mut uses = places(file, name);
    uses.retain(|Use { user, at }| {
        let bytes = &user.definition().bytes;
        let is_first = || file.names(bytes.start..*at).all(|it| it.0 != name);
        let is_defined = user.definition().names.iter().any(|it| it == name)
            && (*at < bytes.start
                || user.definition().form == Form::Macro
                || (is_first() && file.receiver(*at).is_none()));
        let is_parameter = || file.receiver(*at).is_none() && parameters(user).contains(&name);
        !user.is_mention()
            && user.definition().form != Form::Class
            && !is_defined
            && !is_parameter()
    });
    uses
}

/// With those of the name that `import … as …` gives it.
fn named_or_renamed(file: &Rc<File>, name: &str) -> Vec<Use> {
    let renamed = places(file, name)
        .into_iter()
        .filter(|it| it.user.is_mention() && file.next(it.at) == "as");
    let aliases = renamed.filter_map(|it| Some(file.after(it.at).nth(1)?.0));
    aliases
        .chain([name])
        .flat_map(|it| named(file, it))
        .collect()
}
