//! A container of Apptainer, as one shell that reads commands from a pipe and ends with it.
//!
//! An instance would outlive a killed run, and every `apptainer exec` into it takes half a second.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use regex::bytes::Regex;
use shell_words::{join, quote};

use super::local::Folder;
use super::output::{Output, listen};
use super::{Access, Cell, Ending, Image, Job, Limits, Ran, Upload, sif};

const HOME: &str = "/secoracle";
/// The one folder of the host that it sees. Files pass through it.
const HATCH: &str = "/.secoracle";
const ISOLATION: &str = "exec --userns --containall --no-home --no-mount tmp,bind-paths,cwd,hostfs,sys --no-eval --cwd /";
/// To start may mean to unpack a large image.
const PATIENCE: Duration = Duration::from_secs(1800);
/// No line that tells of a command's end is longer.
const MARK_BYTES: usize = 80;

pub(super) struct Shell {
    child: Child,
    parts: Receiver<Vec<u8>>,
    /// Where commands start by default.
    start: String,
    log_bytes: usize,
    commands: u64,
    /// Holds the overlay and the hatch.
    host: Folder,
}

fn command(image: &Image, access: Access, home: &str) -> Result<Command> {
    let (mut command, path) = (Command::new(sif::PROGRAM), sif::place(&image.name)?);
    let user = rustix::process::geteuid();
    ensure!(
        !access.builds || !path.is_dir() || path.metadata()?.uid() == user.as_raw(),
        "{} belongs to another user, so no overlay can change it: copy it, or make a .sif file of it",
        image.name
    );
    // Clusters set these, to give every container their file systems.
    let is_own = |name: &[u8]| name.starts_with(b"APPTAINER") || name.starts_with(b"SINGULARITY");
    for (name, _) in std::env::vars_os().filter(|it| is_own(it.0.as_encoded_bytes())) {
        command.env_remove(name);
    }
    command.current_dir(home).env("APPTAINER_TMPDIR", home);
    command.arg("--silent").args(ISOLATION.split(' '));
    command.args(["--overlay", "overlay", "--bind", &format!("hatch:{HATCH}")]);
    if !access.has_network {
        command.args(["--net", "--network", "none"]);
    }
    // The program `fakeroot` preloads a library, which sanitizers refuse. Without it, root may be the only user.
    if !user.is_root() {
        command.args([
            "--fakeroot",
            "--ignore-fakeroot-command",
            "--env",
            "TAR_OPTIONS=--no-same-owner",
        ]);
    }
    if path.is_file() && File::options().write(true).open("/dev/fuse").is_err() {
        command.arg("--unsquash");
    }
    command.arg(path).arg("sh");
    Ok(command)
}

impl Shell {
    pub fn start(image: &Image, limits: &Limits, access: Access) -> Result<Self> {
        let host = Folder::new(limits)?;
        for name in ["overlay", "hatch"] {
            fs::create_dir(Path::new(host.home()).join(name))?;
        }
        let (reader, writer) = std::io::pipe()?;
        let child = host
            .adopt(&mut command(image, access, host.home())?)
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn();
        let mut shell = Self {
            child: child.context("cannot start apptainer")?,
            parts: listen(reader),
            start: Some(&*image.folder)
                .filter(|it| !it.is_empty())
                .unwrap_or("/")
                .to_owned(),
            log_bytes: limits.log_bytes,
            commands: 0,
            host,
        };
        let started = shell.insist(&format!("mkdir -p {HOME} {}", quote(&shell.start)));
        started.with_context(|| format!("cannot start a container of {}", image.name))?;
        Ok(shell)
    }

    fn script(
        &self,
        folder: Option<&str>,
        environment: &BTreeMap<String, String>,
        words: &[String],
    ) -> String {
        let export = |(name, value)| format!("export {} && ", quote(&format!("{name}={value}")));
        let exports = String::from_iter(environment.iter().map(export));
        format!(
            "cd {} && {exports}exec {}",
            quote(folder.unwrap_or(&self.start)),
            join(words)
        )
    }

    /// It runs beside the shell, which so notices the end of its input. A failure to write shows
    /// when the output ends.
    fn send(&mut self, script: &str) {
        let line = format!("{{ {script}; }} </dev/null 2>&1 &\n");
        _ = self
            .child
            .stdin
            .as_mut()
            .map(|it| it.write_all(line.as_bytes()));
    }

    fn execute(&mut self, script: &str, time: Duration) -> Result<Ran> {
        self.commands += 1;
        let mark = format!(
            "secoracle-{:x}-{}",
            crate::source::key_of(self.host.home()),
            self.commands
        );
        self.send(&format!("({script}); echo {mark}:$?"));
        let (end, deadline) = (
            Regex::new(&format!(r"{mark}:(\d+)\n"))?,
            Instant::now() + time,
        );
        let (mut output, mut latest) = (Output::new(self.log_bytes), Vec::new());
        let ending = loop {
            let left = deadline.checked_duration_since(Instant::now());
            match left.map_or(Err(RecvTimeoutError::Timeout), |it| {
                self.parts.recv_timeout(it)
            }) {
                Ok(part) => latest.extend(part),
                Err(RecvTimeoutError::Timeout) => break Ending::TimedOut(time),
                Err(RecvTimeoutError::Disconnected) => {
                    let said = String::from_utf8_lossy(&latest);
                    let said = output.text() + &said;
                    bail!(
                        "Apptainer ended: {}",
                        said.trim().lines().last().unwrap_or("it gave no cause")
                    )
                }
            }
            if let Some(found) = end.captures(&latest) {
                let (code, start) = (
                    String::from_utf8_lossy(&found[1]).parse()?,
                    found.get_match().start(),
                );
                latest.truncate(start);
                break Ending::Exited(code);
            }
            output.add(
                latest
                    .drain(..latest.len().saturating_sub(MARK_BYTES))
                    .as_slice(),
            );
        };
        output.add(&latest);
        Ok(Ran {
            ending,
            output: output.text(),
        })
    }

    fn insist(&mut self, script: &str) -> Result<()> {
        let ran = self.execute(script, PATIENCE)?;
        ensure!(
            ran.ending == Ending::Exited(0),
            "a command in the container {}",
            ran.describe()
        );
        Ok(())
    }
}

impl Drop for Shell {
    /// It gets a moment to undo its mounts.
    fn drop(&mut self) {
        self.child.stdin.take();
        let is_running = |_: &u32| matches!(self.child.try_wait(), Ok(None));
        (0..200)
            .take_while(is_running)
            .for_each(|_| std::thread::sleep(Duration::from_millis(10)));
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The host touches files only outside the hatch, where the container cannot swap them for links.
impl Cell for Shell {
    fn home(&self) -> &str {
        HOME
    }

    fn put(&mut self, folder: &str, files: &[Upload]) -> Result<()> {
        let (home, name) = (self.host.home().to_owned(), self.commands);
        self.host.put(&format!("{home}/inbound"), files)?;
        fs::rename(format!("{home}/inbound"), format!("{home}/hatch/{name}"))?;
        let (folder, staged) = (quote(folder), format!("{HATCH}/{name}"));
        self.insist(&format!(
            "mkdir -p {folder} && cp -Rf {staged}/. {folder} && rm -rf {staged}"
        ))
    }

    fn run(&mut self, job: &Job) -> Result<Ran> {
        self.execute(
            &self.script(job.folder, job.environment, &job.command),
            job.time,
        )
    }

    fn spawn(&mut self, job: &Job) -> Result<()> {
        let script = self.script(job.folder, job.environment, &job.command);
        self.send(&format!("({script}) >/dev/null 2>&1"));
        Ok(())
    }

    fn get(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let (home, path) = (self.host.home().to_owned(), quote(path));
        self.insist(&format!(
            "if test -f {path} && ! test -L {path}; then cat {path} >{HATCH}/out; fi"
        ))?;
        let outbound = format!("{home}/outbound");
        match fs::rename(format!("{home}/hatch/out"), &outbound) {
            Ok(()) => self.host.get(&outbound),
            Err(_) => Ok(None),
        }
    }
}
