//! Joins the shards of a run into the files that one run would have written.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::manifest::{Manifest, Part};
use super::writer::Verdicts;
use super::{CAVEATS, FINDINGS, GROUNDS, QUERIES, RunFolder, VERDICTS};
use crate::suite::read_table;

/// All the shards of one run.
pub(crate) struct Shards {
    /// By index.
    parts: BTreeMap<usize, (PathBuf, Part)>,
    /// Of the whole run.
    pub manifest: Manifest,
    pub warnings: Vec<String>,
}

/// Numbers in order, as in `2, 4-7`.
pub(crate) fn ranges(numbers: &[usize]) -> Vec<String> {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(range).collect()
}

/// The finished shard in a folder, or else those in the folders directly inside it.
fn finished(folder: &Path) -> Result<Vec<(PathBuf, Manifest)>> {
    let shard = |it: &Path| anyhow::Ok(Manifest::read(it)?.filter(|it| it.shard.is_some()));
    if let Some(own) = shard(folder)? {
        return Ok(vec![(folder.to_owned(), own)]);
    }
    let mut found = Vec::new();
    // A shard that never started has no folder, and is named as missing.
    for entry in folder.read_dir().into_iter().flatten() {
        let inner = entry?.path();
        found.extend(shard(&inner)?.map(|it| (inner, it)));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

impl Shards {
    pub fn find(folders: &[PathBuf]) -> Result<Self> {
        let found: Vec<_> = folders
            .iter()
            .map(|it| finished(it))
            .collect::<Result<_>>()?;
        let mut found = found.into_iter().flatten().peekable();
        let (first, mut manifest) = found
            .peek()
            .cloned()
            .context("none of the folders holds a finished run with --shard")?;
        let count = manifest.shard.take().map_or(0, |it| it.shard.count);
        let oracles = std::mem::take(&mut manifest.oracles);
        let mut all = Self {
            parts: BTreeMap::new(),
            manifest,
            warnings: Vec::new(),
        };
        for (folder, own) in found {
            let both = format!("{} and {}", first.display(), folder.display());
            if let Some(difference) = all.manifest.difference(&own) {
                bail!("{both} are not of one run: they differ in {difference}");
            }
            for (name, entry) in &own.oracles {
                let image = |it: &serde_json::Value| it["image"]["id"].as_str().map(str::to_owned);
                if image(entry)
                    .zip(oracles.get(name).and_then(image))
                    .is_some_and(|(a, b)| a != b)
                {
                    all.warnings
                        .push(format!("{both} ran {name} in different images"));
                }
                all.manifest.add(name, Manifest::effort(entry));
            }
            let part = own.shard.expect("only shards are found");
            ensure!(
                part.shard.count == count,
                "{both} divide the suite into {count} and {} shards",
                part.shard.count
            );
            let index = part.shard.index;
            if let Some((twin, _)) = all.parts.insert(index, (folder.clone(), part)) {
                bail!(
                    "shard {index} is in both {} and {}",
                    twin.display(),
                    folder.display()
                );
            }
        }
        let missing = Vec::from_iter((1..=count).filter(|it| !all.parts.contains_key(it)));
        ensure!(
            missing.is_empty(),
            "of {count} shards, these are missing or unfinished: {}",
            ranges(&missing).join(", ")
        );
        Ok(all)
    }

    /// Returns a summary for the user.
    pub fn merge(&self, out: &mut RunFolder) -> Result<String> {
        let tasks = self.parts.values().flat_map(|(_, part)| &part.tasks);
        let positions: HashMap<&str, usize> =
            tasks.map(|(position, id)| (&**id, *position)).collect();
        let position = |task: &str, file: &Path| {
            let found = positions.get(task).copied();
            found.with_context(|| format!("{}: no shard has a task `{task}`", file.display()))
        };
        let mut rows = Vec::new();
        for (folder, _) in self.parts.values() {
            ensure!(
                folder.canonicalize()? != out.path.canonicalize()?,
                "{} is one of the shards",
                out.path.display()
            );
            let file = folder.join(VERDICTS);
            for row in read_table(&file)? {
                rows.push((position(&row.key.task, &file)?, row));
            }
        }
        rows.sort_by_key(|(position, _)| *position);
        let mut verdicts = Verdicts::create(out).with_context(|| out.cannot_write())?;
        rows.iter()
            .try_for_each(|(_, row)| verdicts.write(row))
            .with_context(|| out.cannot_write())?;
        for name in [FINDINGS, QUERIES, GROUNDS, CAVEATS] {
            self.merge_lines(name, position, out)?;
        }
        verdicts.finish(out, &self.manifest)
    }

    /// It holds only where each task's lines are, since they are many.
    fn merge_lines(
        &self,
        name: &'static str,
        position: impl Fn(&str, &Path) -> Result<usize>,
        out: &mut RunFolder,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Line {
            task: String,
        }

        let files = self.parts.values().map(|(folder, _)| folder.join(name));
        let files = Vec::from_iter(files.filter(|it| name == FINDINGS || it.exists()));
        let mut stretches = BTreeMap::new();
        for path in &files {
            let named = || format!("cannot read {}", path.display());
            let reader = std::io::BufReader::new(File::open(path).with_context(named)?);
            let mut lines = serde_json::Deserializer::from_reader(reader).into_iter::<Line>();
            let mut start = 0;
            while let Some(line) = lines.next() {
                let end = lines.byte_offset();
                let stretch = stretches.entry(position(&line.with_context(named)?.task, path)?);
                stretch.or_insert((path, start..end)).1.end = end;
                start = end;
            }
        }
        if files.is_empty() {
            return Ok(());
        }
        let mut merged = out.draft(name).with_context(|| out.cannot_write())?;
        for (path, stretch) in stretches.into_values() {
            let mut bytes = vec![0; stretch.len()];
            let read =
                File::open(path).and_then(|it| it.read_exact_at(&mut bytes, stretch.start as u64));
            read.with_context(|| format!("cannot read {}", path.display()))?;
            let written = merged
                .write_all(bytes.trim_ascii())
                .and_then(|()| merged.write_all(b"\n"));
            written.with_context(|| out.cannot_write())?;
        }
        merged.flush().with_context(|| out.cannot_write())
    }
}
