//! Reads text as people save it, within limits, and writes it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, mem::decode_latin1};

/// The path that stands for standard input or output.
pub(crate) const STANDARD_INPUT: &str = "-";
/// The most bytes of a file of code, a block or a patch.
pub(crate) const MAX_CODE: usize = 32 << 20;
/// The most bytes of a line that holds one record.
const MAX_RECORD: usize = 2 * MAX_CODE;
/// The most bytes of any other file that is read whole.
pub(crate) const MAX_TEXT: usize = 2 << 30;

/// Decodes UTF-8, or UTF-16 with a byte order mark, or else Latin-1. The mark is dropped.
pub(crate) fn decode(mut bytes: Vec<u8>) -> String {
    match Encoding::for_bom(&bytes) {
        Some((_, 3)) => drop(bytes.drain(..3)),
        // A shell that appends a line break leaves half a character.
        Some((utf16, _)) => return utf16.decode(&bytes[..bytes.len() & !1]).0.into(),
        None => {}
    }
    String::from_utf8(bytes).unwrap_or_else(|it| decode_latin1(it.as_bytes()).into())
}

pub(super) fn too_large(what: &str, limit: usize) -> String {
    format!("{what} is larger than the limit of {} MiB", limit >> 20)
}

pub(crate) fn ensure_fits(what: &str, bytes: usize, limit: usize) -> Result<()> {
    ensure!(bytes <= limit, too_large(what, limit));
    Ok(())
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

pub(crate) fn read_stream(stream: impl Read, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    stream.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure_fits("it", bytes.len(), limit).map(|()| decode(bytes))
}

pub(crate) fn read_within(path: &Path, limit: usize) -> Result<String> {
    let read = || {
        let file = File::open(path)?;
        ensure_fits("it", file.metadata()?.len() as usize, limit)?;
        read_stream(file, limit)
    };
    read().with_context(|| cannot_read(path))
}

/// Reads and decodes a file that the user named.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    read_within(path, MAX_TEXT)
}

pub(crate) fn read_code(path: &Path) -> Result<String> {
    read_within(path, MAX_CODE)
}

pub(crate) fn make_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))
}

/// Writes a file under another name first, so that it is never left half written.
pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let written = std::fs::write(&partial, text).and_then(|()| std::fs::rename(&partial, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Each text goes to its path within the folder.
pub(crate) fn write_files(folder: &Path, files: &[(String, String)]) -> Result<()> {
    files.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        make_folder(path.parent().unwrap_or(folder))?;
        write(&path, text)
    })
}

/// One line of a stream, from 1.
pub(crate) struct TextLine {
    pub number: usize,
    /// `None` if it is too long.
    text: Option<String>,
}

impl TextLine {
    pub fn text(&self) -> Result<&str> {
        self.text
            .as_deref()
            .with_context(|| too_large("the line", MAX_RECORD))
    }
}

/// The lines that are not blank. Only UTF-16 is held whole.
pub(crate) fn text_lines(
    stream: impl Read + 'static,
) -> Result<impl Iterator<Item = Result<TextLine>>> {
    let mut stream: Box<dyn BufRead> = Box::new(BufReader::new(stream));
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = stream.fill_buf()? {
        stream = Box::new(std::io::Cursor::new(read_stream(stream, MAX_TEXT)?));
    }
    let (mut number, mut is_cut) = (0, false);
    let mut next = move || loop {
        if is_cut {
            stream.skip_until(b'\n')?;
        }
        let mut bytes = Vec::new();
        if stream
            .by_ref()
            .take(MAX_RECORD as u64 + 1)
            .read_until(b'\n', &mut bytes)?
            == 0
        {
            return Ok(None);
        }
        number += 1;
        while bytes.len() <= MAX_RECORD && bytes.pop_if(|it| b"\r\n".contains(it)).is_some() {}
        is_cut = bytes.len() > MAX_RECORD && !bytes.ends_with(b"\n");
        let text = (bytes.len() <= MAX_RECORD).then(|| decode(bytes));
        if text.as_ref().is_none_or(|it| !it.trim().is_empty()) {
            return Ok(Some(TextLine { number, text }));
        }
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// Calls `read` with each line that is not blank, and its number. An error gets the line's place.
pub(crate) fn each_line(
    path: &Path,
    mut read: impl FnMut(&str, usize) -> Result<()>,
) -> Result<()> {
    let failed = || cannot_read(path);
    for line in text_lines(File::open(path).with_context(failed)?).with_context(failed)? {
        let line = line.with_context(failed)?;
        let done = line
            .text()
            .and_then(|text| read(text.trim_end(), line.number));
        done.with_context(|| format!("{}:{}", path.display(), line.number))?;
    }
    Ok(())
}

pub(crate) fn is_minified_or_binary(text: &str) -> bool {
    /// Code with a line longer than this is minified or generated.
    const MAX_LINE: usize = 5000;
    text.contains('\0')
        || text.lines().any(|line| line.len() > MAX_LINE) && text.len() > 200 * text.lines().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings_are_recognised() {
        assert_eq!(decode(b"\xef\xbb\xbfcaf\xc3\xa9".to_vec()), "café");
        assert_eq!(decode(b"\xef\xbb\xbfcaf\xe9\x80".to_vec()), "café\u{80}");
        assert_eq!(decode(b"\xff\xfea\0\xe9\0\n".to_vec()), "aé");
        assert_eq!(decode(b"\xfe\xff\0a\0\xe9".to_vec()), "aé");
    }
}
