//! The WIT imports. Instants are milliseconds here, as they are everywhere in JavaScript.

use rquickjs::{Ctx, Object, Result};

use crate::convert::{Text, lend, unknown};
use crate::json;
use crate::wasm_exec::sandbox::mcp::{self, Failure, Form, Payload, Question, Request};
use crate::wasm_exec::sandbox::output::{self, Channel};

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "callTool" => call_tool,
        "listResources" => list_resources,
        "readResource" => read_resource,
        "wait" => wait,
        "cancel" => |id: u32| mcp::cancel(id),
        "ask" => ask,
        "now" => || mcp::now() as f64 / 1e6,
        "write" => write,
        "emit" => emit,
    });
    Ok(())
}

fn instant(milliseconds: f64) -> u64 {
    (milliseconds * 1e6).ceil() as u64
}

fn call_tool(server: Text<'_>, tool: Text<'_>, arguments: Text<'_>, form: String) -> u32 {
    mcp::start(&Request::CallTool(mcp::ToolCall {
        server: server.to_string(),
        tool: tool.to_string(),
        arguments: arguments.to_string(),
        form: match form.as_str() {
            "raw" => Form::Raw,
            "first-text" => Form::FirstText,
            _ => Form::Value,
        },
    }))
}

fn list_resources(server: Text<'_>) -> u32 {
    mcp::start(&Request::ListResources(server.to_string()))
}

fn read_resource(server: Text<'_>, uri: Text<'_>) -> u32 {
    let (server, uri) = (server.to_string(), uri.to_string());
    mcp::start(&Request::ReadResource(mcp::ResourceRead { server, uri }))
}

fn wait(ctx: Ctx<'_>, deadline_ms: Option<f64>) -> Result<Option<Object<'_>>> {
    let Some(completion) = mcp::wait(deadline_ms.map(instant)) else {
        return Ok(None);
    };
    let answer = answer(&ctx, completion.outcome)?;
    answer.set("id", completion.id)?;
    Ok(Some(answer))
}

fn ask<'js>(ctx: Ctx<'js>, question: String, arguments: Text<'js>) -> Result<Object<'js>> {
    let question = match question.as_str() {
        "search" => Question::Search,
        "describe" => Question::Describe,
        "list-servers" => Question::ListServers,
        "list-tools" => Question::ListTools,
        "output" => Question::Output,
        "load-skill" => Question::LoadSkill,
        "save-skill" => Question::SaveSkill,
        other => return unknown(&ctx, "question", other),
    };
    answer(&ctx, mcp::ask(question, &arguments.to_str()))
}

fn answer<'js>(ctx: &Ctx<'js>, outcome: std::result::Result<Payload, Failure>) -> Result<Object<'js>> {
    let answer = Object::new(ctx.clone())?;
    match outcome {
        Ok(Payload::Text(text)) => answer.set("value", text)?,
        Ok(Payload::Json(text)) => match json::parse(ctx, text.as_bytes(), true) {
            Some(value) => answer.set("value", value)?,
            None => answer.set("unparsed", text)?,
        },
        Err(failure) => {
            let fields = Object::new(ctx.clone())?;
            fields.set("kind", failure.kind)?;
            fields.set("server", failure.server)?;
            fields.set("tool", failure.tool)?;
            fields.set("message", failure.message)?;
            answer.set("failure", fields)?;
        }
    }
    Ok(answer)
}

fn write(descriptor: u32, text: Text<'_>) {
    let channel = if descriptor == 2 { Channel::Stderr } else { Channel::Stdout };
    output::write(channel, &text.to_str());
}

fn emit(block: Text<'_>) -> Option<String> {
    output::emit(&block.to_str()).err()
}
