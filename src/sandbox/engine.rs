//! The connection to Docker or Podman, and its images.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::{
    ListContainersOptionsBuilder, RemoveContainerOptionsBuilder, RemoveImageOptions,
};
use tokio::runtime::Runtime;

use super::{Image, address};

/// Marks our containers. Its value is the host and the process that made one.
pub(super) const OWNER: &str = "secoracle.owner";
/// How long the engine may be silent, unless a command is running.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Engine {
    pub(super) docker: Docker,
    runtime: Runtime,
    /// Its product and version.
    pub version: String,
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

/// The connection, and the engine's product and version.
async fn greet(address: &str) -> Result<(Docker, String)> {
    let docker = Docker::connect_with_host(address)?.with_timeout(PATIENCE);
    let docker = docker.negotiate_version().await?;
    let version = docker.version().await?;
    let first = version
        .components
        .iter()
        .flatten()
        .next()
        .map(|it| &*it.name);
    let product = first.filter(|it| *it != "Engine").unwrap_or("Docker");
    let number = version
        .version
        .as_deref()
        .unwrap_or("of an unknown version");
    Ok((docker, format!("{product} {number}")))
}

impl Engine {
    pub(super) fn connect() -> Result<Self> {
        Self::first_of(&address::candidates()?)
    }

    fn first_of(addresses: &[String]) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let mut refusals = Vec::new();
        for address in addresses {
            match runtime.block_on(greet(address)) {
                Ok((docker, version)) => {
                    return Ok(Self {
                        docker,
                        runtime,
                        version,
                    });
                }
                Err(cause) => refusals.push(format!("{address} ({})", cause.root_cause())),
            }
        }
        refusals.extend(addresses.is_empty().then(|| "the usual sockets".to_owned()));
        bail!(
            "no container engine answers at {}; start Docker or Podman, set DOCKER_HOST, or use Apptainer",
            refusals.join(" or ")
        )
    }

    pub(super) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// An image that the engine has.
    pub(super) fn find_image(&self, name: &str) -> Result<Option<Image>> {
        let found = match self.wait(self.docker.inspect_image(name)) {
            Err(error) if is_missing(&error) => return Ok(None),
            found => found
                .with_context(|| format!("the container engine cannot look up the image {name}"))?,
        };
        let (config, digests) = (
            found.config.unwrap_or_default(),
            found.repo_digests.unwrap_or_default(),
        );
        Ok(Some(Image {
            name: name.to_owned(),
            id: found.id.unwrap_or(name.to_owned()),
            // Podman gives a digest to what it has built, too.
            is_copy: digests.iter().any(|it| !it.starts_with("localhost/")),
            digests,
            entrypoint: config.entrypoint.unwrap_or_default(),
            command: config.cmd.unwrap_or_default(),
            ..Image::default()
        }))
    }

    /// A refusal is no fault: someone else uses it.
    pub(super) fn remove_image(&self, name: &str) {
        _ = self.wait(
            self.docker
                .remove_image(name, None::<RemoveImageOptions>, None),
        );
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs the engine of .ci/engine"]
    fn a_socket_that_refuses_is_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("dead.sock");
        drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
        let addresses = [
            format!("unix://{}", path.display()),
            std::env::var("DOCKER_HOST").unwrap(),
        ];
        assert!(Engine::first_of(&addresses).is_ok());
        let refusal = Engine::first_of(&addresses[..1]).err().unwrap();
        assert!(refusal.to_string().contains("dead.sock ("), "{refusal}");
    }
}
