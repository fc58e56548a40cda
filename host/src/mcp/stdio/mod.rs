//! MCP on standard input and output.
//!
//! Invariant: no input ends the connection except its end. A line that cannot be used gets an error.

mod lines;
mod message;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;

pub(crate) use self::lines::{Line, Lines};
use super::arrival::Arrivals;
use super::{Handler, Server};
use crate::util::sync::lock;

/// Replies waiting for a client that is slow to read. Past this, we stop reading its requests.
const OUTPUT_BACKLOG: usize = 64;

/// Calls that wait for a turn. Each holds its script, and will hold its reply.
const MAX_QUEUED: usize = 1024;
/// Just short of the five seconds after which rmcp drops the requests that outlive the input.
const LINGER: Duration = Duration::from_millis(4500);

pub(crate) type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Serves until the input ends, and for up to five seconds more if requests are under way.
pub(crate) async fn serve(server: &Arc<Server>, toolbox: wasm_exec::Toolbox) -> anyhow::Result<()> {
    let limits = server.executor.limits();
    let (input, output) = standard_streams();
    let (outbox, queued) = mpsc::channel(OUTPUT_BACKLOG);
    let writer: JoinHandle<io::Result<()>> = tokio::spawn(write_all(queued, output));
    let transport = Stdio {
        lines: Lines::new(input, limits.max_message_bytes.max(limits.max_script_bytes.saturating_mul(2))),
        outbox,
        refusal: None,
        has_asked: false,
        arrivals: Arrivals::default(),
        calls: Arc::new(Semaphore::new(server.executor.limit_settings().max_runs() + MAX_QUEUED)),
        server: server.clone(),
    };
    match Handler::for_only_client(server.clone(), toolbox).serve(transport).await {
        Ok(running) => drop(running.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::TransportError { .. }) => {}
        Err(error) => return Err(error.into()),
    }
    match writer.await? {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        Err(_) => Ok(()),
        Ok(()) if server.closing.is_cancelled() => Ok(()),
        Ok(()) => {
            let delivered = lock(&server.answered_late).take().unwrap_or_default();
            for run in delivered {
                server.executor.mark_told(&run).await;
            }
            Ok(())
        }
    }
}

/// Driven by the reactor where that is possible, which saves two thread switches a message.
pub(crate) fn standard_streams() -> (Input, Output) {
    #[cfg(unix)]
    if let Some(streams) = socket_streams() {
        return streams;
    }
    let (input, output) = rmcp::transport::io::stdio_pipes();
    (Box::new(input), Box::new(output))
}

/// Node gives its children socket pairs, not pipes.
#[cfg(unix)]
fn socket_streams() -> Option<(Input, Output)> {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::net::UnixStream;

    let socket = |fd: BorrowedFd| {
        let socket = UnixStream::from(fd.try_clone_to_owned().ok()?);
        socket.local_addr().is_ok().then_some(socket)
    };
    let register = |socket: UnixStream| {
        socket.set_nonblocking(true).ok()?;
        tokio::net::UnixStream::from_std(socket).ok()
    };
    let (input, output) = (socket(io::stdin().as_fd())?, socket(io::stdout().as_fd())?);
    Some((Box::new(register(input)?), Box::new(register(output)?)))
}

/// One task writes, so that a send which is cancelled cannot leave half a line.
pub(crate) async fn write_all(mut queued: mpsc::Receiver<Vec<u8>>, mut output: Output) -> io::Result<()> {
    while let Some(line) = queued.recv().await {
        output.write_all(&line).await?;
        output.flush().await?;
    }
    Ok(())
}

struct Stdio {
    lines: Lines<Input>,
    outbox: mpsc::Sender<Vec<u8>>,
    /// An error that has yet to be queued. It is kept here because `receive` may be cancelled.
    refusal: Option<Vec<u8>>,
    /// Whether we have sent a request. rmcp hangs up on a response that comes before the handshake.
    has_asked: bool,
    arrivals: Arrivals,
    /// One for each request that may be under way.
    calls: Arc<Semaphore>,
    server: Arc<Server>,
}

impl Stdio {
    /// The client may have gone, so the runs that go on too long are left for the next process to report.
    fn close_soon(&self) {
        let server = self.server.clone();
        server.executor.expect_lost_replies();
        lock(&server.answered_late).get_or_insert_default();
        tokio::spawn(async move {
            tokio::time::sleep(LINGER).await;
            server.close().await;
        });
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        let outbox = self.outbox.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            outbox.send(line).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let place = self.outbox.reserve().await.ok()?;
            if let Some(refusal) = self.refusal.take() {
                place.send(refusal);
            } else {
                drop(place);
            }
            let Some(line) = self.server.closing.run_until_cancelled(self.lines.next()).await? else {
                self.close_soon();
                return None;
            };
            match message::parse(line, &mut self.arrivals) {
                Ok(Some(JsonRpcMessage::Request(mut request))) => {
                    match self.calls.clone().try_acquire_owned() {
                        Ok(place) => {
                            request.request.extensions_mut().insert(Arc::new(place));
                            return Some(JsonRpcMessage::Request(request));
                        }
                        Err(_) => {
                            self.refusal = Some(format!("{}\n", message::too_many(request.id)).into_bytes())
                        }
                    }
                }
                Ok(Some(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))) if !self.has_asked => {}
                Ok(Some(message)) => return Some(message),
                Ok(None) => {}
                Err(refusal) => self.refusal = Some(format!("{refusal}\n").into_bytes()),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
