//! The command line.

use std::ops::RangeInclusive;
use std::time::Duration;

use lexopt::prelude::*;

use crate::service::Server;

pub(crate) const USAGE: &str = "\
usage: drill [--restarts N] [--delay-ms N] [--lag-ms N] [SCENARIO...]

  --restarts N   restarts of each server in each scenario, up to 1000 (100)
  --delay-ms N   operability's shutdown delay, up to 5000 (1000)
  --lag-ms N     how long after SIGTERM new traffic still goes to the old instance,
                 up to 5000 (300); HAProxy gets there by polling twice in that time

scenarios (all by default):
  haproxy   busy clients behind HAProxy, which polls /-/ready
  busy      keep-alive clients pinned to the old instance, with no pause
  idle      the same, idle for up to 2 s between requests
  http2     pinned HTTP/2 connections, each with several streams";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scenario {
    Haproxy,
    Busy,
    Idle,
    Http2,
}

impl Scenario {
    const ALL: [Self; 4] = [Self::Haproxy, Self::Busy, Self::Idle, Self::Http2];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Haproxy => "haproxy",
            Self::Busy => "busy",
            Self::Idle => "idle",
            Self::Http2 => "http2",
        }
    }
}

pub(crate) struct Options {
    pub(crate) restarts: u64,
    pub(crate) delay: Duration,
    pub(crate) lag: Duration,
    pub(crate) scenarios: Vec<Scenario>,
}

pub(crate) enum Task {
    Drill(Options),
    /// How the drill starts its own binary as an instance.
    Serve(Server),
    Help,
}

pub(crate) fn parse() -> Result<Task, lexopt::Error> {
    let (mut restarts, mut delay, mut lag, mut scenarios) = (100, 1000, 300, Vec::new());
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("restarts") => restarts = number(&mut parser, "--restarts", 1..=1000)?,
            Long("delay-ms") => delay = number(&mut parser, "--delay-ms", 0..=5000)?,
            Long("lag-ms") => lag = number(&mut parser, "--lag-ms", 0..=5000)?,
            Long("serve") => {
                let name = parser.value()?;
                let server = Server::ALL.into_iter().find(|server| name == server.name());
                return Ok(Task::Serve(server.ok_or("unknown server")?));
            }
            Long("help") | Short('h') => return Ok(Task::Help),
            Value(name) => {
                let scenario = Scenario::ALL
                    .into_iter()
                    .find(|scenario| name.eq_ignore_ascii_case(scenario.name()))
                    .ok_or_else(|| format!("unknown scenario `{}`", name.display()))?;
                if !scenarios.contains(&scenario) {
                    scenarios.push(scenario);
                }
            }
            _ => return Err(argument.unexpected()),
        }
    }
    if scenarios.is_empty() {
        scenarios.extend(Scenario::ALL);
    }
    Ok(Task::Drill(Options {
        restarts,
        delay: Duration::from_millis(delay),
        lag: Duration::from_millis(lag),
        scenarios,
    }))
}

fn number(
    parser: &mut lexopt::Parser,
    option: &str,
    range: RangeInclusive<u64>,
) -> Result<u64, lexopt::Error> {
    let number = parser.value()?.parse().ok();
    let (least, most) = (range.start(), range.end());
    number
        .filter(|number| range.contains(number))
        .ok_or_else(|| format!("{option} takes a number from {least} to {most}").into())
}
