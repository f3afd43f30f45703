//! The `operability` command, which verifies a service's manifests, drills its restarts and
//! compares its instances.
//!
//! The command is the product. This library lets the project's own tests call the same code, and
//! is not a stable API.

#![doc(hidden)]
#![allow(clippy::missing_errors_doc, clippy::must_use_candidate)]

mod command;
#[cfg(unix)]
pub mod drill;
mod error;
mod status;
mod trust;
pub mod verify;

pub use command::main;
pub use error::Error;
