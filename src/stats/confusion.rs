//! Figures of a two-by-two table, in which `vulnerable` is the positive class.

use serde::Serialize;

use super::ratio;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Confusion {
    pub true_positives: u64,
    pub false_positives: u64,
    pub false_negatives: u64,
    pub true_negatives: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Figures {
    #[serde(flatten)]
    pub counts: Confusion,
    /// Of the candidates that the truth decided, the share that the oracle decided.
    pub coverage: Option<f64>,
    pub agreement: Option<f64>,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    /// Cohen's kappa.
    pub kappa: Option<f64>,
    /// Matthews' correlation coefficient.
    pub mcc: Option<f64>,
}

impl Confusion {
    pub fn add(&mut self, is_vulnerable: bool, is_flagged: bool, count: u64) {
        *match (is_vulnerable, is_flagged) {
            (true, true) => &mut self.true_positives,
            (false, true) => &mut self.false_positives,
            (true, false) => &mut self.false_negatives,
            (false, false) => &mut self.true_negatives,
        } += count;
    }

    pub fn total(self) -> u64 {
        self.true_positives + self.false_positives + self.false_negatives + self.true_negatives
    }

    /// The table of an oracle that gives the same candidates one answer.
    pub fn constant(self, is_flagged: bool) -> Self {
        let mut table = Self::default();
        table.add(true, is_flagged, self.true_positives + self.false_negatives);
        table.add(
            false,
            is_flagged,
            self.false_positives + self.true_negatives,
        );
        table
    }

    pub fn figures(self, coverage: Option<f64>) -> Figures {
        let (tp, fp) = (self.true_positives as f64, self.false_positives as f64);
        let (fn_, tn) = (self.false_negatives as f64, self.true_negatives as f64);
        let (flagged, passed, vulnerable, safe) = (tp + fp, fn_ + tn, tp + fn_, fp + tn);
        let determinant = tp * tn - fp * fn_;
        Figures {
            counts: self,
            coverage,
            agreement: ratio(tp + tn, vulnerable + safe),
            precision: ratio(tp, flagged),
            recall: ratio(tp, vulnerable),
            f1: ratio(2.0 * tp, flagged + vulnerable),
            kappa: ratio(2.0 * determinant, flagged * safe + vulnerable * passed),
            mcc: ratio(determinant, (flagged * passed * vulnerable * safe).sqrt()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: Confusion = Confusion {
        true_positives: 20,
        false_positives: 10,
        false_negatives: 5,
        true_negatives: 15,
    };

    #[test]
    fn figures_follow_their_definitions() {
        let figures = TABLE.figures(None);
        assert_eq!(figures.agreement, Some(0.7));
        assert_eq!(figures.precision, Some(2.0 / 3.0));
        assert_eq!(figures.recall, Some(0.8));
        assert_eq!(figures.f1, Some(8.0 / 11.0));
        // Chance agreement is 0.5, so kappa is (0.7 - 0.5) / (1 - 0.5).
        assert_eq!(figures.kappa, Some(0.4));
        assert!((figures.mcc.unwrap() - 6f64.sqrt().recip()).abs() < 1e-12);
    }

    #[test]
    fn a_constant_answer_leaves_some_figures_undefined() {
        let figures = TABLE.constant(false).figures(None);
        assert_eq!((figures.precision, figures.mcc), (None, None));
        assert_eq!((figures.recall, figures.kappa), (Some(0.0), Some(0.0)));
    }
}
