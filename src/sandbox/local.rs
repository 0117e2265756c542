//! Runs programs of the host in a temporary folder. It limits their time and output, and no more.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::interrupt::Removal;
use super::output::{Output, listen};
use super::{Cell, Ending, Job, Limits, MAX_RESULT_BYTES, Ran, Upload};

const PAUSE: Duration = Duration::from_millis(5);

pub(super) struct Folder {
    home: String,
    log_bytes: usize,
    /// Every command joins the process group of this one, which only waits. So the group's number
    /// cannot go to a stranger before it is killed.
    leader: Child,
    removal: Option<Removal>,
}

impl Folder {
    pub fn new(limits: &Limits) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("secoracle-")
            .tempdir()
            .context("cannot make a temporary folder")?;
        let home = folder.path().canonicalize()?.to_string_lossy().into_owned();
        // If this process is killed, its input ends, and it takes the group with it.
        let mut leader = Command::new("sh");
        leader
            .args(["-c", "cat >/dev/null; kill -KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let leader = leader.process_group(0).spawn().context("cannot start sh")?;
        let group = Pid::from_child(&leader);
        let removal = Removal::new(move || {
            _ = kill_process_group(group, Signal::KILL);
            _ = waitid(
                WaitId::Pid(group),
                WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            );
            // A program may have closed a folder even to its owner.
            if fs::remove_dir_all(&folder).is_err() {
                _ = Command::new("chmod")
                    .args(["-R", "u+rwX"])
                    .arg(folder.path())
                    .output();
            }
            drop(folder);
        });
        Ok(Self {
            home,
            log_bytes: limits.log_bytes,
            leader,
            removal: Some(removal),
        })
    }

    /// A command that ends with this folder.
    pub fn adopt<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.process_group(self.leader.id() as i32)
    }

    fn start(&self, job: &Job, output: [Stdio; 2]) -> Result<Child> {
        let (program, arguments) = job.command.split_first().context("the command is empty")?;
        let [out, err] = output;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .envs(job.environment)
            .current_dir(job.folder.unwrap_or(&self.home));
        let started = self
            .adopt(&mut command)
            .stdin(Stdio::null())
            .stdout(out)
            .stderr(err)
            .spawn();
        started.with_context(|| format!("cannot start {program}"))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.removal.take();
        _ = self.leader.wait();
    }
}

impl Cell for Folder {
    fn home(&self) -> &str {
        &self.home
    }

    fn put(&mut self, folder: &str, files: &[Upload]) -> Result<()> {
        ensure!(
            Path::new(folder).starts_with(&self.home),
            "{folder} lies outside the temporary folder"
        );
        fs::create_dir_all(folder)?;
        for file in files {
            let path = Path::new(folder).join(&file.path);
            let mode = fs::Permissions::from_mode(if file.is_executable { 0o755 } else { 0o644 });
            let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
            let written = parent
                .and_then(|()| fs::write(&path, &file.bytes))
                .and_then(|()| fs::set_permissions(&path, mode));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    fn run(&mut self, job: &Job) -> Result<Ran> {
        let (reader, writer) = std::io::pipe()?;
        let mut child = self.start(job, [writer.try_clone()?.into(), writer.into()])?;
        let parts = listen(reader);
        let (mut output, start) = (Output::new(self.log_bytes), Instant::now());
        let mut exited: Option<(Ending, Instant)> = None;
        let ending = loop {
            let part = parts.recv_timeout(PAUSE);
            part.iter().for_each(|it: &Vec<u8>| output.add(it));
            let is_closed = part == Err(RecvTimeoutError::Disconnected);
            match exited {
                // Something that it left running may hold the pipe for ever.
                Some((ending, since)) if is_closed || since.elapsed() > 100 * PAUSE => {
                    break ending;
                }
                Some(_) => {}
                None if let Some(status) = child.try_wait()? => {
                    let code = status
                        .code()
                        .or(status.signal().map(|it| 128 + it))
                        .unwrap_or(-1);
                    exited = Some((Ending::Exited(code.into()), Instant::now()));
                }
                None if start.elapsed() > job.time => {
                    _ = child.kill().and_then(|()| child.wait());
                    break Ending::TimedOut(job.time);
                }
                None if is_closed => std::thread::sleep(PAUSE),
                None => {}
            }
        };
        Ok(Ran {
            ending,
            output: output.text(),
        })
    }

    fn spawn(&mut self, job: &Job) -> Result<()> {
        let mut child = self.start(job, [Stdio::null(), Stdio::null()])?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    fn get(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(metadata) = fs::symlink_metadata(path)
            .ok()
            .filter(fs::Metadata::is_file)
        else {
            return Ok(None);
        };
        ensure!(metadata.len() <= MAX_RESULT_BYTES, "{path} is too large");
        Ok(Some(fs::read(path)?))
    }
}
