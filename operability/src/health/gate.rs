//! What `requires` reads on each request.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Shared by the checks made from one function and the routes that require it.
#[derive(Debug, Default)]
pub(crate) struct Gate {
    failing: AtomicUsize,
    retry_after: AtomicU64,
    required: AtomicBool,
}

impl Gate {
    /// While a check is failing, the seconds until it is worth asking again.
    pub(crate) fn closed_for(&self) -> Option<u64> {
        (self.failing.load(Relaxed) > 0).then(|| self.retry_after.load(Relaxed))
    }

    /// Notes that a route depends on it.
    pub(crate) fn require(&self) {
        self.required.store(true, Relaxed);
    }

    pub(super) fn is_required(&self) -> bool {
        self.required.load(Relaxed)
    }

    pub(super) fn set_retry_after(&self, seconds: u64) {
        self.retry_after.store(seconds, Relaxed);
    }

    pub(super) fn shift(&self, was_failing: bool, is_failing: bool) {
        match (was_failing, is_failing) {
            (false, true) => drop(self.failing.fetch_add(1, Relaxed)),
            (true, false) => drop(self.failing.fetch_sub(1, Relaxed)),
            _ => {}
        }
    }
}
