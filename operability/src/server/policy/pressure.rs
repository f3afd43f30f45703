//! How short descriptors are, judged by who holds them.

use std::time::Duration;

use super::limits::JAM;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pressure {
    None,
    /// Spare descriptors are in use. Or clients wait, but behind others that have yet to speak, and
    /// will soon have done so or been closed.
    Short,
    /// Clients wait behind others that have asked nothing, of a crowd that has proved to stay silent.
    Flooded,
    /// Clients wait in the backlog.
    Full,
    /// They have waited for too long, and requests hold nearly every descriptor.
    Jammed,
}

impl Pressure {
    pub(crate) const ALL: [Self; 5] = [
        Self::None,
        Self::Short,
        Self::Flooded,
        Self::Full,
        Self::Jammed,
    ];

    /// Whether connections between two requests must give way too.
    pub(super) fn is_full(self) -> bool {
        matches!(self, Self::Full | Self::Jammed)
    }
}

/// What a connection holds its descriptor for. Those that give way do so in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Holder {
    /// It has no whole request yet.
    Stranger,
    Idle,
    /// It won't give way, or has been asked to already.
    Request,
}

/// The number of connections of each [`Holder`].
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Census([usize; 3]);

impl Census {
    pub(crate) fn add(&mut self, holder: Holder) {
        self.0[holder as usize] += 1;
    }

    pub(crate) fn total(self) -> usize {
        self.0.iter().sum()
    }

    pub(crate) fn is_mostly_requests(self) -> bool {
        4 * self.0[Holder::Request as usize] >= 3 * self.total()
    }

    /// The pressure while clients wait in the backlog. `held` is for how long they have waited with
    /// [mostly requests](Self::is_mostly_requests) in the way.
    pub(crate) fn pressure(self, held: Duration, flood: bool) -> Pressure {
        match 2 * self.0[Holder::Stranger as usize] > self.total() {
            true if flood => Pressure::Flooded,
            true => Pressure::Short,
            false if held >= JAM => Pressure::Jammed,
            false => Pressure::Full,
        }
    }
}
