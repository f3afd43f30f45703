//! The checks that every instance has.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::Instance;
use crate::health::{About, Board, Kind, Outcome, Reporter};
use crate::lifecycle::watchdog::{self, Sample};
use crate::lifecycle::{Observer, Phase, Stage};
use crate::support::duration::spell;
use crate::support::events::stderr;
use crate::support::text::counted;

const HIGH_LAG: Duration = Duration::from_millis(500);
const LONG_POLL: Duration = Duration::from_secs(1);
const WEDGED: Duration = Duration::from_secs(2);

/// The readings are the worst of this many ticks, so they change about once a second.
const TICKS_A_READING: u8 = 4;

/// Keeps `lifecycle:phase` in step with the lifecycle, which logs its own changes.
pub(super) fn phase(board: &Arc<Board>) -> Observer {
    let reporter = board.add(About::built_in(Kind::Lifecycle, "lifecycle", "phase"));
    let board = board.clone();
    Box::new(move |phase, withdrawn| {
        let outcome = match (phase, withdrawn) {
            (Phase::Starting, _) => Outcome::fail("starting up"),
            (Phase::Serving, None) => Outcome::pass(),
            (Phase::Serving, Some(reason)) => Outcome::fail(format_args!("withdrawn: {reason}")),
            (Phase::Draining, _) => {
                board.start_draining();
                Outcome::fail("shutting down")
            }
        };
        reporter.set(vec![outcome.observed(phase.as_str(), "")]);
    })
}

/// Starts the watchdog, which feeds `event-loop:lag` and `event-loop:saturation`.
pub(super) fn event_loop(instance: &Instance) -> io::Result<()> {
    let add = |kind, measurement| {
        let reporter = instance
            .board
            .add(About::built_in(kind, "event-loop", measurement));
        reporter.set(vec![Outcome::pass()]);
        reporter
    };
    let (lag, saturation) = (
        add(Kind::Liveness, "lag"),
        add(Kind::Pressure, "saturation"),
    );
    let mut event_loop = EventLoop {
        lag,
        saturation,
        ticks: 0,
        worst_lag: Duration::ZERO,
        wedged: false,
    };
    let lifecycle = instance.lifecycle.clone();
    watchdog::start(instance.runtime.clone(), move |sample| {
        if lifecycle.has_reached(Stage::Drained) {
            return ControlFlow::Break(());
        }
        // Start-up may block for as long as it likes: the platform has a probe of its own for that.
        let stall_timeout = lifecycle
            .budget()
            .stall_timeout
            .filter(|_| lifecycle.has_reached(Stage::Serving));
        event_loop.observe(sample, stall_timeout);
        ControlFlow::Continue(())
    })
}

struct EventLoop {
    lag: Reporter,
    saturation: Reporter,
    ticks: u8,
    worst_lag: Duration,
    wedged: bool,
}

impl EventLoop {
    fn observe(&mut self, sample: Sample, stall_timeout: Option<Duration>) {
        self.announce_wedge(sample);
        self.worst_lag = self.worst_lag.max(sample.lag);
        self.ticks += 1;
        if self.ticks < TICKS_A_READING {
            return;
        }
        self.ticks = 0;
        let lag = std::mem::take(&mut self.worst_lag);
        let milliseconds = u64::try_from(lag.as_millis()).unwrap_or(u64::MAX);
        let stuck = || {
            format!(
                "a worker thread has been stuck in one poll for {}",
                spell(sample.longest_stuck)
            )
        };

        // A false restart is worse than a late one, so lag alone never fails liveness.
        let stalled = stall_timeout.is_some_and(|limit| sample.longest_stuck >= limit);
        let liveness = if stalled {
            Outcome::fail(stuck())
        } else {
            Outcome::pass()
        };
        self.lag
            .publish(vec![liveness.observed(milliseconds, "ms")]);

        self.saturation
            .publish(vec![if sample.longest_stuck >= LONG_POLL {
                Outcome::warn(format_args!(
                    "{}; look for a blocking call, or overload",
                    stuck()
                ))
            } else if lag >= HIGH_LAG {
                Outcome::warn(format_args!("a new task waited {milliseconds}ms to run"))
            } else {
                Outcome::pass()
            }]);
    }

    /// Straight to stderr: a log pipeline may need the very runtime that is stuck.
    fn announce_wedge(&mut self, sample: Sample) {
        let wedged = sample.all_stuck >= WEDGED;
        match (std::mem::replace(&mut self.wedged, wedged), wedged) {
            (false, true) => stderr(format_args!(
                "the runtime is stuck: every worker ({}) has been blocked for {}, so requests and probes go unanswered",
                counted(sample.workers, "thread"),
                spell(sample.all_stuck),
            )),
            (true, false) => stderr("the runtime is moving again"),
            _ => {}
        }
    }
}
