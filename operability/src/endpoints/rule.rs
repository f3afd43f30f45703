//! Who sees the details when there is no guard: a direct caller on a private network.

use std::net::IpAddr;
use std::sync::{Mutex, RwLock};
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Version};
use tokio::time::Instant;

use super::caller::Caller;
use crate::lifecycle::Allow;
use crate::reply::Reply;
use crate::support::events::warning;
use crate::support::sync::{lock, read, write};

/// The least time between two log lines about one kind of refusal.
const QUIET: Duration = Duration::from_secs(60);

/// The test that a request failed.
#[derive(Debug, Clone, Copy)]
pub(super) enum Doubt<'a> {
    /// It has this header.
    Proxied(&'a str),
    /// nginx adds no header unless it is told to, but until 1.29.7 it speaks HTTP/1.0.
    OldHttp,
    Public(IpAddr),
}

impl<'a> Doubt<'a> {
    /// A proxy comes first, since listing its address would not help.
    #[inline]
    fn about(head: &'a Parts, caller: Caller) -> Option<Self> {
        if let Some(name) = proxy_header(&head.headers) {
            Some(Self::Proxied(name))
        } else if head.version == Version::HTTP_10 {
            Some(Self::OldHttp)
        } else if let Caller::Public(peer) = caller {
            Some(Self::Public(peer.ip().to_canonical()))
        } else {
            None
        }
    }
}

/// The value is no evidence: behind source NAT, a proxy writes a private address there. Other
/// `X-Forwarded-*` headers don't count, since Istio's sidecar adds them to a scrape.
#[inline]
fn proxy_header(headers: &HeaderMap) -> Option<&str> {
    headers
        .keys()
        .map(axum::http::HeaderName::as_str)
        .find(|name| {
            matches!(
                *name,
                "forwarded"
                    | "x-forwarded-for"
                    | "x-forwarded-host"
                    | "x-real-ip"
                    | "via"
                    | "cf-connecting-ip"
                    | "true-client-ip"
            )
        })
}

#[derive(Default)]
pub(super) struct Rule {
    allow: RwLock<Allow>,
    /// When each kind of doubt was last logged, so that a scanner can't hide a scraper's problem.
    logged: Mutex<[Option<Instant>; 3]>,
}

impl Rule {
    pub(super) fn set_allow(&self, allow: Allow) {
        *write(&self.allow) = allow;
    }

    /// `None` admits the request. That takes no lock for a direct, private caller.
    #[inline]
    pub(super) fn judge<'a>(&self, head: &'a Parts, caller: Caller) -> Option<Doubt<'a>> {
        Doubt::about(head, caller).filter(|doubt| !self.excuses(*doubt))
    }

    fn excuses(&self, doubt: Doubt<'_>) -> bool {
        let allow = read(&self.allow);
        allow.everyone || matches!(doubt, Doubt::Public(ip) if allow.lists(ip))
    }

    /// Only the log gets the header's name and the address, which may be those of a proxy.
    pub(super) fn refuse(&self, path: &str, doubt: Doubt<'_>) -> Reply {
        let (kind, detail) = match doubt {
            Doubt::Proxied(_) => (
                0,
                "this endpoint is private, and a header shows that the request came through a \
                 proxy; to admit it, set a guard or OPERABILITY_ALLOW=everyone",
            ),
            Doubt::OldHttp => (
                1,
                "this endpoint is private, and the request uses HTTP/1.0, as a proxy may; use \
                 HTTP/1.1, or set a guard or OPERABILITY_ALLOW=everyone",
            ),
            Doubt::Public(_) => (
                2,
                "this endpoint is private, and the caller is not on a private network; to admit \
                 it, add its network to OPERABILITY_ALLOW, or set a guard",
            ),
        };
        if self.is_time_to_log(kind) {
            let request = match doubt {
                Doubt::Proxied(name) => format!("with the header {name}"),
                Doubt::OldHttp => "over HTTP/1.0".to_owned(),
                Doubt::Public(ip) => format!("from {ip}"),
            };
            warning!("refused {path} {request}: {detail} (logged at most once a minute)");
        }
        Reply::problem(StatusCode::FORBIDDEN, detail)
    }

    fn is_time_to_log(&self, kind: usize) -> bool {
        let (last, now) = (&mut lock(&self.logged)[kind], Instant::now());
        let is_time = last.is_none_or(|last| now.duration_since(last) >= QUIET);
        if is_time {
            *last = Some(now);
        }
        is_time
    }
}
