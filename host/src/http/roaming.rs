//! MCP sessions that any replica can serve, for clients up to 2025-11-25.
//!
//! The session's id holds all that is known of the client. A question goes out on the stream of the
//! request that needs it. Its answer, or a cancellation, may land anywhere, and comes back by mail.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wasm_exec::Mail;

use super::Problem;
use crate::mcp::{Elicitation, RoamingClient, unguessable};
use crate::util::text::clip;

const PREFIX: &str = "roaming.";
/// Most requests are over by then, and never ask the store whether they were cancelled.
const FIRST_CANCEL_CHECK: Duration = Duration::from_millis(500);

/// For the `params` of `initialize`.
pub(super) fn new_session(params: &Value) -> Option<HeaderValue> {
    let modes = params["capabilities"].get("elicitation");
    let has = |mode: &str| modes.is_some_and(|modes| modes.get(mode).is_some());
    let (takes_forms, name) = (
        has("form") || modes.is_some() && !has("url"),
        params["clientInfo"]["name"].as_str().unwrap_or_default(),
    );
    format!(
        "{PREFIX}{}.{}{}.{}",
        unguessable(),
        u8::from(takes_forms),
        u8::from(has("url")),
        hex::encode(&*clip(name, 100))
    )
    .try_into()
    .ok()
}

/// With where its questions arrive.
pub(super) fn client_of(session: &str) -> Option<(RoamingClient, mpsc::Receiver<Elicitation>)> {
    let [id, modes, name] = session.strip_prefix(PREFIX)?.split('.').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (questions, asked) = mpsc::channel(1);
    let name = String::from_utf8(hex::decode(name).ok()?).ok()?;
    Some((
        RoamingClient {
            id: id.into(),
            name,
            takes_forms: modes.starts_with('1'),
            takes_urls: modes.ends_with('1'),
            questions,
        },
        asked,
    ))
}

/// Takes an answer or a cancellation to the replica that waits for it. `None` for any other message.
pub(super) async fn pass_on(
    client: &RoamingClient,
    mail: &Mail,
    body: &[u8],
) -> Result<Option<Response>, Problem> {
    let message: Value = serde_json::from_slice(body).unwrap_or_default();
    let (address, letter) = match message["method"].as_str() {
        Some("notifications/cancelled") => {
            (format!("cancel {} {}", client.id, message["params"]["requestId"]), Vec::new())
        }
        None if message.get("id").is_some() => {
            (format!("answer {} {}", client.id, message["id"]), message["result"].to_string().into())
        }
        _ => return Ok(None),
    };
    mail.post(&address, letter).await?;
    Ok(Some(StatusCode::ACCEPTED.into_response()))
}

/// `hung_up` also fires when the request has been answered.
pub(super) fn watch_for_cancellation(
    client: &RoamingClient,
    mail: &Mail,
    request: &Value,
    hung_up: CancellationToken,
) {
    let (address, mail) = (format!("cancel {} {request}", client.id), mail.clone());
    tokio::spawn(hung_up.clone().run_until_cancelled_owned(async move {
        tokio::time::sleep(FIRST_CANCEL_CHECK).await;
        mail.receive(&address).await;
        hung_up.cancel();
    }));
}

/// An event stream of a request's questions and of its own response, with which it ends.
pub(super) fn with_questions(
    responding: impl Future<Output = Response> + Send + 'static,
    mut asked: mpsc::Receiver<Elicitation>,
    session: &str,
    mail: Mail,
) -> Response {
    let session = session.to_owned();
    let ask = move |Elicitation { params, mut answer }| {
        let (id, mail) = (json!(unguessable()), mail.clone());
        let address = format!("answer {session} {id}");
        tokio::spawn(async move {
            let result = tokio::select! {
                letter = mail.receive(&address) => serde_json::from_slice::<Value>(&letter).ok().filter(Value::is_object),
                () = answer.closed() => None,
            };
            result.map(|result| answer.send(result));
        });
        Some(event(
            json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params})
                .to_string()
                .as_bytes(),
        ))
    };
    let own = stream::once(responding).then(async |response| {
        if super::mcp::is_stream(&response) {
            return response.into_body().into_data_stream().map(Result::ok).boxed();
        }
        stream::iter([axum::body::to_bytes(response.into_body(), usize::MAX)
            .await
            .ok()
            .map(|json| event(&json))])
        .boxed()
    });
    let events = stream::select(
        own.flatten().chain(stream::iter([None])),
        stream::poll_fn(move |context| asked.poll_recv(context)).map(ask),
    );
    let events = events
        .take_while(|event| std::future::ready(event.is_some()))
        .map(|event| Ok::<_, std::io::Error>(event.unwrap_or_default()));
    ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(events)).into_response()
}

fn event(json: &[u8]) -> Bytes {
    [b"data: ", json, b"\n\n"].concat().into()
}
