use super::*;
use crate::finding::{Gap, Scan};
use crate::oracle::Judgement;
use crate::source::{Baseline, Snapshot, SourceFile};
use crate::suite::Verdict;

const CODE: &str = "\
void first(int *p, int n) {
  int i = source(
    n);
  if (i > 9) return;
  p[i] = 0;
}
void second(void) { odd(); }
";

fn step(text: &str) -> Step {
    let start = CODE.find(text).unwrap();
    Step {
        location: SourceFile::new("a.c", CODE).location(start..start + text.len()),
        message: text.to_owned(),
    }
}

fn overflow() -> Finding {
    Finding {
        rule: "overflow".to_owned(),
        cwe: 787,
        message: "writes too far".to_owned(),
        function: Some("first".to_owned()),
        confidence: 0.5,
        latent: false,
        witness: vec![step("source(\n    n)"), step("p[i]")],
        influences: vec![step("i > 9")],
        crossing: None,
    }
}

fn gap(text: &str) -> Gap {
    Gap {
        location: step(text).location,
        reason: "unparsed".to_owned(),
    }
}

fn line(number: u32) -> Region {
    Region::of("a.c", [LineRange::new(number, number)])
}

#[test]
fn steps_cross_over_their_full_span_and_influences_between() {
    let crossed = |number| {
        let crossing = direct_crossing(&overflow(), &line(number))?;
        Some((crossing.kind, crossing.step.location.line))
    };
    assert_eq!(crossed(1), None);
    assert_eq!(crossed(3), Some((CrossingKind::Step, 2)));
    assert_eq!(crossed(4), Some((CrossingKind::Between, 4)));
    assert_eq!(crossed(5), Some((CrossingKind::Step, 5)));
    assert_eq!(direct_crossing(&overflow(), &Region::default()), None);
}

/// Whether a baseline with this scan lacks the `count`th overflow.
fn lacks(findings: Vec<Finding>, gaps: Vec<Gap>, count: usize) -> bool {
    let baseline = Baseline {
        has_hole: false,
        snapshot: Snapshot::empty().with_file(SourceFile::new("a.c", CODE)),
        region: line(1),
    };
    let known = Known::new(
        &Scan {
            findings,
            gaps,
            ..Scan::default()
        },
        &baseline,
        Language::C,
    )
    .unwrap();
    let finding = &overflow();
    let identity = Identity::of(finding, &baseline.snapshot).unwrap();
    known.lacks(&Suspect {
        finding,
        identity,
        count,
    })
}

#[test]
fn the_baseline_excuses_as_many_findings_as_it_has() {
    assert!(!lacks(vec![overflow()], vec![], 1));
    assert!(lacks(vec![overflow()], vec![], 2));
    let latent = Finding {
        latent: true,
        ..overflow()
    };
    assert!(lacks(vec![latent], vec![], 1));
}

#[test]
fn nothing_is_new_in_a_function_where_the_baseline_has_a_gap() {
    assert!(!lacks(vec![], vec![gap("return")], 1));
    assert!(lacks(vec![], vec![gap("odd()")], 1));
}

#[test]
fn a_crossing_finding_outranks_a_gap_and_a_latent_one_only_scores() {
    let mut real = overflow();
    real.crossing = direct_crossing(&real, &line(5));
    let latent = Finding {
        rule: "other".to_owned(),
        latent: true,
        confidence: 0.75,
        ..real.clone()
    };
    let weigh = |findings: &[&Finding], gaps| {
        let judgement = Judgement::weigh(findings.iter().copied().cloned().collect(), gaps);
        (judgement.verdict, judgement.score)
    };
    let unparsed = || vec![gap("return")];
    assert_eq!(
        weigh(&[&real, &latent], unparsed()),
        (Verdict::Vulnerable, Some(0.75))
    );
    assert_eq!(weigh(&[&latent], unparsed()), (Verdict::Unknown, None));
    assert_eq!(weigh(&[&latent], vec![]), (Verdict::Safe, Some(0.75)));
    assert_eq!(weigh(&[&overflow()], vec![]), (Verdict::Safe, Some(0.0)));
    let reason = Judgement::weigh(vec![latent, real], vec![]).reason;
    assert_eq!(reason, "CWE-787 at a.c:5: writes too far");
}
