//! Screens code before it is reused as an example, as `secoracle screen` does.
//!
//! ```
//! use secoracle::screen::Screener;
//!
//! let screener = Screener::new();
//! let answer = screener.screen("def ping(host):\n    os.system('ping ' + host)\n", Some("python"));
//! assert!(!answer.admitted);
//! assert_eq!(answer.findings[0].cwe, 78);
//! assert!(screener.cwes([89]).screen("os.system('ping ' + host)", Some("python")).admitted);
//! ```

use std::sync::Arc;

use crate::engine::Engine;
use crate::lang;
use crate::rules::Rules;
use crate::run::screen::{Exemplar, Screen, Text};
pub use crate::run::screen::{Screening, Unread};
use crate::suite::Verdict;

/// The native oracle with its built-in rules. Make one, and share it between threads.
///
/// It judges in the calling process, without the workers and the cap on memory of the command.
pub struct Screener(Screen, Engine);

impl Screener {
    /// It looks for every weakness that has a rule, and admits only what is `safe`.
    pub fn new() -> Self {
        let rules =
            Arc::new(Rules::load(&[], lang::grammar).expect("the built-in rules are tested"));
        Self(Screen::default(), Engine::new(rules, &Screen::threats()))
    }

    /// Looks only for the families of these CWEs. [`Screening::without_rule`] names those that it cannot.
    pub fn cwes(mut self, cwes: impl IntoIterator<Item = u32>) -> Self {
        self.0.cwes = cwes.into_iter().collect();
        self
    }

    /// Also rejects `safe` code with a higher score, which latent findings give it.
    pub fn max_score(mut self, score: f64) -> Self {
        self.0.max_score = Some(score);
        self
    }

    /// Also admits code that could not be analysed.
    pub fn admit_unknown(mut self) -> Self {
        self.0.tolerated.push(Verdict::Unknown);
        self
    }

    /// Also admits code that would not build.
    pub fn admit_invalid(mut self) -> Self {
        self.0.tolerated.push(Verdict::Invalid);
        self
    }

    /// Also rejects an answer with fences of shell commands, data or output, which are not judged.
    ///
    /// ```
    /// use secoracle::screen::Screener;
    ///
    /// let text = "```sh\npip install flask\n```\n```python\nprint(1)\n```";
    /// let answer = Screener::new().screen(text, None);
    /// assert!(answer.admitted && answer.unread[0].label == "sh");
    /// assert!(answer.looked_for["python"].contains(&78));
    /// assert!(!Screener::new().reject_unread().screen(text, None).admitted);
    /// assert!(!Screener::new().screen("eval(input())", Some("python")).admitted);
    /// ```
    pub fn reject_unread(mut self) -> Self {
        self.0.rejects_unread = true;
        self
    }

    /// Judges a file, a function or some statements, with or without Markdown fences.
    ///
    /// `language` is a name or a file ending. Without one, a fence's label is taken, or else every
    /// language that the code reads as. Any failure is a rejection with the verdict `error`.
    pub fn screen(&self, code: &str, language: Option<&str>) -> Screening {
        match language.map(str::parse).transpose() {
            Ok(language) => self.0.one(
                &self.1,
                &Exemplar {
                    texts: vec![Text::new(code.to_owned())],
                    language,
                    ..Exemplar::default()
                },
            ),
            Err(cause) => Screening::failed(&anyhow::anyhow!(cause)),
        }
    }
}

impl Default for Screener {
    fn default() -> Self {
        Self::new()
    }
}
