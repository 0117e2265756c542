//! A worker process, as it sees itself.
//!
//! Its standard input is a socket, which carries one JSON value a line. The parent sends the
//! [`Terms`] and the setup, and then duties, each with the requests that fall under it. Every
//! request gets one answer.

use std::io::{BufRead, BufReader, Write};
use std::iter::Peekable;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{guarded, stack_bytes};
use crate::sandbox;
use crate::source::BUILD;

/// The only argument of a worker.
pub(crate) const ARGUMENT: &str = "--worker";
/// The exit code of one that has passed its cap on memory.
pub(super) const OVER_CAP: i32 = 12;
/// How often it looks at its memory.
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    build: String,
    parent: u32,
    /// In mebibytes.
    pub memory: u32,
}

impl Terms {
    pub fn new(memory: u32) -> Self {
        Self {
            build: BUILD.to_owned(),
            parent: std::process::id(),
            memory,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message<T> {
    Duty(T),
    Request(T),
}

/// The line to the parent.
pub(in crate::run) struct Line {
    messages: Peekable<mpsc::IntoIter<Message<Value>>>,
    socket: UnixStream,
    memory: u32,
}

/// Ends the process if its resident memory has passed the cap.
///
/// A limit of the system would count what stacks and the allocator only reserve, and would be
/// handed down to analysers and PoCs, whose sanitizers reserve terabytes.
fn keep_within(memory: u32) {
    if memory_stats::memory_stats().is_some_and(|it| it.physical_mem >> 20 >= memory as usize) {
        std::process::exit(OVER_CAP);
    }
}

/// Says why the worker cannot go on, in the way that its parent reads.
fn give_up(cause: &anyhow::Error) -> ! {
    let _ = writeln!(std::io::stderr(), "error: {cause:#}");
    sandbox::exit(2)
}

/// Makes this process a worker. `work` gets the setup, on a thread with the stack for analyses.
///
/// It ends as soon as the parent's end of the socket closes, however busy it is.
pub(in crate::run) fn serve<L: DeserializeOwned + Send + 'static>(
    work: fn(L, &mut Line) -> Result<()>,
) -> ! {
    let listen = || {
        let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        socket
            .peer_addr()
            .with_context(|| format!("only secoracle itself may give {ARGUMENT}"))?;
        let mut lines = BufReader::new(socket.try_clone()?)
            .lines()
            .map_while(Result::ok);
        let terms: Terms = serde_json::from_str(&lines.next().unwrap_or_default())?;
        ensure!(
            terms.build == BUILD,
            "secoracle was replaced by another build while it ran"
        );
        sandbox::work_for(terms.parent);
        let setup = serde_json::from_str(&lines.next().unwrap_or_default())?;
        let ((sender, messages), memory) = (mpsc::channel(), terms.memory);
        std::thread::Builder::new().spawn(move || {
            loop {
                std::thread::sleep(PAUSE);
                keep_within(memory);
            }
        })?;
        let mut line = Line {
            messages: messages.into_iter().peekable(),
            socket,
            memory,
        };
        std::thread::Builder::new()
            .stack_size(stack_bytes()?)
            .spawn(move || {
                if let Err(cause) = guarded(|| work(setup, &mut line)).flatten() {
                    give_up(&cause)
                }
            })?;
        for text in lines {
            _ = sender.send(serde_json::from_str(&text)?);
        }
        // With the sender alive, `work` does not spend time on freeing what the system takes anyway.
        sandbox::exit(0)
    };
    let Err::<std::convert::Infallible, anyhow::Error>(cause) = listen();
    give_up(&cause)
}

impl Line {
    /// The next duty. The requests of the last one must all have been answered.
    pub fn duty<D: DeserializeOwned>(&mut self) -> Result<Option<D>> {
        match self.messages.next() {
            Some(Message::Duty(duty)) => Ok(Some(serde_json::from_value(duty)?)),
            Some(Message::Request(_)) => anyhow::bail!("internal error: a request has no duty"),
            None => Ok(None),
        }
    }

    /// Answers requests until the next duty comes. A panic is an error to its request.
    pub fn answer<Q: DeserializeOwned, A: Serialize>(
        &mut self,
        mut work: impl FnMut(Q) -> Result<A>,
    ) -> Result<()> {
        let is_request = |it: &Message<Value>| matches!(it, Message::Request(_));
        while let Some(Message::Request(request)) = self.messages.next_if(is_request) {
            let answer = guarded(|| work(serde_json::from_value(request)?)).flatten();
            let mut text = serde_json::to_vec(&answer.map_err(|cause| format!("{cause:#}")))?;
            text.push(b'\n');
            keep_within(self.memory);
            self.socket.write_all(&text)?;
        }
        Ok(())
    }
}
