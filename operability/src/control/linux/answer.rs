//! Withdraws or restores an instance, and says what `/-/ready` now shows.

use super::wire::Answer;
use crate::control::withdrawal::{restore, withdraw};
use crate::health::{Report, Status, View};
use crate::layers::Departure;
use crate::lifecycle::Stage;
use crate::support::mask::{LIMIT, start_of};

/// The most failing checks that an answer names.
const CAUSES: usize = 8;

/// Withdraws for `reason`, or restores if there is none. It reads the results that `/-/ready` reads,
/// so the answer is the same whether the port has TLS, a guard or no endpoints.
pub(super) fn carry_out(reason: Option<&str>, instance: &Departure) -> Answer {
    let Departure { lifecycle, board } = instance;
    if lifecycle.has_reached(Stage::Draining) {
        return Answer::refusal("the instance is shutting down, and will not be ready again");
    }
    let was_withdrawn = lifecycle.is_withdrawn();
    match reason {
        Some(reason) => withdraw(lifecycle, reason),
        None => restore(lifecycle),
    }

    let report = board.report(View::Ready);
    let is_ready = report.status != Status::Fail;
    let (succeeded, result) = match reason {
        Some(_) if is_ready => (false, "the service's own code restored it at once"),
        Some(_) if was_withdrawn => (true, "already withdrawn; /-/ready fails"),
        Some(_) => (true, "withdrawn; /-/ready fails"),
        None => match (was_withdrawn, is_ready) {
            (true, true) => (true, "restored; /-/ready passes"),
            (false, true) => (true, "it was not withdrawn; /-/ready passes"),
            (true, false) => (false, "no longer withdrawn, but /-/ready still fails"),
            (false, false) => (false, "it was not withdrawn, and /-/ready fails"),
        },
    };
    let mut lines = vec![result.to_owned()];
    lines.extend(causes(&report));
    Answer { succeeded, lines }
}

fn causes(report: &Report) -> Vec<String> {
    let shorten = |failure: String| start_of(&failure, LIMIT + 100).to_owned();
    let mut causes: Vec<_> = report.failures().map(shorten).collect();
    if causes.len() > CAUSES {
        let more = causes.split_off(CAUSES).len();
        causes.push(format!("and {more} more"));
    }
    causes
}
