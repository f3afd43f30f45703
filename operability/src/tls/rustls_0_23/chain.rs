//! Whether clients accept the dates of a chain, and for how long they will.

use std::sync::OnceLock;

use jiff::Timestamp;
use tokio_rustls::rustls::pki_types::{CertificateDer, UnixTime};

use super::x509::Certificate;

/// A certificate, and its place in the chain. The server's own is number 1.
#[derive(Debug, Clone)]
pub(super) struct Link {
    pub(super) number: usize,
    certificate: Certificate,
    now: u64,
}

impl Link {
    pub(super) fn name(&self) -> String {
        match &self.certificate.common_name {
            Some(name) => format!("certificate {} ({name})", self.number),
            None => format!("certificate {}", self.number),
        }
    }

    /// Why it is not valid now, as words to follow its name.
    pub(super) fn fault(&self) -> Option<String> {
        let spell = |seconds| {
            let time = i64::try_from(seconds).ok().map(Timestamp::from_second);
            time.and_then(Result::ok).unwrap_or(Timestamp::MAX)
        };
        let (first, last) = (self.certificate.not_before, self.certificate.not_after);
        if self.now > last {
            Some(format!("expired at {}", spell(last)))
        } else {
            (self.now < first).then(|| format!("is not valid until {}", spell(first)))
        }
    }

    pub(super) fn seconds_left(&self) -> f64 {
        self.certificate.not_after as f64 - self.now as f64
    }

    fn strength(&self) -> (bool, u64) {
        let (first, last) = (self.certificate.not_before, self.certificate.not_after);
        ((first..=last).contains(&self.now), last)
    }
}

/// The dates of a chain at this moment.
pub(super) struct Dates {
    leaf: Link,
    /// The link that is not valid, or else ends first, on the best path that a client can take.
    pub(super) weakest: Link,
}

impl Dates {
    /// `None` if the chain doesn't start with a certificate.
    pub(super) fn of(chain: &[CertificateDer<'_>]) -> Option<Self> {
        let now = UnixTime::now().as_secs();
        let mut links = chain.iter().zip(1..).map(|(der, number)| {
            Certificate::parse(der).map(|certificate| Link {
                number,
                certificate,
                now,
            })
        });
        let leaf = links.next()??;
        let others: Vec<_> = links.flatten().collect();
        let mut weakest = weakest_link(&leaf, &others, &[]);
        if weakest.number > 1 {
            // A client stops at a root that it knows, so a cross-signature above that is spare.
            weakest = weakest_link(&leaf, &others, system_roots());
        }
        Some(Self {
            weakest: weakest.clone(),
            leaf,
        })
    }

    /// An invalid leaf counts apart: no client accepts it, but some may do without another link.
    pub(super) fn is_worse_than(&self, other: &Self) -> bool {
        let valid = |dates: &Self| [&dates.leaf, &dates.weakest].map(|link| link.strength().0);
        valid(self) < valid(other)
    }
}

/// Climbs from the leaf, always by the strongest link within reach, until a path is complete.
fn weakest_link<'a>(leaf: &'a Link, others: &'a [Link], roots: &[Certificate]) -> &'a Link {
    let (mut weakest, mut within_reach) = (leaf, vec![leaf]);
    let mut unseen: Vec<_> = others.iter().collect();
    while let Some(link) = within_reach.pop() {
        if link.strength() < weakest.strength() {
            weakest = link;
        }
        let is_issuer = |other: &Certificate| link.certificate.is_issued_by(other);
        if is_issuer(&link.certificate)
            || roots.iter().any(is_issuer)
            || !others.iter().any(|other| is_issuer(&other.certificate))
        {
            break;
        }
        within_reach.extend(unseen.extract_if(.., |other| is_issuer(&other.certificate)));
        within_reach.sort_by_key(|link| link.strength());
    }
    weakest
}

fn system_roots() -> &'static [Certificate] {
    static ROOTS: OnceLock<Vec<Certificate>> = OnceLock::new();
    if let Some(roots) = ROOTS.get() {
        return roots;
    }
    let found = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = (found.iter().filter_map(|der| Certificate::parse(der))).collect();
    // Finding none is not remembered, since descriptors may have run out for a moment.
    if roots.is_empty() {
        return &[];
    }
    ROOTS.get_or_init(|| roots)
}
