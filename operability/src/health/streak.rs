//! `fail_after` and `recover_after`: when a run's result replaces the one on show, and when the
//! next run comes.

use std::time::Duration;

use super::{Check, Outcome, Status};

/// The longest pause before a failure is confirmed or dismissed.
const CONFIRM: Duration = Duration::from_millis(900);

/// The first pause once a failure is on show. It doubles with each run, up to the interval.
const RECOVER: Duration = Duration::from_millis(250);

pub(super) struct Streak {
    interval: Duration,
    fail_after: u32,
    recover_after: u32,
    /// What a first failure is compared with. With `None` it stands at once.
    presumed: Option<Status>,
    shown: Option<Status>,
    latest: Status,
    /// The runs since the one that put a failure on show.
    failing_runs: u32,
    /// The runs in a row that were at least as bad as each status, and at least as good.
    as_bad: [u32; 3],
    as_good: [u32; 3],
    /// Shown when the runs agree only on being no pass, or no failure.
    latest_warning: Vec<Outcome>,
}

impl Streak {
    pub(super) fn new(check: &Check) -> Self {
        Self {
            interval: check.interval,
            fail_after: check.fail_after,
            recover_after: check.recover_after,
            presumed: check.about.policy().presumed,
            shown: None,
            latest: Status::Pass,
            failing_runs: 0,
            as_bad: [0; 3],
            as_good: [0; 3],
            latest_warning: Vec::new(),
        }
    }

    /// Counts a run, and returns what is to be shown after it, if that is anything new.
    pub(super) fn admit(&mut self, status: Status, outcomes: Vec<Outcome>) -> Option<Vec<Outcome>> {
        self.latest = status;
        self.failing_runs = if self.is_failing() {
            self.failing_runs.saturating_add(1)
        } else {
            0
        };
        for level in Status::ALL {
            let count =
                |runs: &mut u32, holds| *runs = if holds { runs.saturating_add(1) } else { 0 };
            count(&mut self.as_bad[level as usize], status >= level);
            count(&mut self.as_good[level as usize], status <= level);
        }
        if status == Status::Warn {
            self.latest_warning.clone_from(&outcomes);
        }

        let presumed = self.presumed.filter(|_| status == Status::Fail);
        let before = self.shown.or(presumed).unwrap_or(status);
        let levels = || Status::ALL.into_iter();
        let worse = levels()
            .rfind(|level| *level > before && self.as_bad[*level as usize] >= self.fail_after);
        let better = levels()
            .find(|level| *level < before && self.as_good[*level as usize] >= self.recover_after);
        let after = worse.or(better).unwrap_or(before);
        if after != status && after == before {
            return None;
        }
        self.shown = Some(after);
        Some(if after == status {
            outcomes
        } else {
            self.latest_warning.clone()
        })
    }

    pub(super) fn is_failing(&self) -> bool {
        self.shown == Some(Status::Fail)
    }

    pub(super) fn latest(&self) -> Status {
        self.latest
    }

    /// How long to wait for the next run. The short pauses come only after a failure is on show,
    /// so they never bring one on.
    pub(super) fn pause(&self) -> Duration {
        let in_doubt = (self.shown.or(self.presumed)).is_some_and(|shown| self.latest > shown);
        self.interval.min(if in_doubt {
            CONFIRM
        } else if self.is_failing() {
            RECOVER.saturating_mul(2_u32.saturating_pow(self.failing_runs))
        } else {
            Duration::MAX
        })
    }
}
