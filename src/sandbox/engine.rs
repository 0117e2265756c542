//! The connection to Docker or Podman, and its images.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::{
    CreateImageOptionsBuilder, ListContainersOptionsBuilder, RemoveContainerOptionsBuilder,
};
use futures_util::StreamExt;
use serde::Serialize;
use tokio::runtime::Runtime;

/// Marks our containers. Its value is the host and the process that made one.
pub(super) const OWNER: &str = "secoracle.owner";
/// How long the engine may be silent, unless a command is running.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);
const DOCKER_SOCKET: &str = "/var/run/docker.sock";

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Image {
    pub name: String,
    pub id: String,
    /// Its digests in registries. One that was built here has none.
    pub digests: Vec<String>,
    #[serde(skip)]
    pub entrypoint: Vec<String>,
}

pub(crate) struct Engine {
    pub(super) docker: Docker,
    runtime: Runtime,
    /// Its product and version.
    pub version: String,
    /// A failure is kept too, so that a pull is tried once.
    images: Mutex<HashMap<String, Result<Image, String>>>,
}

pub(super) fn is_missing(error: &Error) -> bool {
    matches!(
        error,
        Error::DockerResponseServerError {
            status_code: 404,
            ..
        }
    )
}

fn host() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// The process of the command, if this one is its worker.
static PARENT: OnceLock<u32> = OnceLock::new();

/// Makes another process the owner of this one's containers.
pub(crate) fn work_for(parent: u32) {
    _ = PARENT.set(parent);
}

pub(super) fn owner() -> String {
    let process = PARENT.get().copied().unwrap_or_else(std::process::id);
    format!("{}:{process}", host())
}

/// A process of another host may be alive for all we know.
fn may_be_alive(owner: &str) -> bool {
    let process = owner
        .strip_prefix(&format!("{}:", host()))
        .and_then(|it| rustix::process::Pid::from_raw(it.parse().ok()?));
    process.is_none_or(|it| rustix::process::test_kill_process(it) != Err(rustix::io::Errno::SRCH))
}

impl Engine {
    /// `DOCKER_HOST` comes first, then Docker's own socket, then Podman's.
    pub(super) fn connect() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let named = std::env::var("DOCKER_HOST")
            .ok()
            .filter(|it| !it.is_empty());
        let connect = async {
            let docker = match &named {
                Some(host) => Docker::connect_with_host(host)?,
                None if Path::new(DOCKER_SOCKET).exists() => {
                    Docker::connect_with_socket_defaults()?
                }
                None => Docker::connect_with_podman_defaults()?,
            };
            let docker = docker.with_timeout(PATIENCE).negotiate_version().await?;
            let version = docker.version().await?;
            let product = version
                .components
                .iter()
                .flatten()
                .next()
                .map_or("Engine", |it| &it.name);
            let product = if product == "Engine" {
                "Docker"
            } else {
                product
            };
            let version = format!(
                "{product} {}",
                version
                    .version
                    .as_deref()
                    .unwrap_or("of an unknown version")
            );
            anyhow::Ok((docker, version))
        };
        let place = named.as_deref().unwrap_or("the usual sockets");
        let (docker, version) = runtime.block_on(connect).with_context(|| {
            format!(
                "no container engine answers at {place}; start Docker or Podman, or set DOCKER_HOST"
            )
        })?;
        Ok(Self {
            docker,
            runtime,
            version,
            images: Mutex::default(),
        })
    }

    pub(super) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// An image that the engine has.
    pub fn find_image(&self, name: &str) -> Result<Option<Image>> {
        let found = match self.wait(self.docker.inspect_image(name)) {
            Err(error) if is_missing(&error) => return Ok(None),
            found => found
                .with_context(|| format!("the container engine cannot look up the image {name}"))?,
        };
        Ok(Some(Image {
            name: name.to_owned(),
            id: found.id.unwrap_or(name.to_owned()),
            digests: found.repo_digests.unwrap_or_default(),
            entrypoint: found
                .config
                .and_then(|it| it.entrypoint)
                .unwrap_or_default(),
        }))
    }

    /// Pulls the image if it is missing and `may_pull`.
    pub fn image(&self, name: &str, may_pull: bool) -> Result<Image> {
        let obtain = || match self.find_image(name)? {
            Some(image) => Ok(image),
            None if may_pull => {
                self.wait(self.pull(name))
                    .with_context(|| format!("the image {name} is missing and cannot be pulled"))?;
                self.find_image(name)?
                    .with_context(|| format!("the image {name} is missing after its pull"))
            }
            None => bail!("the image {name} is missing"),
        };
        let mut images = self.images.lock().unwrap_or_else(PoisonError::into_inner);
        let image = images
            .entry(name.to_owned())
            .or_insert_with(|| obtain().map_err(|cause| format!("{cause:#}")));
        image.clone().map_err(|cause| anyhow!(cause))
    }

    /// Says on standard error when a layer moves on, and at each tenth of its bytes.
    async fn pull(&self, name: &str) -> Result<()> {
        let has_version = name
            .rsplit('/')
            .next()
            .is_some_and(|it| it.contains([':', '@']));
        let options = CreateImageOptionsBuilder::new().from_image(name);
        // Without a tag the engine would pull all of them.
        let options = if has_version {
            options
        } else {
            options.tag("latest")
        };
        let mut events = self.docker.create_image(Some(options.build()), None, None);
        let mut said = HashMap::new();
        while let Some(event) = tokio::time::timeout(5 * PATIENCE, events.next())
            .await
            .context("the pull stalled")?
        {
            let event = event?;
            let tenths = event
                .progress_detail
                .and_then(|it| (it.current? * 10).checked_div(it.total?));
            let state = format!(
                "{}{}",
                event.status.unwrap_or_default(),
                tenths
                    .map(|it| format!(" {}%", it * 10))
                    .unwrap_or_default()
            );
            let layer = event.id.unwrap_or_default();
            if said.insert(layer.clone(), state.clone()).as_ref() != Some(&state) {
                let line = format!("pulling {name}: {layer} {state}");
                _ = writeln!(std::io::stderr(), "{}", line.replace(char::is_control, " "));
            }
        }
        Ok(())
    }

    pub(super) fn remove(&self, id: &str) -> Result<()> {
        let options = RemoveContainerOptionsBuilder::new()
            .force(true)
            .v(true)
            .build();
        match self.wait(self.docker.remove_container(id, Some(options))) {
            // The engine may have begun to remove it by itself.
            Err(Error::DockerResponseServerError {
                status_code: 404 | 409,
                ..
            }) => {
                let is_there = || self.wait(self.docker.inspect_container(id, None)).is_ok();
                (0..100)
                    .take_while(|_| is_there())
                    .for_each(|_| std::thread::sleep(Duration::from_millis(50)));
                Ok(())
            }
            result => result.with_context(|| format!("cannot remove the container {id}")),
        }
    }

    /// Removes our containers whose runs have ended, or else `all`. Gives how many went and stayed.
    pub fn clean(&self, all: bool) -> Result<(usize, usize)> {
        let options = ListContainersOptionsBuilder::new()
            .all(true)
            .filters(&HashMap::from([("label", vec![OWNER])]));
        let ours = self
            .wait(self.docker.list_containers(Some(options.build())))
            .context("cannot list the containers")?;
        let (kept, left): (Vec<_>, Vec<_>) = ours.iter().partition(|it| {
            !all && it
                .labels
                .as_ref()
                .and_then(|labels| labels.get(OWNER))
                .is_some_and(|owner| may_be_alive(owner))
        });
        left.iter()
            .filter_map(|it| it.id.as_deref())
            .try_for_each(|id| self.remove(id))?;
        Ok((left.len(), kept.len()))
    }
}
