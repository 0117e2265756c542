//! Markdown fences around a candidate.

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

/// The label and the code of each fenced block in a text.
pub(crate) fn blocks(text: &str) -> Vec<(&str, String)> {
    let (mut blocks, mut lines) = (Vec::new(), text.split_inclusive('\n'));
    while let Some(opening) =
        lines.find(|it| it.trim_start().starts_with("```") || it.trim_start().starts_with("~~~"))
    {
        let opening = opening.trim();
        let label = opening.trim_start_matches(['`', '~']);
        let fence = &opening[..opening.len() - label.len()];
        let code = lines.by_ref().take_while(|it| {
            !(it.trim().starts_with(fence) && it.trim().trim_matches(['`', '~']).is_empty())
        });
        blocks.push((
            label.split_whitespace().next().unwrap_or_default(),
            code.collect(),
        ));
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
