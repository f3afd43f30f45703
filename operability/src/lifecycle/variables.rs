//! The `OPERABILITY_*` environment variables.

use std::time::Duration;

use super::Budget;
use crate::support::duration;
use crate::support::text::{one_line, suggestion};

const PREFIX: &str = "OPERABILITY_";
const DISABLE: &str = "OPERABILITY_DISABLE";

type Setter = fn(&mut Budget, Duration);
const DURATIONS: [(&str, Setter); 4] = [
    ("OPERABILITY_SHUTDOWN_DELAY", |budget, value| {
        budget.shutdown_delay = value;
    }),
    ("OPERABILITY_DRAIN_TIMEOUT", |budget, value| {
        budget.drain_timeout = value;
    }),
    ("OPERABILITY_GRACE_PERIOD", |budget, value| {
        budget.grace_period = value;
    }),
    ("OPERABILITY_STALL_TIMEOUT", |budget, value| {
        budget.stall_timeout = Some(value);
    }),
];

/// The settings from code, with the environment laid over them.
#[derive(Debug, Default)]
pub(crate) struct Variables {
    pub(crate) budget: Budget,
    pub(crate) disabled: Vec<String>,
    /// Values that can't be read. They stop start-up.
    pub(crate) problems: Vec<String>,
    /// Names that aren't ours. A platform may have made them up, so they only warn.
    pub(crate) unknown: Vec<String>,
}

impl Variables {
    pub(crate) fn read(budget: Budget) -> Self {
        let mut variables = Self {
            budget,
            ..Self::default()
        };
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if name.to_ascii_uppercase().starts_with(PREFIX) && !value.trim().is_empty() {
                variables.take(&name, value.trim());
            }
        }
        variables
    }

    fn take(&mut self, name: &str, value: &str) {
        if let Some((_, set)) = DURATIONS.iter().find(|(known, _)| *known == name) {
            match duration::parse(value) {
                Ok(duration) => set(&mut self.budget, duration),
                Err(problem) => self.problems.push(format!("{name}: {value:?} {problem}")),
            }
        } else if name == DISABLE {
            for key in value
                .split(',')
                .map(str::trim)
                .filter(|key| !key.is_empty())
            {
                self.disable(key);
            }
        } else {
            let known = DURATIONS.iter().map(|(known, _)| *known).chain([DISABLE]);
            self.unknown.push(format!(
                "{} is not a setting{}",
                one_line(name),
                suggestion(name, known)
            ));
        }
    }

    fn disable(&mut self, written: &str) {
        let parts: Vec<&str> = written.split(':').map(str::trim).collect();
        let key = parts.join(":");
        if parts.len() != 2 || parts.contains(&"") {
            let form = "write `component:measurement`, with commas between keys";
            self.problems.push(format!(
                "{DISABLE}: {written:?} is not a check's key; {form}"
            ));
        } else if key.eq_ignore_ascii_case("lifecycle:phase") {
            self.problems.push(format!("{DISABLE}: lifecycle:phase can't be disabled, since a drain would then go unannounced"));
        } else {
            self.disabled.push(key);
        }
    }
}
