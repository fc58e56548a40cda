//! `wasm-exec sdk`: the child process of an SDK.

use std::process::ExitCode;

use super::signals;

pub(crate) async fn main() -> anyhow::Result<ExitCode> {
    let stop = async {
        tokio::select! {
            _ = signals::interrupted() => {}
            () = orphaned() => {}
        }
    };
    crate::sdk::serve(stop).await?;
    Ok(ExitCode::SUCCESS)
}

/// The input outlives the application if that has forked.
#[cfg(unix)]
async fn orphaned() {
    let parent = std::os::unix::process::parent_id();
    while std::os::unix::process::parent_id() == parent {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}

#[cfg(not(unix))]
async fn orphaned() {
    std::future::pending().await
}
