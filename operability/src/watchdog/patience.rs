//! A time limit that allows for a lagging runtime or a frozen process.
//!
//! Work in a lagging runtime pays the lag again at every `await`, so it can take many times as
//! long and still be healthy. The limit is therefore measured in short steps. A step that ends late
//! has waited for one turn, as the work does, and shows how long that takes.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout};

const SHORTEST_STEP: Duration = Duration::from_millis(1);
const LONGEST_STEP: Duration = Duration::from_millis(250);

/// A step that ends this late was spent in a runtime that lags. It is above any timer's coarseness.
const LAG: Duration = Duration::from_millis(25);

/// A freeze is one very late step, so what one step can cost has a cap.
const LONGEST_TURN: Duration = Duration::from_secs(10);

/// Work that is given longer has more `await`s.
const TURNS_A_SECOND: u64 = 100;

/// How much of the time in a lagging runtime is counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LagCounts {
    /// For a limit that restarts the process: none, for at least 300 turns or at most 5 minutes.
    /// After that, all of it.
    Barely,
    /// The same with a third of the allowance, for a limit that follows one which has run out.
    Sooner,
    OneTenth,
}

/// How much of a limit has been used. It is given the time, and does no waiting.
#[derive(Debug)]
pub(crate) struct Patience {
    limit: Duration,
    counts: LagCounts,
    counted: Duration,
    /// What is left of the allowance, which ends with either.
    spare_turns: u64,
    spare_time: Duration,
    lagging: bool,
    elapsed: Duration,
    worst_lag: Duration,
}

impl Patience {
    pub(crate) fn new(limit: Duration, counts: LagCounts) -> Self {
        let turns = limit.as_secs().max(3).saturating_mul(TURNS_A_SECOND);
        let (spare_turns, seconds) = match counts {
            LagCounts::Barely => (turns, 300),
            LagCounts::Sooner => (turns / 3, 100),
            LagCounts::OneTenth => (0, 0),
        };
        Self {
            limit,
            counts,
            counted: Duration::ZERO,
            spare_turns,
            spare_time: Duration::from_secs(seconds),
            lagging: false,
            elapsed: Duration::ZERO,
            worst_lag: Duration::ZERO,
        }
    }

    fn longest_step(&self) -> Duration {
        (self.limit / 10).clamp(SHORTEST_STEP, LONGEST_STEP)
    }

    /// How long to wait next.
    pub(crate) fn step(&self) -> Duration {
        match self.limit.saturating_sub(self.counted) {
            // Only a short step shows the whole of the lag.
            _ if self.lagging => SHORTEST_STEP,
            left if left.is_zero() => self.longest_step(),
            left => self.longest_step().min(left),
        }
    }

    pub(crate) fn count(&mut self, step: Duration, took: Duration) {
        let lag = took.saturating_sub(step);
        self.lagging = lag >= LAG;
        self.elapsed += took;
        self.worst_lag = self.worst_lag.max(lag);
        let turn = lag.min(LONGEST_TURN);
        self.counted += if !self.lagging {
            step
        } else if self.counts == LagCounts::OneTenth {
            took.min(self.longest_step()) / 10
        } else if self.spare_turns > 0 && !self.spare_time.is_zero() {
            self.spare_turns -= 1;
            self.spare_time = self.spare_time.saturating_sub(turn);
            step
        } else {
            step + turn
        };
    }

    /// The time that counts against the limit.
    pub(crate) fn counted(&self) -> Duration {
        self.counted
    }

    /// The time with no allowance, but for the one step that may have been a freeze.
    pub(crate) fn plain(&self) -> Duration {
        self.elapsed.saturating_sub(self.worst_lag)
    }
}

/// Like `tokio::time::timeout`, but patient with lag.
pub(crate) async fn within<F: Future>(
    limit: Duration,
    counts: LagCounts,
    future: F,
) -> Option<F::Output> {
    within_or_late(limit, counts, future, || {}).await
}

/// The same. It calls `late` when the limit has passed, and only the lag keeps the wait going.
pub(crate) async fn within_or_late<F: Future>(
    limit: Duration,
    counts: LagCounts,
    future: F,
    late: impl FnOnce(),
) -> Option<F::Output> {
    let (mut future, mut late) = (pin!(future), Some(late));
    let mut patience = Patience::new(limit, counts);
    while patience.counted() < limit {
        if let Some(late) = late.take_if(|_| patience.lagging && patience.plain() >= limit) {
            late();
        }
        let (step, started) = (patience.step(), Instant::now());
        if let Ok(output) = timeout(step, &mut future).await {
            return Some(output);
        }
        patience.count(step, started.elapsed());
    }
    None
}
