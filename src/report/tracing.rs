//! The output of `trace`.

use super::{counted, one_line};
use crate::run::tracing::{Answer, Suspect, Test, Tracing};

fn suspect(rank: usize, it: &Suspect) -> String {
    let test = |name: &str, Test { answer, evidence }: &Test| {
        let answer = match answer {
            Answer::Yes => "yes",
            Answer::No => "no",
            Answer::Unknown => "unknown",
        };
        format!("   {name:<15}{answer}: {}\n", one_line(evidence))
    };
    [
        format!("{rank}. {:.12} {}\n", it.commit, one_line(&it.subject)),
        format!("   {:<15}{}\n", "lines", one_line(&it.regions.join(" "))),
        test("absent before", &it.absent_before),
        test("substantive", &it.substantive),
        test("reachable", &it.reachable),
    ]
    .concat()
}

pub(crate) fn text(tracing: &Tracing) -> String {
    let query = tracing
        .query
        .iter()
        .map(|it| format!("query: {}\n", one_line(it)));
    let suspects = (1..)
        .zip(&tracing.suspects)
        .map(|(rank, it)| suspect(rank, it));
    let rest = (tracing.omitted > 0).then(|| {
        format!(
            "{} not shown; raise --suspects\n",
            counted(tracing.omitted, "more suspect")
        )
    });
    query.chain(suspects).chain(rest).collect()
}
