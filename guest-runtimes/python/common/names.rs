//! The strings by which the prelude spells the enums of `wit/sandbox.wit`.

use crate::bindings::ErrorKind;
use crate::bindings::wasm_exec::sandbox::mcp::{Form, Question};
use crate::bindings::wasm_exec::sandbox::system::FileError;

pub fn form(name: &str) -> Result<Form, String> {
    Ok(match name {
        "value" => Form::Value,
        "raw" => Form::Raw,
        "first-text" => Form::FirstText,
        other => return Err(format!("no form is called `{other}`")),
    })
}

pub fn question(name: &str) -> Result<Question, String> {
    Ok(match name {
        "search" => Question::Search,
        "describe" => Question::Describe,
        "list-servers" => Question::ListServers,
        "list-tools" => Question::ListTools,
        "output" => Question::Output,
        "load-skill" => Question::LoadSkill,
        "save-skill" => Question::SaveSkill,
        other => return Err(format!("no question is called `{other}`")),
    })
}

pub fn error_kind(name: &str) -> ErrorKind {
    match name {
        "syntax" => ErrorKind::Syntax,
        "tool" => ErrorKind::Tool,
        "stack" => ErrorKind::Stack,
        "memory" => ErrorKind::Memory,
        _ => ErrorKind::Exception,
    }
}

pub fn errno(error: FileError) -> &'static str {
    match error {
        FileError::NotFound => "ENOENT",
        FileError::NotDir => "ENOTDIR",
        FileError::Denied => "EACCES",
        FileError::ReadOnly => "EROFS",
        FileError::Invalid => "EINVAL",
        FileError::Io => "EIO",
    }
}
