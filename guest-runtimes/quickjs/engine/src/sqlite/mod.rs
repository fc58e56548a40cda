//! SQLite, on which the prelude builds `node:sqlite`. A statement runs to its end in one call.

mod system;
mod values;

use std::cell::RefCell;
use std::ptr::NonNull;
use std::rc::Rc;

use rquickjs::convert::List;
use rquickjs::function::Rest;
use rquickjs::{Ctx, Error, Exception, Function, Object, Persistent, Result, Value, qjs};
use rusqlite::config::DbConfig;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, OpenFlags, types};

use self::values::{from_sql, to_sql};
use crate::convert::{OrThrow, Text, lend};

thread_local! {
    /// By handle. Shared, because a function that SQLite calls may use any connection, or close it.
    static CONNECTIONS: RefCell<Vec<Option<Rc<Connection>>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "sqliteOpen" => open,
        "sqliteClose" => |handle: usize| drop(CONNECTIONS.with_borrow_mut(|all| all.get_mut(handle)?.take())),
        "sqliteInTransaction" => |ctx: Ctx<'_>, handle: usize| connection(&ctx, handle).map(|it| !it.is_autocommit()),
        "sqliteExecute" => execute,
        "sqliteParameters" => parameters,
        "sqliteQuery" => query,
        "sqliteFunction" => define_function,
    });
    Ok(())
}

fn open(ctx: Ctx<'_>, path: String, is_read_only: bool) -> Result<usize> {
    system::adapt();
    let flags = if is_read_only { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::default() };
    // WASI has no locks. The prelude keeps a script's own connections apart.
    let opened = Connection::open_with_flags_and_vfs(path, flags, "unix-none");
    let opened = Rc::new(opened.map_err(|error| throw(&ctx, error))?);
    // Otherwise a misspelt column in double quotes would be taken for a string.
    for misfeature in [DbConfig::SQLITE_DBCONFIG_DQS_DML, DbConfig::SQLITE_DBCONFIG_DQS_DDL] {
        opened.set_db_config(misfeature, false).map_err(|error| throw(&ctx, error))?;
    }
    Ok(CONNECTIONS.with_borrow_mut(|all| {
        all.push(Some(opened));
        all.len() - 1
    }))
}

fn connection(ctx: &Ctx<'_>, handle: usize) -> Result<Rc<Connection>> {
    CONNECTIONS.with_borrow(|all| all.get(handle)?.clone()).ok_or("database is not open").or_throw(ctx)
}

fn execute<'js>(ctx: Ctx<'js>, handle: usize, sql: Text<'js>) -> Result<()> {
    connection(&ctx, handle)?.execute_batch(&sql.to_str()).map_err(|error| throw(&ctx, error))
}

fn parameters<'js>(ctx: Ctx<'js>, handle: usize, sql: Text<'js>) -> Result<Vec<Option<String>>> {
    let connection = connection(&ctx, handle)?;
    let statement = connection.prepare_cached(&sql.to_str()).map_err(|error| throw(&ctx, error))?;
    Ok((1..=statement.parameter_count()).map(|at| statement.parameter_name(at).map(String::from)).collect())
}

/// The columns' names, the rows, the count of changed rows, and the last row id.
type Answer<'js> = List<(Vec<String>, Vec<Vec<Value<'js>>>, f64, Value<'js>)>;

fn query<'js>(
    ctx: Ctx<'js>,
    handle: usize,
    sql: Text<'js>,
    values: Vec<Value<'js>>,
    first_only: bool,
    as_bigints: bool,
) -> Result<Answer<'js>> {
    let (connection, fail) = (connection(&ctx, handle)?, |error| throw(&ctx, error));
    let mut statement = connection.prepare_cached(&sql.to_str()).map_err(fail)?;
    for (index, value) in values.iter().enumerate() {
        statement.raw_bind_parameter(index + 1, to_sql(value)?).map_err(fail)?;
    }
    let (mut rows, mut found) = (statement.raw_query(), Vec::new());
    while let Some(row) = rows.next().map_err(fail)? {
        let cell = |index: usize| from_sql(&ctx, row.get_ref(index).map_err(fail)?, as_bigints);
        found.push((0..row.as_ref().column_count()).map(cell).collect::<Result<_>>()?);
        // A statement that writes may still fail as it ends.
        if first_only && row.as_ref().readonly() {
            break;
        }
    }
    drop(rows);
    let last_id = connection.last_insert_rowid();
    let last_id = from_sql(&ctx, types::ValueRef::Integer(last_id), as_bigints || !values::is_safe(last_id))?;
    let columns = statement.column_names().map(String::from).collect();
    Ok(List((columns, found, connection.changes() as f64, last_id)))
}

struct Callback {
    context: NonNull<qjs::JSContext>,
    function: Persistent<Function<'static>>,
    as_bigints: bool,
}

// SAFETY: rusqlite demands it, and the guest has one thread.
unsafe impl Send for Callback {}

impl Callback {
    fn call(&self, call: &Context<'_>) -> Result<types::Value> {
        // SAFETY: SQLite calls this from inside a native, so the context is alive and locked.
        let ctx = unsafe { Ctx::from_raw(self.context) };
        let arguments = (0..call.len()).map(|index| from_sql(&ctx, call.get_raw(index), self.as_bigints));
        let arguments = Rest(arguments.collect::<Result<Vec<_>>>()?);
        to_sql(&self.function.clone().restore(&ctx)?.call((arguments,))?)
    }
}

fn define_function<'js>(
    ctx: Ctx<'js>,
    handle: usize,
    name: String,
    how: Object<'js>,
    function: Function<'js>,
) -> Result<()> {
    let mut flags = FunctionFlags::SQLITE_UTF8;
    flags.set(FunctionFlags::SQLITE_DETERMINISTIC, how.get("deterministic")?);
    flags.set(FunctionFlags::SQLITE_DIRECTONLY, how.get("directOnly")?);
    let function = Persistent::save(&ctx, function);
    let callback = Callback { context: ctx.as_raw(), function, as_bigints: how.get("useBigIntArguments")? };
    let call = move |call: &mut Context<'_>| {
        callback.call(call).map_err(|error| rusqlite::Error::UserFunctionError(error.to_string().into()))
    };
    let defined = connection(&ctx, handle)?.create_scalar_function(&*name, how.get("arity")?, flags, call);
    defined.map_err(|error| throw(&ctx, error))
}

/// What a script's own function threw goes on as it is.
fn throw(ctx: &Ctx<'_>, error: rusqlite::Error) -> Error {
    if ctx.has_exception() {
        return Error::Exception;
    }
    let (code, message) = match error {
        rusqlite::Error::SqliteFailure(error, Some(message))
        | rusqlite::Error::SqlInputError { error, msg: message, .. } => {
            (i32::from(error.extended_code), message)
        }
        other => (other.sqlite_error().map_or(1, |error| error.extended_code.into()), other.to_string()),
    };
    let make = || {
        let exception = Exception::from_message(ctx.clone(), &message)?;
        exception.set("code", "ERR_SQLITE_ERROR")?;
        exception.set("errcode", code)?;
        Ok(exception)
    };
    make().map_or_else(|error: Error| error, Exception::throw)
}
