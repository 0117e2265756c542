//! Changes to a text, which carry its region along.

use std::ops::Range;

pub(super) type Bytes = Range<usize>;

pub(super) enum Piece {
    New(String),
    /// Text of the old version, which may move.
    Old(Bytes),
}

impl<T: Into<String>> From<T> for Piece {
    fn from(text: T) -> Self {
        Self::New(text.into())
    }
}

pub(super) struct Edit {
    /// It tells the same edit in another version of the file.
    pub key: String,
    /// What it is about.
    pub site: Bytes,
    /// They do not overlap.
    splices: Vec<(Bytes, Vec<Piece>)>,

    is_local: bool,
}

impl Edit {
    pub fn new(key: &str, site: Bytes) -> Self {
        Self {
            key: key.to_owned(),
            site,
            splices: Vec::new(),
            is_local: false,
        }
    }

    /// It must then lie all inside the region or all outside, since it moves code between its parts.
    pub fn local(self) -> Self {
        Self {
            is_local: true,
            ..self
        }
    }

    pub fn rewrite(mut self, bytes: Bytes, pieces: impl IntoIterator<Item = Piece>) -> Self {
        self.splices.push((bytes, pieces.into_iter().collect()));
        self
    }

    pub fn replace(self, bytes: Bytes, text: impl Into<String>) -> Self {
        self.rewrite(bytes, [Piece::New(text.into())])
    }

    pub fn insert(self, at: usize, text: impl Into<String>) -> Self {
        self.replace(at..at, text)
    }

    /// The new text and the new places of the `holes`. `None` if one would be torn.
    pub fn apply(&self, text: &str, holes: &[Bytes]) -> Option<(String, Vec<Bytes>)> {
        let mut splices: Vec<_> = self.splices.iter().collect();
        splices.sort_by_key(|it| (it.0.start, it.0.end));
        // Each splice's old and new bytes, and the same of each piece that it copies.
        let (mut new, mut copied, mut spliced, mut moved) =
            (String::new(), 0, Vec::new(), Vec::new());
        for (bytes, pieces) in splices {
            new += text.get(copied..bytes.start)?;
            let start = new.len();
            for piece in pieces {
                match piece {
                    Piece::New(text) => new += text,
                    Piece::Old(old) => {
                        moved.push((old, new.len()));
                        new += &text[old.clone()];
                    }
                }
            }
            spliced.push((bytes, start..new.len()));
            copied = bytes.end;
        }
        new += &text[copied..];
        let holds =
            |outer: &Bytes, inner: &Bytes| outer.start <= inner.start && inner.end <= outer.end;
        let carry = |hole: &Bytes| {
            if let Some((old, start)) = moved
                .iter()
                .find(|it| holds(it.0, hole) && !holds(hole, &self.site))
            {
                return Some(start + hole.start - old.start..start + hole.end - old.start);
            }
            let (mut start, mut end, mut inside) = (hole.start, hole.end, 0);
            for (old, new) in &spliced {
                // Text that is put in at an end belongs to the side that the edit is about.
                let is_at_end =
                    old.is_empty() && (old.start == hole.start || old.start == hole.end);
                let belongs = holds(hole, &self.site)
                    || (!hole.is_empty()
                        && holds(hole, &(self.site.start..self.site.start + 1))
                        && old.start == hole.start);
                if holds(hole, old) && (!is_at_end || belongs) {
                    (end, inside) = (end + new.len() - old.len(), inside + 1);
                } else if old.end <= hole.start
                    && !(is_at_end && hole.is_empty() && self.site.start >= hole.end)
                {
                    (start, end) = (start + new.len() - old.len(), end + new.len() - old.len());
                } else if old.start < hole.end {
                    return None;
                }
            }
            (!self.is_local || inside == 0 || inside == spliced.len()).then_some(start..end)
        };
        let holes = holes.iter().map(carry).collect::<Option<_>>()?;
        Some((new, holes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_moves_and_grows_with_its_text_and_is_never_torn() {
        let region = |edit: Edit| {
            edit.apply("ab[cd]ef", std::slice::from_ref(&(2..6)))
                .map(|(text, holes)| text[holes[0].clone()].to_owned())
        };
        assert_eq!(
            region(Edit::new("", 0..1).replace(0..1, "xyz").insert(6, "!")).unwrap(),
            "[cd]"
        );
        assert_eq!(
            region(Edit::new("", 3..4).insert(2, "<").replace(3..4, "")).unwrap(),
            "<[d]"
        );
        assert_eq!(
            region(Edit::new("", 0..8).rewrite(0..8, [Piece::Old(7..8), Piece::Old(1..7)]))
                .unwrap(),
            "[cd]"
        );
        assert_eq!(region(Edit::new("", 1..3).replace(1..3, "x")), None);
    }
}
