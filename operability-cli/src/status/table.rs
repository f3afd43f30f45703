//! The report for people. `console` leaves the colour out unless stdout is a terminal.

use std::fmt::{self, Display};

use console::{Alignment, measure_text_width, pad_str, style};
use operability::__tool::counted;

use super::instance::{Instance, Status};
use super::report::{Problem, Report};

/// The most checks that a row names, and the most that the summary does. JSON has them all.
const IN_A_ROW: usize = 3;
const IN_THE_SUMMARY: usize = 20;

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = [
            "INSTANCE",
            "VERSION",
            "UPTIME",
            "LIVE",
            "READY",
            "NOT PASSING",
        ];
        let mut rows = vec![head.map(|title| style(title).bold().to_string())];
        rows.extend(self.instances.iter().map(row));
        let widths = [0, 1, 2, 3, 4].map(|column| {
            let widths = rows.iter().map(|row| measure_text_width(&row[column]));
            widths.max().unwrap_or(0)
        });
        for row in &rows {
            for (cell, width) in row.iter().zip(widths) {
                write!(f, "{}  ", pad_str(cell, width, Alignment::Left, None))?;
            }
            writeln!(f, "{}", row[5])?;
        }

        writeln!(f)?;
        let reporting = self.reporting();
        for problem in self.problems.iter().take(IN_THE_SUMMARY) {
            writeln!(f, "{}", summary(problem, reporting))?;
        }
        if let more @ 1.. = self.problems.len().saturating_sub(IN_THE_SUMMARY) {
            writeln!(f, "and {more} more; --json lists them all")?;
        }
        if self.instances.iter().any(|it| it.version_differs) {
            writeln!(f, "* the instances don't all run this version")?;
        }

        let all = self.instances.len();
        let passing = self.instances.iter().filter(|it| it.passes()).count();
        let verdict = if self.passed() {
            paint("passed", Status::Pass)
        } else {
            paint("failed", Status::Fail)
        };
        let (unknown, all) = (all - reporting, counted(all, "instance"));
        let failing = reporting - passing;
        writeln!(
            f,
            "{verdict}: {all}, {failing} failing, {unknown} with no status"
        )
    }
}

fn row(instance: &Instance) -> [String; 6] {
    let unknown = || "-".to_owned();
    let label = match &instance.name {
        Some(name) => format!("{} {name}", instance.label()),
        None => instance.label(),
    };
    let mut version = instance.version.clone().unwrap_or_else(unknown);
    if let Some(revision) = &instance.revision {
        version = format!("{version} ({revision:.7})");
    }
    if instance.version_differs {
        version = paint(&format!("{version} *"), Status::Warn);
    }
    let verdict = |status: Option<Status>| status.map_or_else(unknown, |it| paint(word(it), it));
    let checks = instance.checks.iter().take(IN_A_ROW);
    let mut checks: Vec<_> = checks
        .map(|check| match check.status {
            Status::Warn => paint(&format!("{} (warn)", check.key), check.status),
            _ => paint(&check.key, check.status),
        })
        .collect();
    if let more @ 1.. = instance.checks.len().saturating_sub(IN_A_ROW) {
        checks.push(format!("and {more} more"));
    }
    let last = match &instance.error {
        Some(error) => paint(error, Status::Fail),
        None if checks.is_empty() => unknown(),
        None => checks.join(", "),
    };
    let uptime = instance.uptime_seconds.map_or_else(unknown, age);
    [
        label,
        version,
        uptime,
        verdict(instance.live),
        verdict(instance.ready),
        last,
    ]
}

fn summary(problem: &Problem, reporting: usize) -> String {
    let scope = match &problem.instances[..] {
        _ if problem.everywhere => "everywhere".to_owned(),
        [one] if reporting > 1 => format!("only on {one}"),
        [one] => format!("on {one}"),
        some => format!("on {} of {reporting}", some.len()),
    };
    let verb = paint(&format!("{}s", word(problem.status)), problem.status);
    let cause = problem.output.as_ref().map(|output| format!(": {output}"));
    format!(
        "{} {verb} {scope}{}",
        problem.key,
        cause.unwrap_or_default()
    )
}

fn word(status: Status) -> &'static str {
    match status {
        Status::Pass => "pass",
        Status::Warn => "warn",
        Status::Fail => "fail",
    }
}

fn paint(text: &str, status: Status) -> String {
    match status {
        Status::Pass => style(text).green(),
        Status::Warn => style(text).yellow(),
        Status::Fail => style(text).red(),
    }
    .to_string()
}

/// In its two largest units.
fn age(seconds: u64) -> String {
    match (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60) {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, minutes) => format!("{minutes}m{}s", seconds % 60),
        (0, hours, minutes) => format!("{hours}h{minutes}m"),
        (days, hours, _) => format!("{days}d{hours}h"),
    }
}
