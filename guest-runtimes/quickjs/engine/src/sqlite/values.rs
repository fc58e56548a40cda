//! Values as they cross between SQLite and JavaScript, by the rules of `node:sqlite`.

use rquickjs::{BigInt, Ctx, Exception, IntoJs, Result, Value};
use rusqlite::types::{self, ValueRef};

use crate::convert::{Bytes, Text, View};

pub(super) fn is_safe(integer: i64) -> bool {
    integer.unsigned_abs() < 1 << 53
}

pub(super) fn from_sql<'js>(ctx: &Ctx<'js>, value: ValueRef<'_>, as_bigints: bool) -> Result<Value<'js>> {
    match value {
        ValueRef::Null => Ok(Value::new_null(ctx.clone())),
        ValueRef::Integer(integer) if as_bigints => BigInt::from_i64(ctx.clone(), integer)?.into_js(ctx),
        ValueRef::Integer(integer) if is_safe(integer) => integer.into_js(ctx),
        ValueRef::Integer(integer) => {
            let message = format!("Value is too large to be represented as a JavaScript number: {integer}");
            Err(Exception::throw_range(ctx, &message))
        }
        ValueRef::Real(real) => real.into_js(ctx),
        ValueRef::Text(bytes) => (*String::from_utf8_lossy(bytes)).into_js(ctx),
        ValueRef::Blob(bytes) => Bytes(bytes.to_vec()).into_js(ctx),
    }
}

/// The prelude has refused what SQLite cannot hold.
pub(super) fn to_sql(value: &Value<'_>) -> Result<types::Value> {
    Ok(if let Some(number) = value.as_number() {
        types::Value::Real(number)
    } else if let Some(integer) = value.as_big_int() {
        types::Value::Integer(integer.clone().to_i64()?)
    } else if value.is_string() {
        types::Value::Text(value.get::<Text>()?.to_string())
    } else if value.is_object() {
        types::Value::Blob(value.get::<View>()?.as_bytes().to_vec())
    } else {
        types::Value::Null
    })
}
