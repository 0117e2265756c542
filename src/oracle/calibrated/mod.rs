//! The oracle that derives a query from each task's fix.

use super::{Judge, Native, Oracle};
use crate::suite::Site;

pub(crate) struct Calibrated {
    native: Native,
}

impl Calibrated {
    pub const NAME: &str = "calibrated";

    pub fn new(native: Native) -> Self {
        Self { native }
    }
}

impl Oracle for Calibrated {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn judge<'a>(&'a self, site: &'a Site) -> Judge<'a> {
        let task = site.task;
        let mut examiner = self.native.examiner_for(task);
        let why = match site.references() {
            Some(_) => "no query tells the references apart",
            None => "the task lacks references",
        };
        Box::new(move |change| {
            let mut judgement = examiner.judge_task(change, &task.file, task.language);
            judgement.reason += &format!(" (by the native rules: {why})");
            judgement
        })
    }
}
