//! One part of a suite that is spread over several machines.

use std::str::FromStr;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Deals sorted cases out in turn, so that a slow folder is shared by all shards.
    pub fn holds(self, position: usize) -> bool {
        (position + 1) % self.count == self.index % self.count
    }
}

/// `0/N` is `N/N`, so a CI matrix that counts from 1 and an indexed Job that counts from 0 both cover a suite.
impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let shard = parse().filter(|shard| shard.count > 0 && shard.index <= shard.count);
        shard.ok_or_else(|| "write a shard as I/N with I at most N, such as `2/4`".into())
    }
}
