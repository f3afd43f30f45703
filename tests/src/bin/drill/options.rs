//! The command line.

use std::ops::RangeInclusive;
use std::time::Duration;

use lexopt::prelude::*;

use crate::scenario::Scenario;
use crate::service::{SERVICES, Service};

const USAGE: &str = "\
usage: drill [--restarts N] [--delay-ms N] [--lag-ms N] [--service NAME]... [SCENARIO...]

  --restarts N   restarts of each server in each scenario, up to 1000 (100)
  --delay-ms N   operability's shutdown delay, up to 5000 (1000)
  --lag-ms N     how long after SIGTERM new traffic still goes to the old instance,
                 up to 5000 (300); HAProxy gets there by polling twice in that time
  --service NAME a service to restart; repeat it for more (operability and axum)

scenarios (all by default):
  haproxy   busy clients behind HAProxy, which polls /-/ready
  busy      keep-alive clients pinned to the old instance, with no pause
  idle      the same, idle for up to 2 s between requests
  dormant   the same, idle for up to 5 s, which outlasts the linger
  http2     pinned HTTP/2 connections, each with several streams";

pub(crate) fn usage() -> String {
    let names: Vec<_> = SERVICES.iter().map(|service| service.name).collect();
    format!("{USAGE}\n\nservices: {}", names.join(", "))
}

pub(crate) struct Options {
    pub(crate) restarts: u32,
    pub(crate) delay: Duration,
    pub(crate) lag: Duration,
    pub(crate) runs: Vec<(Scenario, &'static Service)>,
}

pub(crate) enum Task {
    Drill(Options),
    /// How the drill starts its own binary as an instance.
    Serve(&'static Service),
    Help,
}

pub(crate) fn parse() -> Result<Task, lexopt::Error> {
    let (mut restarts, mut delay, mut lag, mut scenarios) = (100, 1000, 300, Vec::new());
    let mut services = Vec::new();
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("restarts") => restarts = number(&mut parser, "--restarts", 1..=1000)?,
            Long("delay-ms") => delay = number(&mut parser, "--delay-ms", 0..=5000)?,
            Long("lag-ms") => lag = number(&mut parser, "--lag-ms", 0..=5000)?,
            Long("service") => services.push(service(&parser.value()?.string()?)?),
            Long("serve") => return Ok(Task::Serve(service(&parser.value()?.string()?)?)),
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
    if services.is_empty() {
        services = vec![service("operability")?, service("axum")?];
    }
    let runs: Vec<_> = scenarios
        .into_iter()
        .flat_map(|scenario| services.iter().map(move |service| (scenario, *service)))
        .filter(|(scenario, service)| service.scenarios.contains(scenario))
        .collect();
    if runs.is_empty() {
        return Err("none of these services runs in these scenarios".into());
    }
    Ok(Task::Drill(Options {
        restarts,
        delay: Duration::from_millis(delay.into()),
        lag: Duration::from_millis(lag.into()),
        runs,
    }))
}

fn service(name: &str) -> Result<&'static Service, String> {
    let service = SERVICES.iter().find(|service| service.name == name);
    service.ok_or_else(|| format!("unknown service `{name}`"))
}

fn number(
    parser: &mut lexopt::Parser,
    option: &str,
    range: RangeInclusive<u32>,
) -> Result<u32, lexopt::Error> {
    let number = parser.value()?.parse().ok();
    let (least, most) = (range.start(), range.end());
    number
        .filter(|number| range.contains(number))
        .ok_or_else(|| format!("{option} takes a number from {least} to {most}").into())
}
