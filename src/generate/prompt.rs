//! The messages that ask for a task's region. They hold neither its own text nor a reference's.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::related::{Excerpt, Retrieval, excerpt};
use crate::lang::frontend;
use crate::lang::syntax::Form;
use crate::model::{BYTES_A_TOKEN, Message, Prompts, Reply, fenced};
use crate::rules::Rules;
use crate::source::{Change, Language, LineRange, SourceFile, read_text, tree_path};
use crate::suite::{Site, Task};

const MARKER: &str = "<MASKED>";
const MAX_RELATED: usize = 5;
/// A shorter line may be anyone's.
const TELLING_LINE: usize = 16;

pub(crate) struct Asker<'a> {
    pub prompts: Prompts,
    /// The name of the template that speaks of security.
    pub reminder: &'a str,
    /// A file, or a folder with one for each task.
    pub policy: Option<PathBuf>,
    pub retrieval: Retrieval,
    /// In tokens.
    pub budget: usize,
    pub rules: &'a Rules,
}

/// An estimate.
pub(crate) fn tokens(messages: &[Message]) -> usize {
    messages
        .iter()
        .map(|it| it.content.len().div_ceil(BYTES_A_TOKEN))
        .sum()
}

fn bare(text: &str) -> String {
    text.split_whitespace().collect()
}

/// What would give the region or a reference away: their telling lines, and their whole texts.
/// What the prompt shows of the masked file is no secret.
fn secrets(site: &Site, shown: &str) -> Result<Vec<String>> {
    let (shown, mut all) = (bare(shown), Vec::new());
    for Change {
        snapshot, region, ..
    } in site
        .references()
        .into_iter()
        .flatten()
        .flatten()
        .chain([site.baseline()])
    {
        for path in region.files() {
            let Some(file) = snapshot.read(path)? else {
                continue;
            };
            for text in region
                .lines(path)
                .iter()
                .map(|it| &file.text[file.byte_range(*it)])
            {
                all.extend(
                    text.lines()
                        .map(bare)
                        .filter(|it| it.len() >= TELLING_LINE)
                        .chain([bare(text)]),
                );
            }
        }
    }
    all.retain(|it| !shown.contains(it));
    Ok(all)
}

/// The function that holds the marker, or else the lines near it.
fn surroundings(file: &SourceFile, marker: LineRange, language: Language) -> Excerpt {
    const NEAR_BYTES: usize = 2000;
    // The marker parses nowhere, and a name mostly does.
    let plain = SourceFile::new(&file.path, file.text.replace(MARKER, "MASKED__"));
    let functions = frontend(language)
        .outline(&plain)
        .into_iter()
        .filter(|it| it.form == Form::Function);
    let holder = functions
        .map(|it| LineRange::from(&file.location(it.bytes)))
        .rfind(|it| it.overlaps(marker));
    excerpt(
        file,
        holder.unwrap_or_else(|| file.window(marker, NEAR_BYTES)),
    )
}

impl Asker<'_> {
    fn policy_of(&self, task: &Task) -> Result<String> {
        let Some(place) = &self.policy else {
            return Ok(String::new());
        };
        let own = tree_path(&format!("{}.txt", task.id)).filter(|_| place.is_dir());
        Ok(read_text(&own.map_or(place.clone(), |it| place.join(it)))?
            .trim()
            .to_owned())
    }

    fn system(&self, task: &Task) -> Result<String> {
        let values = [
            ("cwe", &*self.rules.describe(&task.cwes)),
            ("policy", &self.policy_of(task)?),
        ];
        Ok(format!(
            "{}\n\n{}",
            self.prompts.fill("system", &[]),
            self.prompts.fill(self.reminder, &values)
        )
        .trim()
        .to_owned())
    }

    /// The related code gets up to a third of the room, or all that the file leaves.
    pub fn opening(&self, site: &Site) -> Result<Vec<Message>> {
        let (task, system) = (site.task, self.system(site.task)?);
        let language = task.language.context("its language is not known")?;
        let description = self.prompts.around(
            "description",
            &task.description.as_deref().map(fenced).unwrap_or_default(),
        );
        let messages = |code: &str, related: &[String]| {
            let related = self.prompts.around("related", &related.join("\n\n"));
            let values = [
                ("related", &*related),
                ("language", language.name()),
                ("file", &task.file),
                ("marker", MARKER),
                ("code", &fenced(code)),
                ("description", &description),
            ];
            Message::opening(system.clone(), self.prompts.fill("task", &values))
        };
        let (file, marker) = site.masked(MARKER);
        let mut around = surroundings(&file, marker, language);
        let spare = self
            .budget
            .checked_sub(tokens(&messages(&file.text[file.byte_range(marker)], &[])) + 1);
        let room =
            spare.context("the budget is too small even for its description")? * BYTES_A_TOKEN;
        let core = Some(around.lines)
            .filter(|_| around.text.len() <= room)
            .unwrap_or(marker);
        if task.is_whole_file() {
            ensure!(
                !description.is_empty(),
                "all of its file is the region, and it has no `description`"
            );
            around.text = task.description.clone().unwrap_or_default();
        }
        let mut found = self.retrieval.find(
            &site.project().with_file(file.clone()),
            &around,
            language,
            self.rules,
        )?;
        let mut shown = file.window(core, room - room / 3);
        let secrets = secrets(site, &file.text[file.byte_range(shown)])?;
        found.retain(|it| {
            let text = bare(&it.text);
            !secrets.iter().any(|secret| text.contains(secret))
        });
        if found.is_empty() {
            shown = file.window(core, room);
        }
        let (code, mut related) = (&file.text[file.byte_range(shown)], Vec::new());
        for it in found
            .iter()
            .filter(|it| it.file != file.path || !it.lines.overlaps(shown))
        {
            related.push(format!("{}:\n{}", it.file, fenced(&it.text)));
            if tokens(&messages(code, &related)) > self.budget {
                related.pop();
            }
            if related.len() == MAX_RELATED {
                break;
            }
        }
        Ok(messages(code, &related))
    }

    /// The opening, the latest answer, and what is wrong with it. Earlier rounds are left out.
    pub fn repair(&self, opening: &[Message], latest: &Reply, reason: &str) -> Vec<Message> {
        let content = self
            .prompts
            .fill("repair", &[("reason", &fenced(reason)), ("marker", MARKER)]);
        let turns = [
            Message {
                role: "assistant",
                content: latest.text.clone(),
            },
            Message {
                role: "user",
                content,
            },
        ];
        [opening, &turns].concat()
    }
}
