//! Files, by absolute path or by handle. A failure throws WASI's error number.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File, FileTimes, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rquickjs::convert::List;
use rquickjs::{Ctx, Object, Result, Value};

use crate::convert::{Bytes, View, lend};
use crate::wasm_exec::sandbox::system::{self, FileError};

// WASI's error numbers.
const EACCES: i32 = 2;
const EBADF: i32 = 8;
const EINVAL: i32 = 28;
const EIO: i32 = 29;
const ENOENT: i32 = 44;
const ENOTDIR: i32 = 54;
const EROFS: i32 = 69;

thread_local! {
    static HANDLES: RefCell<BTreeMap<i32, File>> = const { RefCell::new(BTreeMap::new()) };
}

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "readFile" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::read(path).map(Bytes)),
        "writeFile" => |ctx: Ctx<'_>, path: String, data: View<'_>| checked(&ctx, fs::write(path, data.as_bytes())),
        "stat" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::metadata(path).map(facts)),
        "readDirectory" => |ctx: Ctx<'_>, path: String| checked(&ctx, read_directory(&path)),
        "makeDirectory" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::create_dir(path)),
        "removeDirectory" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::remove_dir(path)),
        "removeFile" => |ctx: Ctx<'_>, path: String| checked(&ctx, fs::remove_file(path)),
        "rename" => |ctx: Ctx<'_>, from: String, to: String| checked(&ctx, fs::rename(from, to)),

        "fileMode" => |ctx: Ctx<'_>, path: String| checked(&ctx, system::file_mode(&path).map_err(io_error)),
        "setFileMode" => |ctx: Ctx<'_>, path: String, mode: u32| checked(&ctx, system::set_file_mode(&path, mode).map_err(io_error)),
        "setCreationMode" => |mode: Option<u32>| system::set_creation_mode(mode),

        "open" => open,
        "close" => |handle: i32| drop(HANDLES.with_borrow_mut(|handles| handles.remove(&handle))),
        "readAt" => |ctx: Ctx<'_>, handle: i32, position: u64, length: u64| with_file(&ctx, handle, |file| read_at(file, position, length)),
        "writeAt" => |ctx: Ctx<'_>, handle: i32, data: View<'_>, position: Option<u64>| with_file(&ctx, handle, |file| write_at(file, data.as_bytes(), position)),
        "truncate" => |ctx: Ctx<'_>, handle: i32, length: u64| with_file(&ctx, handle, |file| file.set_len(length)),
        "statHandle" => |ctx: Ctx<'_>, handle: i32| with_file(&ctx, handle, |file| file.metadata().map(facts)),
        "sync" => |ctx: Ctx<'_>, handle: i32| with_file(&ctx, handle, File::sync_all),
        "syncData" => |ctx: Ctx<'_>, handle: i32| with_file(&ctx, handle, File::sync_data),
        "setTimes" => |ctx: Ctx<'_>, handle: i32, accessed: f64, modified: f64| with_file(&ctx, handle, |file| set_times(file, accessed, modified)),
    });
    Ok(())
}

pub(crate) fn has_open_files() -> bool {
    HANDLES.with_borrow(|handles| !handles.is_empty())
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
    // A path that never reached the host has no error number.
    result.map_err(|error| ctx.throw(Value::new_int(ctx.clone(), error.raw_os_error().unwrap_or(EINVAL))))
}

fn io_error(error: FileError) -> io::Error {
    io::Error::from_raw_os_error(match error {
        FileError::NotFound => ENOENT,
        FileError::NotDir => ENOTDIR,
        FileError::Denied => EACCES,
        FileError::ReadOnly => EROFS,
        FileError::Invalid => EINVAL,
        FileError::Io => EIO,
    })
}

fn open<'js>(ctx: Ctx<'js>, path: String, how: Object<'js>) -> Result<i32> {
    let flag = |name: &str| how.get::<_, Option<bool>>(name).map(Option::unwrap_or_default);
    let opened = File::options()
        .read(flag("read")?)
        .write(flag("write")?)
        .append(flag("append")?)
        .create(flag("create")?)
        .create_new(flag("exclusive")?)
        .truncate(flag("truncate")?)
        .open(path);
    let file = checked(&ctx, opened)?;
    let handle = file.as_raw_fd();
    HANDLES.with_borrow_mut(|handles| handles.insert(handle, file));
    Ok(handle)
}

fn with_file<T>(ctx: &Ctx<'_>, handle: i32, action: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
    let result = HANDLES.with_borrow(|handles| match handles.get(&handle) {
        Some(file) => action(file),
        None => Err(io::Error::from_raw_os_error(EBADF)),
    });
    checked(ctx, result)
}

fn read_at(mut file: &File, position: u64, length: u64) -> io::Result<Bytes> {
    file.seek(SeekFrom::Start(position))?;
    let mut data = Vec::new();
    file.take(length).read_to_end(&mut data)?;
    Ok(Bytes(data))
}

/// Writes at the end if there is no position.
fn write_at(mut file: &File, data: &[u8], position: Option<u64>) -> io::Result<()> {
    file.seek(position.map_or(SeekFrom::End(0), SeekFrom::Start))?;
    file.write_all(data)
}

/// The times are in seconds since 1970.
fn set_times(file: &File, accessed: f64, modified: f64) -> io::Result<()> {
    // A double's nanoseconds are noise, which would turn .123 into .122999.
    let time = |seconds: f64| match (seconds * 1e6).round() {
        micros @ 0.0..1e18 => Ok(UNIX_EPOCH + Duration::from_micros(micros as u64)),
        _ => Err(io::Error::from_raw_os_error(EINVAL)),
    };
    file.set_times(FileTimes::new().set_accessed(time(accessed)?).set_modified(time(modified)?))
}

/// Whether it is a folder, its size, and when it was modified, accessed and changed.
fn facts(metadata: Metadata) -> List<(bool, f64, f64, f64, f64)> {
    let milliseconds = |time: io::Result<SystemTime>| {
        let time = time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        time.as_secs() as f64 * 1e3 + f64::from(time.subsec_nanos()) / 1e6
    };
    let modified = milliseconds(metadata.modified());
    // On WASI, std's creation time is that of the last change of status.
    let changed = milliseconds(metadata.created().or_else(|_| metadata.modified()));
    List((metadata.is_dir(), metadata.len() as f64, modified, milliseconds(metadata.accessed()), changed))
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
