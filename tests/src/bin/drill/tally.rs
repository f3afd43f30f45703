//! What became of the requests.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{self, Display};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Failure {
    Connect(String),
    Exchange(String),
    Status(u16),
    WrongBody,
    Timeout,
}

impl Failure {
    pub(crate) fn connect(error: impl Error) -> Self {
        Self::Connect(with_cause(&error))
    }

    pub(crate) fn exchange(error: impl Error) -> Self {
        Self::Exchange(with_cause(&error))
    }
}

fn with_cause(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connect(cause) => write!(f, "no connection: {cause}"),
            Self::Exchange(cause) => write!(f, "lost on an open connection: {cause}"),
            Self::Status(status) => write!(f, "status {status}"),
            Self::WrongBody => f.write_str("the wrong body"),
            Self::Timeout => f.write_str("no answer in time"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) answered: u64,
    pub(crate) failures: BTreeMap<Failure, u64>,
    /// HTTP/2 streams that the server said it had not processed.
    pub(crate) sent_again: u64,
}

impl Tally {
    pub(crate) fn failed(&self) -> u64 {
        self.failures.values().sum()
    }

    pub(crate) fn failed_to_connect(&self) -> u64 {
        let failures = self.failures.iter();
        failures
            .filter(|(failure, _)| matches!(failure, Failure::Connect(_)))
            .map(|(_, count)| count)
            .sum()
    }
}
