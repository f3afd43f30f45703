//! The terminal that the process runs in, if any, which decides what SIGINT and SIGHUP mean.

use std::fs::{self, File};
use std::io::{IsTerminal, stderr, stdout};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::termios::tcgetpgrp;

/// A terminal's SIGHUP comes within this time of its closing, before it or after. Any other was
/// sent by someone, perhaps to a process that outlived its terminal long ago.
const TOGETHER: Duration = Duration::from_secs(2);

/// What the process did with SIGHUP before we came.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Hangups {
    Fatal,
    /// As under `nohup`.
    Ignored,
    Handled,
}

impl Hangups {
    pub(super) fn so_far() -> Self {
        let Ok(status) = fs::read("/proc/self/status") else {
            // Only Linux tells. But `nohup` leaves no output on the terminal.
            let in_view = stdout().is_terminal() || stderr().is_terminal();
            return if in_view { Self::Fatal } else { Self::Handled };
        };
        let status = String::from_utf8_lossy(&status);
        // Each set is in hexadecimal, and SIGHUP is its lowest bit.
        let is_in = |set| {
            let digits = status.lines().find_map(|line| line.strip_prefix(set));
            let lowest = digits.and_then(|digits| digits.chars().last()?.to_digit(16));
            lowest.is_some_and(|digit| digit % 2 == 1)
        };
        match (is_in("SigIgn:"), is_in("SigCgt:")) {
            (true, _) => Self::Ignored,
            (_, true) => Self::Handled,
            _ => Self::Fatal,
        }
    }
}

pub(super) struct Terminal {
    /// Opened ahead of need, since descriptors may have run out by then.
    device: Option<File>,
    closed: Option<Instant>,
    hangup: Option<Instant>,
}

impl Terminal {
    pub(super) fn open() -> Self {
        Self {
            device: File::open("/dev/tty").ok(),
            closed: None,
            hangup: None,
        }
    }

    /// Whether it sends its Ctrl-C to this process.
    pub(super) fn has_us_in_foreground(&self) -> bool {
        (self.device.as_ref()).is_some_and(|device| tcgetpgrp(device) == Ok(getpgrp()))
    }

    /// Nothing tells of its closing, so call `has_hung_up` this often while it is open.
    pub(super) fn next_look(&self) -> Option<Duration> {
        self.device.as_ref().map(|_| TOGETHER / 4)
    }

    pub(super) fn note_hangup(&mut self) {
        self.hangup = Some(Instant::now());
    }

    /// Whether it has closed, and SIGHUP came with that.
    pub(super) fn has_hung_up(&mut self) -> bool {
        let is_gone = |device: &mut File| {
            let group = tcgetpgrp(device);
            matches!(
                group,
                Err(Errno::IO | Errno::NOTTY | Errno::NXIO | Errno::BADF)
            )
        };
        if self.device.take_if(is_gone).is_some() {
            self.closed = Some(Instant::now());
        }
        (self.closed.zip(self.hangup))
            .is_some_and(|(one, other)| one.max(other) - one.min(other) < TOGETHER)
    }
}
