//! A list of commits, as a user writes it.

use anyhow::{Result, ensure};

use super::Order;
use crate::lang::syntax::mentions;
use crate::suite::{TableFile, parse_cwe};

/// Reads one commit a line, or a table with the column `commit`. `defaults` has what a row does not say.
pub(crate) fn read_list(file: &TableFile, defaults: &Order) -> Result<Vec<Order>> {
    let text = match file {
        TableFile::Text(_, text) => text,
        TableFile::Workbook(_) => return read_table(file, defaults),
    };
    let mut lines = text
        .lines()
        .map(str::trim)
        .filter(|it| !it.is_empty() && !it.starts_with('#'));
    let is_table = |line: &str| {
        line.eq_ignore_ascii_case("commit")
            || line.contains([',', ';', '\t']) && mentions(&line.to_lowercase(), "commit")
    };
    // No header follows a line of `git log --oneline`, whatever its subject says.
    let is_logged = |line: &str| {
        let first = line.split_whitespace().next().unwrap_or_default();
        first.len() >= 7 && first.chars().all(|it| it.is_ascii_hexdigit())
    };
    let mut heads = lines.clone().take(5).take_while(|it| !is_logged(it));
    if !heads.any(is_table) {
        let commits = lines.by_ref().filter_map(|it| it.split_whitespace().next());
        return Ok(commits
            .map(|it| Order {
                commit: it.to_owned(),
                ..defaults.clone()
            })
            .collect());
    }
    read_table(file, defaults)
}

fn read_table(file: &TableFile, defaults: &Order) -> Result<Vec<Order>> {
    let (table, mut orders) = (file.open(&["commit"])?, Vec::new());
    let columns = [
        "commit",
        "id",
        "repo",
        "cwe",
        "crash_type",
        "file",
        "function",
        "poc",
    ]
    .map(|it| table.column(it));
    table.each(|cells| {
        let [commit, id, repo, cwes, crash_type, file, function, poc] =
            columns.map(|it| Some(cells.get(it)).filter(|it| !it.is_empty()));
        ensure!(commit.is_some(), "column `commit` is empty");
        let cwes: Vec<u32> = cwes
            .unwrap_or_default()
            .split_whitespace()
            .map(parse_cwe)
            .collect::<Result<_>>()?;
        orders.push(Order {
            repo: defaults.repo.join(repo.unwrap_or_default()),
            commit: commit.unwrap_or_default().to_owned(),
            id: id.map(str::to_owned),
            cwes: if cwes.is_empty() && crash_type.is_none() {
                defaults.cwes.clone()
            } else {
                cwes
            },
            crash_type: crash_type
                .map(str::to_owned)
                .or(defaults.crash_type.clone()),
            file: file.map(str::to_owned).or(defaults.file.clone()),
            function: function.map(str::to_owned).or(defaults.function.clone()),
            poc: poc.map(str::to_owned).or(defaults.poc.clone()),
            ..defaults.clone()
        });
        Ok(())
    })?;
    Ok(orders)
}
