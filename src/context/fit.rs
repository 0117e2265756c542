//! Whether a name at some place stands for a definition, or for a namesake.

use std::rc::Rc;

use super::file::{Item, is_name};
use super::slice::{arguments, parameters};
use crate::lang::syntax::{Form, mentions};
use crate::lang::{Feature, has};

/// How code speaks of its own object or class.
const SELVES: [&str; 6] = ["this", "self", "cls", "super", "parent", "static"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    No,
    /// It is a member of something whose type is not seen.
    Maybe,
    Sure,
}

/// Whether the name at an offset is a member of the user's own object.
pub(super) fn is_own_member(user: &Item, at: usize) -> bool {
    user.file
        .receiver(at)
        .is_some_and(|it| SELVES.contains(&it))
        || user.file.before(at).take(4).eq([".", ")", "(", "super"])
}

/// For a member of the user's own object.
fn by_kin(user: &Item, name: &str, item: &Item) -> Fit {
    let (own, other) = (user.kin(), item.kin());
    let has_its_own = || {
        user.file
            .defining(name)
            .iter()
            .any(|it| it.owner() == user.owner())
    };
    match (&own[..], &other[..]) {
        ([], _) | (_, []) => Fit::Sure,
        _ if own.contains(&other[0]) || other.contains(&own[0]) => Fit::Sure,
        // It may be inherited through a class between them.
        ([_, _, ..], _) if !has_its_own() => Fit::Maybe,
        _ => Fit::No,
    }
}

/// For a name that stands alone.
fn by_scope(user: &Item, name: &str, item: &Item) -> Fit {
    let (file, language) = (&user.file, item.file.language);
    let (text, is_near) = (&file.source.text, Rc::ptr_eq(file, &item.file));
    let is_visible = if item.is_method() && name != item.owner() {
        let is_imported = |it: &str| it.starts_with("import static") && mentions(it, item.owner());
        match has(language, Feature::TypeFirst) {
            true if text.lines().any(is_imported)
                || (is_near && has(language, Feature::OnlyMethods)) =>
            {
                true
            }
            true if user.is_method() => return by_kin(user, name, item),
            _ => is_near && user.definition().form == Form::Data,
        }
    } else if is_near {
        true
    } else if has(language, Feature::FileModules) {
        // A plain script in a page imports nothing.
        let defined = file.defining(name);
        let is_module = text.contains("import ") || text.contains("require(");
        defined.iter().all(Item::is_mention)
            && (!is_module
                || text.contains(item.file.stem())
                || mentions(text, item.file.folder())
                || text.contains("import *"))
    } else {
        has(language, Feature::TypeFirst)
            || !has(language, Feature::FolderPackages)
            || file.source.path.rsplit_once('/').map(|it| it.0)
                == item.file.source.path.rsplit_once('/').map(|it| it.0)
    };
    if is_visible { Fit::Sure } else { Fit::No }
}

/// For a member of something else.
fn by_receiver(user: &Item, receiver: &str, item: &Item) -> Fit {
    let mut homes = item.kin();
    homes.push(item.owner());
    if !item.is_method() {
        homes.push(item.file.folder());
    }
    let is_named = |it: &&str| {
        it.replace(['-', '_'], "")
            .eq_ignore_ascii_case(&receiver.replace('_', ""))
    };
    let is_typed =
        |line: &str| mentions(line, receiver) && homes.iter().any(|it| mentions(line, it));
    if homes.iter().chain([&item.file.stem()]).any(is_named)
        || (is_name(receiver) && user.file.source.text.lines().any(is_typed))
    {
        Fit::Sure
    } else if item.is_method() || has(item.file.language, Feature::DefaultExports) {
        Fit::Maybe
    } else {
        Fit::No
    }
}

pub(super) fn fit(user: &Item, at: usize, item: &Item) -> Fit {
    let file = &user.file;
    let name = file.names(at..at + 1).find(|it| it.1 == at).map(|it| it.0);
    let head = item.text().split('{').next().unwrap_or_default();
    let is_overload = has(item.file.language, Feature::OnlyMethods)
        && item.definition().form == Form::Function
        && file.is_call(at)
        && !head.contains("...")
        && arguments(file, at).len() != parameters(item).len();
    match (name, file.receiver(at)) {
        _ if is_overload => Fit::No,
        // A string, or another name that it has been given.
        _ if !name.is_some_and(|name| item.definition().names.iter().any(|it| it == name)) => {
            Fit::Sure
        }
        (Some(name), _) if is_own_member(user, at) => by_kin(user, name, item),
        (_, Some(receiver)) => by_receiver(user, receiver, item),
        (name, None) => by_scope(user, name.unwrap_or_default(), item),
    }
}
