//! Health checks, probes, metrics and a shutdown that drops no request, for axum services.

mod health;

pub use health::{Outcome, Status};
