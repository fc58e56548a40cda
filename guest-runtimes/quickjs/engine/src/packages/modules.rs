//! QuickJS's ES modules, as values that the prelude binds together and evaluates.
//!
//! rquickjs has no wrappers for any of this. Only the prelude ever holds such a value.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::NonNull;

use rquickjs::{Ctx, Error, Exception, Function, Object, Result, Value, qjs};

use crate::convert::{Text, lend};

// Added by our patch to QuickJS.
unsafe extern "C" {
    fn engine_module_requests(ctx: *mut qjs::JSContext, module: *mut qjs::JSModuleDef) -> qjs::JSValue;
    fn engine_bind_request(module: *mut qjs::JSModuleDef, index: c_int, target: *mut qjs::JSModuleDef);
    fn engine_discard_module(ctx: *mut qjs::JSContext, module: *mut qjs::JSModuleDef);
}

type Accessor = unsafe extern "C" fn(*mut qjs::JSContext, *mut qjs::JSModuleDef) -> qjs::JSValue;

pub(super) fn install<'js>(native: &Object<'js>) -> Result<()> {
    lend!(native, {
        "moduleRequests" => |module: Value<'js>| access(&module, engine_module_requests),
        "moduleMeta" => |module: Value<'js>| access(&module, qjs::JS_GetImportMeta),
        "moduleNamespace" => |module: Value<'js>| access(&module, qjs::JS_GetModuleNamespace),
        "bindRequest" => bind_request,
        "evaluateModule" => evaluate,
        "defineModule" => define,
        "onDynamicImport" => on_dynamic_import,
    });
    Ok(())
}

/// # Safety
/// `value` is a reference that the caller gives up, or the mark of an exception.
pub(super) unsafe fn owned<'js>(ctx: &Ctx<'js>, value: qjs::JSValue) -> Result<Value<'js>> {
    // SAFETY: as the caller promises.
    unsafe {
        if qjs::JS_IsException(value) {
            Err(Error::Exception)
        } else {
            Ok(Value::from_raw(ctx.clone(), value))
        }
    }
}

fn definition(module: &Value<'_>) -> Result<*mut qjs::JSModuleDef> {
    if !module.is_module() {
        return Err(Exception::throw_type(module.ctx(), "not a module"));
    }
    // SAFETY: a value with this tag points to a module.
    Ok(unsafe { qjs::JS_VALUE_GET_PTR(module.as_raw()) }.cast())
}

fn access<'js>(module: &Value<'js>, accessor: Accessor) -> Result<Value<'js>> {
    // SAFETY: the module is alive, and each accessor returns a new reference.
    unsafe { owned(module.ctx(), accessor(module.ctx().as_raw().as_ptr(), definition(module)?)) }
}

fn bind_request<'js>(module: Value<'js>, index: i32, target: Value<'js>) -> Result<()> {
    // SAFETY: a module that reaches the prelude lives as long as the context.
    unsafe { engine_bind_request(definition(&module)?, index, definition(&target)?) };
    Ok(())
}

/// Runs a script, or links and runs a module whose requests, and theirs, are all bound.
pub(super) fn evaluate(code: Value<'_>) -> Result<Value<'_>> {
    let raw = code.ctx().as_raw().as_ptr();
    // SAFETY: the function takes one reference and returns a new one.
    unsafe { owned(code.ctx(), qjs::JS_EvalFunction(raw, qjs::JS_DupValue(raw, code.as_raw()))) }
}

/// The context would otherwise keep a module that was only compiled.
pub(super) fn discard(code: Value<'_>) {
    if code.is_module()
        && let Ok(module) = definition(&code)
    {
        // SAFETY: no module has been bound to this one.
        unsafe { engine_discard_module(code.ctx().as_raw().as_ptr(), module) };
    }
}

/// Makes an evaluated module that exports the properties of `exports`.
fn define<'js>(ctx: Ctx<'js>, name: String, exports: Object<'js>) -> Result<Value<'js>> {
    extern "C" fn do_nothing(_: *mut qjs::JSContext, _: *mut qjs::JSModuleDef) -> c_int {
        0
    }
    let mut entries = Vec::new();
    for entry in exports.props::<rquickjs::String, Value>() {
        let (name, value) = entry?;
        // No import can name what C cannot.
        if let Ok(name) = CString::new(name.get::<Text>()?.as_bytes()) {
            entries.push((name, value));
        }
    }
    let (raw, name) = (ctx.as_raw().as_ptr(), CString::new(name)?);
    // SAFETY: evaluation makes the variables that `JS_SetModuleExport` fills. It takes one reference.
    unsafe {
        let definition = qjs::JS_NewCModule(raw, name.as_ptr(), Some(do_nothing));
        if definition.is_null() {
            return Err(Error::Exception);
        }
        let module =
            owned(&ctx, qjs::JS_DupValue(raw, qjs::JS_MKPTR(qjs::JS_TAG_MODULE, definition.cast())))?;
        access(&module, engine_module_requests)?;
        for (name, _) in &entries {
            if qjs::JS_AddModuleExport(raw, definition, name.as_ptr()) < 0 {
                return Err(Error::Exception);
            }
        }
        evaluate(module.clone())?;
        for (name, value) in &entries {
            qjs::JS_SetModuleExport(raw, definition, name.as_ptr(), qjs::JS_DupValue(raw, value.as_raw()));
        }
        Ok(module)
    }
}

/// Sends every `import()` that the script's translation has not replaced to `hook`.
fn on_dynamic_import<'js>(ctx: Ctx<'js>, hook: Function<'js>) {
    let raw = ctx.as_raw().as_ptr();
    // SAFETY: the reference is never given back, so the hook outlives every call.
    unsafe {
        let hook = Box::into_raw(Box::new(qjs::JS_DupValue(raw, hook.as_raw())));
        qjs::JS_SetDynamicImportFunc(qjs::JS_GetRuntime(raw), Some(import_dynamically), hook.cast());
    }
}

unsafe extern "C" fn import_dynamically(
    raw: *mut qjs::JSContext,
    importer: *const c_char,
    specifier: *const c_char,
    settlers: qjs::JSValue,
    _attributes: qjs::JSValue,
    hook: *mut c_void,
) {
    // SAFETY: QuickJS passes a live context, two C strings, and a reference to `settlers` that is ours.
    let (ctx, hook, arguments) = unsafe {
        let ctx = Ctx::from_raw(NonNull::new_unchecked(raw));
        let hook = Value::from_raw(ctx.clone(), qjs::JS_DupValue(raw, *hook.cast()));
        let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
        (ctx.clone(), hook, (text(importer), text(specifier), Value::from_raw(ctx, settlers)))
    };
    if hook.get::<Function>().and_then(|hook| hook.call::<_, ()>(arguments)).is_err() {
        // The hook catches all but the end of the run, of which QuickJS has no way to hear here.
        ctx.catch();
    }
}
