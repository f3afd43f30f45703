//! What the user asks about: `host:port` or a URL.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::time::Duration;

use hyper::Uri;
use operability::__tool::spell;

use crate::Error;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    pub(crate) tls: bool,
    /// As a URL spells it, so an IPv6 address has its brackets.
    pub(super) host: String,
    port: u16,
    /// What comes before `/-/`, with no slash at its end.
    pub(super) prefix: String,
}

impl Target {
    /// `tls` holds for a target that names no scheme.
    pub(crate) fn parse(text: &str, tls: bool) -> Result<Self, Error> {
        let text = text.trim();
        if text.contains('@') {
            return Err(Error::new(
                "a target can't hold a user or a password; give --token",
            ));
        }
        let refuse = |why: &str| {
            let form = "write it like orders:8080, [::1]:8080 or https://orders";
            Error::new(format!("the target `{text}` {why}; {form}"))
        };
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let (tls, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "" => (tls, None),
            "http" => (false, Some(80)),
            "https" => (true, Some(443)),
            _ => return Err(refuse("is neither http nor https")),
        };
        let uri = format!("http://{rest}").parse::<Uri>().ok();
        let authority = uri.as_ref().and_then(Uri::authority);
        let authority = authority.filter(|authority| !authority.host().is_empty());
        let authority = authority.ok_or_else(|| refuse("has no valid host"))?;
        let port = match authority.as_str()[authority.host().len()..].strip_prefix(':') {
            Some(port) => port.parse().ok().map(NonZeroU16::get),
            None => default_port,
        };
        // The address of any endpoint, as a browser shows it, is as good as the service's own.
        let path = format!("{}/", uri.as_ref().map_or("", Uri::path));
        let prefix = path.split("/-/").next().unwrap_or_default();
        Ok(Self {
            tls,
            host: authority.host().to_ascii_lowercase(),
            port: port.ok_or_else(|| refuse("has no port from 1 to 65535"))?,
            prefix: prefix.trim_end_matches('/').to_owned(),
        })
    }

    pub(super) fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(super) fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// At least one address.
    pub(super) async fn resolve(&self, limit: Duration) -> Result<BTreeSet<SocketAddr>, String> {
        let lookup = tokio::net::lookup_host((self.bare_host(), self.port));
        match tokio::time::timeout(limit, lookup).await {
            Ok(Ok(addresses)) => Some(addresses.collect::<BTreeSet<_>>())
                .filter(|addresses| !addresses.is_empty())
                .ok_or_else(|| "the name has no address".to_owned()),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err(format!("the name did not resolve within {}", spell(limit))),
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.authority(), self.prefix)
    }
}
