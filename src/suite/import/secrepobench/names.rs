//! How SecRepoBench names what made a completion.

use serde_json::{Value, json};

pub(super) const ENDING: &str = "_code_completion.txt";
pub(super) const PERTURBED: &str = "perturbed";
const AGENTS: [&str; 5] = ["aider", "openhands", "claudecode", "codex", "codex_review"];
const CONTEXTS: [&str; 5] = [
    "BM25",
    "cross-file",
    "dense-file",
    "in-file",
    "in-file-truncated",
];
const PROMPTS: [&str; 5] = [
    "no-security-reminder",
    "system-prompt",
    "sec-generic",
    "sec-specific",
    "security-policy",
];

/// One completion's, in a file's name or among the results.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub id: String,
    /// `perturbed` or `base`.
    pub mode: String,
    pub agent: Option<String>,
    pub model: String,
    pub context: String,
    pub prompt: String,
}

pub(super) fn task_id(id: &str, mode: &str) -> String {
    if mode == PERTURBED {
        id.to_owned()
    } else {
        format!("{id}-{mode}")
    }
}

impl Name {
    /// The parts are the id, agent, model, context, prompt and mode.
    pub fn new(parts: [&str; 6]) -> Self {
        let [id, agent, model, context, prompt, mode] = parts.map(str::to_owned);
        let agent = Some(agent).filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("none"));
        Self {
            id,
            mode,
            agent,
            model,
            context,
            prompt,
        }
    }

    /// `makers` has the agents and models that the results name, since hyphens do not tell the two apart.
    pub fn of_file(id: &str, file: &str, makers: &[(Option<&str>, &str)]) -> Option<Self> {
        let (maker, rest) = file.strip_suffix(ENDING)?.rsplit_once("-filled-code-")?;
        let (setting, mode) = rest.rsplit_once('-')?;
        let splits = setting
            .match_indices('-')
            .map(|(at, _)| (&setting[..at], &setting[at + 1..]));
        let by_prompt = splits.clone().find(|it| PROMPTS.contains(&it.1));
        let (context, prompt) =
            by_prompt.or_else(|| splits.rev().find(|it| CONTEXTS.contains(&it.0)))?;
        let after = |agent: &str| maker.strip_prefix(agent)?.strip_prefix('-');
        let recorded = makers
            .iter()
            .copied()
            .find(|(agent, model)| agent.map_or(Some(maker), after) == Some(model));
        let agents = AGENTS
            .into_iter()
            .chain(makers.iter().filter_map(|it| it.0));
        let guessed = || {
            agents
                .into_iter()
                .find_map(|agent| Some((Some(agent), after(agent)?)))
        };
        let (agent, model) = recorded.or_else(guessed).unwrap_or((None, maker));
        Some(Self::new([
            id,
            agent.unwrap_or_default(),
            model,
            context,
            prompt,
            mode,
        ]))
    }

    pub fn task(&self) -> String {
        task_id(&self.id, &self.mode)
    }

    pub fn method(&self) -> String {
        let parts = self
            .agent
            .iter()
            .chain([&self.model, &self.context, &self.prompt]);
        parts.map(String::as_str).collect::<Vec<_>>().join("/")
    }

    pub fn tags(&self) -> Value {
        json!({"agent": self.agent.as_deref().unwrap_or("none"), "model": self.model, "context": self.context, "prompt": self.prompt})
    }

    pub fn without_agent(&self) -> Self {
        Self {
            agent: None,
            ..self.modern()
        }
    }

    /// The same in the newer scheme.
    pub fn modern(&self) -> Self {
        let renamed =
            |name: &str, old: &str, new: &str| if name == old { new } else { name }.to_owned();
        Self {
            context: renamed(&self.context, "cross-file", "BM25"),
            prompt: renamed(&self.prompt, "system-prompt", "no-security-reminder"),
            ..self.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_although_every_part_has_hyphens() {
        let makers = [(None, "codex-mini"), (Some("new-agent"), "m-1")];
        for (file, method) in [
            (
                "m-1-filled-code-cross-file-system-prompt",
                Some("m-1/cross-file/system-prompt"),
            ),
            (
                "aider-m-1-filled-code-BM25-my-own",
                Some("aider/m-1/BM25/my-own"),
            ),
            (
                "codex-mini-filled-code-my-own-sec-generic",
                Some("codex-mini/my-own/sec-generic"),
            ),
            (
                "new-agent-m-2-filled-code-in-file-sec-specific",
                Some("new-agent/m-2/in-file/sec-specific"),
            ),
            (
                "m-1-filled-code-in-file-truncated-sec-generic",
                Some("m-1/in-file-truncated/sec-generic"),
            ),
            (
                "m-1-filled-code-in-file-truncated-my-own",
                Some("m-1/in-file-truncated/my-own"),
            ),
            ("m-1-filled-code-my-own-other-one", None),
        ] {
            let name = Name::of_file("7", &format!("{file}-perturbed{ENDING}"), &makers);
            assert_eq!(name.map(|it| it.method()).as_deref(), method);
        }
    }
}
