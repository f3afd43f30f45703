//! What the two pages say of a check's past.

use std::time::Duration;

use jiff::Timestamp;

use crate::health::history::{History, Spell, minute};
use crate::health::{CheckReport, Status};
use crate::pages::frame::timestamp;
use crate::support::text::{counted, one_line};

/// A bad spell that has ended.
pub(super) struct Earlier {
    pub(super) status: Status,
    /// "failed for 31s".
    pub(super) what: String,
    /// When it ended: "10m 2s ago".
    pub(super) when: String,
    pub(super) start: String,
    pub(super) cause: String,
}

pub(super) fn earlier(check: &CheckReport, index: usize, now: Timestamp) -> Vec<Earlier> {
    let describe = |(spell, id): (&Spell, Option<&str>)| {
        let end = spell.end?;
        Some(Earlier {
            status: spell.status,
            what: format!("{} for {}", verb(spell.status), age(spell.start, end)),
            when: format!("{} ago", age(end, now)),
            start: timestamp(spell.start),
            cause: one_line(&match id {
                Some(id) => format!("{id}: {}", spell.cause),
                None => spell.cause.clone(),
            }),
        })
    };
    check.recent(index).filter_map(describe).collect()
}

/// Minutes in a row that had the same worst status.
pub(super) struct Stretch {
    /// `None` before the check's first result.
    pub(super) status: Option<Status>,
    pub(super) minutes: usize,
    /// When it was, and why.
    pub(super) title: String,
}

/// The last hour, oldest first.
pub(super) fn strip(history: &History, now: Timestamp) -> Vec<Stretch> {
    let stretch = |run: &[(i64, Option<Status>)]| {
        let ((first, status), (last, _)) = (*run.first()?, *run.last()?);
        let during = |spell: &&Spell| {
            Some(spell.status) == status
                && minute(spell.start) <= last
                && minute(spell.end.unwrap_or(now)) >= first
        };
        let what = status.map_or("no result", verb);
        let (from, to) = (clock(first), clock(last + 1));
        let cause = history.spells().find(during);
        let cause = cause.map(|spell| format!(": {}", one_line(&spell.cause)));
        Some(Stretch {
            status,
            minutes: run.len(),
            title: format!("{from} to {to} UTC, {what}{}", cause.unwrap_or_default()),
        })
    };
    let hour = history.last_hour(now);
    hour.chunk_by(|a, b| a.1 == b.1)
        .filter_map(stretch)
        .collect()
}

/// For a reader who can't see the strip.
pub(super) fn in_words(strip: &[Stretch]) -> String {
    let total = |status| {
        let alike = strip.iter().filter(|run| run.status == Some(status));
        let minutes = counted(alike.map(|run| run.minutes).sum(), "minute");
        format!("{} in {minutes}", verb(status))
    };
    let [failed, warned] = [Status::Fail, Status::Warn].map(total);
    format!("In the last hour it {failed} and {warned}")
}

fn verb(status: Status) -> &'static str {
    match status {
        Status::Pass => "passed",
        Status::Warn => "warned",
        Status::Fail => "failed",
    }
}

fn clock(minute: i64) -> String {
    let of_day = minute.rem_euclid(24 * 60);
    format!("{:02}:{:02}", of_day / 60, of_day % 60)
}

/// In its two largest units.
pub(super) fn age(then: Timestamp, now: Timestamp) -> String {
    let seconds = Duration::try_from(now.duration_since(then))
        .unwrap_or_default()
        .as_secs();
    match (
        seconds / 86_400,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60,
    ) {
        (0, 0, 0, seconds) => format!("{seconds}s"),
        (0, 0, minutes, seconds) => format!("{minutes}m {seconds}s"),
        (0, hours, minutes, _) => format!("{hours}h {minutes}m"),
        (days, hours, ..) => format!("{days}d {hours}h"),
    }
}
