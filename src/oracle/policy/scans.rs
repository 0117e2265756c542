//! The latest scans of one tool, which its policies share.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::{Report, locked};

/// So many reports are kept, for other policies and for baselines.
const REMEMBERED: usize = 64;

#[derive(Default)]
pub(crate) struct Scans {
    latest: Mutex<VecDeque<Scan>>,
    /// By oracle: how long the scans took that it got from another.
    spared: Mutex<HashMap<String, Duration>>,
}

struct Scan {
    key: u64,
    /// A failure is kept too, so that each policy does not wait for the same time-out.
    report: Result<Arc<Report>, String>,
    took: Duration,
    users: Vec<String>,
}

impl Scans {
    pub(super) fn get_or_scan(
        &self,
        key: u64,
        oracle: &str,
        scan: impl FnOnce() -> Result<Report>,
    ) -> Result<Arc<Report>> {
        let report = self.reuse(key, oracle).unwrap_or_else(|| {
            let start = Instant::now();
            let report = scan().map(Arc::new).map_err(|cause| format!("{cause:#}"));
            let mut latest = locked(&self.latest);
            latest.truncate(REMEMBERED);
            latest.push_front(Scan {
                key,
                report: report.clone(),
                took: start.elapsed(),
                users: vec![oracle.to_owned()],
            });
            report
        });
        report.map_err(|cause| anyhow!(cause))
    }

    fn reuse(&self, key: u64, oracle: &str) -> Option<Result<Arc<Report>, String>> {
        let mut latest = locked(&self.latest);
        let position = latest.iter().position(|it| it.key == key)?;
        let mut scan = latest.remove(position)?;
        if !scan.users.iter().any(|it| it == oracle) {
            scan.users.push(oracle.to_owned());
            *locked(&self.spared).entry(oracle.to_owned()).or_default() += scan.took;
        }
        let report = scan.report.clone();
        // A baseline serves all of its task's candidates, however many they are.
        latest.push_front(scan);
        Some(report)
    }

    pub(super) fn spared(&self, oracle: &str) -> Duration {
        locked(&self.spared)
            .get(oracle)
            .copied()
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_in_use_is_made_once_and_charged_once_to_each_other_oracle() {
        let (scans, mut made) = (Scans::default(), 0);
        for other in 1..3 * REMEMBERED as u64 {
            for key in [0, other] {
                let scan = || {
                    made += usize::from(key == 0);
                    Ok(Report::default())
                };
                scans.get_or_scan(key, "first", scan).unwrap();
            }
            scans.get_or_scan(0, "second", || unreachable!()).unwrap();
        }
        assert_eq!(made, 1);
        assert_eq!(scans.spared("first"), Duration::ZERO);
        assert_eq!(scans.spared("second"), locked(&scans.latest)[0].took);
    }
}
