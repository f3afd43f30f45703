//! What a check remembers: a few of its bad spells, and the worst of each recent minute.

use jiff::{SignedDuration, Timestamp};

use super::{Outcome, Status};

/// How many spells that have ended are kept.
const SPELLS: usize = 12;

/// So many of them are the latest. The others are the longest, so that flapping hides no outage.
const LATEST: usize = 4;

/// After this, a spell's length no longer keeps it.
const OLD: SignedDuration = SignedDuration::from_hours(24);

/// Which of a check's entries something is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Subject {
    Named(String),
    Nth(usize),
}

impl Subject {
    pub(super) fn of(index: usize, outcome: &Outcome) -> Self {
        (outcome.component_id.clone()).map_or(Self::Nth(index), Self::Named)
    }
}

/// A time in which one entry showed one status, which was not a pass.
#[derive(Debug, Clone)]
pub(crate) struct Spell {
    pub(crate) subject: Subject,
    pub(crate) status: Status,
    pub(crate) start: Timestamp,
    /// `None` while it lasts.
    pub(crate) end: Option<Timestamp>,
    /// What the entry said at the start.
    pub(crate) cause: String,
}

/// One bit for each minute, with the latest in the lowest.
#[derive(Debug, Clone, Copy, Default)]
struct Minutes {
    latest: i64,
    warned: u64,
    failed: u64,
}

impl Minutes {
    fn advance(&mut self, now: Timestamp) {
        // The system's clock may have been set back.
        if let Ok(passed) = u32::try_from(minute(now) - self.latest) {
            self.latest = minute(now);
            for bits in [&mut self.warned, &mut self.failed] {
                *bits = bits.unbounded_shl(passed);
            }
        }
    }

    /// Marks a spell that has lasted until `now`.
    fn mark(&mut self, spell: &Spell, now: Timestamp) {
        self.advance(now);
        let count = u32::try_from(minute(now) - minute(spell.start) + 1).unwrap_or(1);
        let bits = !u64::MAX.unbounded_shl(count);
        match spell.status {
            Status::Fail => self.failed |= bits,
            _ => self.warned |= bits,
        }
    }
}

/// Since the epoch.
pub(crate) fn minute(time: Timestamp) -> i64 {
    time.as_second().div_euclid(60)
}

#[derive(Debug, Clone, Default)]
pub(crate) struct History {
    first_result: Option<Timestamp>,
    /// At most one for each entry.
    open: Vec<Spell>,
    /// In the order in which they ended.
    ended: Vec<Spell>,
    /// Has every spell that has ended, also those that are forgotten.
    minutes: Minutes,
}

impl History {
    /// Notes the entries that are on show from `now` on, none of them as worse than `worst`.
    pub(super) fn record(&mut self, outcomes: &[Outcome], worst: Status, now: Timestamp) {
        self.first_result.get_or_insert(now);
        let mut over = std::mem::take(&mut self.open);
        let entries = outcomes.iter().enumerate();
        for (index, outcome) in entries.filter(|(_, outcome)| outcome.status != Status::Pass) {
            let (subject, status) = (Subject::of(index, outcome), outcome.status.min(worst));
            let same = |spell: &Spell| spell.status == status && spell.subject == subject;
            self.open.push(match over.iter().position(same) {
                Some(position) => over.remove(position),
                None => Spell {
                    subject,
                    status,
                    start: now,
                    end: None,
                    cause: outcome.output().unwrap_or_default().to_owned(),
                },
            });
        }
        for mut spell in over {
            self.minutes.mark(&spell, now);
            spell.end = Some(now);
            self.ended.push(spell);
            if self.ended.len() > SPELLS {
                self.forget_one(now);
            }
        }
    }

    /// Warnings and failures don't compete, since an hour of one may matter less than a minute of
    /// the other. Whichever has more spells loses its shortest.
    fn forget_one(&mut self, now: Timestamp) {
        let older = &self.ended[..self.ended.len() - LATEST];
        let worth = |(_, spell): &(usize, &Spell)| {
            let end = spell.end.unwrap_or(now);
            let alike = older.iter().filter(|other| other.status == spell.status);
            let is_rarer = 2 * alike.count() < older.len();
            (now.duration_since(end) < OLD).then(|| (is_rarer, end.duration_since(spell.start)))
        };
        if let Some((position, _)) = older.iter().enumerate().min_by_key(worth) {
            self.ended.remove(position);
        }
    }

    /// The latest first.
    pub(crate) fn spells(&self) -> impl Iterator<Item = &Spell> {
        self.open.iter().chain(self.ended.iter().rev())
    }

    /// The worst status of each of the last 60 minutes, oldest first. `None` before the first result.
    pub(crate) fn last_hour(&self, now: Timestamp) -> Vec<(i64, Option<Status>)> {
        let mut minutes = self.minutes;
        minutes.advance(now);
        for spell in &self.open {
            minutes.mark(spell, now);
        }
        let status = |ago: i64| match ((minutes.failed >> ago) & 1, (minutes.warned >> ago) & 1) {
            (1, _) => Status::Fail,
            (_, 1) => Status::Warn,
            _ => Status::Pass,
        };
        let first = self.first_result.map_or(i64::MAX, minute);
        let hour = (0..60).rev().map(|ago| (minute(now) - ago, status(ago)));
        hour.map(|(minute, status)| (minute, (minute >= first).then_some(status)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    fn spell(history: &mut History, outcome: Outcome, start: i64, length: i64) {
        history.record(&[outcome], Status::Fail, at(start));
        history.record(&[Outcome::pass()], Status::Fail, at(start + length));
    }

    fn strip(history: &History, second: i64) -> String {
        let hour = history.last_hour(at(second)).into_iter();
        hour.map(|(_, status)| status.map_or(".", |status| &status.as_str()[..1]))
            .collect()
    }

    #[test]
    fn flapping_pushes_out_no_outage_until_that_is_a_day_old() {
        let mut history = History::default();
        let has = |history: &History, cause| history.spells().any(|spell| spell.cause == cause);
        spell(&mut history, Outcome::fail("outage"), 0, 31);
        spell(&mut history, Outcome::warn("long"), 40, 900);
        for start in (1000..80_000).step_by(200) {
            spell(&mut history, Outcome::fail("blip"), start, 2);
            spell(&mut history, Outcome::warn("slow"), start + 10, 100);
        }
        assert!(has(&history, "outage") && has(&history, "long"));
        assert_eq!(history.spells().count(), SPELLS);
        assert_eq!(history.spells().next().unwrap().start, at(79_810));

        spell(&mut history, Outcome::fail("blip"), 90_000, 2);
        assert!(!has(&history, "outage"));
    }

    #[test]
    fn the_hour_has_every_spell_even_if_it_is_forgotten_or_still_lasts() {
        let mut history = History::default();
        for minute in 0..20 {
            spell(&mut history, Outcome::fail("blip"), minute * 120, 1);
        }
        history.record(&[Outcome::warn("slow")], Status::Fail, at(45 * 60));
        let expected = format!("{}{}pppppwwwww", ".".repeat(10), "fp".repeat(20));
        assert_eq!(strip(&history, 49 * 60), expected);
        assert_eq!(strip(&history, 9000 * 60), "w".repeat(60));

        history.record(&[Outcome::pass()], Status::Fail, at(9000 * 60));
        assert_eq!(strip(&history, 9030 * 60), "w".repeat(30) + &"p".repeat(30));
        assert_eq!(
            strip(&history, -60),
            ".".repeat(60),
            "the clock was set back"
        );
    }
}
