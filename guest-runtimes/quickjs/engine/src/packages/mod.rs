//! The files of npm packages: finding them, compiling them and running them.
//!
//! The order in which they load, and how CommonJS and ES modules meet, is the prelude's business.

mod bundled;
mod code;
mod modules;
mod resolve;

use rquickjs::{Ctx, Object, Result, Value};

use self::code::Code;
use crate::convert::{OrThrow, Text, lend};
use crate::wasm_exec::sandbox::packages;

pub(crate) fn install(native: &Object<'_>) -> Result<()> {
    bundled::compile_all(native.ctx())?;
    lend!(native, {
        "resolvePackage" => resolve::resolve,
        "packageText" => |ctx: Ctx<'_>, path: String| text(&path).or_throw(&ctx),
        "loadPackageFile" => load,
        "loadSource" => load_source,
        "packageAdvice" => |name: Text<'_>| packages::advice(&name.to_str()),
    });
    modules::install(native)
}

/// Gives nothing for the bundles that packages ship for browsers, which are large and seldom imported.
pub(crate) fn compile_ahead(ctx: &Ctx<'_>, path: &str) -> Result<Option<Vec<u8>>> {
    let name = path.rsplit('/').next().unwrap_or(path);
    if name.contains(".min.") || name == "cdn.js" {
        return Ok(None);
    }
    Code::compile(ctx, path, &text(path).or_throw(ctx)?)?.into_bytes(true).map(Some)
}

fn load(ctx: Ctx<'_>, path: String) -> Result<Value<'_>> {
    let code = if let Some(bytes) = bundled::bytecode(&path) {
        Code::from_bytes(&ctx, bytes)?
    } else if let Some(bytes) = packages::compiled(&path) {
        Code::from_bytes(&ctx, &bytes)?
    } else {
        Code::compile(&ctx, &path, &text(&path).or_throw(&ctx)?)?
    };
    code.instantiate()
}

fn load_source<'js>(ctx: Ctx<'js>, path: String, source: Text<'js>) -> Result<Value<'js>> {
    Code::compile(&ctx, &path, &source.to_str())?.instantiate()
}

fn text(path: &str) -> std::io::Result<String> {
    let bytes = resolve::read(path.as_ref())?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned())
}
