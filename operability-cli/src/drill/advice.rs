//! Works out from what the clients saw what the program should do differently.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use operability::__tool::{counted, spell};
use rustix::process::Signal;
use serde::Serialize;

use super::clients::Record;
use super::{Cause, Exit, Tally};

#[derive(Serialize)]
pub(super) struct Advice {
    code: &'static str,
    pub(super) problem: String,
    pub(super) remedy: &'static str,
}

pub(super) fn advise(
    record: &Record,
    exits: &[Exit],
    lag: Duration,
    reached_a_route: bool,
) -> Vec<Advice> {
    let mut advice = on_losses(record, lag);
    advice.extend(on_exits(exits, record.while_stopping.is_empty()));
    if !reached_a_route {
        advice.push(Advice {
            code: "no-route",
            problem: "`GET /` got a 4xx status, so the drill probably ran none of your handlers"
                .to_owned(),
            remedy: "Name real requests with --request, and include a slow one.",
        });
    }
    advice
}

fn on_losses(record: &Record, lag: Duration) -> Vec<Advice> {
    let mut advice = Vec::new();
    if let Some(refusal) = record.first_refusal.filter(|refusal| *refusal < lag) {
        advice.push(Advice {
            code: "delay-too-short",
            problem: format!(
                "the delay is shorter than the routing lag: an instance refused a connection \
                 {:.2}s after SIGTERM, and new ones came for {}",
                refusal.as_secs_f64(),
                spell(lag)
            ),
            remedy: "Keep accepting connections for longer than that after SIGTERM. \
                     With operability, raise OPERABILITY_SHUTDOWN_DELAY.",
        });
    }
    for (cause, code, what, remedy) in [
        (
            Cause::Closed,
            "connections-cut",
            "closed the connection under",
            "Finish the requests in flight, answer with `Connection: close`, and leave an idle \
             connection open for a few seconds more.",
        ),
        (
            Cause::Status,
            "errors-while-stopping",
            "gave an error status to",
            "After SIGTERM, fail only the readiness path. Close pools and clients once the last \
             request has ended.",
        ),
        (
            Cause::Timeout,
            "unanswered-while-stopping",
            "never answered",
            "Keep serving for as long as the listener is open.",
        ),
    ] {
        if let Some(&count) = record.while_stopping.get(&cause) {
            advice.push(Advice {
                code,
                problem: format!("a stopping instance {what} {}", counted(count, "request")),
                remedy,
            });
        }
    }
    let lost: usize = record.tallies.values().map(Tally::lost).sum();
    if let count @ 1.. = lost - record.while_stopping.values().sum::<usize>() {
        advice.push(Advice {
            code: "lost-while-running",
            problem: format!(
                "an instance that had not been told to stop lost {}",
                counted(count, "request")
            ),
            remedy: "Check that it is ready only once it can serve, that it can take this many \
                     clients, and that the requests can be repeated.",
        });
    }
    advice
}

fn on_exits(exits: &[Exit], stopped_cleanly: bool) -> Vec<Advice> {
    let (mut advice, term) = (Vec::new(), Some(Signal::TERM.as_raw()));
    // Some servers, such as uvicorn, drain and then raise the signal again. That is a clean exit.
    if !stopped_cleanly && exits.iter().any(|exit| exit.status.signal() == term) {
        advice.push(Advice {
            code: "died-of-sigterm",
            problem: "the program died of SIGTERM, so it may not handle the signal".to_owned(),
            remedy: "Handle SIGTERM. If a shell script starts the server, start it with `exec`.",
        });
    }
    if exits.iter().any(|exit| exit.killed) {
        advice.push(Advice {
            code: "killed",
            problem: "an instance was still running at the end of the grace period".to_owned(),
            remedy: "Exit sooner after SIGTERM, or give your platform's time as --grace-period.",
        });
    }
    // A JVM or a shell reports SIGTERM as the code 143.
    let is_failure = |exit: &&Exit| {
        !exit.killed && exit.status.signal() != term && !matches!(exit.status.code(), Some(0 | 143))
    };
    if let Some(exit) = exits.iter().find(is_failure) {
        advice.push(Advice {
            code: "exit-failed",
            problem: format!("an instance {exit}"),
            remedy: "Exit with 0 after a drain, so that the platform doesn't report a crash. \
                     operability exits with 1 if its drain cut something off, and logs what.",
        });
    }
    advice
}
