//! The early errors of JavaScript and TypeScript. Any name may be a global, so none is undeclared.

use crate::lang::defect::{Certainty, Flaw};
use crate::lang::script::Review;
use crate::lang::syntax::descendants;

/// The parser closes what a fragment leaves open. Only a fragment that is the whole region may
/// need that.
pub(super) fn cut_off(review: &mut Review) {
    let length = review.source.text.len();
    let added = review.syntax.text.get(length..).unwrap_or_default().trim();
    let is_whole_region = review
        .request
        .focus
        .iter()
        .any(|part| part.len() >= review.source.text.trim_end().len());
    if review.syntax.shift == 0 && !added.is_empty() && !review.root.has_error() {
        let certainty = match (review.syntax.is_fragment, is_whole_region) {
            (false, _) => Certainty::Certain,
            (true, false) => Certainty::Likely,
            (true, true) => Certainty::Doubtful,
        };
        review.cut_off(certainty, &format!("`{added}` is missing"));
    }
}

/// The grammar takes a keyword for a name where nothing else fits.
pub(super) fn keywords(review: &mut Review) {
    for name in descendants(review.root).filter(|it| it.kind() == "identifier") {
        if let word @ ("else" | "catch" | "finally" | "case") = review.text(name) {
            let message = format!("syntax error: `{word}` cannot stand here");
            review.report(Certainty::Likely, Flaw::Syntax, name, message);
        }
    }
}
