//! What fails what.

use std::time::Duration;

use super::Status;
use crate::watchdog::patience::LagCounts;

/// The question that a check answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Would only a restart mend this process?
    Liveness,
    /// Does this process want traffic now?
    Lifecycle,
    /// Is something running low?
    Pressure,
    /// Does another system answer?
    Dependency,
}

/// What a failing dependency does to this instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnFailure {
    /// The dependency is optional: `/-/status` warns, and no route is closed.
    Warn,
    /// The default: `/-/status` fails, and the instance stays ready.
    Fail,
    /// The instance also turns unready.
    ///
    /// An outage hits every instance at once, so this empties the load balancer and stalls
    /// rollouts until it is over. Prefer [`requires`](crate::Operability::requires), unless every
    /// request needs the dependency.
    Unready,
}

/// Every rule that depends on a check's kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Policy {
    pub(crate) fails_live: bool,
    pub(crate) fails_ready: bool,
    /// Whether responses tell keep-alive clients to reconnect while it fails. They do if the fault
    /// is this instance's own. A dependency is down for the other instances too, so its clients
    /// would pay for a new connection with each request, and find nothing better.
    pub(crate) moves_clients: bool,
    /// The worst status that its entries show.
    pub(crate) worst: Status,
    /// The worst status that it can reach during a drain, which a restart would only cut short.
    pub(crate) worst_in_drain: Status,
    /// The status that its first result is compared with, so that even a first failure needs
    /// `fail_after` runs. With `None` the first result stands at once.
    pub(crate) presumed: Option<Status>,
    /// How much of the runtime's lag counts against its timeout.
    pub(crate) lag: LagCounts,
}

impl Policy {
    pub(crate) fn of(kind: Kind, on_failure: Option<OnFailure>) -> Self {
        use Kind::{Dependency, Lifecycle, Liveness, Pressure};
        use LagCounts::{Barely, OneTenth};
        use OnFailure::Unready;
        use Status::{Fail, Pass, Warn};

        #[rustfmt::skip]
        let (fails_live, fails_ready, moves_clients, worst, worst_in_drain, presumed, lag) = match (kind, on_failure) {
            (Liveness, _)                                       => (true,  true,  true,  Fail, Warn, Some(Pass), Barely),
            (Lifecycle, _)                                      => (false, true,  true,  Fail, Fail, None,       OneTenth),
            (Dependency, Some(Unready))                         => (false, true,  false, Fail, Fail, None,       OneTenth),
            (Dependency, None | Some(OnFailure::Fail))          => (false, false, false, Fail, Fail, None,       OneTenth),
            (Pressure, _) | (Dependency, Some(OnFailure::Warn)) => (false, false, false, Warn, Fail, None,       OneTenth),
        };
        Self {
            fails_live,
            fails_ready,
            moves_clients,
            worst,
            worst_in_drain,
            presumed,
            lag,
        }
    }

    /// The status before the first result. A liveness check has none, and is left out.
    pub(crate) fn pending(self) -> Option<Status> {
        match (self.fails_live, self.fails_ready) {
            (true, _) => None,
            (false, true) => Some(Status::Fail),
            (false, false) => Some(Status::Warn),
        }
    }

    /// Whether `view` lists a check with this policy and status.
    pub(crate) fn listed(self, view: View, status: Status) -> bool {
        match view {
            View::Live => self.fails_live,
            View::Ready => self.fails_ready && (!self.fails_live || status == Status::Fail),
            View::Status => true,
        }
    }

    /// What a failure does, in a few words.
    pub(crate) fn effect(self) -> &'static str {
        match (self.fails_live, self.fails_ready, self.worst) {
            (true, ..) => "fails live and ready",
            (false, true, _) => "fails ready",
            (false, false, Status::Fail) => "fails status only",
            (false, false, _) => "warns only",
        }
    }
}

/// One of the three lists of checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    Live,
    Ready,
    Status,
}

impl View {
    pub(crate) const ALL: [Self; 3] = [Self::Live, Self::Ready, Self::Status];
}

impl Kind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Liveness => "liveness",
            Self::Lifecycle => "lifecycle",
            Self::Pressure => "pressure",
            Self::Dependency => "dependency",
        }
    }

    pub(crate) fn is_process_local(self) -> bool {
        matches!(self, Self::Liveness | Self::Lifecycle)
    }

    pub(crate) fn default_interval(self) -> Duration {
        Duration::from_secs(if self.is_process_local() { 1 } else { 5 })
    }

    pub(crate) fn default_fail_after(self) -> u32 {
        match self {
            Self::Liveness | Self::Dependency => 3,
            Self::Lifecycle | Self::Pressure => 1,
        }
    }
}
