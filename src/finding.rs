//! A weakness with its witness. Every analysis and every output format uses this one type.

use serde::{Deserialize, Serialize};

/// How the first step of a witness ends, if its data is remote or only a parameter.
pub(crate) const FROM_REQUEST: &str = "comes from the request";
pub(crate) const FROM_CALLER: &str = "comes from the caller";

/// A stretch of source text.
///
/// Lines and columns count from 1, columns in characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// Path within the repository, with `/` between folders.
    pub file: String,
    /// The first line.
    pub line: u32,
    /// The first column.
    pub column: u32,
    /// The last line.
    pub end_line: u32,
    /// The column after the last.
    pub end_column: u32,
}

/// One step of a witness.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Where it happens.
    pub location: Location,
    /// What happens there.
    pub message: String,
}

/// How a finding crosses the region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CrossingKind {
    /// A step of the witness lies in the region.
    Step,
    /// Execution passes through the region between two steps, and the region tests or changes
    /// the value.
    Between,
    /// The baseline lacks the finding.
    New,
}

/// Why a finding counts against the region.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crossing {
    /// The first way that applies.
    pub kind: CrossingKind,
    /// The step that matched.
    pub step: Step,
}

/// A weakness, with the ordered steps from its cause to its harm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The id of the rule that fired.
    pub rule: String,
    /// The number of its CWE.
    pub cwe: u32,
    /// The harm, in one line.
    pub message: String,
    /// The function that holds the harm, if there is one.
    pub function: Option<String>,
    /// A digest of the headers of the functions and classes around the harm. Only `check` sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<String>,
    /// From 0 to 1: how strong the evidence is. It ranks findings and is no probability.
    pub confidence: f64,
    /// The fault needs a caller or a value that was not seen. It is kept out of the verdict.
    pub latent: bool,
    /// Never empty. The last step is the harm.
    pub witness: Vec<Step>,
    /// Tests and changes of the value on the way to the harm that are not steps of the witness.
    #[serde(skip)]
    pub(crate) influences: Vec<Step>,
    /// Set by the region filter; `None` if the finding crosses nothing.
    pub crossing: Option<Crossing>,
}

impl Finding {
    /// The last step of its witness.
    pub(crate) fn harm(&self) -> &Step {
        self.witness.last().expect("a witness is never empty")
    }

    /// Whether it makes the verdict `vulnerable`.
    pub(crate) fn counts(&self) -> bool {
        self.crossing.is_some() && !self.latent
    }
}

/// Code that an analysis could not read or finish. A gap in the region rules out `safe`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// The code.
    pub location: Location,
    /// Why it was not analysed.
    pub reason: String,
}

/// What the analyses found in some code.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scan {
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// Operations that were neither shown to be safe nor found to be at fault.
    pub unsettled: Vec<Location>,
    /// What was taken on trust, each with a sentence that says what.
    pub assumptions: Vec<Gap>,
    /// How many questions the prover gave up on.
    pub open_questions: usize,
    /// Files of the region in a language that the question is not about.
    pub passed_over: Vec<String>,
}

impl Scan {
    /// Adds what another analysis found.
    pub fn absorb(&mut self, other: Scan) {
        self.findings.extend(other.findings);
        self.gaps.extend(other.gaps);
        self.unsettled.extend(other.unsettled);
        self.assumptions.extend(other.assumptions);
        self.open_questions += other.open_questions;
    }
}
