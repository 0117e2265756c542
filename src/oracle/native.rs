//! The oracle that runs our own rules. It sees the code and the question, and nothing else.

use anyhow::Result;

use super::policy::{Alert, Detector, Report, Request};
use super::{Judge, Judgement, refusal};
use crate::engine::{Gate, Session};
use crate::finding::Finding;
use crate::source::key_of;

pub(crate) struct Native;

impl Native {
    pub const NAME: &str = "native";

    pub(super) fn judge() -> Judge<'static> {
        let mut gate = Gate::default();
        Box::new(move |session, change| {
            refusal(&mut gate, session, change)
                .unwrap_or_else(|| Judgement::of(session.scan_region(change)))
        })
    }
}

/// Under a policy, the rules report on whole files.
impl Detector for Native {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn key(&self, session: &Session, request: &Request) -> Result<u64> {
        let (snapshot, first) = (request.snapshot, request.files[0]);
        let code = (snapshot.context_key(first), snapshot.content_key(first));
        let asked = (session.question.cwes, format!("{:?}", session.threats()));
        Ok(key_of((asked, code, request.files, request.language)))
    }

    fn scan(&self, session: &mut Session, request: &Request) -> Result<Report> {
        let alert = |mut finding: Finding| {
            finding.influences.clear();
            Alert {
                cwes: vec![finding.cwe],
                ways: vec![finding],
            }
        };
        let mut report = Report::default();
        for file in request.files {
            let lines = request.snapshot.read(file)?.map(|it| it.all_lines());
            let scan = session.scan(request.snapshot, file, request.language, lines.as_slice())?;
            let manifest = scan.findings.into_iter().filter(|it| !it.latent);
            report.alerts.extend(manifest.map(alert));
            report.gaps.extend(scan.gaps);
        }
        Ok(report)
    }
}
