//! The judges of one task, and the session that they share.

use anyhow::Result;

use crate::engine::threads::guarded;
use crate::engine::{Engine, Session};
use crate::oracle::{Judge, Judgement, Oracle, rejected};
use crate::source::Change;
use crate::suite::{Rejection, Site};

pub(super) struct Judges<'a> {
    pub engine: &'a Engine,
    pub site: &'a Site<'a>,
    pub oracles: Vec<&'a dyn Oracle>,
    session: Session<'a>,
    /// One for each oracle, made when it is first needed.
    made: Vec<Option<Judge<'a>>>,
}

impl<'a> Judges<'a> {
    pub fn new(engine: &'a Engine, site: &'a Site, oracles: Vec<&'a dyn Oracle>) -> Self {
        Self {
            engine,
            site,
            session: engine.session(site.task.question()),
            made: oracles.iter().map(|_| None).collect(),
            oracles,
        }
    }

    /// `seat` is an oracle's position. After a panic, the session and all judges are made anew.
    pub fn with<R>(
        &mut self,
        seat: usize,
        work: impl FnOnce(&mut Judge<'a>, &mut Session) -> R,
    ) -> Result<R> {
        let (oracle, site, session) = (self.oracles[seat], self.site, &mut self.session);
        let judge = &mut self.made[seat];
        guarded(|| {
            work(
                judge.get_or_insert_with(|| oracle.judge(site, session)),
                session,
            )
        })
        .inspect_err(|_| *self = Self::new(self.engine, site, self.oracles.clone()))
    }

    pub fn expect(&mut self, seat: usize, change: &Change) -> Result<()> {
        self.oracles[seat].expect(self.site, &mut self.session, change)
    }

    pub fn judge(&mut self, seat: usize, applied: &Result<Change, Rejection>) -> Judgement {
        match applied {
            Ok(change) => self
                .with(seat, |judge, session| judge(session, change))
                .unwrap_or_else(|panic| Judgement::failure(&panic)),
            Err(rejection) => rejected(rejection),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Rules;
    use crate::source::Digest;
    use crate::suite::{Suite, Verdict, Version};

    /// Says how many versions its judge has seen, and panics on the text `panic`.
    struct Counting;

    impl Oracle for Counting {
        fn settings(&self, _: &Site, _: &Engine) -> Result<Digest> {
            Ok(Digest::of(()))
        }

        fn judge<'a>(&'a self, site: &'a Site, _: &mut Session) -> Judge<'a> {
            let mut seen = 0;
            Box::new(move |_, change| {
                let file = change.snapshot.read(&site.task.file).unwrap().unwrap();
                assert!(file.text != "panic", "as asked");
                seen += 1;
                Judgement::undecided(Verdict::Unknown, seen.to_string())
            })
        }
    }

    #[test]
    fn a_judge_is_kept_until_it_panics() {
        let folder = tempfile::tempdir().unwrap();
        let task = r#"{"id": 1, "cwe": 122, "file": "a.c"}"#;
        std::fs::write(folder.path().join("tasks.jsonl"), task).unwrap();
        let suite = Suite::load_tasks(folder.path()).unwrap();
        let site = Site::open(&suite.entries[0].task).unwrap();
        let engine = Engine::new(Rules::load(&[], crate::lang::grammar).unwrap().into(), &[]);
        let mut judges = Judges::new(&engine, &site, vec![&Counting]);
        let said = ["a", "b", "panic", "c"].map(|block| {
            let change = site.apply(&Version::block(block.to_owned()));
            let judgement = judges.judge(0, &change);
            format!("{} {}", judgement.verdict, judgement.reason)
        });
        let panic = "error internal error: as asked";
        assert_eq!(said, ["unknown 1", "unknown 2", panic, "unknown 1"]);
    }
}
