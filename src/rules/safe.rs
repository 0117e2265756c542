//! What a value is safe for.

use std::ops::{BitAnd, BitOr};

/// A kind of sink or a protection, by its place among the [`Kinds`](super::Kinds).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SinkKind(pub(super) u8);

impl SinkKind {
    /// The names of those that the analysis has idioms for, in order.
    pub(super) const KNOWN: [&str; 10] = [
        "path",
        "shell",
        "html",
        "sql",
        "redirect",
        "request",
        "single-quote-escaped",
        "not-loopback",
        "not-private",
        "no-scheme",
    ];
    pub const PATH: Self = Self(0);
    pub const SHELL: Self = Self(1);
    pub const HTML: Self = Self(2);
    pub const SQL: Self = Self(3);
    pub const REDIRECT: Self = Self(4);
    pub const REQUEST: Self = Self(5);
    pub const SINGLE_QUOTE_ESCAPED: Self = Self(6);
    const NOT_LOOPBACK: Self = Self(7);
    const NOT_PRIVATE: Self = Self(8);
    pub const NO_SCHEME: Self = Self(9);
    /// How many there can be. The last bit of a row stands for all others.
    pub(super) const MOST: usize = 31;
}

/// What a protection rests on. Each grants all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Code or a model.
    Shown,
    /// The name of a function without a body, which names the kind.
    Named,
    /// Such a name, which names no kind.
    Hoped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Safe {
    /// For each level of [`Trust`], a bit for each kind that it cannot harm and each protection.
    rows: [u32; 3],
    /// A bit for each of the [`SIGNS`] that it cannot hold.
    lacks: u32,
}

/// The characters that can mean something to a sink.
pub(super) const SIGNS: &[u8; 32] = b" \n!\"#$%&'()*+,-./:;<=>?@[\\]^`{|}";

impl Safe {
    pub const NONE: Safe = Safe::with(0, 0);
    pub const ALL: Safe = Safe::with(u32::MAX, u32::MAX);
    /// The host has been resolved, and found to be neither this machine nor one of its network.
    pub const PUBLIC: Safe = Safe::with(
        1 << SinkKind::NOT_LOOPBACK.0 | 1 << SinkKind::NOT_PRIVATE.0,
        0,
    );
    /// The host is one that the program has chosen.
    pub const KNOWN_HOST: Safe = Safe::with(
        Safe::PUBLIC.rows[0] | 1 << SinkKind::REDIRECT.0 | 1 << SinkKind::REQUEST.0,
        0,
    );

    const fn with(row: u32, lacks: u32) -> Safe {
        let rows = [row; 3];
        Safe { rows, lacks }
    }

    pub fn of(kind: SinkKind) -> Safe {
        Safe::with(1 << kind.0, 0)
    }

    /// That of a text which has none of the characters that are `absent`.
    pub fn lacking(absent: impl Fn(u8) -> bool) -> Safe {
        let bits = (0..).zip(SIGNS).filter(|(_, sign)| absent(**sign));
        Safe::with(0, bits.fold(0, |all, (at, _)| all | 1 << at))
    }

    pub fn has(self, kind: SinkKind) -> bool {
        self.covers(Safe::of(kind))
    }

    /// Whether it leaves so few characters that only a list of the allowed ones can have shown it.
    pub fn is_strict(self) -> bool {
        self.lacks.count_ones() > 20 || self.decoded() != Safe::NONE
    }

    pub fn covers(self, other: Safe) -> bool {
        self & other == other
    }

    /// The same protection, for those alone who grant this much.
    pub fn resting_on(mut self, trust: Trust) -> Safe {
        self.rows[..trust as usize].fill(0);
        Safe { lacks: 0, ..self }
    }

    /// What it comes to if this much is granted.
    pub fn granting(self, trust: Trust) -> Safe {
        match self.rows[trust as usize] {
            u32::MAX => Safe::ALL,
            row => Safe::with(row, self.lacks),
        }
    }

    /// What outlasts decoding: only safety for everything.
    pub fn decoded(self) -> Safe {
        match self {
            Safe::ALL => self,
            _ => Safe {
                rows: self.rows.map(|row| if row == u32::MAX { row } else { 0 }),
                lacks: 0,
            },
        }
    }
}

impl BitOr for Safe {
    type Output = Safe;

    fn bitor(self, other: Safe) -> Safe {
        Safe {
            rows: [0, 1, 2].map(|at| self.rows[at] | other.rows[at]),
            lacks: self.lacks | other.lacks,
        }
    }
}

impl BitAnd for Safe {
    type Output = Safe;

    fn bitand(self, other: Safe) -> Safe {
        Safe {
            rows: [0, 1, 2].map(|at| self.rows[at] & other.rows[at]),
            lacks: self.lacks & other.lacks,
        }
    }
}

impl FromIterator<Safe> for Safe {
    fn from_iter<I: IntoIterator<Item = Safe>>(all: I) -> Safe {
        all.into_iter().fold(Safe::NONE, BitOr::bitor)
    }
}
