//! What a command asks of the service. It travels as one line of JSON.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::support::mask;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "lowercase")]
pub(crate) enum Request {
    Withdraw {
        reason: String,
    },
    Restore,
    /// `patience` is how long the service may look for stacks.
    Dump {
        patience: Duration,
    },
}

impl Request {
    /// The most bytes of a request. The longest reason fits, even if JSON escapes all of it.
    pub(crate) const LIMIT: usize = 8 * 1024;

    /// The error never quotes the bytes, which may hold a secret.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > Self::LIMIT {
            return Err(format!("the request is longer than {} bytes", Self::LIMIT));
        }
        let line = bytes.strip_suffix(b"\n").ok_or("the request is cut off")?;
        let request = serde_json::from_slice(line).or(Err(
            "the service doesn't understand the request; run the command with the service's own program",
        ))?;
        if let Self::Withdraw { reason } = &request {
            check_reason(reason).map_err(|why| format!("the reason {why}"))?;
        }
        Ok(request)
    }
}

pub(crate) fn check_reason(reason: &str) -> Result<(), String> {
    if reason.len() > mask::LIMIT {
        Err(format!("is longer than {} bytes", mask::LIMIT))
    } else if reason.trim().is_empty() {
        Err("is empty".to_owned())
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Request;

    fn withdraw(reason: &str) -> (Request, Vec<u8>) {
        let reason = reason.to_owned();
        let request = Request::Withdraw { reason };
        let line = serde_json::to_string(&request).unwrap() + "\n";
        (request, line.into())
    }

    #[test]
    fn the_longest_reason_fits_however_it_is_escaped() {
        let (request, line) = withdraw(&"\u{1}".repeat(1024));
        assert_eq!(Request::parse(&line), Ok(request));
    }

    #[test]
    fn a_bad_request_is_refused_with_its_cause_and_is_not_quoted() {
        for (bytes, cause) in [
            (withdraw(&"x".repeat(1025)).1, "longer than 1024"),
            (withdraw(" ").1, "is empty"),
            (vec![b'['; 9000], "longer than 8192"),
            (br#"{"command":"restore"}"#.into(), "cut off"),
            (b"{\"command\":\"hunter2\"}\n".into(), "understand"),
            (b"{\"command\":\"withdraw\"}\n".into(), "understand"),
            ([&[b'['; 8000][..], b"\n"].concat(), "understand"),
            (b"\xff\n".into(), "understand"),
        ] {
            let problem = Request::parse(&bytes).unwrap_err();
            assert!(problem.contains(cause), "{problem}");
            assert!(!problem.contains("hunter2"), "{problem}");
        }
    }
}
