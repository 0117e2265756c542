//! Where a container engine may listen.

use std::env::{self, home_dir};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::source::read_text;

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|it| !it.is_empty())
}

fn json(path: PathBuf) -> Option<Value> {
    serde_json::from_str(&read_text(&path).ok()?).ok()
}

/// The address of the context that Docker's client would use, unless that is the default one.
fn of_context() -> Result<Option<String>> {
    let given = variable("DOCKER_CONFIG").map(PathBuf::from);
    let Some(folder) = given.or(home_dir().map(|it| it.join(".docker"))) else {
        return Ok(None);
    };
    let current = || {
        Some(
            json(folder.join("config.json"))?["currentContext"]
                .as_str()?
                .to_owned(),
        )
    };
    let name = variable("DOCKER_CONTEXT").or_else(current);
    let Some(name) = name.filter(|it| !matches!(&**it, "" | "default")) else {
        return Ok(None);
    };
    let entries = folder
        .join("contexts/meta")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let mut contexts = entries.filter_map(|it| json(it.path().join("meta.json")));
    let context = contexts.find(|it| it["Name"] == name).unwrap_or_default();
    let address = context["Endpoints"]["docker"]["Host"]
        .as_str()
        .map(|it| Some(it.to_owned()));
    address.with_context(|| format!("{} has no Docker context `{name}`", folder.display()))
}

/// The one address that the user has chosen, or else the usual sockets that exist.
pub(super) fn candidates() -> Result<Vec<String>> {
    if let Some(chosen) = variable("DOCKER_HOST").map_or_else(of_context, |it| Ok(Some(it)))? {
        return Ok(vec![chosen]);
    }
    let (root, runtime) = (
        Some(PathBuf::from("/")),
        variable("XDG_RUNTIME_DIR").map(PathBuf::from),
    );
    let usual = [
        (&root, "var/run/docker.sock"),
        (&runtime, "docker.sock"),
        (&home_dir(), ".docker/desktop/docker.sock"),
        (&home_dir(), ".docker/run/docker.sock"),
        (&runtime, "podman/podman.sock"),
        (&root, "run/podman/podman.sock"),
    ]
    .map(|(folder, name)| folder.as_ref().map(|it| it.join(name)));
    let present = usual.into_iter().flatten().filter(|it| it.exists());
    Ok(present
        .map(|it| format!("unix://{}", it.display()))
        .collect())
}
