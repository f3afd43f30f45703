//! Health checks, probes, metrics and a shutdown that drops no request, for axum services.

#![warn(missing_docs)]

pub mod bridge;
pub mod checks;
mod cli;
mod endpoints;
mod entry;
mod error;
mod health;
mod info;
mod instance;
mod lifecycle;
mod metrics;
mod server;
mod support;
pub mod testing;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use endpoints::{Guard, RequestMetrics, Requires};
pub use error::Error;
pub use health::{
    Check, CheckFn, IntoOutcomes, LocalCheckFn, OnFailure, Outcome, ProcessLocal, Status,
};
pub use instance::{Builder, Heartbeat, Hold, Operability};
pub use server::{IntoApp, Serve, Server, serve};

#[doc = include_str!("macro_docs/process_local.md")]
pub use operability_macros::ProcessLocal;
#[doc = include_str!("macro_docs/health_check.md")]
pub use operability_macros::health_check;
#[doc = include_str!("macro_docs/main.md")]
pub use operability_macros::main;
