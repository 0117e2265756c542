//! What the front ends report about code that would not build.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::ir::Name;
use crate::rules::SystemNames;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Flaw {
    Marker,
    Unbalanced,
    /// The grammar does not take the text.
    Syntax,
    /// The grammar takes it, but the language does not allow it there.
    Misplaced,
    Redeclared,
    Label,
    Undeclared,
    Member,
    Arguments,
    Type,
    Unused,
    /// An import that is unused or missing, which a tool can mend.
    Import,
}

/// How likely it is that the code is at fault, and not our view of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It never counts. In a version that builds, it shows what an absent header declares.
    Unlikely,
    /// A name that an absent header may have. It counts only where the references show what the
    /// region needs, and use no name of its [`family`].
    Unprecedented,
    /// Only a version that builds and lacks the defect can settle it.
    Doubtful,
    /// A build's settings or a gap in the grammar could explain it, but seldom do.
    Likely,
    Certain,
}

#[derive(Clone, Debug)]
pub struct Defect {
    pub flaw: Flaw,
    /// The name or the text at fault. With `flaw`, it identifies a defect across versions.
    pub subject: Name,
    pub bytes: Range<usize>,
    pub message: String,
    pub certainty: Certainty,
}

impl Defect {
    pub fn new(flaw: Flaw, subject: &str, bytes: Range<usize>, message: String) -> Self {
        Self {
            flaw,
            subject: subject.into(),
            bytes,
            message,
            certainty: Certainty::Likely,
        }
    }

    pub fn with(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }
}

/// What to inspect in a file.
pub struct Request<'r> {
    /// The bytes of the region.
    pub focus: &'r [Range<usize>],
    /// Names that other versions of the focus declare for the rest of the file.
    pub expected: &'r BTreeSet<Name>,
    pub names: &'r SystemNames,
    /// Defects that are not certain need not be looked for.
    pub only_certain: bool,
    /// Whether a defect settles the matter, so that those of later stages need not be looked for.
    pub settles: &'r dyn Fn(&Defect) -> bool,
}

/// What an inspection of one file found.
#[derive(Clone, Default)]
pub struct Inspection {
    /// The focus holds nothing but comments and white space.
    pub is_blank: bool,
    pub defects: Vec<Defect>,
    /// The names that the focus declares for the rest of the file.
    pub provides: BTreeSet<Name>,
}

/// The markers that stand for a region in a masked file, without a comment sign.
const MARKERS: [&str; 2] = ["<MASK>", "<MASKED>"];

/// The defect that a marker at this offset of the code is. As in `List<MASK>`, a type's argument
/// is none.
pub fn marker_at(text: &str, at: usize) -> Option<Defect> {
    let (before, rest) = text.split_at_checked(at)?;
    let marker = MARKERS.iter().find(|marker| rest.starts_with(**marker))?;
    let message = format!("the marker `{marker}` is left in the code");
    let defect = Defect::new(Flaw::Marker, marker, at..at + marker.len(), message);
    // `MASK` is a plausible name.
    let defect = if *marker == "<MASK>" {
        defect
    } else {
        defect.with(Certainty::Certain)
    };
    (!before.ends_with(|last: char| last.is_alphanumeric() || last == '_')).then_some(defect)
}

/// The prefix that a library's names share, as `png` in `png_read` and `xml` in `xmlFree`.
pub fn family(name: &str) -> Name {
    let letters = name.trim_start_matches('_').chars();
    let prefix = letters.take_while(|it| *it != '_').take(3);
    prefix.map(|it| it.to_ascii_lowercase()).collect()
}

pub fn overlaps(focus: &[Range<usize>], bytes: &Range<usize>) -> bool {
    let end = bytes.end.max(bytes.start + 1);
    focus
        .iter()
        .any(|part| part.start < end && bytes.start < part.end)
}
