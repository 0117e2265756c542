//! Keeps the start and the end of a stream of any length.

use std::collections::VecDeque;
use std::io::{PipeReader, Read};
use std::sync::mpsc::{self, Receiver};

pub(super) const LEFT_OUT: &str = " bytes left out]\n";

/// The parts of a stream as they come.
pub(super) fn listen(mut reader: PipeReader) -> Receiver<Vec<u8>> {
    let (sender, parts) = mpsc::sync_channel(16);
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 14];
        while let Ok(count @ 1..) = reader.read(&mut buffer)
            && sender.send(buffer[..count].to_vec()).is_ok()
        {}
    });
    parts
}

pub(super) struct Output {
    half: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: usize,
}

impl Output {
    pub fn new(most: usize) -> Self {
        Self {
            half: most / 2,
            start: Vec::new(),
            end: VecDeque::new(),
            dropped: 0,
        }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(self.half - self.start.len()));
        self.start.extend(first);
        self.end.extend(rest);
        self.dropped += self
            .end
            .drain(..self.end.len().saturating_sub(self.half))
            .len();
    }

    pub fn text(&self) -> String {
        let gap = if self.dropped > 0 {
            format!("\n[{}{LEFT_OUT}", self.dropped)
        } else {
            String::new()
        };
        let bytes: Vec<u8> = self
            .start
            .iter()
            .chain(gap.as_bytes())
            .chain(&self.end)
            .copied()
            .collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_of_a_long_stream_is_left_out() {
        let mut output = Output::new(8);
        output.add(b"abcdef");
        assert_eq!(output.text(), "abcdef");
        output.add(b"ghijkl");
        assert_eq!(output.text(), "abcd\n[4 bytes left out]\nijkl");
    }
}
