//! An obligation as a query file has it: each need is a key of its own.

use serde::{Deserialize, Serialize};

use super::{Condition, FixKind, Flaw, Need, Obligation, Pattern, is_default};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stored {
    #[serde(default)]
    kind: FixKind,
    #[serde(default, skip_serializing_if = "is_default")]
    function: String,
    at: Pattern,
    #[serde(default, skip_serializing_if = "is_default")]
    later: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    when: Vec<Condition>,
    #[serde(default, skip_serializing_if = "is_default")]
    requires: Vec<Condition>,
    #[serde(default, skip_serializing_if = "is_default")]
    ignores_wraps: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    after: Option<Pattern>,
    #[serde(default, skip_serializing_if = "is_default")]
    before: Option<Pattern>,
    #[serde(default, skip_serializing_if = "is_default")]
    data: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    through: Option<Pattern>,
    #[serde(default, skip_serializing_if = "is_default")]
    at_least: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    except: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    tolerates: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    advisory: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    vulnerable: Flaw,
}

impl From<Stored> for Obligation {
    fn from(it: Stored) -> Obligation {
        let given = [
            (!it.requires.is_empty()).then_some(Need::OneOf(it.requires)),
            it.after.map(Need::After),
            it.before.map(Need::Before),
            it.through.map(Need::Through),
            (it.at_least > 0).then_some(Need::AtLeast(it.at_least)),
        ];
        let mut needs = Vec::from_iter(given.into_iter().flatten());
        needs.extend(needs.is_empty().then_some(Need::Absent));
        Obligation {
            needs,
            kind: it.kind,
            function: it.function,
            at: it.at,
            later: it.later,
            when: it.when,
            data: it.data,
            ignores_wraps: it.ignores_wraps,
            except: it.except,
            tolerates: it.tolerates,
            advisory: it.advisory,
            vulnerable: it.vulnerable,
        }
    }
}

impl From<Obligation> for Stored {
    fn from(it: Obligation) -> Stored {
        let mut stored = Stored {
            requires: Vec::new(),
            after: None,
            before: None,
            through: None,
            at_least: 0,
            kind: it.kind,
            function: it.function,
            at: it.at,
            later: it.later,
            when: it.when,
            data: it.data,
            ignores_wraps: it.ignores_wraps,
            except: it.except,
            tolerates: it.tolerates,
            advisory: it.advisory,
            vulnerable: it.vulnerable,
        };
        for need in it.needs {
            match need {
                Need::OneOf(any) => stored.requires = any,
                Need::After(event) => stored.after = Some(event),
                Need::Before(event) => stored.before = Some(event),
                Need::Through(call) => stored.through = Some(call),
                Need::AtLeast(times) => stored.at_least = times,
                Need::Absent => {}
            }
        }
        stored
    }
}
