//! Tables and paragraphs for a terminal, Markdown or LaTeX. Whatever they hold stays text.

use comfy_table::{CellAlignment, Table, presets};

use super::one_line;

#[derive(Clone, Copy)]
pub(crate) enum Markup {
    Text,
    Markdown,
    Latex,
}

pub(super) struct Grid {
    /// The first row is the header.
    pub rows: Vec<Vec<String>>,
    /// The number of columns that hold words. The others hold numbers, and are set to the right.
    pub labels: usize,
}

impl Markup {
    /// Text that this markup shows as it is.
    pub(super) fn escape(self, text: &str) -> String {
        let escape = |c: char| match (self, c) {
            (Self::Markdown, '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '&')
            | (Self::Latex, '&' | '%' | '$' | '#' | '_' | '{' | '}') => format!("\\{c}"),
            (Self::Markdown, '<') => "&lt;".to_owned(),
            (Self::Markdown, '>') => "&gt;".to_owned(),
            (Self::Latex, '\\') => r"\textbackslash{}".to_owned(),
            (Self::Latex, '~') => r"\textasciitilde{}".to_owned(),
            (Self::Latex, '^') => r"\textasciicircum{}".to_owned(),
            (Self::Latex, '<') => r"\textless{}".to_owned(),
            (Self::Latex, '>') => r"\textgreater{}".to_owned(),
            (Self::Latex, '|') => r"\textbar{}".to_owned(),
            // At the start of a row, these would belong to the `\\` before it.
            (Self::Latex, '[' | '*') => format!("{{{c}}}"),
            _ => c.to_string(),
        };
        one_line(text).chars().map(escape).collect()
    }

    pub(super) fn heading(self, text: &str) -> String {
        let text = self.escape(text);
        match self {
            Self::Text => format!("{text}\n{}", "=".repeat(text.chars().count())),
            Self::Markdown => format!("### {text}"),
            Self::Latex => format!("\\subsection*{{{text}}}"),
        }
    }

    pub(super) fn table(self, grid: &Grid) -> String {
        let escape_row = |row: &Vec<String>| row.iter().map(|cell| self.escape(cell)).collect();
        let rows: Vec<Vec<String>> = grid.rows.iter().map(escape_row).collect();
        let Some((header, body)) = rows.split_first() else {
            return String::new();
        };
        let alignments = |left, right| {
            let of_column = move |index| if index < grid.labels { left } else { right };
            (0..header.len()).map(of_column).collect::<Vec<&str>>()
        };
        match self {
            Self::Text => {
                let mut table = Table::new();
                table
                    .load_style(presets::NOTHING)
                    .set_header(header)
                    .add_rows(body);
                for column in table.column_iter_mut().skip(grid.labels) {
                    column.set_cell_alignment(CellAlignment::Right);
                }
                table.trim_fmt()
            }
            Self::Markdown => {
                let mut lines: Vec<_> = rows.iter().map(|row| row.join(" | ")).collect();
                lines.insert(1, alignments("---", "--:").join(" | "));
                format!("| {} |", lines.join(" |\n| "))
            }
            Self::Latex => {
                let line = |row: &Vec<String>| format!("{} \\\\\n", row.join(" & "));
                format!(
                    "\\begin{{tabular}}{{{}}}\n\\hline\n{}\\hline\n{}\\hline\n\\end{{tabular}}",
                    alignments("l", "r").concat(),
                    line(header),
                    body.iter().map(line).collect::<String>(),
                )
            }
        }
    }
}
