//! Values and errors as they cross between Rust and JavaScript.

use std::borrow::Cow;
use std::fmt::{self, Display};

use rquickjs::{CString, Ctx, Exception, FromJs, IntoJs, Result, TypedArray, Value, qjs};

/// Adds Rust functions to the prelude's `native` object.
macro_rules! lend {
    ($native:expr, { $($name:literal => $function:expr),* $(,)? }) => {
        $($native.set($name, rquickjs::Function::new($native.ctx().clone(), $function)?)?;)*
    };
}
pub(crate) use lend;

/// A JavaScript string, borrowed. Unlike `String`, it accepts half a surrogate pair.
pub(crate) struct Text<'js>(CString<'js>);

impl Text<'_> {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub(crate) fn to_str(&self) -> Cow<'_, str> {
        // Validating is much faster than converting, and nearly always enough.
        if let Ok(text) = str::from_utf8(self.as_bytes()) {
            return Cow::Borrowed(text);
        }
        // Half a pair is three invalid bytes, of which only the first is 0xed.
        let chunks = self.as_bytes().utf8_chunks();
        chunks
            .flat_map(|chunk| [chunk.valid(), if chunk.invalid() == [0xed] { "\u{fffd}" } else { "" }])
            .collect()
    }
}

impl<'js> FromJs<'js> for Text<'js> {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        CString::from_js(ctx, value).map(Self)
    }
}

impl Display for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.to_str())
    }
}

/// Lends a raw value as UTF-8 text. Nothing if QuickJS threw.
///
/// # Safety
/// The context and the value are alive.
pub(crate) unsafe fn with_bytes<T>(
    context: *mut qjs::JSContext,
    value: qjs::JSValue,
    read: impl FnOnce(&[u8]) -> T,
) -> Option<T> {
    let mut length = 0;
    // SAFETY: unless it is null, the pointer is to `length` bytes that are ours until freed.
    unsafe {
        let bytes = qjs::JS_ToCStringLen2(context, &raw mut length, value, false);
        if bytes.is_null() {
            return None;
        }
        let result = read(std::slice::from_raw_parts(bytes.cast(), length as usize));
        qjs::JS_FreeCString(context, bytes);
        Some(result)
    }
}

/// A `Uint8Array` argument.
pub(crate) struct View<'js>(TypedArray<'js, u8>);

impl View<'_> {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        // SAFETY: copying is the only safe way. No native runs JavaScript while it holds the
        // slice, so nothing can resize or detach the buffer.
        unsafe { self.0.as_bytes() }.unwrap_or_default()
    }
}

impl<'js> FromJs<'js> for View<'js> {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        TypedArray::from_js(ctx, value).map(Self)
    }
}

/// A `Uint8Array` result.
pub(crate) struct Bytes(pub(crate) Vec<u8>);

impl<'js> IntoJs<'js> for Bytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        TypedArray::<u8>::new_copy(ctx.clone(), self.0).map(TypedArray::into_value)
    }
}

pub(crate) trait OrThrow<T> {
    /// Turns a failure into a `RangeError`.
    fn or_throw(self, ctx: &Ctx<'_>) -> Result<T>;
}

impl<T, E: Display> OrThrow<T> for std::result::Result<T, E> {
    fn or_throw(self, ctx: &Ctx<'_>) -> Result<T> {
        self.map_err(|error| Exception::throw_range(ctx, &error.to_string()))
    }
}

/// The error for a name that no arm of a `match` knows.
pub(crate) fn unknown<T>(ctx: &Ctx<'_>, what: &str, name: &str) -> Result<T> {
    Err(format!("Unsupported {what}: {name}")).or_throw(ctx)
}
