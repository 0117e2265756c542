//! Images, and the two places that they are kept in.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::{engine, sif};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Store {
    /// Docker or Podman.
    #[default]
    Engine,
    Apptainer,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Image {
    pub name: String,
    pub id: String,
    /// Its digests in registries. One that was built here has none.
    pub digests: Vec<String>,
    #[serde(skip)]
    pub entrypoint: Vec<String>,
    /// What follows the entry point if nothing else is given.
    #[serde(skip)]
    pub command: Vec<String>,
    /// Where commands start, which Apptainer has to be told.
    #[serde(skip)]
    pub(super) folder: String,
    #[serde(skip)]
    pub store: Store,
    /// It is a copy of what a registry has.
    #[serde(skip)]
    pub is_copy: bool,
}

impl Store {
    /// Whether only Apptainer takes such a name.
    pub fn is_for_apptainer(name: &str) -> bool {
        name.starts_with(sif::REGISTRY) || Self::is_path(name)
    }

    pub fn is_path(name: &str) -> bool {
        name.starts_with(['/', '.']) || name.ends_with(".sif")
    }

    /// Its product and version.
    pub fn version(self) -> Result<String> {
        match self {
            Self::Engine => Ok(engine()?.version.clone()),
            Self::Apptainer => sif::version(),
        }
    }

    /// An image that is at hand.
    pub fn find(self, name: &str) -> Result<Option<Image>> {
        match self {
            Self::Engine => engine()?.find_image(name),
            Self::Apptainer => sif::find(name),
        }
    }

    /// Pulls the image if it is missing and `may_pull`. A pull that has failed is not tried again.
    pub fn obtain(self, name: &str, may_pull: bool) -> Result<Image> {
        static FAILED: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
        let failed = || FAILED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(image) = self.find(name)? {
            return Ok(image);
        }
        ensure!(
            may_pull && !Self::is_path(name),
            "the image {name} is missing"
        );
        let known = failed().get(name).cloned();
        let pull = || match self {
            Self::Engine => engine()?.pull(name),
            Self::Apptainer => sif::pull(name),
        };
        if let Some(cause) = known.or_else(|| pull().err().map(|it| format!("{it:#}"))) {
            failed().insert(name.to_owned(), cause.clone());
            bail!("the image {name} is missing and cannot be pulled: {cause}");
        }
        self.find(name)?
            .with_context(|| format!("the image {name} is missing after its pull"))
    }

    /// Removes what was pulled under a name. An engine keeps an image that a container uses.
    pub fn discard(self, name: &str) {
        match self {
            Self::Engine => drop(engine().map(|it| it.remove_image(name))),
            Self::Apptainer => sif::discard(name),
        }
    }
}
