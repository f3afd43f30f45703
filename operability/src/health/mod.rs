//! Checks and their results. Nothing here knows of HTTP.

mod outcome;

pub use outcome::{Outcome, Status};
