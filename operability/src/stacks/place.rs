//! Puts a stack into words.

use std::fmt::{self, Display};

use super::frame::Frame;
use super::waits::{self, SHUTDOWN, TIMER};

const SHOWN: usize = 3;

pub(super) const NO_MEMORY: &str = "too near the memory limit to look up where";
const NO_SYMBOLS: &str = "the binary has no symbols to say where";

/// What some code is doing, and where: "waiting for a tokio Mutex at src/stock.rs:41".
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    doing: &'static str,
    /// The dependency that the user's code called.
    library: Option<String>,
    /// The user's, innermost first.
    frames: Vec<Frame>,
    /// Why there are none.
    excuse: Option<&'static str>,
    /// Whether line tables would have said more.
    lacks_lines: bool,
}

impl Place {
    pub(super) fn unseen(doing: &'static str, excuse: &'static str) -> Self {
        Self {
            doing,
            library: None,
            frames: Vec::new(),
            excuse: Some(excuse),
            lacks_lines: excuse == NO_SYMBOLS,
        }
    }

    pub(super) fn short_of_memory(doing: &'static str) -> Self {
        Self::unseen(doing, NO_MEMORY)
    }

    /// The branch that says most. A timeout or a shutdown signal only stands beside the real wait.
    pub(super) fn of_future(branches: &[Vec<Frame>]) -> Option<Self> {
        let places = branches
            .iter()
            .map(|stack| Self::of_stack(stack, "waiting", true));
        places.max_by_key(|place| {
            let (frames, doing) = (place.frames.len(), place.doing);
            (doing != SHUTDOWN, frames > 0, doing != TIMER, frames)
        })
    }

    /// If the stack `waits`, its frames may say for what, and so improve on `doing`.
    pub(super) fn of_stack(stack: &[Frame], doing: &'static str, waits: bool) -> Self {
        if !stack.iter().any(Frame::is_rust) {
            return Self::unseen(doing, NO_SYMBOLS);
        }
        // Beyond the scheduler is only whoever started the runtime, such as `main`.
        let schedules = |frame: &Frame| frame.is_in("tokio::runtime::scheduler::current_thread");
        let task = stack.split(schedules).next().unwrap_or_default();
        // Lines are the surer sign of the user's code, where there are any.
        let lines = task.iter().any(Frame::has_line);
        let is_users = |frame: &Frame| frame.is_users() && frame.has_line() == lines;
        let inside = task.split(is_users).next().unwrap_or_default();

        let mut frames: Vec<_> = task
            .iter()
            .filter(|frame| is_users(frame))
            .cloned()
            .collect();
        frames.dedup_by(|outer, inner| outer.repeats(inner));
        frames.truncate(SHOWN);
        Self {
            doing: waits::judge(inside).filter(|_| waits).unwrap_or(doing),
            library: inside
                .iter()
                .rev()
                .find_map(Frame::library)
                .map(str::to_owned),
            frames,
            excuse: None,
            lacks_lines: !lines && task.iter().any(Frame::lacks_line),
        }
    }

    /// Whether a worker that is here may simply have nothing to do.
    pub(crate) fn may_be_idle(&self) -> bool {
        self.frames.is_empty() && waits::IDLE.contains(&self.doing)
    }

    pub(super) fn lacks_lines(&self) -> bool {
        self.lacks_lines
    }

    pub(super) fn lacked_memory(&self) -> bool {
        self.excuse == Some(NO_MEMORY)
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.doing)?;
        if let Some(library) = &self.library {
            write!(f, " inside {library}")?;
        }
        for (depth, frame) in self.frames.iter().enumerate() {
            match depth + usize::from(self.library.is_some()) {
                0 if frame.is_named() => write!(f, " in {frame}")?,
                0 => write!(f, " at {frame}")?,
                1 => write!(f, ", called from {frame}")?,
                _ => write!(f, ", from {frame}")?,
            }
        }
        match self.excuse {
            Some(excuse) => write!(f, " ({excuse})"),
            None => Ok(()),
        }
    }
}
