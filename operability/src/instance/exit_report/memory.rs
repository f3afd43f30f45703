//! Decides when an OOM kill is near enough to write the report ahead of it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::support::duration::spell_roughly;

/// The shares of the limit at which the report is written, and withdrawn again.
const NEAR: f64 = 0.9;
const CLEAR: f64 = 0.85;

/// Growth that reaches the limit within this time is near at any share. It spans many readings,
/// since a process that is short of memory runs late.
const HORIZON: Duration = Duration::from_secs(3);

/// A burst shows in the last second, and a slow leak in the last minute.
const BURST: Duration = Duration::from_secs(1);
const HISTORY: Duration = Duration::from_secs(60);

/// The time until the next reading, with `room` bytes left: what 500 MiB a second takes to fill them.
pub(super) fn pause(room: Option<u64>) -> Duration {
    Duration::from_millis(room.map_or(1000, |room| (room >> 19).clamp(250, 1000)))
}

#[derive(Default)]
pub(super) struct Trend {
    /// Mebibytes in use, the oldest first.
    readings: VecDeque<(Instant, f64)>,
    was_full: bool,
}

impl Trend {
    /// Takes a reading in bytes. Returns the report's line while memory is near the limit.
    pub(super) fn observe(&mut self, now: Instant, used: u64, limit: u64) -> Option<String> {
        let [used, limit] = [used, limit].map(|bytes| bytes as f64 / f64::from(1 << 20));
        let old = self
            .readings
            .partition_point(|(time, _)| now - *time > HISTORY);
        self.readings.drain(..old);
        self.readings.push_back((now, used));

        let &(first_time, first) = self.readings.front()?;
        let earlier = self.readings.iter().rfind(|(time, _)| now - *time >= BURST);
        let (time, earlier) = earlier.copied().unwrap_or((first_time, first));
        let rate = (used - earlier) / (now - time).as_secs_f64().max(0.1);

        self.was_full = used >= limit * if self.was_full { CLEAR } else { NEAR };
        (self.was_full || used + rate * HORIZON.as_secs_f64() >= limit).then(|| {
            format!(
                "memory was running out: {used:.0} MiB of the container's {limit:.0} MiB in use, \
                 {rate:+.1} MiB a second, {:+.1} MiB in the last {}; \
                 this was written before the end, since an OOM kill gives no warning",
                used - first,
                spell_roughly(now - first_time),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line after each reading. They are in MiB, four to the second.
    fn lines(limit: u64, readings: impl IntoIterator<Item = u64>) -> Vec<Option<String>> {
        let (mut trend, mut now) = (Trend::default(), Instant::now());
        let observe = |used: u64| {
            now += Duration::from_millis(250);
            trend.observe(now, used << 20, limit << 20)
        };
        readings.into_iter().map(observe).collect()
    }

    #[test]
    fn fast_growth_is_caught_long_before_a_small_limit() {
        let lines = lines(64, [10; 8].into_iter().chain([22, 35, 47, 60]));
        assert_eq!(lines.iter().position(Option::is_some), Some(9));
        let last = lines[11].as_ref().unwrap();
        assert!(
            last.contains("60 MiB of the container's 64 MiB in use, +50.0 MiB a second"),
            "{last}"
        );
    }

    #[test]
    fn a_slow_leak_is_near_from_90_percent_until_it_falls_below_85() {
        let lines = lines(1000, (600..=900).chain([860, 849]));
        let near: Vec<_> = lines[299..].iter().map(Option::is_some).collect();
        assert_eq!(near, [false, true, true, false]);
        let line = lines[300].as_ref().unwrap();
        assert!(line.contains("+240.0 MiB in the last 1m"), "{line}");
    }
}
