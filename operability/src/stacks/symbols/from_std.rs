//! Names for addresses, with no other crate. `std` names only the stacks that it has captured
//! itself, so it captures each new one a second time.

use std::backtrace::Backtrace;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::errands;
use super::frame::Frame;
use crate::support::sync::lock;

const REMEMBERED: usize = 256;

/// How long a worker waits for its turn, and how long none tries again if that was in vain.
const PATIENCE: Duration = Duration::from_millis(50);
const PAUSE: Duration = Duration::from_secs(1);

struct Captures {
    by_stack: BTreeMap<Vec<usize>, Arc<Backtrace>>,
    refused: Option<Instant>,
}

static CAPTURES: Mutex<Captures> = Mutex::new(Captures {
    by_stack: BTreeMap::new(),
    refused: None,
});

/// Called while `stack` is this thread's. Says whether [`frames`] will know it.
pub(super) fn prepare(stack: &[usize]) -> bool {
    {
        let captures = lock(&CAPTURES);
        if captures.by_stack.contains_key(stack) {
            return true;
        }
        if captures.refused.is_some_and(|when| when.elapsed() < PAUSE) {
            return false;
        }
    }
    let capture = capture();
    let mut captures = lock(&CAPTURES);
    let Some(capture) = capture else {
        captures.refused = Some(Instant::now());
        return false;
    };
    if captures.by_stack.len() >= REMEMBERED {
        captures.by_stack.clear();
    }
    captures.by_stack.insert(stack.to_vec(), Arc::new(capture));
    true
}

/// A capture takes a lock that `std` also holds while it loads symbols, and while it prints a panic
/// to a stderr that may be blocked. So our own thread tries that lock first, and then stands still.
fn capture() -> Option<Backtrace> {
    let (report, is_free) = mpsc::sync_channel(1);
    let (_capturing, captured) = mpsc::sync_channel::<()>(0);
    let go_first = move || {
        drop(Backtrace::force_capture());
        let _ = report.send(());
        let _ = captured.recv();
    };
    errands::send(go_first, unload);
    is_free.recv_timeout(PATIENCE).ok()?;
    Some(Backtrace::force_capture())
}

pub(super) fn frames(stack: &[usize]) -> Option<Vec<Frame>> {
    let capture = lock(&CAPTURES).by_stack.get(stack)?.clone();
    Some(parse(&capture.to_string()))
}

/// Stable Rust gives frames only as text: `7: name`, and perhaps `at file:line:column` below it.
fn parse(text: &str) -> Vec<Frame> {
    let mut lines = text.lines().map(str::trim).peekable();
    let mut frames = Vec::new();
    while let Some(line) = lines.next() {
        let name = line.split_once(": ").map_or(line, |(_, name)| name);
        let source = lines.next_if(|line| line.starts_with("at "));
        let source = source.and_then(|source| {
            let (rest, last) = numbered(source.strip_prefix("at ")?)?;
            Some(numbered(rest).unwrap_or((rest, last)))
        });
        frames.push(Frame::new(name, source));
    }
    frames
}

fn numbered(text: &str) -> Option<(&str, u32)> {
    let (rest, number) = text.rsplit_once(':')?;
    Some((rest, number.parse().ok()?))
}

/// `std` keeps its symbols for good.
pub(super) fn unload() {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_capture_names_the_function_that_made_it() {
        let started = Instant::now();
        while !prepare(&[1]) {
            assert!(started.elapsed() < Duration::from_secs(60));
            std::thread::sleep(Duration::from_millis(50));
        }
        let named = |frame: &Frame| frame.to_string().contains("the_function_that_made_it");
        assert!(frames(&[1]).unwrap().iter().any(named));
        assert_eq!(frames(&[2]), None);
    }

    #[test]
    fn a_line_belongs_to_the_name_above_it() {
        let text = "   0: shop::pay\n   1: take\n             at ./src/stock.rs:41:9\n";
        let shown: Vec<_> = parse(text).iter().map(Frame::to_string).collect();
        assert_eq!(shown, ["shop::pay", "take (src/stock.rs:41)"]);
    }
}
