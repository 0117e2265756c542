//! Makes users' text harmless on a terminal.

/// Replaces, one for one, the characters that could steer a terminal or reorder its text.
/// Line ends and tabs stay.
pub(crate) fn printable(text: &str) -> String {
    let steers = |c: char| {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || (c.is_control() && !matches!(c, '\n' | '\t'))
    };
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

/// Like [`printable`], for text that must not forge a line of its own.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}
