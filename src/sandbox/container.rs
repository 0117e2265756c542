//! An engine's container without any mount, in which commands run one by one.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use bollard::container::AttachContainerResults;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::{ContainerCreateBody, ExecConfig, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{
    AttachContainerOptionsBuilder, DownloadFromContainerOptionsBuilder,
    UploadToContainerOptionsBuilder,
};
use futures_util::StreamExt;
use tokio::time::timeout;

use super::engine::{Engine, OWNER, PATIENCE, is_missing, owner};
use super::interrupt::Removal;
use super::output::Output;
use super::{Access, Cell, Ending, Image, Job, Limits, MAX_RESULT_BYTES, Ran, Upload};

const HOME: &str = "/secoracle";
const KILLED: i64 = 128 + 9;
/// Of Docker's default capabilities, those that unpack archives, change user and serve on a low port.
const OF_BUILDS: [&str; 9] = [
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "NET_BIND_SERVICE",
    "SETGID",
    "SETUID",
    "SYS_CHROOT",
];
const FAILED: &str = "the container engine failed";

pub(super) struct Container {
    engine: &'static Engine,
    id: String,
    log_bytes: usize,
    _removal: Removal,
    /// The container's first process ends with this connection, and the engine then removes the
    /// container. So even a run that is killed leaves none running.
    _lifeline: AttachContainerResults,
}

fn settings(image: &Image, limits: &Limits, access: Access) -> ContainerCreateBody {
    let is_privileged = access.is_privileged;
    let unless_privileged = |value: &str| (!is_privileged).then(|| vec![value.to_owned()]);
    ContainerCreateBody {
        image: Some(image.id.clone()),
        // The shell stays, to reap what commands leave behind.
        entrypoint: Some(vec![
            "sh".into(),
            "-c".into(),
            "cat >/dev/null; exit".into(),
        ]),
        cmd: Some(Vec::new()),
        open_stdin: Some(true),
        stdin_once: Some(true),
        attach_stdin: Some(true),
        hostname: Some("localhost".into()),
        labels: Some(HashMap::from([(OWNER.to_owned(), owner())])),
        host_config: Some(HostConfig {
            network_mode: (!access.has_network).then(|| "none".into()),
            cap_add: access.builds.then(|| OF_BUILDS.map(str::to_owned).into()),
            cap_drop: unless_privileged("ALL"),
            security_opt: unless_privileged("no-new-privileges"),
            privileged: Some(is_privileged),
            memory: Some(limits.memory_bytes),
            memory_swap: Some(limits.memory_bytes),
            pids_limit: Some(limits.processes),
            auto_remove: Some(true),
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".into()),
                config: None,
            }),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    }
}

/// Anyone may change the files, since the image's user is not known and root may have no capabilities.
fn archive(folder: &str, files: &[Upload]) -> Result<Vec<u8>> {
    let folder = Path::new(folder.trim_start_matches('/'));
    let now = SystemTime::now()
        .duration_since(SystemTime::UNIX_EPOCH)?
        .as_secs();
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |path: &Path, kind, mode, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        // A build must take them for newer than what it made before, even in the same second.
        header.set_mtime(now + 1);
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, bytes)
    };
    let inner = files
        .iter()
        .flat_map(|it| Path::new(&it.path).ancestors().skip(1));
    for path in inner
        .chain([Path::new("")])
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(|it| folder.join(it))
    {
        if !path.as_os_str().is_empty() {
            add(&path, tar::EntryType::Directory, 0o777, &[])?;
        }
    }
    for file in files {
        add(
            &folder.join(&file.path),
            tar::EntryType::Regular,
            if file.is_executable { 0o777 } else { 0o666 },
            &file.bytes,
        )?;
    }
    Ok(archive.into_inner()?)
}

impl Container {
    pub fn start(
        engine: &'static Engine,
        image: &Image,
        limits: &Limits,
        access: Access,
    ) -> Result<Self> {
        let failed = || format!("cannot start a container of {}", image.name);
        let docker = &engine.docker;
        let created = engine
            .wait(docker.create_container(None, settings(image, limits, access)))
            .with_context(failed)?;
        let (id, copy) = (created.id.clone(), created.id);
        // If the engine is gone, it removes the container when it is back.
        let removal = Removal::new(move || _ = engine.remove(&copy));
        let attach = AttachContainerOptionsBuilder::new()
            .stream(true)
            .stdin(true)
            .stdout(true)
            .build();
        let lifeline = engine
            .wait(docker.attach_container(&id, Some(attach)))
            .with_context(failed)?;
        engine
            .wait(docker.start_container(&id, None))
            .with_context(failed)?;
        let mut container = Self {
            engine,
            id,
            log_bytes: limits.log_bytes,
            _removal: removal,
            _lifeline: lifeline,
        };
        container.put(HOME, &[])?;
        Ok(container)
    }

    async fn begin(&self, job: &Job<'_>, detach: bool) -> Result<(String, StartExecResults)> {
        let config = ExecConfig {
            cmd: Some(job.command.clone()),
            env: Some(
                job.environment
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect(),
            ),
            working_dir: job.folder.map(str::to_owned),
            attach_stdout: Some(!detach),
            attach_stderr: Some(!detach),
            ..ExecConfig::default()
        };
        let id = self.engine.docker.create_exec(&self.id, config).await?.id;
        let options = StartExecOptions {
            detach,
            ..StartExecOptions::default()
        };
        let started = self.engine.docker.start_exec(&id, Some(options)).await?;
        Ok((id, started))
    }

    async fn finish(
        &self,
        exec: &str,
        started: StartExecResults,
        output: &mut Output,
    ) -> Result<Ending> {
        let (docker, pause) = (&self.engine.docker, || {
            tokio::time::sleep(Duration::from_millis(10))
        });
        if let StartExecResults::Attached {
            output: mut stream,
            input: _input,
        } = started
        {
            while let Some(part) = stream.next().await {
                output.add(&part?.into_bytes());
            }
        }
        let code = loop {
            let state = docker.inspect_exec(exec).await?;
            match state.exit_code.filter(|_| state.running != Some(true)) {
                Some(code) => break code,
                None => pause().await,
            }
        };
        // The engine learns of a kill for memory a little later than of the exit.
        for _ in 0..if code == KILLED {
            50
        } else {
            i32::from(code != 0)
        } {
            let state = docker
                .inspect_container(&self.id, None)
                .await?
                .state
                .unwrap_or_default();
            if state.oom_killed == Some(true) {
                return Ok(Ending::OutOfMemory);
            }
            ensure!(state.running == Some(true), "the container was stopped");
            pause().await;
        }
        Ok(Ending::Exited(code))
    }

    async fn download(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let options = DownloadFromContainerOptionsBuilder::new()
            .path(path)
            .build();
        let mut stream = self
            .engine
            .docker
            .download_from_container(&self.id, Some(options));
        let mut bytes = Vec::new();
        while let Some(part) = timeout(PATIENCE, stream.next()).await? {
            match part {
                Err(error) if is_missing(&error) => return Ok(None),
                part => bytes.extend(part?),
            }
            ensure!(
                bytes.len() as u64 <= MAX_RESULT_BYTES,
                "{path} is too large"
            );
        }
        Ok(Some(bytes))
    }
}

impl Cell for Container {
    fn home(&self) -> &str {
        HOME
    }

    fn put(&mut self, folder: &str, files: &[Upload]) -> Result<()> {
        let options = UploadToContainerOptionsBuilder::new().path("/").build();
        let body = bollard::body_full(archive(folder, files)?.into());
        self.engine
            .wait(
                self.engine
                    .docker
                    .upload_to_container(&self.id, Some(options), body),
            )
            .context(FAILED)
    }

    fn run(&mut self, job: &Job) -> Result<Ran> {
        let mut output = Output::new(self.log_bytes);
        let run = async {
            let (exec, started) = self.begin(job, false).await?;
            timeout(job.time, self.finish(&exec, started, &mut output))
                .await
                .unwrap_or(Ok(Ending::TimedOut(job.time)))
        };
        let ending = self.engine.wait(run).context(FAILED)?;
        Ok(Ran {
            ending,
            output: output.text(),
        })
    }

    fn spawn(&mut self, job: &Job) -> Result<()> {
        self.engine
            .wait(self.begin(job, true))
            .map(drop)
            .context(FAILED)
    }

    fn get(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(archive) = self.engine.wait(self.download(path)).context(FAILED)? else {
            return Ok(None);
        };
        let mut archive = tar::Archive::new(&archive[..]);
        let first = archive.entries()?.next().transpose()?;
        let Some(mut entry) = first.filter(|it| it.header().entry_type().is_file()) else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }
}
