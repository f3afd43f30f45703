//! Lets the application read its own health.

use super::Operability;
use crate::health::Status;

impl Operability {
    /// Whether `/-/ready` passes now. It is `false` while the instance is starting, withdrawn or
    /// draining, and while a check fails readiness.
    ///
    /// A balancer stops sending requests to an unready instance, but nothing stops a queue consumer.
    /// It has to pause by itself:
    ///
    /// ```
    /// use operability::{Operability, Status};
    ///
    /// fn may_take_a_job(ops: &Operability) -> bool {
    ///     ops.is_ready() && ops.check_status("postgres:connectivity") != Some(Status::Fail)
    /// }
    /// ```
    #[must_use]
    pub fn is_ready(&self) -> bool {
        self.0.board.is_ready()
    }

    /// The status that `/-/status` shows for `key`, which is `component:measurement`. If several
    /// checks share the key, it is the worst of them. It never runs a check or waits for one.
    ///
    /// It is `None` if no check has that key, if the check is turned off or skipped, and for a
    /// liveness check that has no result yet.
    #[must_use]
    pub fn check_status(&self, key: &str) -> Option<Status> {
        self.0.board.status(key)
    }
}
