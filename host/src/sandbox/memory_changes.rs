//! The pages in which one instance's memory differs from a fresh one's, saved so that others can start from them.
//!
//! The file is a list of little-endian `u32` pairs, and then the pages. The first pair is the memory's
//! size in WebAssembly pages and the number of pairs that follow. Each of those is an address and a length.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use wasmtime::component::{Instance, WasmList};
use wasmtime::{Result, Store};

use super::runtime::unreadable;
use super::state::State;

const WASM_PAGE_BYTES: usize = 64 * 1024;
/// The smallest that an operating system has. It is the same on all, since restoring a page burns fuel.
const PAGE_BYTES: usize = 4096;
/// Small enough to stay in the processor's cache on its way from the file to the guest.
const MAX_RANGE_BYTES: usize = 256 * 1024;

pub(super) struct MemoryChanges {
    wasm_pages: u32,
    /// Addresses and lengths.
    ranges: Vec<[u32; 2]>,
    data: Vec<u8>,
}

pub(super) async fn copy(store: &mut Store<State>, instance: Instance) -> Result<Vec<u8>> {
    Ok(view(store, instance).await?.to_vec())
}

impl MemoryChanges {
    pub async fn since(before: &[u8], store: &mut Store<State>, instance: Instance) -> Result<Self> {
        let after = view(store, instance).await?;
        let (mut ranges, mut data) = (Vec::<[u32; 2]>::new(), Vec::new());
        let old_pages = before.chunks(PAGE_BYTES).chain(std::iter::repeat(&[0; PAGE_BYTES][..]));
        for (address, (page, old)) in (0..).step_by(PAGE_BYTES).zip(after.chunks(PAGE_BYTES).zip(old_pages)) {
            if page == old {
                continue;
            }
            data.extend_from_slice(page);
            match ranges.last_mut() {
                Some([start, length])
                    if *start + *length == address && (*length as usize) < MAX_RANGE_BYTES =>
                {
                    *length += PAGE_BYTES as u32;
                }
                _ => ranges.push([address, PAGE_BYTES as u32]),
            }
        }
        Ok(Self { wasm_pages: (after.len() / WASM_PAGE_BYTES).try_into()?, ranges, data })
    }

    pub fn bytes(&self) -> usize {
        self.data.len()
    }

    pub fn save(&self, mut output: impl Write) -> io::Result<()> {
        let head = [self.wasm_pages, self.ranges.len() as u32];
        for number in head.iter().chain(self.ranges.as_flattened()) {
            output.write_all(&number.to_le_bytes())?;
        }
        output.write_all(&self.data)?;
        output.flush()
    }
}

/// Gives a fresh instance the changes in a saved file.
pub(super) async fn restore(mut file: File, store: &mut Store<State>, instance: Instance) -> Result<()> {
    file.rewind().map_err(unreadable)?;
    let mut file = BufReader::new(file);
    let [wasm_pages, count] = read_pair(&mut file).map_err(unreadable)?;
    let ranges: io::Result<Vec<_>> = (0..count).map(|_| read_pair(&mut file)).collect();

    let present = grow(store, instance, 0).await?;
    grow(store, instance, wasm_pages.saturating_sub(present)).await?;
    let seek = instance.get_typed_func::<(u32,), ()>(&mut *store, "memory-seek")?;
    let mut buffer = vec![0; MAX_RANGE_BYTES];
    let write = instance.get_typed_func::<(&[u8],), ()>(&mut *store, "memory-write")?.func().to_owned();
    for [address, length] in ranges.map_err(unreadable)? {
        let pages = &mut buffer[..MAX_RANGE_BYTES.min(length as usize)];
        file.read_exact(pages).map_err(unreadable)?;
        seek.call_async(&mut *store, (address,)).await?;
        write.typed::<(&[u8],), ()>(&*store)?.call_async(&mut *store, (pages,)).await?;
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}

fn read_pair(input: &mut impl Read) -> io::Result<[u32; 2]> {
    let mut pair = [[0; 4]; 2];
    input.read_exact(pair.as_flattened_mut())?;
    Ok(pair.map(u32::from_le_bytes))
}

/// Gives the size before, in WebAssembly pages.
async fn grow(store: &mut Store<State>, instance: Instance, pages: u32) -> Result<u32> {
    let grow = instance.get_typed_func::<(u32,), (u32,)>(&mut *store, "memory-grow")?;
    Ok(grow.call_async(store, (pages,)).await?.0)
}

async fn view(store: &mut Store<State>, instance: Instance) -> Result<&[u8]> {
    let length = (grow(store, instance, 0).await? as usize * WASM_PAGE_BYTES).try_into()?;
    store.set_hostcall_fuel(usize::MAX);
    let read = instance.get_typed_func::<(u32, u32), (WasmList<u8>,)>(&mut *store, "memory-read")?;
    let (memory,) = read.call_async(&mut *store, (0, length)).await?;
    Ok(memory.as_le_slice(&*store))
}
