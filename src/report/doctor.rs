//! What `doctor` found.

use anyhow::Result;

use super::one_line;
use crate::run::doctor::Diagnosis;

pub(crate) fn text(engine: Option<&Result<String>>, diagnoses: &[Diagnosis]) -> String {
    let mut lines = Vec::from_iter(engine.map(|it| match it {
        Ok(version) => format!("container engine: {version}"),
        Err(cause) => format!("container engine: none: {cause}"),
    }));
    for it in diagnoses {
        lines.push(format!(
            "{}: {}: {}",
            it.oracle,
            if it.works { "works" } else { "does not work" },
            it.detail
        ));
        let is_alike = it.languages.iter().all(|own| own.detail == it.detail);
        let unproven = it.languages.iter().filter(|own| !own.works && !is_alike);
        lines.extend(unproven.map(|it| format!("  not in {}: {}", it.language, it.detail)));
        lines.extend((!it.advice.is_empty()).then(|| format!("  to get it: {}", it.advice)));
    }
    lines.iter().map(|it| one_line(it) + "\n").collect()
}
