//! The user's config: the upstream servers they already have, and our settings beside them.

mod server;

pub(crate) use server::{Launch, OAuthClient, Remote, RemoteProtocol, ServerConfig, Transport};
