//! The files that runs left behind, as MCP resources.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use wasm_exec::{Executor, Report};

use crate::util::sync::lock;

const MAX_LISTED: usize = 256;

/// The latest files, each with the client whose run wrote it.
#[derive(Default)]
pub(super) struct Resources(Mutex<VecDeque<(Arc<str>, Value)>>);

impl Resources {
    pub fn add(&self, client: &Arc<str>, report: &Report) {
        let mut listed = lock(&self.0);
        for file in report.files.iter().take(MAX_LISTED) {
            let resource = json!({"uri": report.file_uri(file), "name": file.name, "size": file.size, "mimeType": mime_type(&file.name)});
            listed.push_front((client.clone(), resource));
        }
        listed.truncate(MAX_LISTED);
    }

    /// Newest first.
    pub fn list(&self, client: &str) -> Vec<Value> {
        lock(&self.0)
            .iter()
            .filter(|(owner, _)| **owner == *client)
            .map(|(_, resource)| resource.clone())
            .collect()
    }
}

/// One item of `contents`.
pub(super) async fn read(executor: &Executor, uri: &str) -> std::io::Result<Option<Value>> {
    let (run, name) =
        uri.strip_prefix("wasm-exec://runs/").and_then(|rest| rest.split_once("/files/")).unwrap_or_default();
    let name = percent_decode_str(name).decode_utf8_lossy();
    Ok(executor.read_file(run, &name).await?.map(|data| match str::from_utf8(&data) {
        Ok(text) => json!({"uri": uri, "mimeType": mime_type(&name), "text": text}),
        Err(_) => json!({"uri": uri, "mimeType": mime_type(&name), "blob": BASE64_STANDARD.encode(&data)}),
    }))
}

fn mime_type(name: &str) -> &'static str {
    mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream")
}
