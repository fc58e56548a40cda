//! A `StringIO` holds UTF-8 and counts in characters. This converts, without starting from the top.
//!
//! Past the end of the text, a byte is a character.

const BLOCK_BYTES: usize = 128;

#[derive(Debug)]
pub(super) struct CharOffsets {
    /// How many characters begin before the end of each whole block, as far as has been asked.
    totals: Vec<usize>,
}

impl CharOffsets {
    pub(super) const fn new() -> Self {
        Self { totals: Vec::new() }
    }

    /// The text is about to change from this byte on.
    pub(super) fn forget_from(&mut self, byte: usize) {
        self.totals.truncate(byte / BLOCK_BYTES);
    }

    pub(super) fn of_byte(&mut self, text: &[u8], byte: usize) -> usize {
        let within = byte.min(text.len());
        let block = within / BLOCK_BYTES;
        while self.totals.len() < block && self.count_block(text) {}
        self.before(block) + count(&text[block * BLOCK_BYTES..within]) + (byte - within)
    }

    pub(super) fn byte_of(&mut self, text: &[u8], character: usize) -> usize {
        while self.before(self.totals.len()) <= character && self.count_block(text) {}
        let block = self.totals.partition_point(|total| *total <= character);
        let mut left = character - self.before(block);
        for (byte, value) in text.iter().enumerate().skip(block * BLOCK_BYTES) {
            if begins_character(value) {
                if left == 0 {
                    return byte;
                }
                left -= 1;
            }
        }
        text.len().saturating_add(left)
    }

    fn before(&self, block: usize) -> usize {
        block.checked_sub(1).map_or(0, |last| self.totals[last])
    }

    /// Whether there was another whole block.
    fn count_block(&mut self, text: &[u8]) -> bool {
        let next = self.totals.len();
        let Some(block) = text.get(next * BLOCK_BYTES..(next + 1) * BLOCK_BYTES) else {
            return false;
        };
        self.totals.push(self.before(next) + count(block));
        true
    }
}

fn count(text: &[u8]) -> usize {
    text.iter().filter(|byte| begins_character(byte)).count()
}

fn begins_character(byte: &u8) -> bool {
    byte & 0xC0 != 0x80
}
