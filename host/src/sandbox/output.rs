//! What a script prints and emits, within bounds.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc;

use crate::report::{ErrorKind, RunError};
use crate::tool::content;
use crate::util::{json, units};

/// Emitted blocks are held whole, since half an image is of no use.
const MAX_EMITTED_BYTES: usize = 16 << 20;
const MAX_EMITTED_BLOCKS: usize = 64;

/// Bounds what waits in a stream, whose length is counted in pieces.
const MAX_PIECE_BYTES: usize = 64 * 1024;

/// Where a script printed something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// `console.log`, `print`.
    Stdout,
    /// Warnings and errors.
    Stderr,
}

/// A piece of a script's output. It need not be a whole line.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Printed {
    /// Where it was printed.
    pub channel: Channel,
    /// What was printed.
    pub text: String,
}

type Callback = Arc<dyn Fn(Channel, &str) -> std::io::Result<()> + Send + Sync>;

/// Receives output as it is printed.
#[derive(Clone)]
pub(crate) enum Echo {
    /// An error ends the run.
    Callback(Callback),
    /// The script waits while this is full.
    Stream(mpsc::Sender<Printed>),
}

#[derive(Default)]
pub(crate) struct Output {
    pub stdout: Capture,
    pub stderr: Capture,
    pub blocks: Vec<Value>,
    emitted_bytes: usize,
    max_text_bytes: usize,
    echo: Option<Echo>,
    /// Printed, and not yet in the stream.
    unsent: VecDeque<Printed>,
}

impl Output {
    pub(super) fn new(keep_bytes: usize, max_output_bytes: usize, echo: Option<Echo>) -> Self {
        let capture = || Capture {
            keep_bytes,
            tail_bytes: keep_bytes.min(max_output_bytes).div_ceil(2),
            ..Capture::default()
        };
        Self {
            stdout: capture(),
            stderr: capture(),
            max_text_bytes: max_output_bytes,
            echo,
            ..Self::default()
        }
    }

    pub(super) fn write(&mut self, channel: Channel, text: &str) -> Result<(), RunError> {
        match channel {
            Channel::Stdout => self.stdout.push(text),
            Channel::Stderr => self.stderr.push(text),
        }
        let cannot_write = |cause: &dyn Display| {
            RunError::new(ErrorKind::Cancelled, format!("cannot write the output: {cause}"))
        };
        match &self.echo {
            None => Ok(()),
            Some(Echo::Callback(callback)) => callback(channel, text).map_err(|error| cannot_write(&error)),
            // Only an engine that bypasses its own `print` gets here without waiting in between.
            Some(Echo::Stream(stream)) if self.unsent.len() > stream.max_capacity() => {
                Err(cannot_write(&"it is not being read"))
            }
            Some(Echo::Stream(stream)) => {
                let mut rest = text;
                while !rest.is_empty() {
                    let piece;
                    (piece, rest) = rest.split_at(rest.floor_char_boundary(MAX_PIECE_BYTES));
                    self.unsent.push_back(Printed { channel, text: piece.to_owned() });
                }
                while let Ok(place) = stream.try_reserve()
                    && let Some(piece) = self.unsent.pop_front()
                {
                    place.send(piece);
                }
                Ok(())
            }
        }
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.stdout.head.len() + self.stderr.head.len() + self.emitted_bytes
    }

    /// Waits until the stream has taken all that was printed, or has been dropped.
    pub(super) async fn flush(&mut self) {
        let Some(Echo::Stream(stream)) = &self.echo else { return };
        while let Some(piece) = self.unsent.pop_front() {
            stream.send(piece).await.ok();
        }
    }

    pub(super) fn emit(&mut self, text: &str) -> Result<(), String> {
        let limit = || {
            format!(
                "a run can emit {MAX_EMITTED_BLOCKS} blocks and {} in all",
                units::show_size(MAX_EMITTED_BYTES)
            )
        };
        let weight = json::weight(text);
        if self.emitted_bytes + weight > MAX_EMITTED_BYTES {
            return Err(limit());
        }
        let blocks = content::blocks(json::parse(text.as_bytes()).map_err(|error| error.to_string())?)?;
        if self.blocks.len() + blocks.len() > MAX_EMITTED_BLOCKS {
            return Err(limit());
        }
        // Text counts against the output limit however it is shown.
        let text_bytes: usize = self.blocks.iter().chain(&blocks).map(content::text_bytes).sum();
        if text_bytes > self.max_text_bytes {
            let limit = units::show_size(self.max_text_bytes);
            return Err(format!("emitted text is limited to {limit}; filter it and print what matters"));
        }
        self.emitted_bytes += weight;
        self.blocks.extend(blocks);
        Ok(())
    }
}

/// A stream's text. Past `keep_bytes` only its head and tail are held.
#[derive(Default)]
pub(crate) struct Capture {
    keep_bytes: usize,
    /// Half of the most that `cut` will be asked for.
    tail_bytes: usize,
    head: String,
    tail: VecDeque<u8>,
    pub(super) total_bytes: usize,
}

impl Capture {
    pub fn whole(text: String) -> Self {
        Self { keep_bytes: text.len(), total_bytes: text.len(), head: text, ..Self::default() }
    }

    fn push(&mut self, text: &str) {
        let head_is_open = self.head.len() == self.total_bytes;
        let room = if head_is_open { self.keep_bytes - self.head.len() } else { 0 };
        let (head, rest) = text.split_at(text.floor_char_boundary(room));
        self.head.push_str(head);
        self.total_bytes += text.len();

        let tail_bytes = self.tail_bytes;
        let rest = &rest.as_bytes()[rest.len().saturating_sub(tail_bytes)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(tail_bytes));
        self.tail.extend(rest);
    }

    pub fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    /// All of the text, unless some of it has been dropped.
    pub fn into_whole(self) -> Option<String> {
        let mut bytes = self.head.into_bytes();
        bytes.extend(self.tail);
        String::from_utf8(bytes).ok().filter(|text| text.len() == self.total_bytes)
    }

    /// At most `max_bytes` of the text: where there is more, its head and tail around a marker.
    pub fn cut(&self, max_bytes: usize) -> String {
        let max_bytes = max_bytes.min(self.keep_bytes);
        if self.total_bytes <= max_bytes {
            return self.head.clone();
        }
        let marker = |bytes: usize| format!("\n[… {bytes} bytes cut …]\n");
        let half = max_bytes.saturating_sub(marker(self.total_bytes).len()) / 2;
        let head = &self.head[..self.head.floor_char_boundary(half)];
        let from_head = half.saturating_sub(self.tail.len()).min(self.head.len());
        let mut tail = self.head.as_bytes()[self.head.len() - from_head..].to_vec();
        tail.extend(self.tail.range(self.tail.len().saturating_sub(half)..));
        let tail: String = tail.utf8_chunks().map(|chunk| chunk.valid()).collect();
        format!("{head}{}{tail}", marker(self.total_bytes - head.len() - tail.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_does_not_depend_on_how_the_text_arrived_or_how_much_was_kept() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let pieces: Vec<String> = (0..random.usize(..30))
                .map(|_| (0..random.usize(..40)).map(|_| ['a', 'é', '字', '🙂'][random.usize(..4)]).collect())
                .collect();
            let (text, max_bytes) = (pieces.concat(), random.usize(40..400));
            let mut capture = Capture {
                keep_bytes: max_bytes + random.usize(..300),
                tail_bytes: max_bytes.div_ceil(2),
                ..Capture::default()
            };
            pieces.iter().for_each(|piece| capture.push(piece));

            let cut = capture.cut(max_bytes);
            assert_eq!(cut, Capture::whole(text.clone()).cut(max_bytes));
            assert!(cut.len() <= max_bytes);
            assert_eq!(cut == text, text.len() <= max_bytes);
            assert!(capture.into_whole().is_none_or(|whole| whole == text));
        }
    }
}
