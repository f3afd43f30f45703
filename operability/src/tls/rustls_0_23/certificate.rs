//! The certificate that is being served, and when it expires.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;

use super::chain::Dates;
use crate::health::Outcome;
use crate::support::sync::lock;

/// A resolver that remembers what another one chose.
#[derive(Debug)]
pub(super) struct Served {
    resolver: Arc<dyn ResolvesServerCert>,
    latest: Mutex<Option<Arc<CertifiedKey>>>,
}

impl Served {
    pub(super) fn by(resolver: Arc<dyn ResolvesServerCert>) -> Self {
        Self {
            resolver,
            latest: Mutex::default(),
        }
    }

    pub(super) fn latest(&self) -> Option<Arc<CertifiedKey>> {
        lock(&self.latest).clone()
    }
}

impl ResolvesServerCert for Served {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let chosen = self.resolver.resolve(hello)?;
        let _replaced = lock(&self.latest).replace(chosen.clone());
        Some(chosen)
    }

    fn only_raw_public_keys(&self) -> bool {
        self.resolver.only_raw_public_keys()
    }
}

/// Warns of `problem` and of an expiry within `warning`. Reads the days left.
pub(super) fn judge(
    pair: Option<&CertifiedKey>,
    warning: Duration,
    problem: Option<String>,
) -> Outcome {
    let link = pair.and_then(|pair| Some(Dates::of(&pair.cert)?.weakest));
    let days = (link.as_ref()).map(|link| (link.seconds_left() / 864.0).floor() / 100.0);
    let expiry = link.zip(days).and_then(|(link, days)| {
        let is_near = link.seconds_left() < warning.as_secs_f64();
        let fault =
            (link.fault()).or_else(|| is_near.then(|| format!("expires in {days} days")))?;
        Some(match link.number {
            1 => format!("the served certificate {fault}"),
            _ => format!(
                "in the served chain, {} {fault}; renew it, or remove it if no client needs it",
                link.name()
            ),
        })
    });
    let causes: Vec<_> = problem.into_iter().chain(expiry).collect();
    let outcome = if causes.is_empty() {
        Outcome::pass()
    } else {
        Outcome::warn(causes.join("; "))
    };
    outcome.observed(days, "days")
}
