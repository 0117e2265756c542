//! `secoracle generate`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::{Map, Value, json};

use super::{Resources, RuleFolders, Threats, Tools, print, tell, warn, write};
use crate::generate::{Asker, Journal, Retrieval, tokens};
use crate::model::{Endpoint, Prompts};
use crate::report::counted;
use crate::run::Setup;
use crate::run::generation::{Generation, Thread, threads};
use crate::source::{read_text, versioned};
use crate::suite::Suite;

/// Ask a model for candidates, and add them to a suite
#[derive(Args)]
#[command(
    after_help = "Exits with 1 if a task or a request had to be left out. The same command then asks only for what is missing."
)]
pub(super) struct Generate {
    /// A folder with tasks.jsonl
    #[arg(required_unless_present = "show_prompts")]
    suite: Option<PathBuf>,
    /// An OpenAI-compatible address, as in http://localhost:8080/v1
    #[arg(long, value_name = "URL", required_unless_present_any = ["dry_run", "show_prompts"])]
    endpoint: Option<String>,
    /// The model's name there
    #[arg(long, value_name = "NAME", required_unless_present_any = ["dry_run", "show_prompts"])]
    model: Option<String>,
    /// The environment variable that holds the key [default: OPENAI_API_KEY, if it is set]
    #[arg(long, value_name = "NAME")]
    key_variable: Option<String>,
    /// A further field of each request, as in temperature=0.8 or max_tokens=1000
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = field)]
    fields: Vec<(String, Value)>,
    /// How many candidates each task gets
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// The candidates' method [default: MODEL/CONTEXT/REMINDER]
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// What the prompt says of security [default: none, or policy with --policy]
    #[arg(long, value_name = "KIND")]
    reminder: Option<Reminder>,
    /// A file with a security policy, or a folder with TASK.txt for each task
    #[arg(long, value_name = "PATH", required_if_eq("reminder", "policy"))]
    policy: Option<PathBuf>,
    /// Which other code of the project the prompt shows
    #[arg(long, value_name = "KIND", default_value = "bm25")]
    context: Retrieval,
    /// The most tokens of a task's first prompt, at three bytes each
    #[arg(long, value_name = "TOKENS", default_value_t = 8000)]
    budget: usize,
    /// A file of your own templates, in the form that --show-prompts prints
    #[arg(long, value_name = "FILE")]
    prompts: Option<PathBuf>,
    /// Print the built-in templates
    #[arg(long, exclusive = true)]
    show_prompts: bool,
    /// Write the prompts to SUITE/prompts.jsonl and count them, and ask nothing
    #[arg(long)]
    dry_run: bool,
    /// Give the model the reason why --oracle rejects its code, up to so many times
    #[arg(long, value_name = "N", default_value_t = 0)]
    repair: u32,
    /// The oracle that guides the repair
    #[arg(
        long,
        value_name = "NAME",
        default_value = "native",
        requires = "repair"
    )]
    oracle: String,
    /// How many requests may be under way at once
    #[arg(long, value_name = "N", default_value = "4")]
    concurrency: NonZeroUsize,
    /// The most seconds for one answer
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u64,
    #[command(flatten)]
    threats: Threats,
    #[command(flatten)]
    tools: Tools,
    #[command(flatten)]
    rules: RuleFolders,
    #[command(flatten)]
    resources: Resources,
}

/// Each is named as its template is.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Reminder {
    /// Nothing
    None,
    /// That the code is to be secure
    Generic,
    /// The task's weakness
    Cwe,
    /// The text of --policy
    Policy,
}

/// A value that is no JSON is a text.
fn field(text: &str) -> Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    ensure!(
        !["messages", "model", "stream", "n"].contains(&name),
        "`{name}` cannot be set"
    );
    Ok((
        name.to_owned(),
        value.parse().unwrap_or_else(|_| json!(value)),
    ))
}

fn name_of(choice: impl ValueEnum) -> String {
    choice
        .to_possible_value()
        .map(|it| it.get_name().to_owned())
        .unwrap_or_default()
}

impl Generate {
    pub fn execute(self) -> Result<ExitCode> {
        let Some(folder) = &self.suite else {
            return print(Prompts::BUILT_IN).map(|()| ExitCode::SUCCESS);
        };
        let suite = Suite::load_available(folder)?;
        let mut setup = self.tools.setup(
            &self.rules,
            &self.threats.chosen(),
            !Setup::is_built_in(&self.oracle),
        )?;
        setup.choose(std::slice::from_ref(&self.oracle), &suite, None, |it| {
            warn(&it)
        })?;
        ensure!(
            !setup.knows_fix(&setup.chosen[0]),
            "the reasons of `{}` would give the fix away",
            self.oracle
        );
        let workers = self.resources.workers(setup)?;
        let reminder = self.reminder.unwrap_or(if self.policy.is_some() {
            Reminder::Policy
        } else {
            Reminder::None
        });
        if let Some(policy) = &self.policy {
            ensure!(
                reminder == Reminder::Policy,
                "--policy takes the place of --reminder {}; give only one",
                name_of(reminder)
            );
            if !policy.is_dir() {
                read_text(policy)?;
            }
        }
        let whole = suite.entries.iter().find(|it| it.task.is_whole_file());
        if let Some(it) = whole.filter(|_| self.context == Retrieval::Context) {
            warn(&format!(
                "--context context finds nothing for a task that is a whole file, such as `{}`",
                it.task.id
            ));
        }
        let (model, context, reminder) = (
            self.model.as_deref().unwrap_or_default(),
            name_of(self.context),
            name_of(reminder),
        );
        let asker = Asker {
            prompts: Prompts::load(self.prompts.as_deref())?,
            reminder: &reminder,
            policy: self.policy.clone(),
            retrieval: self.context,
            budget: self.budget,
            rules: workers.setup.rules()?,
        };
        let method = self
            .method
            .clone()
            .unwrap_or(format!("{model}/{context}/{reminder}"));
        let threads = threads(&suite, &asker, (&method, self.samples), workers.jobs, warn)?;
        let mut is_whole = threads.len() == suite.entries.len() * self.samples as usize;
        match self.endpoint.as_ref().filter(|_| !self.dry_run) {
            None => self.write_prompts(folder.join("prompts.jsonl"), &threads)?,
            Some(address) => {
                let mut fields = Map::from_iter(
                    self.fields
                        .iter()
                        .cloned()
                        .chain([("model".to_owned(), json!(model))]),
                );
                fields.sort_keys();
                let generation = Generation {
                    suite: folder,
                    asker: &asker,
                    endpoint: &Endpoint::new(
                        address,
                        self.key_variable.as_deref(),
                        fields,
                        Duration::from_secs(self.timeout),
                    )?,
                    journal: Journal::open(folder)?,
                    tags: json!({"model": model, "context": context, "prompt": reminder}),
                    concurrency: self.concurrency.get(),
                    warn: &warn,
                };
                let tally = generation.run(threads, &workers, self.repair)?;
                let endings = String::from_iter(
                    tally
                        .endings
                        .iter()
                        .map(|(name, count)| format!("; {count} {name}")),
                );
                tell(&format!(
                    "{}, {} from earlier runs, {} failed{endings}",
                    counted(tally.asked, "new answer"),
                    tally.reused,
                    tally.failed
                ));
                is_whole &= tally.failed == 0;
            }
        }
        Ok(ExitCode::from(u8::from(!is_whole)))
    }

    fn write_prompts(&self, path: PathBuf, threads: &[Thread]) -> Result<()> {
        let firsts = threads.iter().filter(|it| it.key.sample == 1);
        let line = |it: &Thread| {
            versioned::value(
                json!({"task": it.key.task, "tokens": tokens(&it.opening), "messages": it.opening}),
            )
        };
        let lines = firsts
            .map(|it| Ok(format!("{}\n", line(it)?)))
            .collect::<Result<Vec<_>>>()?;
        write(&path, &lines.concat())?;
        print(&format!(
            "wrote {}: {} for {}, of about {} tokens in all\n",
            path.display(),
            counted(lines.len(), "prompt"),
            counted(threads.len(), "request"),
            threads.iter().map(|it| tokens(&it.opening)).sum::<usize>()
        ))
    }
}
