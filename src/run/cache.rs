//! A run's results in SQLite. Each is committed as it arrives.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow, ensure};
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use serde::de::DeserializeOwned;

use crate::source::Digest;

const FILE_NAME: &str = "cache.sqlite";
const FORMAT_VERSION: u32 = 1;

/// An entry belongs to a site, and holds while all of that site's reads give the same. Every key
/// rests on the build, so no release reads the values of another.
const SCHEMA: &str = "
    CREATE TABLE entries (key BLOB PRIMARY KEY, site BLOB NOT NULL, lasts INTEGER NOT NULL, value TEXT NOT NULL);
    CREATE INDEX by_site ON entries (site);
    CREATE INDEX passing ON entries (lasts) WHERE lasts = 0;
    CREATE TABLE reads (site BLOB, path TEXT, state BLOB NOT NULL, PRIMARY KEY (site, path)) WITHOUT ROWID;";

pub(crate) struct Cache {
    path: PathBuf,
    connection: Mutex<Connection>,
}

pub(super) struct Entry {
    pub key: Digest,
    /// JSON.
    pub value: String,
    /// Whether later runs may use it.
    pub lasts: bool,
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    // With an exclusive lock the log needs no shared memory, which network file systems lack.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL",
    )?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version <= FORMAT_VERSION,
        "this release reads format version {FORMAT_VERSION} only"
    );
    if version == 0 {
        connection.execute_batch(&format!(
            "BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
        ))?;
    }
    connection.execute("DELETE FROM entries WHERE lasts = 0", [])?;
    Ok(connection)
}

fn explain(cause: anyhow::Error, path: &Path) -> anyhow::Error {
    let code = cause
        .downcast_ref()
        .and_then(rusqlite::Error::sqlite_error_code);
    // Damage can show as nearly any error, even as one of the disk.
    let advice = match code {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "the same command goes on from here once there is room; if there is, move it away to start afresh"
        }
        _ => "move it away to start afresh",
    };
    anyhow!("cannot use {}: {cause} ({advice})", path.display())
}

/// Stands before a value, since SQLite does not notice damage within one.
fn seal(key: Digest, value: &str) -> String {
    format!("{:.16} ", Digest::of((key, value)))
}

impl Cache {
    /// The caller must have the folder to itself.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let connection = connect(&path)
            .map_err(|cause| explain(cause, &path))?
            .into();
        Ok(Self { path, connection })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = self
            .connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        work(&mut connection).map_err(|cause| explain(cause.into(), &self.path))
    }

    pub(super) fn damaged(&self, sign: &str) -> anyhow::Error {
        explain(anyhow!("it is damaged: {sign}"), &self.path)
    }

    /// What a site's entries have read of its project: each path with its state.
    pub(super) fn reads(&self, site: Digest) -> Result<Vec<(String, Digest)>> {
        self.with(|it| {
            let mut select = it.prepare_cached("SELECT path, state FROM reads WHERE site = ?")?;
            let read = |row: &rusqlite::Row| Ok((row.get(0)?, Digest(row.get(1)?)));
            select.query_map([site.0], read)?.collect()
        })
    }

    pub(super) fn forget(&self, site: Digest) -> Result<()> {
        self.with(|it| {
            let change = it.transaction()?;
            change.execute("DELETE FROM entries WHERE site = ?", [site.0])?;
            change.execute("DELETE FROM reads WHERE site = ?", [site.0])?;
            change.commit()
        })
    }

    pub(super) fn has(&self, key: Digest) -> Result<bool> {
        self.with(|it| {
            it.prepare_cached("SELECT 1 FROM entries WHERE key = ?")?
                .exists([key.0])
        })
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Digest) -> Result<Option<T>> {
        let text: Option<String> = self.with(|it| {
            let mut select = it.prepare_cached("SELECT value FROM entries WHERE key = ?")?;
            select.query_row([key.0], |row| row.get(0)).optional()
        })?;
        let open = |text: String| {
            let (sum, value) = text.split_at(text.find(' ')? + 1);
            serde_json::from_str(value)
                .ok()
                .filter(|_| sum == seal(key, value))
        };
        let garbled = || self.damaged("a result is garbled");
        text.map(|it| open(it).ok_or_else(garbled)).transpose()
    }

    /// Commits entries together with what was read for them.
    pub(super) fn put(
        &self,
        site: Digest,
        reads: &[(String, Digest)],
        entries: &[Entry],
    ) -> Result<()> {
        self.with(|it| {
            let change = it.transaction()?;
            for (path, state) in reads {
                let mut insert =
                    change.prepare_cached("INSERT OR IGNORE INTO reads VALUES (?, ?, ?)")?;
                insert.execute(params![site.0, path, state.0])?;
            }
            for Entry { key, value, lasts } in entries {
                let mut insert =
                    change.prepare_cached("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)")?;
                insert.execute(params![key.0, site.0, lasts, seal(*key, value) + value])?;
            }
            change.commit()
        })
    }
}
