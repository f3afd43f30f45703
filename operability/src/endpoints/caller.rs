//! What the server knows of the other end of a connection.

use std::any::Any;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

/// Istio's sidecar connects from this address in an IPv6 pod.
const SIDECAR: Ipv6Addr = Ipv6Addr::new(0, 0, 0, 0, 0, 0, 0, 6);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// A TCP peer on a private network, or at the connection's own local address.
    Private(SocketAddr),
    /// Any other TCP peer.
    Public(SocketAddr),
    #[cfg(unix)]
    Unix,
    /// The listener's type of address is not one that we know, or another server has the socket.
    Unknown,
}

impl Caller {
    /// Call it once for each connection, with the address that the listener gave.
    ///
    /// `local` looks up the connection's own address, and is called only for a public peer.
    #[inline]
    pub(crate) fn new(peer: &dyn Any, local: impl FnOnce() -> Option<SocketAddr>) -> Self {
        if let Some(&peer) = peer.downcast_ref::<SocketAddr>() {
            let ip = peer.ip().to_canonical();
            if is_private(ip) || local().is_some_and(|local| local.ip().to_canonical() == ip) {
                return Self::Private(peer);
            }
            return Self::Public(peer);
        }
        #[cfg(unix)]
        if peer.is::<tokio::net::unix::SocketAddr>() {
            return Self::Unix;
        }
        Self::Unknown
    }

    pub(crate) fn address(self) -> Option<SocketAddr> {
        match self {
            Self::Private(address) | Self::Public(address) => Some(address),
            _ => None,
        }
    }
}

#[inline]
fn is_private(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            // Clusters also give pods 100.64.0.0/10, 198.18.0.0/15 and 240.0.0.0/4.
            ip.is_loopback()
                || ip.is_private()
                || ip.is_link_local()
                || matches!(
                    ip.octets(),
                    [100, 64..=127, ..] | [198, 18 | 19, ..] | [240..=255, ..]
                )
        }
        IpAddr::V6(ip) => {
            ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local() || ip == SIDECAR
        }
    }
}
