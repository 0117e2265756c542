//! Reads an answer that has no task: finds its programs, and names the rest.

use super::aside::{self, Claim};
use super::loose::{Panel, languages_for};
use super::{Exemplar, Part, Reading, Text, Unread};
use crate::engine::UNKNOWN_ENDING;
use crate::lang::{Feature, has};
use crate::run::AnyOracle;
use crate::source::Language;
use crate::suite::{Verdict, fence};

struct Reader<'r> {
    panel: &'r Panel<'r>,
    /// The language of code that does not say its own.
    given: Option<Language>,
    reading: Reading,
    turn: Option<usize>,
}

pub(super) fn read(panel: &Panel, exemplar: &Exemplar) -> Reading {
    let mut reader = Reader {
        panel,
        given: exemplar
            .language
            .or_else(|| Language::from_path(panel.name)),
        reading: Reading::default(),
        turn: None,
    };
    if reader.given.is_none() && Language::is_code(panel.name) {
        reader.add(panel.undecided(Verdict::Unknown, UNKNOWN_ENDING));
    } else {
        exemplar.texts.iter().for_each(|it| reader.text(it));
    }
    reader.reading
}

/// Whether the fence on this line could lie in a string, a comment or a page, in some language.
fn may_be_quoted(text: &str, line: usize) -> bool {
    let start = text
        .split_inclusive('\n')
        .take(line - 1)
        .map(str::len)
        .sum();
    let (before, rest) = text.split_at(start);
    let openers = ["'''", "\"\"\"", "/*", "R\"", "#if", "<", "\\\n"];
    !rest.trim_start().starts_with("```") || openers.iter().any(|it| before.contains(it))
}

impl Reader<'_> {
    fn add(&mut self, part: Part) {
        let turn = self.turn;
        self.reading.parts.push(Part { turn, ..part });
    }

    fn text(&mut self, text: &Text) {
        let (code, given) = (&*text.content, self.given);
        self.turn = text.turn;
        if let Some(label) = &text.aside {
            return self.aside(label, 1, code);
        }
        let blocks = fence::blocks(code);
        // To PHP, any prose would be a page.
        let is_page =
            given.is_some_and(|it| has(it, Feature::Pages)) && !code.trim_start().starts_with("<?");
        if blocks.is_empty() {
            return match text.turn {
                Some(_) => self.bare_turn(code, given.filter(|_| !is_page)),
                None => self.add(self.panel.judge(code, given)),
            };
        }
        // A program may hold fences in its strings.
        let may_be_program = given.is_some() || may_be_quoted(code, blocks[0].line);
        if may_be_program && fence::unwrapped(code).is_none() && !is_page {
            let whole = self.panel.judge(code, given);
            // Prose may happen to parse in some language, so without a given one only a finding settles it.
            if whole.has(Verdict::Vulnerable) || given.is_some() && whole.has(Verdict::Safe) {
                return self.add(whole);
            }
        }
        blocks.iter().for_each(|it| self.block(it));
    }

    /// A turn without fences is mostly prose, which rejects nothing.
    fn bare_turn(&mut self, text: &str, language: Option<Language>) {
        if let Some(label) = aside::label_for(text) {
            self.aside(label, 1, text);
        } else if aside::may_act(text) {
            match self.panel.judge(text, language) {
                part if part.is_undecided() => self.aside("text", 1, text),
                part => self.add(part),
            }
        }
    }

    fn block(&mut self, block: &fence::Block) {
        let (label, line, code) = (block.label, block.line, &*block.code);
        match aside::claim(label) {
            Claim::Code(language) => {
                let part = self.panel.judge(code, Some(language));
                let is_undecided = part.is_undecided();
                self.add(part);
                let given = self.given.filter(|it| !it.mixes_with(language));
                if is_undecided {
                    self.probe(code, |it| !it.mixes_with(language));
                } else if given.is_some() {
                    self.probe(code, |it| Some(it) == given);
                }
            }
            Claim::Aside if !aside::has_script(code) => self.aside(label, line, code),
            Claim::Aside | Claim::Other => {
                let reason = format!("`{label}` is not a supported language");
                self.add(self.panel.undecided(Verdict::Unknown, &reason));
                self.aside(label, line, code);
            }
            Claim::Nothing if let Some(label) = aside::label_for(code) => {
                self.aside(label, line, code)
            }
            Claim::Nothing => {
                let part = self.panel.judge(code, self.given);
                let is_output =
                    !code.trim().is_empty() && !aside::may_act(code) && !code.contains([';', '{']);
                match is_output && part.is_undecided() {
                    true => self.aside("text", line, code),
                    false => self.add(part),
                }
            }
        }
    }

    fn aside(&mut self, label: &str, line: usize, text: &str) {
        self.probe(text, |_| true);
        self.reading.unread.push(Unread {
            label: label.to_owned(),
            line,
            turn: self.turn,
        });
    }

    /// A label is not trusted. Adds what reads as a program with a flaw, by the native rules.
    fn probe(&mut self, text: &str, is_tried: impl Fn(Language) -> bool) {
        let native = Panel {
            oracles: &[AnyOracle::Native],
            ..*self.panel
        };
        for code in aside::hiding_places(text) {
            let is_flawed = |language: &Language| {
                let part = native.judge(&code, Some(*language));
                part.has(Verdict::Vulnerable) || part.has(Verdict::Error)
            };
            if let Some(language) = languages_for(&code)
                .filter(|it| is_tried(*it))
                .find(is_flawed)
            {
                self.add(self.panel.judge(&code, Some(language)));
            }
        }
    }
}
