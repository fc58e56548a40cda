//! The signals that ask us to stop.

use std::process::ExitCode;

#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

/// Listens from the moment it is called, and resolves to the conventional exit code.
#[cfg(unix)]
pub(crate) fn interrupted() -> impl Future<Output = ExitCode> + Send {
    any_of([SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])
}

/// The same for a server, to which a hangup means something else.
#[cfg(all(unix, feature = "http"))]
pub(crate) fn asked_to_stop() -> impl Future<Output = ExitCode> + Send {
    any_of([SignalKind::interrupt(), SignalKind::terminate()])
}

#[cfg(all(windows, feature = "http"))]
pub(crate) use self::interrupted as asked_to_stop;

#[cfg(all(unix, feature = "http"))]
pub(crate) fn hangups() -> impl futures::Stream {
    let mut listener = signal(SignalKind::hangup()).ok();
    futures::stream::poll_fn(move |context| {
        listener.as_mut().map_or(None.into(), |listener| listener.poll_recv(context))
    })
}

#[cfg(all(windows, feature = "http"))]
pub(crate) fn hangups() -> impl futures::Stream {
    futures::stream::empty::<()>()
}

#[cfg(unix)]
fn any_of<const N: usize>(kinds: [SignalKind; N]) -> impl Future<Output = ExitCode> + Send {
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
