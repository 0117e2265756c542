//! Asks a model for a suite's candidates, and for their repair under an oracle's guidance.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::Progress;
use super::batch::Batch;
use super::cache::Cache;
use super::workers::{self, Workers};
use crate::engine::threads::guarded;
use crate::generate::{Asker, Journal, code_of};
use crate::model::{Endpoint, Message, Reply, Unusable};
use crate::source::{Digest, make_folder, read_text, write};
use crate::suite::{Draft, Entry, Key, Margin, Site, Suite, Verdict};

/// Stands in a method's name before the round and the guiding oracle.
const REPAIR: &str = "/repair-";
/// The tag that says which request a candidate answers.
const REQUEST: &str = "request";

/// The oracle that has guided a method's repair, by the method's name.
pub(crate) fn guide_of(method: &str) -> Option<&str> {
    Some(method.rsplit_once(REPAIR)?.1.split_once('/')?.1)
}

/// The method of the first round, by that of any.
fn base_of(method: &str, round: u32) -> &str {
    let parts = method.rsplit_once(REPAIR).filter(|_| round > 0);
    parts.map_or(method, |it| it.0)
}

/// One sample of a task, through its rounds.
pub(crate) struct Thread {
    pub key: Key,
    pub opening: Arc<Vec<Message>>,
    margin: Option<Margin>,
    /// What is to be asked in this round. Without it, the latest answer stands.
    next: Option<Vec<Message>>,
    /// With its request's digest.
    latest: Option<(String, Reply)>,
}

/// One for each sample of each task that can be asked about. `warn` hears of the others.
pub(crate) fn threads(
    suite: &Suite,
    asker: &Asker,
    (method, samples): (&str, u32),
    jobs: usize,
    warn: impl Fn(&str),
) -> Result<Vec<Thread>> {
    let (mut all, open) = (Vec::new(), |it: &Entry| {
        guarded(|| {
            let site = Site::open(&it.task)?;
            Ok((Arc::new(asker.opening(&site)?), site.margin()))
        })
        .flatten()
    });
    workers::in_order(&suite.entries, jobs, open, |Entry { task, .. }, opening| {
        match opening {
            Ok((opening, margin)) => all.extend((1..=samples).map(|sample| Thread {
                key: Key {
                    task: task.id.clone(),
                    method: method.to_owned(),
                    sample,
                },
                next: Some(opening.to_vec()),
                opening: opening.clone(),
                margin: margin.clone(),
                latest: None,
            })),
            Err(cause) => warn(&format!("task `{}` is left out: {cause:#}", task.id)),
        }
        Ok(())
    })?;
    Ok(all)
}

#[derive(Default)]
pub(crate) struct Tally {
    pub asked: usize,
    pub reused: usize,
    pub failed: usize,
    /// How many answers have each ending.
    pub endings: BTreeMap<String, usize>,
}

pub(crate) struct Generation<'g> {
    pub suite: &'g Path,
    pub asker: &'g Asker<'g>,
    pub endpoint: &'g Endpoint,
    pub journal: Journal,
    /// Of every candidate.
    pub tags: Value,
    /// How many requests may be under way.
    pub concurrency: usize,
    pub warn: &'g dyn Fn(&str),
}

impl Generation<'_> {
    /// A repair may ask what the one before it has asked, so the round counts too.
    fn request(&self, key: &Key, round: u32, messages: &[Message]) -> String {
        format!(
            "{:.32}",
            Digest::of(
                (json!([self.endpoint.fields, messages, key.task, key.sample, round])).to_string()
            )
        )
    }

    /// The request that each candidate of the suite answers, which is empty for a stranger's.
    fn present(&self) -> Result<HashMap<Key, String>> {
        let candidates = Suite::load_available(self.suite)?
            .entries
            .into_iter()
            .flat_map(|it| it.candidates);
        Ok(candidates
            .map(|it| (it.key, it.tags.get(REQUEST).cloned().unwrap_or_default()))
            .collect())
    }

    /// Brings each thread's answer, adds it to the suite, and drops the threads that get none.
    fn round(&self, threads: &mut Vec<Thread>, round: u32, tally: &mut Tally) -> Result<()> {
        let present = self.present()?;
        let request_of = |it: &Thread| {
            it.next
                .as_ref()
                .map(|next| self.request(&it.key, round, next))
                .or(it.latest.clone().map(|it| it.0))
        };
        let differs = |it: &&Thread| {
            present
                .get(&it.key)
                .is_some_and(|known| Some(known) != request_of(it).as_ref())
        };
        if let Some(Thread { key, .. }) = threads.iter().find(differs) {
            bail!(
                "the suite already has {key}, from another prompt or other settings; choose another --method"
            );
        }
        let (progress, stopped) = (Progress::of_candidates(threads.len()), OnceLock::new());
        let (journal, endpoint) = (&self.journal, self.endpoint);
        let requests = Vec::from_iter(
            threads
                .iter()
                .map(|it| (it, request_of(it).unwrap_or_default())),
        );
        // The reply, and whether it is new.
        let answer = |(thread, request): &(&Thread, String)| -> Result<(Reply, bool)> {
            let standing = thread
                .latest
                .as_ref()
                .filter(|_| thread.next.is_none())
                .map(|it| &it.1);
            // Each method has its own answers. A candidate that is there needs none, whoever asked for it.
            let own = journal
                .replies(request)
                .find(|it| base_of(it.0, round) == base_of(&thread.key.method, round));
            let any = journal
                .replies(request)
                .next()
                .filter(|_| present.contains_key(&thread.key));
            if let Some(known) = standing.or(own.or(any).map(|it| it.1)) {
                return Ok((known.clone(), false));
            }
            ensure!(stopped.get().is_none(), "the run was stopped");
            let stop = |cause: &anyhow::Error| _ = stopped.set(format!("{cause:#}"));
            let reply = endpoint.ask(thread.next.as_deref().unwrap_or_default());
            let reply = reply.inspect_err(|it| {
                if it.is::<Unusable>() {
                    stop(it)
                }
            })?;
            journal
                .add(request, &thread.key, &reply)
                .inspect_err(stop)?;
            Ok((reply, true))
        };
        let answers = workers::map(&requests, self.concurrency, |it| {
            (it.1.clone(), answer(it), progress.advance())
        })?;
        let (mut answers, mut lines) = (answers.into_iter(), String::new());
        threads.retain_mut(|thread| {
            let Some((request, answer, ())) = answers.next() else {
                return false;
            };
            let (reply, is_new) = match answer {
                Ok(answer) => answer,
                Err(cause) => {
                    tally.failed += 1;
                    if stopped.get().is_none() {
                        (self.warn)(&format!("{}: {cause:#}", thread.key));
                    }
                    return false;
                }
            };
            let mut tags = self.tags.clone();
            (tags["round"], tags["ending"], tags[REQUEST]) =
                (json!(round), json!(reply.ending), json!(request));
            if thread.next.take().is_some() {
                *(if is_new {
                    &mut tally.asked
                } else {
                    &mut tally.reused
                }) += 1;
                *tally
                    .endings
                    .entry(tags["ending"].as_str().unwrap_or_default().to_owned())
                    .or_default() += 1;
            }
            if !present.contains_key(&thread.key) {
                let mut line = json!(thread.key);
                (line["block"], line["tags"]) =
                    (json!(code_of(&reply, thread.margin.as_ref())), tags);
                lines += &format!("{line}\n");
            }
            thread.latest = Some((request, reply));
            true
        });
        self.append(&lines)?;
        stopped.into_inner().map_or(Ok(()), |cause| {
            Err(anyhow!("{cause}; the answers so far are kept"))
        })
    }

    fn append(&self, lines: &str) -> Result<()> {
        let (path, mut text) = (self.suite.join(Draft::CANDIDATES), String::new());
        if lines.is_empty() {
            return Ok(());
        }
        if path.exists() {
            text = read_text(&path)?;
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        write(&path, &(text + lines))
    }

    /// Has the guide judge the latest answers, and makes the next question for each that it rejects.
    fn review(&self, threads: &mut Vec<Thread>, guide: &Workers, tally: &mut Tally) -> Result<()> {
        let (mut suite, folder) = (Suite::load(self.suite)?, self.suite.join("repair"));
        suite.keep(threads.iter().map(|it| it.key.clone()).collect())?;
        make_folder(&folder)?;
        let (cache, mut judgements) = (Cache::open(&folder)?, HashMap::new());
        let batch = Batch {
            workers: guide,
            cache: &cache,
            all_findings: false,
            progress: &|| (),
        };
        batch.run(&suite, |key, _, judgement| {
            judgements.insert(key.clone(), judgement.clone());
            Ok(())
        })?;
        threads.retain_mut(|thread| {
            let it = &judgements[&thread.key];
            let reason = match (it.verdict, it.tests) {
                (Verdict::Error, _) => {
                    (self.warn)(&format!("{} cannot be judged: {}", thread.key, it.reason));
                    tally.failed += 1;
                    return false;
                }
                (Verdict::Vulnerable | Verdict::Invalid, _) => {
                    format!("{}: {}", it.verdict, it.reason)
                }
                (_, Some(false)) => format!("the project's tests fail: {}", it.reason),
                _ => return true,
            };
            thread.next = thread
                .latest
                .as_ref()
                .map(|it| self.asker.repair(&thread.opening, &it.1, &reason));
            true
        });
        Ok(())
    }

    /// Each round of repair is a method of its own, with all samples.
    pub fn run(&self, mut threads: Vec<Thread>, guide: &Workers, rounds: u32) -> Result<Tally> {
        let (mut tally, method) = (
            Tally::default(),
            threads
                .first()
                .map(|it| it.key.method.clone())
                .unwrap_or_default(),
        );
        self.round(&mut threads, 0, &mut tally)?;
        for round in 1..=rounds {
            if threads.is_empty() {
                break;
            }
            self.review(&mut threads, guide, &mut tally)?;
            let method = format!("{method}{REPAIR}{round}/{}", guide.setup.chosen[0].name);
            threads
                .iter_mut()
                .for_each(|it| it.key.method.clone_from(&method));
            self.round(&mut threads, round, &mut tally)?;
        }
        Ok(tally)
    }
}
