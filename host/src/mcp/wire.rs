//! Our replies and questions as rmcp's types.

use rmcp::model::{CallToolResult, ContentBlock, ElicitRequest, InputRequest};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasm_exec::Reply;

pub(super) fn to_input_request(params: &Value) -> Option<InputRequest> {
    convert(params).map(|params| InputRequest::Elicitation(ElicitRequest::new(params)))
}

pub(super) fn to_result(reply: Reply, notes: Vec<String>) -> CallToolResult {
    let unreadable = || ContentBlock::text("[a block that is not valid MCP content was left out]");
    let blocks = reply.blocks.iter().map(|block| convert(block).unwrap_or_else(unreadable));
    let text = reply.text.into_iter().map(ContentBlock::text);
    let mut result = CallToolResult::success(text.chain(blocks).collect());
    result.is_error = Some(reply.is_error);
    // Some clients drop the text beside structured content, and the notes must be read.
    if notes.is_empty() {
        result.structured_content = reply.structured;
    }
    result.content.extend(notes.into_iter().map(ContentBlock::text));
    result
}

/// By way of text, because serde cannot take a very large number from a `Value` into a tagged enum.
pub(super) fn convert<T: DeserializeOwned>(value: &impl Serialize) -> Option<T> {
    serde_json::from_slice(&serde_json::to_vec(value).ok()?).ok()
}
