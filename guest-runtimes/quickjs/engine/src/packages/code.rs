//! A package's file, compiled and not yet run.
//!
//! rquickjs has no wrappers for a script's bytecode, nor for a module that has loaded nothing.

use std::ffi::CString;

use rquickjs::{Ctx, Error, Result, Value, qjs};

use super::modules::{self, owned};
use super::resolve;

/// Defined by our patch to QuickJS.
const EVAL_FLAG_UNRESOLVED: u32 = qjs::JS_EVAL_FLAG_UNUSED;

/// An ES module, or a script whose value is a CommonJS module's function.
pub(super) struct Code<'js>(Value<'js>);

impl<'js> Code<'js> {
    /// As in Node, a file of no declared type is an ES module if it only compiles as one.
    pub(super) fn compile(ctx: &Ctx<'js>, path: &str, text: &str) -> Result<Self> {
        if path.ends_with(".mjs") || resolve::is_declared_module(path) {
            return Self::compile_as(ctx, path, text, true);
        }
        match Self::compile_as(ctx, path, text, false) {
            Err(Error::Exception) if !path.ends_with(".cjs") => {
                let as_commonjs = ctx.catch();
                Self::compile_as(ctx, path, text, true).map_err(|_| ctx.throw(as_commonjs))
            }
            compiled => compiled,
        }
    }

    pub(super) fn compile_as(ctx: &Ctx<'js>, path: &str, text: &str, is_module: bool) -> Result<Self> {
        let (source, kind) = if is_module {
            (format!("{text}\0"), qjs::JS_EVAL_TYPE_MODULE | EVAL_FLAG_UNRESOLVED)
        } else {
            let comment = if text.starts_with("#!") { "//" } else { "" };
            let head = "(function (exports, require, module, __filename, __dirname) {";
            (format!("{head}{comment}{text}\n}})\0"), qjs::JS_EVAL_TYPE_GLOBAL)
        };
        let (name, flags) = (CString::new(path)?, kind | qjs::JS_EVAL_FLAG_COMPILE_ONLY);
        let (raw, length) = (ctx.as_raw().as_ptr(), source.len() - 1);
        // SAFETY: both texts end in a NUL, and the result is a new reference.
        unsafe {
            owned(ctx, qjs::JS_Eval(raw, source.as_ptr().cast(), length as _, name.as_ptr(), flags as _))
        }
        .map(Self)
    }

    pub(super) fn from_bytes(ctx: &Ctx<'js>, bytes: &[u8]) -> Result<Self> {
        let (raw, flags) = (ctx.as_raw().as_ptr(), qjs::JS_READ_OBJ_BYTECODE);
        // SAFETY: the bytes are what `into_bytes` gave in this same engine. The result is a new reference.
        unsafe { owned(ctx, qjs::JS_ReadObject(raw, bytes.as_ptr(), bytes.len() as _, flags as _)) }.map(Self)
    }

    /// `Function.prototype.toString` needs the source. Line numbers are kept either way.
    pub(super) fn into_bytes(self, keeps_source: bool) -> Result<Vec<u8>> {
        let strip = if keeps_source { 0 } else { qjs::JS_WRITE_OBJ_STRIP_SOURCE };
        let (raw, flags) = (self.0.ctx().as_raw().as_ptr(), qjs::JS_WRITE_OBJ_BYTECODE | strip);
        let mut length = 0;
        // SAFETY: QuickJS gives a buffer of `length` bytes, which is ours to free, or null.
        let bytes = unsafe {
            let buffer = qjs::JS_WriteObject(raw, &raw mut length, self.0.as_raw(), flags as _);
            if buffer.is_null() {
                return Err(Error::Exception);
            }
            let bytes = std::slice::from_raw_parts(buffer, length as usize).to_vec();
            qjs::js_free(raw, buffer.cast());
            bytes
        };
        modules::discard(self.0);
        Ok(bytes)
    }

    /// Gives the CommonJS function, or the ES module.
    pub(super) fn instantiate(self) -> Result<Value<'js>> {
        if self.0.is_module() { Ok(self.0) } else { modules::evaluate(self.0) }
    }
}
