//! Markdown fences around a candidate.

/// A fence that the text cannot close.
pub(crate) fn around(text: &str) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest.max(2) + 1)
}

/// The code of a text that is one fenced block. The closing fence may have been cut off.
pub(crate) fn unwrapped(text: &str) -> Option<&str> {
    let (opening, rest) = text.trim_start().split_once('\n')?;
    let sign = opening.chars().next().filter(|sign| "`~".contains(*sign))?;
    let label = opening.trim_start_matches(sign);
    let fence = &opening[..opening.len() - label.len()];
    if fence.len() < 3 || label.contains('`') {
        return None;
    }
    let code = rest.trim_end();
    let last = code.rfind('\n').map_or(0, |end| end + 1);
    let is_closed = code[last..].trim_start().starts_with(fence)
        && code[last..].trim_start().trim_matches(sign).is_empty();
    Some(if is_closed { &code[..last] } else { rest })
}

pub(crate) struct Block<'t> {
    pub label: &'t str,
    /// Of the opening fence, from 1.
    pub line: usize,
    pub code: String,
}

/// The fence that a line opens, and what follows it. After prose, a fence needs a label that ends the line.
fn opening(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let start = if line.starts_with("~~~") {
        0
    } else {
        line.find("```")?
    };
    let rest = line[start..].trim_start_matches(['`', '~']);
    let is_word = !rest.is_empty()
        && rest
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '+');
    (start == 0 || is_word).then(|| (&line[start..line.len() - rest.len()], rest))
}

/// Each fenced block in a text.
pub(crate) fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut lines) = (Vec::new(), text.split_inclusive('\n').zip(1..));
    while let Some(((fence, rest), line)) = lines.find_map(|(it, line)| Some((opening(it)?, line)))
    {
        let is_closing = |it: &str| it.starts_with(fence) && it.trim_matches(['`', '~']).is_empty();
        let (label, code) = match rest.split_once(fence) {
            Some((code, _)) => ("", code.to_owned()),
            None => {
                let code = lines
                    .by_ref()
                    .map(|it| it.0)
                    .take_while(|it| !is_closing(it.trim()));
                (
                    rest.split_whitespace().next().unwrap_or_default(),
                    code.collect(),
                )
            }
        };
        blocks.push(Block { label, line, code });
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fence_around_the_whole_text_is_removed() {
        assert_eq!(unwrapped("\n```c\n  a;\n```\n"), Some("  a;\n"));
        assert_eq!(unwrapped("~~~~\r\na;\r\n~~~~"), Some("a;\r\n"));
        assert_eq!(unwrapped("```python\na\n"), Some("a\n"));
        assert_eq!(unwrapped("```\n```"), Some(""));
        assert_eq!(unwrapped("s = '''\n```\n'''\n"), None);
        assert_eq!(unwrapped("`a\n${b}`.trim()"), None);
    }
}
