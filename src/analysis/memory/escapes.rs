//! A loop over a string that steps over the character after a backslash, which may be the terminator.

use super::Checker;
use super::evidence::Evidence;
use super::witness::Report;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::trace::{Access, Hazard, NodeId, NodeKind, Slot, SymbolKind};
use crate::rules::confidence;

const BACKSLASH: i128 = b'\\' as i128;

impl Checker<'_> {
    /// The address of the character that a test compares with a constant, and that constant.
    fn character_test(&self, id: NodeId) -> Option<(&Linear, Sign, i128)> {
        let NodeKind::Test(atom) = &self.trace().nodes[id].kind else {
            return None;
        };
        let [(character, factor)] = atom.sum.terms[..] else {
            return None;
        };
        match &self.trace()[character].reading.as_ref()?.slot {
            Slot::Cell {
                address, size: 1, ..
            } => Some((address, atom.sign, -atom.sum.constant * i128::from(factor))),
            _ => None,
        }
    }

    /// Whether a test in a loop compares its counter or cursor with a limit.
    fn is_counted(&self, cursor: Sym, head: NodeId, back: NodeId) -> bool {
        let nodes = &self.trace().nodes[head..=back];
        nodes.iter().any(|it| matches!(&it.kind, NodeKind::Test(atom) if atom.sum.mentions(cursor) && atom.sum.terms.len() > 1))
    }

    pub(super) fn skipped_terminator(&mut self, hazard: &Hazard, access: &Access) -> Option<()> {
        let (trace, address) = (self.trace(), &access.address);
        let (cursor, head) = address.symbols().find_map(|it| match trace[it].kind {
            SymbolKind::Loop(head, _) if address.coefficient(it) == 1 => Some((it, head)),
            _ => None,
        })?;
        // The access is the one by which the loop looks for its end.
        let is_zero_test = |id: NodeId| matches!(self.character_test(id), Some((at, Sign::NotZero, 0)) if at == address);
        let is_end_test = (hazard.at + 1..trace.nodes.len()).take(2).any(is_zero_test);
        if access.write || hazard.frame != 0 || !is_end_test {
            return None;
        }
        let following = address + 1;
        for back in trace.loop_at(head)?.backs.clone() {
            self.trace().budget.spend(3 * (back - head));
            let tests = || (head..=back).filter_map(|id| Some((id, self.character_test(id)?)));
            if self.is_counted(cursor, head, back) {
                return None;
            }
            let is_escape =
                |it: &(NodeId, (&Linear, Sign, i128))| it.1 == (address, Sign::Zero, BACKSLASH);
            let (escape, _) = tests().find(is_escape)?;
            let is_looked_at =
                tests().any(|(id, (at, ..))| *at == following && self.trace().reaches(escape, id));
            if is_looked_at || !self.trace().reaches(escape, back) {
                continue;
            }
            let next = self.prover.trace.reread(cursor, back)?.sum;
            let choices = self.trace().choices_through(escape, back);
            let skips = Atom::zero(&(&next - &cursor.into()) + -2);
            let Some(path) = self.prover.possible(back, &[skips], &choices) else {
                continue;
            };
            let note =
                "after a backslash the next character is skipped, even if it is the terminator";
            let report = Report {
                rule: "out-of-bounds-read",
                message: format!(
                    "{} can read past the end of the string",
                    self.quote(hazard.span)
                ),
                evidence: Evidence::firm(confidence::INPUT_DECIDES),
                path: &path,
                value: &next,
                causes: vec![self.cause(escape, note.into())],
            };
            self.report(hazard, report);
            break;
        }
        None
    }
}
