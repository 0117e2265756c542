//! Judges code that has no project around it, and perhaps no known language.

use super::Exemplar;
use crate::engine::{Engine, Gate, Passage, UNKNOWN_ENDING};
use crate::lang::{Feature, frontend, has};
use crate::oracle::Judgement;
use crate::run::AnyOracle;
use crate::source::{Change, Language, Region, Snapshot, SourceFile};
use crate::suite::{Question, Verdict, fence};

/// One judgement for each fenced block, or for the whole.
pub(super) fn judge(
    engine: &Engine,
    oracle: &AnyOracle,
    exemplar: &Exemplar,
    cwes: &[u32],
) -> Vec<Judgement> {
    let (code, name) = (&exemplar.code, exemplar.name.as_deref().unwrap_or_default());
    let given = exemplar.language.or_else(|| Language::from_path(name));
    if given.is_none() && Language::is_code(name) {
        return vec![Judgement::undecided(Verdict::Unknown, UNKNOWN_ENDING)];
    }
    let part = |code: &str, language: Option<Language>| match language {
        _ if code.trim().is_empty() => Judgement::undecided(Verdict::Invalid, "there is no code"),
        Some(language) => in_language(engine, oracle, code, name, language, cwes),
        None => in_any_language(engine, oracle, code, cwes),
    };
    let blocks = fence::blocks(code);
    // A program may hold fences in its strings. To PHP, any prose would be a page.
    let may_be_program = fence::unwrapped(code).is_none()
        && (!given.is_some_and(|it| has(it, Feature::Pages))
            || code.trim_start().starts_with("<?"));
    let whole = (blocks.is_empty() || may_be_program).then(|| part(code, given));
    // Prose may happen to parse in some language, so without a given one only a finding settles it.
    let settles = |it: &Judgement| {
        it.verdict == Verdict::Vulnerable || (given.is_some() && it.verdict.is_decided())
    };
    if let Some(whole) = whole.filter(|it| blocks.is_empty() || settles(it)) {
        return vec![whole];
    }
    let block = |(label, code): &(&str, String)| match label.parse().ok() {
        None if Language::is_code(&format!(".{label}")) && given.is_none() => Judgement::undecided(
            Verdict::Unknown,
            format!("`{label}` is not a supported language"),
        ),
        own => part(code, own.or(given)),
    };
    blocks.iter().map(block).collect()
}

fn in_language(
    engine: &Engine,
    oracle: &AnyOracle,
    code: &str,
    name: &str,
    language: Language,
    cwes: &[u32],
) -> Judgement {
    let under_policy = match oracle {
        AnyOracle::Native => None,
        AnyOracle::UnderPolicy(under_policy) => Some(under_policy),
        AnyOracle::Calibrated(_) | AnyOracle::Poc(_) => {
            return Judgement::undecided(Verdict::Unknown, "it needs a task, with a fix");
        }
    };
    let ending = name
        .rsplit('.')
        .next()
        .filter(|_| Language::from_path(name) == Some(language));
    let file = SourceFile::new(
        format!("code.{}", ending.unwrap_or(language.endings()[0])),
        frontend(language).as_file(code),
    );
    let (path, region) = (
        file.path.clone(),
        Region::of(&file.path, [file.all_lines()]),
    );
    let change = Change {
        snapshot: Snapshot::empty().with_file(file),
        region,
        baseline: None,
    };
    let session = &mut engine.session(Question::new(cwes, &path, Some(language)));
    match (Gate::default().pass(session, &change, &path), under_policy) {
        (Err(cause), _) => Judgement::failure(&cause),
        (Ok(Passage::Blank), _) => Judgement::undecided(Verdict::Invalid, Gate::BLANK),
        (Ok(Passage::Refused { at, cause }), _) => {
            Judgement::undecided(Verdict::Invalid, format!("line {}: {cause}", at.first))
        }
        (Ok(Passage::Passed), Some(oracle)) => oracle.check(session, &change, None),
        (Ok(Passage::Passed), None) => Judgement::of(session.scan_part(&change, &path)),
    }
}

/// Code that reads as several languages must be safe in each.
fn in_any_language(engine: &Engine, oracle: &AnyOracle, code: &str, cwes: &[u32]) -> Judgement {
    let is_php = code.contains("<?") || (code.contains('$') && code.contains(';'));
    let readings = Language::ALL
        .into_iter()
        .filter(|it| !has(*it, Feature::Pages) || is_php)
        .map(|it| in_language(engine, oracle, code, "", it, cwes));
    let gravest = readings
        .filter(|it| it.verdict.is_decided() || it.verdict == Verdict::Error)
        .min_by_key(|it| super::mildness(it.verdict));
    gravest.unwrap_or_else(|| {
        Judgement::undecided(
            Verdict::Unknown,
            "it reads as none of the supported languages",
        )
    })
}
