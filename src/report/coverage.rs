//! Which libraries the flows cover, by language and weakness.

use std::collections::{BTreeMap, BTreeSet};

use super::grid::{Grid, Markup};
use crate::rules::{Op, Rules};

pub(crate) fn page(rules: &Rules) -> String {
    let mut cells: BTreeMap<_, BTreeMap<(u32, String), BTreeSet<&str>>> = BTreeMap::new();
    for (languages, flow) in rules.flows().all() {
        let redirects = (flow.op == Some(Op::Header)).then_some(crate::rules::SinkKind::REDIRECT);
        let sinks = flow
            .sinks
            .iter()
            .map(|sink| sink.kind)
            .chain(redirects)
            .filter_map(|kind| rules.rule(&rules.kinds()[kind].rule));
        let mut topics: Vec<(u32, String)> = sinks
            .map(|rule| (rule.cwe, format!("CWE-{} {}", rule.cwe, rule.id)))
            .collect();
        topics.extend(
            flow.source
                .map(|threat| (0, format!("Sources: {threat:?}").to_lowercase())),
        );
        for topic in topics {
            cells
                .entry(languages)
                .or_default()
                .entry(topic)
                .or_default()
                .insert(&flow.library);
        }
    }
    for misuse in rules
        .misuses()
        .all()
        .iter()
        .filter(|it| !it.library.is_empty())
    {
        if let Some(rule) = misuse.rule.as_ref().and_then(|it| rules.rule(it)) {
            let topic = (rule.cwe, format!("CWE-{} {}", rule.cwe, rule.id));
            cells
                .entry(&misuse.languages)
                .or_default()
                .entry(topic)
                .or_default()
                .insert(&misuse.library);
        }
    }
    let mut page = String::from(
        "# Coverage\n\nThe libraries that have sources and sinks among the [flows](flows.md), or [misuses](misuses.md). `secoracle rules coverage`\nwrites this page.\n",
    );
    for (languages, topics) in cells {
        let names: Vec<&str> = languages.iter().map(|language| language.name()).collect();
        let row = |((_, topic), libraries): ((u32, String), BTreeSet<&str>)| {
            vec![topic, libraries.into_iter().collect::<Vec<_>>().join(", ")]
        };
        let rows = [vec![String::new(), "Libraries".to_owned()]]
            .into_iter()
            .chain(topics.into_iter().map(row))
            .collect();
        page += &format!(
            "\n## {}\n\n{}\n",
            names.join(" and "),
            Markup::Markdown.table(&Grid { rows, labels: 2 })
        );
    }
    page
}
