//! Every integration test, in one binary so that it is linked once.

mod cases;
mod config;
mod discovery;
mod eval;
mod support;
