//! Splits input into lines, in bounded memory.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// How much is kept of each end of a line that is too long: enough to find its `id`.
const END_BYTES: usize = 512;
const READ_BYTES: usize = 64 * 1024;

#[derive(Debug, PartialEq)]
pub(crate) enum Line {
    Whole(Vec<u8>),
    TooLong { limit: usize, head: Vec<u8>, tail: Vec<u8> },
}

pub(crate) struct Lines<R> {
    input: BufReader<R>,
    pub limit: usize,
    line: Vec<u8>,
    /// Set once the line has passed the limit. From then on `line` holds only its latest bytes.
    head: Option<Vec<u8>>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(input: R, limit: usize) -> Self {
        Self { input: BufReader::with_capacity(READ_BYTES, input), limit, line: Vec::new(), head: None }
    }

    /// Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let read =
                (&mut self.input).take(READ_BYTES as u64).read_until(b'\n', &mut self.line).await.ok()?;
            let is_complete = self.line.pop_if(|byte| *byte == b'\n').is_some();
            if self.head.is_some() || self.line.len() > self.limit {
                self.head.get_or_insert_with(|| self.line[..END_BYTES.min(self.line.len())].to_vec());
                self.line = self.line[self.line.len().saturating_sub(END_BYTES)..].to_vec();
            }
            if read == 0 && self.line.is_empty() {
                return None;
            }
            if is_complete || read == 0 {
                let line = std::mem::take(&mut self.line);
                return Some(match self.head.take() {
                    Some(head) => Line::TooLong { limit: self.limit, head, tail: line },
                    None => Line::Whole(line),
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_limit_holds_from_both_sides_and_the_last_line_needs_no_newline() {
        let mut lines = Lines::new(&b"1234\n12345\n\nend"[..], 4);
        assert_eq!(lines.next().await, Some(Line::Whole(b"1234".into())));
        assert!(matches!(lines.next().await, Some(Line::TooLong { .. })));
        assert_eq!(lines.next().await, Some(Line::Whole(Vec::new())));
        assert_eq!(lines.next().await, Some(Line::Whole(b"end".into())));
        assert_eq!(lines.next().await, None);
    }
}
