//! Every integration test, in one binary so that it is linked once.

mod cases;
mod client_conformance;
mod config;
mod discovery;
mod eval;
mod real_servers;
mod support;
mod upstreams;
