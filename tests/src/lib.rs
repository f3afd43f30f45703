//! What the tests share: an HTTP client, child processes, and ways to wait without sleeping blind.

#![allow(
    clippy::missing_panics_doc,
    clippy::missing_errors_doc,
    clippy::must_use_candidate
)]

pub mod http;
pub mod logs;
pub mod pki;
pub mod process;
pub mod servers;
pub mod service;
pub mod switch;
pub mod wait;
