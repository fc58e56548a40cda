//! Parts of QuickJS that the language does not expose.

use rquickjs::convert::List;
use rquickjs::function::Rest;
use rquickjs::{Ctx, Error, Exception, Function, Object, Result, Value, qjs};

use crate::MAX_STACK_BYTES;
use crate::convert::lend;

const SPARE_STACK_BYTES: usize = 256 << 10;

// Added by our patch to QuickJS.
unsafe extern "C" {
    safe fn engine_swap_async_context(next: i32) -> i32;
}

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "runJobs" => run_jobs,
        "hasJobs" => has_jobs,
        "swapAsyncContext" => |next: i32| engine_swap_async_context(next),
        "unwind" => unwind,
        "catchUnwind" => catch_unwind,
        "promiseState" => promise_state,
        "classId" => class_id,
        "withSpareStack" => with_spare_stack,
    });
    Ok(())
}

/// Runs promise jobs until none is left, or one throws.
fn run_jobs(ctx: Ctx<'_>) -> Result<()> {
    let mut job_context = std::ptr::null_mut();
    loop {
        // SAFETY: `Ctx::drain_jobs` would take the exception away. The context is alive.
        let status = unsafe {
            qjs::JS_ExecutePendingJob(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), &raw mut job_context)
        };
        match status {
            0 => return Ok(()),
            ..0 => return Err(Error::Exception),
            _ => {}
        }
    }
}

fn has_jobs(ctx: Ctx<'_>) -> bool {
    // SAFETY: the `Runtime`, whose method this is, is locked during a run. The context is alive.
    unsafe { qjs::JS_IsJobPending(qjs::JS_GetRuntime(ctx.as_raw().as_ptr())) }
}

/// Throws an error that passes every `catch` and `finally`, up to `catch_unwind`.
fn unwind(ctx: Ctx<'_>) -> Result<()> {
    let error = Exception::from_message(ctx.clone(), "the script has ended")?.into_value();
    // SAFETY: rquickjs has no wrapper. The context and the value are alive, and stay ours.
    unsafe { qjs::JS_SetUncatchableError(ctx.as_raw().as_ptr(), error.as_raw()) };
    Err(ctx.throw(error))
}

/// Returns the uncatchable error that ended `body`, if one did. QuickJS's `InternalError` is one too.
fn catch_unwind<'js>(ctx: Ctx<'js>, body: Function<'js>) -> Result<Option<Value<'js>>> {
    match body.call::<_, ()>(()) {
        Err(Error::Exception) => {
            let thrown = ctx.catch();
            if thrown.is_uncatchable_error() { Ok(Some(thrown)) } else { Err(ctx.throw(thrown)) }
        }
        other => other.map(|()| None),
    }
}

/// Wraps a hook so that it still runs when the script has used up its stack.
fn with_spare_stack<'js>(ctx: Ctx<'js>, hook: Function<'js>) -> Result<Function<'js>> {
    Function::new(ctx, move |ctx: Ctx<'js>, arguments: Rest<Value<'js>>| {
        // SAFETY: the `Runtime`, whose method this is, is locked during a run. The context is alive.
        let allow = |bytes: usize| unsafe {
            qjs::JS_SetMaxStackSize(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), bytes as _);
        };
        allow(MAX_STACK_BYTES + SPARE_STACK_BYTES);
        let result: Result<Value<'js>> = hook.call((arguments,));
        allow(MAX_STACK_BYTES);
        result
    })
}

fn promise_state<'js>(ctx: Ctx<'js>, promise: Value<'js>) -> List<(i32, Value<'js>)> {
    let raw = ctx.as_raw().as_ptr();
    // SAFETY: `Promise::result` would throw the reason. Both functions accept any value, and the
    // second returns a new reference.
    unsafe {
        let state = qjs::JS_PromiseState(raw, promise.as_raw());
        List((state as i32, Value::from_raw(ctx, qjs::JS_PromiseResult(raw, promise.as_raw()))))
    }
}

/// Tells a real `Map`, `Date` or `Proxy` from an object that only looks like one.
fn class_id(value: Value<'_>) -> u32 {
    // SAFETY: rquickjs has no wrapper. The function accepts any value.
    unsafe { qjs::JS_GetClassID(value.as_raw()) }
}
