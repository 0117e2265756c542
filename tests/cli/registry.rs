//! Pulls, from a registry that each test starts on the loopback address.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::containers::{docker, host};
use crate::poc::{SERVED_ROWS, served};
use crate::sandbox::{Sandbox, assert_rows, eventually};

/// A registry with one small image, which the engine does not have.
pub struct Registry {
    server: Child,
    pub image: String,
    /// Its `docker` is a client's folder with the login, if one is needed.
    pub files: Sandbox,
}

impl Registry {
    pub fn start(needs_login: bool) -> Self {
        let mut files = Sandbox::new();
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let mut settings = json!({
            "version": "0.1", "http": {"addr": address.to_string()},
            "storage": {"filesystem": {"rootdirectory": files.path("store")}},
        });
        if needs_login {
            files.shell("htpasswd -Bbc users user word").says(0, "");
            settings["auth"] = json!({"htpasswd": {"realm": "tests", "path": files.path("users")}});
        }
        files.write("settings.yml", settings.to_string());
        // `user:word`
        files.write(
            "docker/config.json",
            json!({"auths": {address.to_string(): {"auth": "dXNlcjp3b3Jk"}}}).to_string(),
        );
        let mut server = Command::new("docker-registry");
        server
            .arg("serve")
            .arg(files.path("settings.yml"))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let (server, image) = (server.spawn().unwrap(), format!("{address}/small"));
        files.1.push(("DOCKER_HOST", host()));
        let registry = Self {
            server,
            image: image.clone(),
            files,
        };
        eventually(|| TcpStream::connect(address).is_ok());
        let script = format!(
            r#"set -e; mkdir -p tree/bin tree/tmp tree/start; echo {address} > tree/start/here
            for it in sh cat rm cp mkdir sleep; do
                cp -L /bin/$it tree/bin; ldd /bin/$it | grep -o '/[^ ]*' | xargs -I% cp --parents -L % tree
            done
            tar -C tree -c . | docker import -c 'WORKDIR /start' -c 'CMD ["sh", "-c", "cp here /tmp/up; sleep 600"]' - {image}
            docker --config docker push {image}; docker rmi {image}"#
        );
        registry.files.shell(&script).says(0, "");
        registry
    }

    pub fn stop(&mut self) {
        _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
    }
}

fn is_kept(image: &str) -> bool {
    !docker(&["images", "--quiet", image]).is_empty()
}

#[test]
#[ignore = "needs the engine of .ci/engine, and docker-registry"]
fn a_tasks_image_is_pulled_for_the_task_and_a_resumed_run_needs_it_no_more() {
    let mut registry = Registry::start(false);
    let sandbox = served(&registry.image);
    sandbox
        .run("run . --oracle poc --out out")
        .says(0, "pulling");
    assert!(!is_kept(&registry.image));
    registry.stop();
    assert_rows(&sandbox.verdicts("--oracle poc"), &SERVED_ROWS);
    assert!(
        sandbox
            .read("out/run.json")
            .contains(&format!("{}@sha256:", registry.image))
    );
}

#[test]
#[ignore = "needs the engine of .ci/engine, and docker-registry"]
fn a_private_image_is_pulled_with_the_stored_login() {
    let registry = Registry::start(true);
    let script = "echo '{\"runs\": [{\"results\": []}]}' > $0";
    for (folder, row) in [
        ("absent", ("tool|error", "cannot be pulled")),
        ("docker", ("tool|safe", "")),
    ] {
        let mut sandbox =
            crate::external::scripted(script, &format!("image = '{}'", registry.image));
        sandbox.1.push((
            "DOCKER_CONFIG",
            registry.files.path(folder).display().to_string(),
        ));
        assert_rows(&sandbox.verdicts("--oracle tool"), &[row]);
    }
    assert!(is_kept(&registry.image));
    docker(&["rmi", &registry.image]);
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn the_engine_is_found_through_the_clients_context() {
    let mut sandbox = Sandbox::new();
    sandbox.1.extend([
        ("DOCKER_HOST", String::new()),
        (
            "DOCKER_CONFIG",
            sandbox.path("docker").display().to_string(),
        ),
    ]);
    let script = format!(
        "docker context create own --docker host={} && docker context use own",
        host()
    );
    sandbox.shell(&script).says(0, "");
    sandbox
        .run("doctor --oracle poc --format json")
        .says(1, r#""engine": ""#);
    sandbox.1.push(("DOCKER_CONTEXT", "absent".to_owned()));
    sandbox
        .run("doctor --oracle poc")
        .says(1, "has no Docker context `absent`");
}
