//! Judges code that has no project around it, and perhaps no known language.

use super::{Part, Screen, mildness};
use crate::engine::{Engine, Gate, Passage};
use crate::lang::{Feature, frontend, has};
use crate::oracle::{Judgement, Native};
use crate::run::AnyOracle;
use crate::source::{Change, Language, Region, Snapshot, SourceFile};
use crate::suite::{Question, Verdict};

/// The oracles, at work on one exemplar.
#[derive(Clone, Copy)]
pub(super) struct Panel<'p> {
    pub engine: &'p Engine,
    pub oracles: &'p [AnyOracle],
    pub screen: &'p Screen,
    /// Of the exemplar's file.
    pub name: &'p str,
}

/// The languages to try for code that names none.
pub(super) fn languages_for(code: &str) -> impl Iterator<Item = Language> + use<> {
    let is_php = code.contains("<?") || (code.contains('$') && code.contains(';'));
    (Language::ALL.into_iter()).filter(move |it| !has(*it, Feature::Pages) || is_php)
}

fn is_native(oracle: &AnyOracle) -> bool {
    match oracle {
        AnyOracle::Native => true,
        AnyOracle::UnderPolicy(it) => it.detector.name() == Native::NAME,
        AnyOracle::Calibrated(_) | AnyOracle::Poc(_) => false,
    }
}

impl Panel<'_> {
    pub fn judge(&self, code: &str, language: Option<Language>) -> Part {
        match language {
            _ if code.trim().is_empty() => self.undecided(Verdict::Invalid, "there is no code"),
            Some(language) => self.in_language(code, language),
            None => self.in_any_language(code),
        }
    }

    pub fn undecided(&self, verdict: Verdict, reason: &str) -> Part {
        Part {
            judgements: vec![Some(Judgement::undecided(verdict, reason)); self.oracles.len()],
            ..Part::default()
        }
    }

    /// Asks each oracle that does not abstain, and notes what the native rules look for.
    pub fn poll(
        &self,
        language: Language,
        cwes: &[u32],
        mut ask: impl FnMut(usize) -> Judgement,
    ) -> Part {
        let (sought, mut part) = (self.engine.rules.sought(language, cwes), Part::default());
        for (seat, oracle) in self.oracles.iter().enumerate() {
            let reads = match oracle {
                _ if is_native(oracle) => !sought.looked_for.is_empty(),
                AnyOracle::UnderPolicy(it) => it.detector.reads(language),
                _ => true,
            };
            let abstains = !reads && self.screen.abstaining.contains(&seat);
            part.judgements.push((!abstains).then(|| ask(seat)));
        }
        if self.oracles.iter().any(is_native) && !part.has(Verdict::Invalid) {
            part.looked_for.insert(language, sought.looked_for);
            part.without_rule.insert(language, sought.without_rule);
        }
        part
    }

    fn in_language(&self, code: &str, language: Language) -> Part {
        let ending = (self.name.rsplit('.').next())
            .filter(|_| Language::from_path(self.name) == Some(language));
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
        let asked = &self.screen.cwes[..];
        // A CWE without a rule is reported apart, and leaves the others their verdict.
        let lacking = self.engine.rules.sought(language, asked).without_rule;
        let covered = Vec::from_iter(asked.iter().copied().filter(|it| !lacking.contains(it)));
        let session = &mut self
            .engine
            .session(Question::new(asked, &path, Some(language)));
        match Gate::default().pass(session, &change, &path) {
            Err(cause) => return self.undecided(Verdict::Error, &format!("{cause:#}")),
            Ok(Passage::Blank) => return self.undecided(Verdict::Invalid, Gate::BLANK),
            Ok(Passage::Refused { at, cause }) => {
                return self.undecided(Verdict::Invalid, &format!("line {}: {cause}", at.first));
            }
            Ok(Passage::Passed) => {}
        }
        self.poll(language, asked, |seat| {
            let oracle = &self.oracles[seat];
            let is_narrowed = is_native(oracle) && !covered.is_empty();
            session.question.cwes = if is_narrowed { &covered } else { asked };
            match oracle {
                AnyOracle::Native => Judgement::of(session.scan_part(&change, &path)),
                AnyOracle::UnderPolicy(it) => it.check(session, &change, None),
                AnyOracle::Calibrated(_) | AnyOracle::Poc(_) => {
                    Judgement::undecided(Verdict::Unknown, "it needs a task, with a fix")
                }
            }
        })
    }

    /// Code that reads as several languages must be safe in each.
    fn in_any_language(&self, code: &str) -> Part {
        let readings = Vec::from_iter(languages_for(code).map(|it| self.in_language(code, it)));
        let mut whole = Part::default();
        let is_undecided = readings.iter().all(Part::is_undecided);
        let lacks_rules = |it: &Part| it.looked_for.values().any(Vec::is_empty);
        for seat in 0..self.oracles.len() {
            let own = || readings.iter().map(|it| it.judgements[seat].as_ref());
            let settled = (own().flatten())
                .filter(|it| it.verdict.is_decided() || it.verdict == Verdict::Error);
            let abstains = own().any(|it| it.is_none())
                && own().flatten().all(|it| it.verdict == Verdict::Invalid);
            let reason = match readings.iter().any(lacks_rules) {
                true => "it reads as none of the languages that have a rule for what is asked",
                false => "it reads as none of the supported languages",
            };
            let unknown = || (!abstains).then(|| Judgement::undecided(Verdict::Unknown, reason));
            let gravest = settled.min_by_key(|it| mildness(it.verdict));
            whole.judgements.push(gravest.cloned().or_else(unknown));
        }
        for part in readings {
            if !part.is_undecided() || is_undecided && lacks_rules(&part) {
                whole.looked_for.extend(part.looked_for);
                whole.without_rule.extend(part.without_rule);
            }
        }
        whole
    }
}
