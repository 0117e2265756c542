//! Progress on standard error: a bar on a terminal, and a few plain lines in a log.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// A log gets a line after each tenth of the work, but not for fewer items than this.
const SMALLEST_LOG_STEP: usize = 100;

pub(crate) struct Progress {
    bar: ProgressBar,
    done: AtomicUsize,
    total: usize,
    unit: &'static str,
    /// Where another process can read the count.
    note: Option<PathBuf>,
}

impl Progress {
    pub const NOTE: &str = "progress";

    pub fn of_candidates(total: usize) -> Self {
        Self::new(total, "candidates", "{eta} left")
    }

    /// The long files come first, so there is no telling how much time is left.
    pub fn of_files(total: usize) -> Self {
        let progress = Self::new(total, "files", "{elapsed}");
        progress.bar.enable_steady_tick(Duration::from_millis(500));
        progress
    }

    fn new(total: usize, unit: &'static str, time: &str) -> Self {
        let style =
            ProgressStyle::with_template(&format!("{{wide_bar}} {{pos}}/{{len}} {unit}, {time}"));
        let bar = ProgressBar::new(total as u64).with_style(style.expect("the template is valid"));
        let done = AtomicUsize::new(0);
        Self {
            bar,
            done,
            total,
            unit,
            note: None,
        }
    }

    /// Also keeps the count in a file of this folder.
    pub fn note_in(&mut self, folder: &Path) {
        let note = self.note.insert(folder.join(Self::NOTE));
        // The count only informs, so no failure to write it stops a run.
        let _ = std::fs::write(note, "0");
    }

    /// The count that a run has noted so far.
    pub fn noted_in(folder: &Path) -> usize {
        let text = std::fs::read_to_string(folder.join(Self::NOTE)).unwrap_or_default();
        text.parse().unwrap_or_default()
    }

    /// Takes the bar off the terminal while `write` uses it.
    pub fn aside<R>(&self, write: impl FnOnce() -> R) -> R {
        self.bar.suspend(write)
    }

    pub fn advance(&self) {
        self.bar.inc(1);
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        if let Some(note) = self
            .note
            .as_ref()
            .filter(|_| (self.total - done).is_multiple_of(self.total.div_ceil(1000)))
        {
            let _ = std::fs::write(note, done.to_string());
        }
        let step = (self.total / 10).max(SMALLEST_LOG_STEP);
        if self.bar.is_hidden() && done.is_multiple_of(step) {
            // A closed log is no reason to stop a run.
            let _ = writeln!(std::io::stderr(), "{done}/{} {}", self.total, self.unit);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
