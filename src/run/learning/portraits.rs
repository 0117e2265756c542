//! Describes candidates by their code, and by what a run found out about them.

use std::cell::LazyCell;

use anyhow::{Context, Result, anyhow};

use crate::engine::threads::guarded;
use crate::finding::Finding;
use crate::lang::{frontend, syntax};
use crate::oracle::calibrated::Grounds;
use crate::source::{Digest, Language, SourceFile};
use crate::stats::learn::{Aspect, Portrait};
use crate::suite::{Entry, Rejection, Site, Version};

/// The later tokens of a candidate only tell whether it equals another.
const MAX_TOKENS: usize = 20_000;
/// A longer string is taken to be a message, whose words do not matter.
const MAX_STRING: usize = 12;

fn add_step_phrases(portrait: &mut Portrait, steps: &[&str]) {
    let phrases = steps.iter().flat_map(|step| {
        let words = step.split(|it: char| !it.is_alphanumeric() && !"_<>=!".contains(it));
        let words = Vec::from_iter(
            [""].into_iter()
                .chain(words.filter(|it| !it.is_empty()))
                .chain([""]),
        );
        Vec::from_iter(words.windows(2).map(|it| (it[0], it[1])))
    });
    portrait.add(Aspect::StepPhrases, phrases);
}

pub(super) fn add_grounds(portrait: &mut Portrait, grounds: &Grounds) {
    let steps = Vec::from_iter(grounds.steps.iter().map(String::as_str));
    portrait.add(Aspect::Steps, &steps);
    portrait.add(
        Aspect::Tests,
        steps.iter().filter(|it| it.starts_with("test ")),
    );
    add_step_phrases(portrait, &steps);
    let checks = grounds
        .checks
        .iter()
        .map(|it| (&it.criterion, it.outcome as u8, &it.message));
    portrait.add(Aspect::Standing, checks);
    let evidence = grounds.evidence.0.iter().filter(|it| *it.1 >= 0.5);
    portrait.add(Aspect::Evidence, evidence.map(|it| it.0));
}

pub(super) fn add_finding(portrait: &mut Portrait, finding: &Finding) {
    portrait.add(Aspect::Paths, finding.witness.iter().map(|it| &it.message));
}

/// The gate's reason stands in for the steps of what it refused.
pub(super) fn add_refusal(portrait: &mut Portrait, reason: &str) {
    portrait.add(Aspect::StepPhrases, syntax::words(reason).map(|it| it.0));
}

/// Returns the digest of the tokens.
fn add_code(portrait: &mut Portrait, language: Option<Language>, code: &str) -> Digest {
    let source = SourceFile::new("", code);
    let tokens: Vec<&str> = match language.map(|it| frontend(it).tokens(&source)) {
        Some(all) => all.into_iter().map(|it| it.0).collect(),
        None => code.split_whitespace().collect(),
    };
    let first = &tokens[..tokens.len().min(MAX_TOKENS)];
    portrait.add(Aspect::Tokens, first);
    let plain = first.iter().map(|it| {
        if it.starts_with('"') && it.len() > MAX_STRING {
            "\""
        } else {
            it
        }
    });
    portrait.add(
        Aspect::Phrases,
        Vec::from_iter([""].into_iter().chain(plain).chain([""])).windows(3),
    );
    Digest::of(tokens)
}

/// Adds each candidate's code to its portrait, and gives a digest that equal candidates share.
pub(super) fn add_codes<'p>(
    entry: &Entry,
    portraits: impl Iterator<Item = &'p mut Portrait>,
) -> Vec<Result<Digest>> {
    let site = LazyCell::new(|| Site::open(&entry.task));
    let language = entry.task.language;
    let add = |version: &Version, portrait: &mut Portrait| -> Result<Digest, Rejection> {
        if let Some(block) = Site::block_of(version) {
            return Ok(add_code(portrait, language, &block?));
        }
        let site = site.as_ref().map_err(|cause| anyhow!("{cause:#}"))?;
        let (change, mut code) = (site.apply(version)?, String::new());
        for path in change.region.files() {
            let file = change
                .snapshot
                .read(path)?
                .with_context(|| format!("{path} is missing"))?;
            code.extend(
                change
                    .region
                    .lines(path)
                    .iter()
                    .map(|it| &file.text[file.byte_range(*it)]),
            );
        }
        add_code(portrait, language, &code);
        // It may also change what lies outside its region, such as the build.
        Ok(site.version_digest(version))
    };
    let digests = entry
        .candidates
        .iter()
        .zip(portraits)
        .map(
            |(it, portrait)| match guarded(|| add(&it.version, portrait))? {
                Ok(digest) => Ok(digest),
                Err(Rejection::Invalid(reason)) => Ok(Digest::of(reason)),
                Err(Rejection::Failed(cause)) => Err(cause),
            },
        );
    digests.collect()
}
