//! A table as LaTeX floats that fit a page of a standard class, without any package.

use super::grid::{Grid, Markup};

/// What a page holds in small print: rows, and characters in a row.
const MAX_ROWS: usize = 40;
const MAX_WIDTH: usize = 96;
/// The space between two columns, in characters.
const GAP: usize = 2;

/// The positions of the columns of each block. All start with the columns that hold words.
fn blocks(grid: &Grid) -> Vec<Vec<usize>> {
    let width = |column: usize| {
        GAP + grid
            .rows
            .iter()
            .map(|it| it[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let start = Vec::from_iter(0..grid.labels);
    let (mut all, mut block) = (Vec::new(), start.clone());
    for column in grid.labels..grid.rows[0].len() {
        if block.len() > start.len()
            && block.iter().map(|it| width(*it)).sum::<usize>() + width(column) > MAX_WIDTH
        {
            all.push(std::mem::replace(&mut block, start.clone()));
        }
        block.push(column);
    }
    all.push(block);
    all
}

/// A wide table is set as blocks, one below the other, and a long one as several floats. The `notes` are escaped already.
pub(super) fn floats(title: &str, name: &str, grid: &Grid, notes: &[String]) -> String {
    let safe = |it: char| match it.is_ascii_alphanumeric() || ":-.".contains(it) {
        true => it.to_string(),
        false => format!("+{:x}", u32::from(it)),
    };
    let (label, blocks) = (String::from_iter(name.chars().map(safe)), blocks(grid));
    // An even number, so that intervals stay with their figures.
    let pages = Vec::from_iter(
        grid.rows[1..].chunks(2 * (MAX_ROWS / blocks.len() / 2).saturating_sub(1).max(1)),
    );
    let float = |(number, rows): (usize, &&[Vec<String>])| {
        let block = |columns: &Vec<usize>| {
            let rows = [&grid.rows[0]].into_iter().chain(*rows);
            let rows = rows.map(|row| columns.iter().map(|it| row[*it].clone()).collect());
            Markup::Latex.table(&Grid {
                rows: rows.collect(),
                labels: grid.labels,
            })
        };
        let (continued, suffix) = match number {
            1 => ("", String::new()),
            _ => (" (continued)", format!("-part-{number}")),
        };
        let mut parts = Vec::from_iter(blocks.iter().map(block));
        parts.extend((number == pages.len() && !notes.is_empty()).then(|| notes.join("\n")));
        format!(
            "\\begin{{table}}[htbp]\n\\centering\n\\caption{{{}{continued}}}\n\\label{{tab:{label}{suffix}}}\n\\scriptsize\\setlength{{\\tabcolsep}}{{3pt}}\n{}\n\\end{{table}}\n{}",
            Markup::Latex.escape(title),
            parts.join("\n\\par\\medskip\n"),
            if pages.len() > 1 { "\\clearpage\n" } else { "" },
        )
    };
    (1..).zip(&pages).map(float).collect()
}
