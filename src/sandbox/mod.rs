//! Places to run other programs in: a container of an engine or of Apptainer, or a folder of the host.

mod address;
mod apptainer;
mod container;
mod engine;
mod image;
mod interrupt;
mod local;
mod output;
mod pull;
mod sif;

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, anyhow};

pub(crate) use engine::{Engine, work_for};
pub(crate) use image::{Image, Store};
pub(crate) use interrupt::{Removal, exit};

/// No file that a program wrote is read if it is larger.
const MAX_RESULT_BYTES: u64 = 512 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Limits {
    /// These two hold in an engine's containers only.
    pub memory_bytes: i64,
    pub processes: i64,
    /// Of a command's output, this much is kept: its start and its end.
    pub log_bytes: usize,
}

/// What a container may do beyond reading code.
#[derive(Clone, Copy, Default)]
pub(crate) struct Access {
    /// Its root may own any file and change its user, as builds and services do.
    pub builds: bool,
    pub is_privileged: bool,
    pub has_network: bool,
}

pub(crate) struct Upload {
    /// Relative, and without `..`.
    pub path: String,
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

impl Upload {
    pub fn plain(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            path: path.into(),
            bytes: bytes.into(),
            is_executable: false,
        }
    }
}

pub(crate) struct Job<'j> {
    pub command: Vec<String>,
    /// By default, the image's own folder or the cell's.
    pub folder: Option<&'j str>,
    pub environment: &'j BTreeMap<String, String>,
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    /// A signal counts as 128 and its number.
    Exited(i64),
    /// The command may still be running.
    TimedOut(Duration),
    OutOfMemory,
}

pub(crate) struct Ran {
    pub ending: Ending,
    /// Standard output and standard error together.
    pub output: String,
}

impl Ran {
    /// Whether the middle of an output was left out.
    pub fn is_cut(output: &str) -> bool {
        output.contains(output::LEFT_OUT)
    }

    /// How it ended, its first complaint and its last words, to follow the name of the command.
    pub fn describe(&self) -> String {
        const LINES: usize = 2;
        let ending = match self.ending {
            Ending::Exited(code) => format!("exited with {code}"),
            Ending::TimedOut(time) => format!("timed out after {} s", time.as_secs()),
            Ending::OutOfMemory => "ran out of memory".to_owned(),
        };
        let lines: Vec<&str> = self
            .output
            .lines()
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .collect();
        let (start, end) = lines.split_at(lines.len().saturating_sub(LINES));
        let complaint = start.iter().find(|it| it.to_lowercase().contains("error"));
        let last: Vec<String> = complaint
            .into_iter()
            .chain(end)
            .map(|it| it.chars().take(200).collect())
            .collect();
        if last.is_empty() {
            ending
        } else {
            format!("{ending}: {}", last.join(" | "))
        }
    }
}

/// One container or folder. It is removed, with all that runs in it, when it is dropped. An `Err`
/// from a method is a failure of the sandbox, and says nothing about the program.
pub(crate) trait Cell: Send {
    /// A folder that is the cell's own. It exists.
    fn home(&self) -> &str;
    /// Makes the folder, which is absolute, if it has to.
    fn put(&mut self, folder: &str, files: &[Upload]) -> Result<()>;
    fn run(&mut self, job: &Job) -> Result<Ran>;
    /// Starts a command and leaves it running.
    fn spawn(&mut self, job: &Job) -> Result<()>;
    /// `None` if there is no such regular file.
    fn get(&mut self, path: &str) -> Result<Option<Vec<u8>>>;
}

/// The engine of this process, which is looked for once.
pub(crate) fn engine() -> Result<&'static Engine> {
    static ENGINE: OnceLock<Result<Engine, String>> = OnceLock::new();
    let found = ENGINE.get_or_init(|| Engine::connect().map_err(|cause| format!("{cause:#}")));
    found.as_ref().map_err(|cause| anyhow!("{cause}"))
}

/// A container of an image, or without one a folder of the host.
pub(crate) fn open(
    image: Option<&Image>,
    limits: &Limits,
    access: Access,
) -> Result<Box<dyn Cell>> {
    Ok(match image {
        Some(image) if image.store == Store::Apptainer => {
            Box::new(apptainer::Shell::start(image, limits, access)?)
        }
        Some(image) => Box::new(container::Container::start(
            engine()?,
            image,
            limits,
            access,
        )?),
        None => Box::new(local::Folder::new(limits)?),
    })
}
