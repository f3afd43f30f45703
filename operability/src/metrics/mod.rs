//! What the instance measures. Nothing here knows of HTTP, or of checks.

pub(crate) mod requests;

use std::sync::Arc;

use requests::Requests;

pub(crate) struct Metrics {
    pub(crate) requests: Arc<Requests>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Self {
            requests: Arc::default(),
        }
    }
}
