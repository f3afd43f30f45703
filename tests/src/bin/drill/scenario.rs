//! The kinds of traffic that the figures compare.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scenario {
    Haproxy,
    Busy,
    Idle,
    Dormant,
    Http2,
}

impl Scenario {
    pub(crate) const ALL: [Self; 5] = [
        Self::Haproxy,
        Self::Busy,
        Self::Idle,
        Self::Dormant,
        Self::Http2,
    ];

    /// Those with no proxy. HAProxy is set up for plain HTTP/1 only.
    pub(crate) const DIRECT: [Self; 4] = [Self::Busy, Self::Idle, Self::Dormant, Self::Http2];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Haproxy => "haproxy",
            Self::Busy => "busy",
            Self::Idle => "idle",
            Self::Dormant => "dormant",
            Self::Http2 => "http2",
        }
    }
}
