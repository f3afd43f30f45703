//! A thread's whole stack, in words.

use super::frame::Frame;
use super::place::Place;

/// So many of the innermost calls are shown. Beyond them is mostly the runtime, so only the user's are.
const INNERMOST: usize = 16;
const LINES: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stack {
    pub(crate) summary: String,
    /// The innermost first.
    pub(crate) calls: Vec<String>,
    pub(crate) in_users_code: bool,
}

#[allow(dead_code, reason = "not every build can read a stack")]
impl Stack {
    pub(super) fn new(place: &Place, frames: &[Frame]) -> Self {
        let mut frames: Vec<_> = (frames.iter())
            .map(|frame| (frame.in_full(), frame.is_users()))
            .filter(|(call, _)| !call.is_empty())
            .collect();
        frames.dedup();
        let (inner, outer) = frames.split_at(frames.len().min(INNERMOST));
        let mut calls: Vec<_> = inner.iter().map(|(call, _)| call.clone()).collect();
        for run in outer.chunk_by(|a, b| !a.1 && !b.1) {
            calls.push(match run {
                [(call, _)] => call.clone(),
                _ => format!("… {} calls in libraries", run.len()),
            });
        }
        if calls.len() > LINES {
            calls.truncate(LINES);
            calls.push("…".to_owned());
        }
        Self {
            summary: place.to_string(),
            calls,
            in_users_code: frames.iter().any(|(_, is_users)| *is_users),
        }
    }
}
