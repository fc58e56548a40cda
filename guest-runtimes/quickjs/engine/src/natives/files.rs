//! Files by absolute path. No handle outlives a call. A failure throws WASI's error number.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::UNIX_EPOCH;

use rquickjs::convert::List;
use rquickjs::{Ctx, Object, Result, Value};

use crate::convert::{Bytes, View, lend};

/// WASI's `EINVAL`, for a path that never reached the host.
const INVALID_ARGUMENT: i32 = 28;

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "readFile" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::read(path).map(Bytes)),
        "readAt" => |ctx: Ctx<'_>, path: String, position: u64, length: u64| checked(&ctx, read_at(&path, position, length)),
        "writeFile" => |ctx: Ctx<'_>, path: String, data: View<'_>| checked(&ctx, fs::write(path, data.as_bytes())),
        "writeAt" => |ctx: Ctx<'_>, path: String, data: View<'_>, position: Option<u64>| checked(&ctx, write_at(&path, data.as_bytes(), position)),
        "truncate" => |ctx: Ctx<'_>, path: String, length: u64| checked(&ctx, File::options().write(true).open(path).and_then(|file| file.set_len(length))),
        "stat" => |ctx: Ctx<'_>, path: String| checked(&ctx, stat(&path)),
        "readDirectory" => |ctx: Ctx<'_>, path: String| checked(&ctx, read_directory(&path)),
        "makeDirectory" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::create_dir(path)),
        "removeDirectory" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::remove_dir(path)),
        "removeFile" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::remove_file(path)),
        "rename" => |ctx: Ctx<'_>, from: String, to: String| checked(&ctx, fs::rename(from, to)),
    });
    Ok(())
}

/// libc remembers its preopens, and those of the snapshot are not those of a run.
pub(crate) fn forget_preopens() {
    unsafe extern "C" {
        fn __wasilibc_reset_preopens();
    }
    // SAFETY: std has no wrapper. No file is open.
    unsafe { __wasilibc_reset_preopens() };
}

fn checked<T>(ctx: &Ctx<'_>, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| {
        ctx.throw(Value::new_int(ctx.clone(), error.raw_os_error().unwrap_or(INVALID_ARGUMENT)))
    })
}

fn read_at(path: &str, position: u64, length: u64) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(position))?;
    let mut data = Vec::new();
    file.take(length).read_to_end(&mut data)?;
    Ok(Bytes(data))
}

/// Appends if there is no position.
fn write_at(path: &str, data: &[u8], position: Option<u64>) -> io::Result<()> {
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.seek(position.map_or(SeekFrom::End(0), SeekFrom::Start))?;
    file.write_all(data)
}

fn stat(path: &str) -> io::Result<List<(bool, f64, f64)>> {
    let metadata = fs::metadata(path)?;
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let modified_ms = modified.unwrap_or_default().as_secs_f64() * 1e3;
    Ok(List((metadata.is_dir(), metadata.len() as f64, modified_ms)))
}

fn read_directory(path: &str) -> io::Result<Vec<List<(String, bool)>>> {
    fs::read_dir(path)?
        .map(|entry| {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            Ok(List((name, entry.file_type()?.is_dir())))
        })
        .collect()
}
