use super::*;
use crate::finding::{Gap, Scan};
use crate::source::{Baseline, Region, SourceFile};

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

pub(crate) fn overflow() -> Finding {
    Finding {
        rule: "overflow".to_owned(),
        cwe: 787,
        message: "writes too far".to_owned(),
        function: Some("first".to_owned()),
        owner: None,
        confidence: 0.5,
        latent: false,
        witness: vec![step("source(\n    n)"), step("p[i]")],
        influences: vec![step("i > 9")],
        crossing: None,
    }
}

pub(crate) fn gap(text: &str) -> Gap {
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
        let crossing = direct(&overflow(), |at| line(number).touches(at))?;
        Some((crossing.kind, crossing.step.location.line))
    };
    assert_eq!(crossed(1), None);
    assert_eq!(crossed(3), Some((CrossingKind::Step, 2)));
    assert_eq!(crossed(4), Some((CrossingKind::Between, 4)));
    assert_eq!(crossed(5), Some((CrossingKind::Step, 5)));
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
        &Default::default(),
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
