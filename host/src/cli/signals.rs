//! The signals that ask us to stop.

use std::process::ExitCode;

/// Listens from the moment it is called, and resolves to the conventional exit code.
#[cfg(unix)]
pub(crate) fn interrupted() -> impl Future<Output = ExitCode> + Send {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let listeners = kinds.map(|kind| {
        let listener = signal(kind);
        Box::pin(async move {
            match listener {
                Ok(mut listener) => listener.recv().await,
                Err(_) => std::future::pending().await,
            };
            ExitCode::from(128 + kind.as_raw_value() as u8)
        })
    });
    async { futures::future::select_all(listeners).await.0 }
}

#[cfg(not(unix))]
pub(crate) async fn interrupted() -> ExitCode {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
    ExitCode::from(130)
}
