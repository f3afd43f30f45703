//! Turns on `grpc.health.v1`.

use std::panic::Location;

use super::Operability;

impl Operability {
    /// Also answers `Check` and `Watch` of `grpc.health.v1.Health`, on the port that serves
    /// traffic. It needs the `grpc` feature, which alone changes nothing.
    ///
    /// | service name | `SERVING` while this is 200 |
    /// |---|---|
    /// | empty, or `readiness` | `/-/ready` |
    /// | `liveness` | `/-/live` |
    ///
    /// Any other name is unknown. A `Watch` gets each change, and ends on
    /// [`closing`](Self::closing). Both show the status only, so a [`guard`](Self::guard) doesn't
    /// apply. Call this before [`router`](Self::router), or start-up fails.
    #[track_caller]
    pub fn enable_grpc_health(&self) {
        self.0.endpoints.enable_grpc(self.0.lifecycle.clone());
        self.0
            .note_enabled("enable_grpc_health", Location::caller());
    }
}
