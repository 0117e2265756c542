//! Brings an image into the engine, with the credentials that the user has stored for its registry.

use std::collections::HashMap;
use std::io::Write;

use anyhow::{Context, Result, bail};
use bollard::auth::DockerCredentials;
use bollard::query_parameters::CreateImageOptionsBuilder;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::StreamExt;

use super::engine::{Engine, PATIENCE};

/// The key under which Docker's client stores the login for names without a registry.
const DEFAULT_REGISTRY: &str = "https://index.docker.io/v1/";

fn registry_of(name: &str) -> &str {
    let first = name.split_once('/').map(|it| it.0);
    let host = first.filter(|it| it.contains(['.', ':']) || *it == "localhost");
    host.filter(|it| *it != "docker.io")
        .unwrap_or(DEFAULT_REGISTRY)
}

/// Docker's, or else Podman's. Most images need none.
fn credentials(name: &str) -> Result<Option<DockerCredentials>> {
    let server = registry_of(name);
    let mut sent = DockerCredentials {
        serveraddress: Some(server.to_owned()),
        ..DockerCredentials::default()
    };
    let stored = docker_credential::get_credential(server);
    match stored.or_else(|cause| docker_credential::get_podman_credential(server).or(Err(cause))) {
        Ok(DockerCredential::IdentityToken(token)) => sent.identitytoken = Some(token),
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            (sent.username, sent.password) = (Some(user), Some(password))
        }
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            bail!("the stored login for {server} cannot be read")
        }
        Err(_) => return Ok(None),
    }
    Ok(Some(sent))
}

impl Engine {
    pub(super) fn pull(&self, name: &str) -> Result<()> {
        self.wait(self.download(name))
    }

    /// Says on standard error when a layer moves on, and at each tenth of its bytes.
    async fn download(&self, name: &str) -> Result<()> {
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
        let mut events = self
            .docker
            .create_image(Some(options.build()), None, credentials(name)?);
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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_the_registry_of_the_name() {
        for name in ["gcc:12", "shop/gcc", "docker.io/shop/gcc"] {
            assert_eq!(registry_of(name), DEFAULT_REGISTRY);
        }
        assert_eq!(
            registry_of("host.invalid:5000/shop/gcc"),
            "host.invalid:5000"
        );
        assert_eq!(registry_of("localhost/gcc"), "localhost");
    }
}
