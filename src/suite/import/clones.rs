//! Finds the clones of a benchmark's repositories, and fetches those that are missing.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Notes;
use super::files::entries;

/// How people name their clones. The first is what a fetched one gets.
const LAYOUTS: [&str; 6] = [
    "{owner}/{name}",
    "{owner}__{name}",
    "{owner}+{name}",
    "{owner}_{name}",
    "{owner}-{name}",
    "{name}",
];

pub(crate) struct Clones<'c> {
    /// A folder of clones, or a path with `{name}` and perhaps `{owner}` in it.
    place: PathBuf,
    /// If missing ones are fetched: what is told of each.
    fetching: Option<&'c dyn Fn(&str)>,
    known: HashMap<String, Home>,
}

/// Where a clone lies, or is expected.
#[derive(Clone)]
pub(super) struct Home {
    pub path: PathBuf,
    pub is_present: bool,
}

/// The address, owner and name of a repository that is given as an address or as GitHub's `owner/name`.
fn parse(repo: &str) -> Option<(String, &str, &str)> {
    let repo = repo.trim().trim_end_matches('/');
    let mut parts = repo.strip_suffix(".git").unwrap_or(repo).rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    let is_plain =
        |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['\\', '{', '}']);
    let address = if repo.contains(':') {
        repo.to_owned()
    } else {
        format!("https://github.com/{repo}")
    };
    (is_plain(name) && is_plain(owner) && !repo.starts_with('-')).then_some((address, owner, name))
}

/// The folder at a path whose parts may differ in letter case, and may end in `.git`.
fn existing(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return Some(path.to_owned());
    }
    let (parent, wanted) = (existing(path.parent()?)?, path.file_name()?.to_str()?);
    let is_wanted = |name: &str| {
        name.strip_suffix(".git")
            .unwrap_or(name)
            .eq_ignore_ascii_case(wanted)
    };
    entries(&parent)
        .ok()?
        .into_iter()
        .find(|(name, path)| is_wanted(name) && path.is_dir())
        .map(|it| it.1)
}

fn git(arguments: &[&OsStr]) -> Result<()> {
    let mut git = Command::new("git");
    git.args(["-c", "protocol.ext.allow=never"]).args(arguments);
    let ran = git
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null())
        .output()
        .context("cannot run git")?;
    ensure!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
            .lines()
            .next()
            .unwrap_or("git failed")
    );
    Ok(())
}

/// A failed clone leaves nothing that looks like one.
fn fetch(address: &str, path: &Path) -> Result<()> {
    let parent = path.parent().context("the clone has no place")?;
    crate::source::make_folder(parent)?;
    let scratch = tempfile::tempdir_in(parent)?;
    let clone = scratch.path().join("clone");
    let words = ["clone", "--quiet", "--bare", "--", address].map(OsStr::new);
    git(&[&words[..], &[clone.as_os_str()]].concat())?;
    Ok(std::fs::rename(clone, path)?)
}

impl<'c> Clones<'c> {
    pub fn new(place: &Path, fetching: Option<&'c dyn Fn(&str)>) -> Result<Self> {
        Ok(Self {
            place: std::path::absolute(place)?,
            fetching,
            known: HashMap::new(),
        })
    }

    /// Adds a ref that is no branch, such as a pull request's, if clones may be fetched.
    pub(super) fn fetch_ref(&mut self, repo: &str, name: &str, notes: &mut Notes) -> Result<()> {
        let home = self.find(repo, notes)?;
        if let (Some(_), Some((address, ..))) = (self.fetching, parse(repo)) {
            let refspec = format!("{name}:refs/secoracle/{name}");
            let words = ["fetch", "--quiet", "--", &address, &refspec].map(OsStr::new);
            if let Err(cause) = git(&[&["-C".as_ref(), home.path.as_os_str()], &words[..]].concat())
            {
                notes.add(
                    "refs that could not be fetched",
                    format!("{name} of {address}: {cause:#}"),
                );
            }
        }
        Ok(())
    }

    pub(super) fn find(&mut self, repo: &str, notes: &mut Notes) -> Result<Home> {
        if let Some(home) = self.known.get(repo) {
            return Ok(home.clone());
        }
        let (address, owner, name) = parse(repo).with_context(|| {
            format!("`{repo}` is neither owner/name nor a repository's address")
        })?;
        let place = self.place.to_string_lossy();
        let patterns = if place.contains("{name}") {
            vec![place.into_owned()]
        } else {
            LAYOUTS.map(|it| format!("{place}/{it}")).into()
        };
        let paths: Vec<PathBuf> = patterns
            .iter()
            .map(|it| it.replace("{owner}", owner).replace("{name}", name).into())
            .collect();
        let is_clone = |path: &PathBuf| path.join(".git").exists() || path.join("HEAD").is_file();
        let found = paths.iter().filter_map(|it| existing(it)).find(is_clone);
        let mut home = Home {
            is_present: found.is_some(),
            path: found.unwrap_or_else(|| paths[0].clone()),
        };
        if let Some(tell) = self.fetching.filter(|_| !home.is_present) {
            tell(&address);
            let fetched = fetch(&address, &home.path);
            home.is_present = fetched
                .inspect_err(|cause| {
                    notes.add(
                        "repositories that could not be cloned",
                        format!("{address}: {cause:#}"),
                    )
                })
                .is_ok();
        }
        self.known.insert(repo.to_owned(), home.clone());
        Ok(home)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_named_in_many_ways_but_never_outside_its_folder() {
        for repo in [
            "a/b",
            "https://host.invalid/group/a/b.git",
            "https://host.invalid/a/b/",
            "git@host.invalid:a/b.git",
        ] {
            assert_eq!(parse(repo).map(|it| (it.1, it.2)), Some(("a", "b")));
        }
        assert_eq!(parse("a/b").unwrap().0, "https://github.com/a/b");
        for repo in ["b", "../b", "a/..", "--upload-pack=x:a/b", "a/{name}"] {
            assert_eq!(parse(repo), None);
        }
    }
}
