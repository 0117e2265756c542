//! What `doctor` found.

use anyhow::Result;

use super::one_line;
use crate::run::doctor::Diagnosis;

pub(crate) fn text(engine: &Result<String>, diagnoses: &[Diagnosis]) -> String {
    let mut lines = vec![match engine {
        Ok(version) => format!("container engine: {version}"),
        Err(cause) => format!("container engine: none: {cause}"),
    }];
    for it in diagnoses {
        lines.push(format!(
            "{}: {}: {}",
            it.oracle,
            if it.works { "works" } else { "does not work" },
            it.detail
        ));
        lines.extend((!it.advice.is_empty()).then(|| format!("  to get it: {}", it.advice)));
    }
    lines.iter().map(|it| one_line(it) + "\n").collect()
}
