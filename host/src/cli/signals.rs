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

#[cfg(windows)]
pub(crate) fn interrupted() -> impl Future<Output = ExitCode> + Send {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
    let listeners = (ctrl_c(), ctrl_break(), ctrl_close(), ctrl_shutdown());
    async {
        let (Ok(mut interrupt), Ok(mut quit), Ok(mut close), Ok(mut shutdown)) = listeners else {
            return std::future::pending().await;
        };
        ExitCode::from(tokio::select! {
            _ = interrupt.recv() => 130,
            _ = quit.recv() => 130,
            _ = close.recv() => 129,
            _ = shutdown.recv() => 143,
        })
    }
}
