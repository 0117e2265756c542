//! One worker process, as its parent sees it.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::line::{ARGUMENT, OVER_CAP};
use crate::sandbox::Removal;

/// Why a worker ended without an answer.
#[derive(Debug, thiserror::Error)]
pub(in crate::run) enum Death {
    #[error("the worker ran out of memory: it passed the cap of {0} MiB that --memory sets")]
    OverCap(u32),
    #[error("the worker ran out of memory: {0}")]
    Allocation(String),
    #[error("the worker overflowed its stack")]
    Overflow,
    #[error("the worker was killed ({0})")]
    Killed(String),
    #[error("the worker failed: {0}")]
    Failed(String),
}

impl Death {
    pub fn is_for_memory(&self) -> bool {
        matches!(self, Self::OverCap(_) | Self::Allocation(_))
    }

    /// What Rust's runtime writes before it aborts, or a worker before it gives up.
    fn announced(line: &str) -> Option<Self> {
        if line.ends_with("has overflowed its stack") {
            Some(Self::Overflow)
        } else if line.starts_with("memory allocation of ") {
            Some(Self::Allocation(line.to_owned()))
        } else {
            Some(Self::Failed(line.strip_prefix("error: ")?.to_owned()))
        }
    }
}

/// The lines that workers have written to standard error. Each is shown once, since all of them
/// may wait for the same image.
pub(super) type Said = Arc<Mutex<HashSet<String>>>;

pub(super) struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
    /// Passes its standard error on, and gives the death that was announced there.
    relay: Option<JoinHandle<Option<Death>>>,
    memory: u32,
    /// Makes an interrupted command wait until the worker has removed its cells.
    removal: Option<Removal>,
}

/// This very program, even if its file has been replaced since it started.
fn program() -> PathBuf {
    let named = std::env::current_exe().ok().filter(|it| it.is_file());
    named.unwrap_or_else(|| "/proc/self/exe".into())
}

fn relay(stream: ChildStderr, said: &Said) -> Option<Death> {
    let mut death = None;
    for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).into_owned();
        death = death.or_else(|| Death::announced(&line));
        let mut said = said.lock().unwrap_or_else(PoisonError::into_inner);
        if death.is_none() && !line.is_empty() && said.insert(line.clone()) {
            // A closed log is no reason to stop a run.
            let _ = writeln!(std::io::stderr(), "{line}");
        }
    }
    death
}

/// Whether it has ended. It is not reaped, so its number cannot go to a stranger.
fn await_end(process: Pid, options: WaitIdOptions) -> bool {
    let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(process), options), Ok(None))
}

impl Process {
    /// `has_cells` says that it may run other programs in a sandbox.
    pub fn start(memory: u32, has_cells: bool, said: Said) -> Result<Self> {
        let start = || {
            let (near, far) = UnixStream::pair()?;
            let lifeline = near.try_clone()?;
            // In a group of its own, it ends through its parent and not before it on Ctrl-C.
            let mut child = Command::new(program())
                .arg(ARGUMENT)
                .stdin(OwnedFd::from(far))
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .process_group(0)
                .spawn()?;
            let errors = child.stderr.take().expect("standard error is piped");
            let id = Pid::from_child(&child);
            let end = move || {
                _ = lifeline.shutdown(Shutdown::Write);
                await_end(id, WaitIdOptions::empty());
            };
            let mut process = Self {
                child,
                socket: BufReader::new(near),
                relay: None,
                memory,
                removal: has_cells.then(|| Removal::new(end)),
            };
            process.relay = Some(std::thread::Builder::new().spawn(move || relay(errors, &said))?);
            std::io::Result::Ok(process)
        };
        start().context("cannot start a worker")
    }

    /// A failure shows when the answer is due.
    pub fn send(&mut self, message: &str) {
        let line = [message, "\n"].concat();
        if self.socket.get_mut().write_all(line.as_bytes()).is_err() {
            self.dismiss();
        }
    }

    /// `None` if it has died.
    pub fn receive(&mut self) -> Option<String> {
        let mut line = String::new();
        self.socket.read_line(&mut line).ok()?;
        line.ends_with('\n').then_some(line)
    }

    pub fn has_ended(&self) -> bool {
        await_end(Pid::from_child(&self.child), WaitIdOptions::NOHANG)
    }

    /// Tells it to end, as the end of this process would.
    pub fn dismiss(&self) {
        _ = self.socket.get_ref().shutdown(Shutdown::Write);
    }

    /// Ends what is left of one that gave no answer, and says what happened to it.
    pub fn bury(mut self) -> Death {
        _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        self.removal.take();
        let status = self.child.wait();
        let announced = self.relay.take().and_then(|it| it.join().ok()?);
        announced.unwrap_or_else(|| match status {
            Ok(it) if it.code() == Some(OVER_CAP) => Death::OverCap(self.memory),
            Ok(it) if it.code().is_none() => Death::Killed(it.to_string()),
            Ok(it) => Death::Failed(it.to_string()),
            Err(cause) => Death::Failed(cause.to_string()),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.dismiss();
        self.removal.take();
        _ = self.child.wait();
        self.relay.take().map(JoinHandle::join);
    }
}
