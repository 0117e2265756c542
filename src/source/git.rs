//! Reads git repositories through plumbing commands, which never write to them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Digest, key_of, tree_path};

const LINK_MODE: &str = "120000";
const SUBMODULE_MODE: &str = "160000";
const MAX_LINK: usize = 4096;
const EXECUTABLE_MODE: &str = "100755";

#[derive(Clone)]
struct Blob {
    id: String,
    is_executable: bool,
}

#[derive(Default)]
struct Listing {
    blobs: BTreeMap<String, Blob>,
    /// Links that are broken or leave the tree.
    unreadable: Vec<String>,
    submodules: Submodules,
}

/// The commit of each submodule, by its path.
pub(crate) type Submodules = BTreeMap<String, String>;

/// A commit, or the one that is staged, as the base of a snapshot. Its process and its listing end with it.
pub(super) struct Commit {
    repo: PathBuf,
    tree: String,
    /// Or why it could not be made.
    listing: OnceLock<Result<Listing, String>>,
    reader: Mutex<Option<BlobReader>>,
}

impl Commit {
    /// If `repo` is a folder inside a work tree, that folder is the root of the snapshot.
    pub fn open(repo: &Path, name: &str) -> Result<Self> {
        let is_name = !name.is_empty() && !name.starts_with('-') && !name.contains(':');
        ensure!(is_name, "`{name}` is not a commit name");
        let repo = repo
            .canonicalize()
            .with_context(|| format!("cannot open {}", repo.display()))?;
        let tree = format!("{name}^{{tree}}");
        let tree = output(&repo, &["rev-parse", "--verify", "--end-of-options", &tree])
            .with_context(|| format!("cannot find commit {name} in {}", repo.display()))?;
        Ok(Self::new(repo, tree.trim().to_owned()))
    }

    /// What the index holds under a canonical folder. Git has no tree for it yet, so a digest
    /// stands for that tree's id.
    pub fn staged(folder: &Path) -> Result<Self> {
        let tree = WorkTree::enclosing(folder);
        let tree = tree.with_context(|| format!("{} is in no git work tree", folder.display()))?;
        let mut command = git(folder);
        command.envs(tree.hook_index().map(|it| ("GIT_INDEX_FILE", it)));
        let listing = run(command.args(["ls-files", "--stage", "-z"]))?;
        let mut files = Vec::new();
        for (header, path) in rows(&listing) {
            match header[..] {
                [mode, id, "0"] | [mode @ SUBMODULE_MODE, id, _] => files.push((mode, id, path)),
                _ => bail!("{path} has a conflict that is not resolved"),
            }
        }
        let staged = Self::new(folder.to_owned(), Digest::of(&listing).to_string());
        staged.listing.get_or_init(|| Ok(staged.resolve(files)));
        Ok(staged)
    }

    fn new(repo: PathBuf, tree: String) -> Self {
        Self {
            repo,
            tree,
            listing: OnceLock::new(),
            reader: Mutex::new(None),
        }
    }

    pub fn identity(&self) -> u64 {
        key_of((&self.repo, &self.tree))
    }

    /// The id of its tree.
    pub fn tree(&self) -> &str {
        &self.tree
    }

    /// A file of more than `limit` bytes is not read.
    pub fn read(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let read = |it: &Blob| {
            self.blob(&it.id, limit)
                .with_context(|| format!("cannot read {path} from {}", self.repo.display()))
        };
        Ok(self.blobs()?.get(path).map(read).transpose()?.flatten())
    }

    /// Whether a file is listed without its text.
    pub fn lacks(&self, path: &str) -> bool {
        let blob = self.blobs().ok().and_then(|all| all.get(path));
        blob.is_some_and(|it| output(&self.repo, &["cat-file", "-e", &it.id]).is_err())
    }

    pub fn content_key(&self, path: &str) -> Option<u64> {
        self.blobs().ok()?.get(path).map(|it| key_of(&it.id))
    }

    pub fn is_executable(&self, path: &str) -> bool {
        self.blobs()
            .is_ok_and(|all| all.get(path).is_some_and(|it| it.is_executable))
    }

    pub fn paths(&self) -> Result<Vec<String>> {
        Ok(self.blobs()?.keys().cloned().collect())
    }

    pub fn unreadable(&self) -> &[String] {
        self.listing().map_or(&[], |it| &it.unreadable)
    }

    pub fn submodules(&self) -> Result<Submodules> {
        Ok(self.listing()?.submodules.clone())
    }

    fn blobs(&self) -> Result<&BTreeMap<String, Blob>> {
        Ok(&self.listing()?.blobs)
    }

    fn listing(&self) -> Result<&Listing> {
        let list = || self.list().map_err(|error| format!("{error:#}"));
        let listing = self.listing.get_or_init(list).as_ref();
        listing.map_err(|cause| anyhow!("cannot list {}: {cause}", self.repo.display()))
    }

    fn list(&self) -> Result<Listing> {
        let listing = output(&self.repo, &["ls-tree", "-r", "-z", &self.tree])?;
        let files = rows(&listing).filter_map(|(header, path)| match header[..] {
            [mode, _, id] => Some((mode, id, path)),
            _ => None,
        });
        Ok(self.resolve(files.collect()))
    }

    /// Takes each file's mode, id and path, and follows the links among them.
    fn resolve(&self, files: Vec<(&str, &str, &str)>) -> Listing {
        let (mut listing, mut links) = (Listing::default(), Vec::new());
        let Listing {
            blobs,
            unreadable,
            submodules,
        } = &mut listing;
        // git stores any name in a tree, and refuses these only at a checkout.
        let is_plain = |path: &str| {
            !path
                .split('/')
                .any(|it| matches!(it, "" | "." | ".." | ".git"))
        };
        for (mode, id, path) in files.into_iter().filter(|it| is_plain(it.2)) {
            if mode == LINK_MODE {
                links.push((path, id));
            } else if mode == SUBMODULE_MODE {
                submodules.insert(path.to_owned(), id.to_owned());
            } else {
                let (id, is_executable) = (id.to_owned(), mode == EXECUTABLE_MODE);
                // Names that are not UTF-8 may read alike.
                let hidden = blobs.insert(path.to_owned(), Blob { id, is_executable });
                unreadable.extend(hidden.map(|_| path.to_owned()));
            }
        }
        for (path, id) in links {
            let target = self.link_target(path, id).unwrap_or_default();
            let folder = format!("{target}/");
            let next = blobs.range(folder.clone()..).next();
            let is_folder = next.is_some_and(|it| it.0.starts_with(&folder));
            match blobs.get(&target).cloned() {
                Some(blob) => drop(blobs.insert(path.to_owned(), blob)),
                None if is_folder => {}
                None => unreadable.push(path.to_owned()),
            }
        }
        listing
    }

    /// Where a symbolic link points, unless that is outside the tree.
    fn link_target(&self, path: &str, id: &str) -> Option<String> {
        let target = String::from_utf8(self.blob(id, MAX_LINK).ok()??).ok()?;
        if target.starts_with('/') {
            return None;
        }
        tree_path(&format!("{path}/../{target}"))
    }

    /// `None` if the repository lacks the object, as a clone without its large files does.
    fn blob(&self, id: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let mut slot = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        // A reader that fails may be out of step, so only one that succeeds is put back.
        let mut reader = match slot.take() {
            Some(reader) => reader,
            None => BlobReader::start(&self.repo)?,
        };
        let bytes = reader.read(id, limit)?;
        *slot = Some(reader);
        Ok(bytes)
    }
}

/// A running `git cat-file --batch`.
struct BlobReader {
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl BlobReader {
    fn start(repo: &Path) -> Result<Self> {
        let mut child = git(repo)
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start git")?;
        let requests = child.stdin.take().expect("standard input is piped");
        let answers = BufReader::new(child.stdout.take().expect("standard output is piped"));
        Ok(Self {
            child,
            requests,
            answers,
        })
    }

    fn read(&mut self, id: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        self.requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        if header.ends_with(" missing\n") {
            return Ok(None);
        }
        let Some((_, size)) = header.trim_end().split_once(" blob ") else {
            bail!("git did not deliver object {id}");
        };
        let size: usize = size.parse()?;
        if size > limit {
            std::io::copy(
                &mut self.answers.by_ref().take(size as u64 + 1),
                &mut std::io::sink(),
            )?;
            return Ok(None);
        }
        let mut bytes = vec![0; size + 1];
        self.answers.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(Some(bytes))
    }
}

impl Drop for BlobReader {
    fn drop(&mut self) {
        // Both fail only if the process has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A checked-out git repository.
pub(crate) struct WorkTree {
    pub root: PathBuf,
}

impl WorkTree {
    /// The innermost work tree that holds a canonical path.
    pub fn enclosing(path: &Path) -> Option<Self> {
        let root = path.ancestors().find(|at| at.join(".git").exists())?;
        Some(Self {
            root: root.to_owned(),
        })
    }

    /// The index that git names to a hook of this work tree. With `commit -a`, or with paths, it
    /// is not the usual one.
    fn hook_index(&self) -> Option<PathBuf> {
        let index = std::env::var_os("GIT_INDEX_FILE")?;
        let own = Self::enclosing(&std::env::current_dir().ok()?)?;
        (own.root == self.root).then(|| self.root.join(index))
    }

    /// The files that git tracks, and the new ones that it does not ignore.
    pub fn files(&self) -> Result<BTreeSet<String>> {
        let arguments = [
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ];
        let listing = output(&self.root, &arguments)?;
        Ok(listing.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Its submodules as they are checked out, or else as they are staged. A repository among its
    /// [files](Self::files) that is not yet added is one too.
    pub fn submodules(&self, files: &BTreeSet<String>) -> Result<Submodules> {
        let listing = output(&self.root, &["ls-files", "--stage", "-z"])?;
        let staged = rows(&listing).filter_map(|(header, path)| match header[..] {
            [SUBMODULE_MODE, id, _] => Some((path, id)),
            _ => None,
        });
        let new = files
            .iter()
            .filter_map(|it| Some((it.strip_suffix('/')?, "")));
        let current = |(path, id): (&str, &str)| {
            let folder = Some(self.root.join(path)).filter(|it| it.join(".git").exists());
            let head = folder.and_then(|it| Revision::find(&it, "HEAD").ok());
            (
                path.to_owned(),
                head.map_or_else(|| id.to_owned(), |it| it.id),
            )
        };
        Ok(staged.chain(new).map(current).collect())
    }
}

fn git(repo: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .arg("-C")
        .arg(repo)
        // A repository's configuration must not start programs, and a partial clone must not
        // fetch into the repository.
        .args(["-c", "core.fsmonitor=false", "-c", "protocol.allow=never"])
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_OPTIONAL_LOCKS", "0");
    // Inside a git hook these name the hook's repository, not the one that was asked for.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    command
}

/// What a repository records about a commit.
pub(crate) struct Revision {
    pub id: String,
    pub parents: Vec<String>,
    pub message: String,
    /// When it was committed, in seconds since 1970.
    pub time: u64,
}

impl Revision {
    pub fn find(repo: &Path, name: &str) -> Result<Self> {
        let id = output(
            repo,
            &[
                "rev-parse",
                "--verify",
                "--end-of-options",
                &format!("{name}^{{commit}}"),
            ],
        );
        let id = id
            .with_context(|| format!("cannot find commit {name} in {}", repo.display()))?
            .trim()
            .to_owned();
        let object = output(repo, &["cat-file", "commit", &id])?;
        let (header, message) = object.split_once("\n\n").unwrap_or((&object, ""));
        let parents = header
            .lines()
            .filter_map(|it| it.strip_prefix("parent "))
            .map(str::to_owned)
            .collect();
        let committer = header.lines().find(|it| it.starts_with("committer "));
        let time = committer.and_then(|it| it.rsplit(' ').nth(1)?.parse().ok());
        Ok(Self {
            id,
            time: time.unwrap_or_default(),
            parents,
            message: message.to_owned(),
        })
    }
}

/// The address that a repository was cloned from.
pub(crate) fn origin(repo: &Path) -> Option<String> {
    let address = output(repo, &["config", "--get", "remote.origin.url"]).ok()?;
    Some(address.trim().to_owned())
}

/// The commit that a change is measured from. `NAME...` is where `HEAD` parted from `NAME`.
pub(crate) fn base_commit(repo: &Path, name: &str) -> Result<String> {
    let Some((other, own)) = name.split_once("...") else {
        return Ok(name.to_owned());
    };
    ensure!(
        matches!(own, "" | "HEAD"),
        "only what is checked out can be judged; check `{own}` out, and give `{other}...`"
    );
    let other_id = Revision::find(repo, other)?.id;
    let base = output(repo, &["merge-base", &other_id, "HEAD"]).map_err(|_| {
        anyhow!("{other} and HEAD have no merge base; a shallow clone needs more of its history")
    })?;
    Ok(base.trim().to_owned())
}

/// The words before the tab, and the path after it, of each row that git wrote with `-z`.
fn rows(listing: &str) -> impl Iterator<Item = (Vec<&str>, &str)> {
    let rows = listing.split('\0').filter_map(|row| row.split_once('\t'));
    rows.map(|(header, path)| (header.split(' ').collect(), path))
}

pub(super) fn output(repo: &Path, arguments: &[&str]) -> Result<String> {
    run(git(repo).args(arguments))
}

fn run(git: &mut Command) -> Result<String> {
    let output = git.output().context("cannot start git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
