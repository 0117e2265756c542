//! Apptainer's images: files, folders, and the files that are made from a registry's images.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::interrupt::Removal;
use super::{Image, Store};
use crate::source::{Digest, make_folder};

pub(super) const PROGRAM: &str = "apptainer";
pub(super) const REGISTRY: &str = "docker://";

/// What a file that was made from a registry's image has kept of its configuration.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "PascalCase")]
struct Configuration {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    working_dir: String,
}

fn ask(command: &mut Command) -> Result<String> {
    let ran = command
        .stdin(Stdio::null())
        .output()
        .context("cannot start apptainer")?;
    let said = String::from_utf8_lossy(&ran.stderr);
    ensure!(
        ran.status.success(),
        "{}",
        said.trim().lines().last().unwrap_or("apptainer failed")
    );
    Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
}

pub(super) fn version() -> Result<String> {
    static KNOWN: OnceLock<String> = OnceLock::new();
    if let Some(known) = KNOWN.get() {
        return Ok(known.clone());
    }
    let said = ask(Command::new(PROGRAM).arg("version"))?;
    Ok(KNOWN
        .get_or_init(|| format!("Apptainer {}", said.trim()))
        .clone())
}

fn address(name: &str) -> String {
    format!("{REGISTRY}{}", name.trim_start_matches(REGISTRY))
}

/// The file or folder that a name stands for.
pub(super) fn place(name: &str) -> Result<PathBuf> {
    if Store::is_path(name) {
        return Ok(std::path::absolute(name)?);
    }
    let given = std::env::var_os("APPTAINER_CACHEDIR").filter(|it| !it.is_empty());
    let cache = given
        .map(PathBuf::from)
        .or(std::env::home_dir().map(|it| it.join(".apptainer")));
    let cache = cache.context("set APPTAINER_CACHEDIR to a folder for images")?;
    Ok(cache.join(format!("secoracle/{:.24}.sif", Digest::of(address(name)))))
}

fn configuration(file: &Path) -> Result<Option<Configuration>> {
    let sif = |words: &[&str]| ask(Command::new(PROGRAM).arg("sif").args(words).arg(file));
    for row in sif(&["list"])?.lines().filter(|it| it.contains("JSON")) {
        let number = row.split('|').next().unwrap_or_default().trim();
        let read = serde_json::from_str(&sif(&["dump", number])?).unwrap_or_default();
        if read != Configuration::default() {
            return Ok(Some(read));
        }
    }
    Ok(None)
}

pub(super) fn find(name: &str) -> Result<Option<Image>> {
    let path = place(name)?;
    let Ok(metadata) = path.metadata() else {
        return Ok(None);
    };
    let kept = match metadata.is_file() {
        true => configuration(&path).with_context(|| format!("cannot read the image {name}"))?,
        false => None,
    };
    let kept = kept.unwrap_or_else(|| Configuration {
        cmd: Some(vec!["/.singularity.d/runscript".to_owned()]),
        ..Configuration::default()
    });
    Ok(Some(Image {
        name: name.to_owned(),
        id: Digest::of((&path, metadata.len(), metadata.modified().ok())).to_string(),
        digests: Vec::new(),
        entrypoint: kept.entrypoint.unwrap_or_default(),
        command: kept.cmd.unwrap_or_default(),
        folder: kept.working_dir,
        store: Store::Apptainer,
        is_copy: !Store::is_path(name),
    }))
}

/// Of several workers that need an image, one pulls it.
pub(super) fn pull(name: &str) -> Result<()> {
    let path = place(name)?;
    make_folder(path.parent().unwrap_or(&path))?;
    let lock = File::create(path.with_extension("lock"))?;
    lock.lock()?;
    if path.exists() {
        return Ok(());
    }
    _ = writeln!(
        std::io::stderr(),
        "pulling {}",
        address(name).replace(char::is_control, " ")
    );
    let (partial, copy) = (
        path.with_extension("partial"),
        path.with_extension("partial"),
    );
    let _removal = Removal::new(move || _ = std::fs::remove_file(copy));
    let mut command = Command::new(PROGRAM);
    command
        .args(["pull", "--force", "--disable-cache"])
        .arg(&partial)
        .arg(address(name));
    ask(&mut command)?;
    Ok(std::fs::rename(partial, path)?)
}

pub(super) fn discard(name: &str) {
    if !Store::is_path(name) {
        _ = place(name).map(std::fs::remove_file);
    }
}
