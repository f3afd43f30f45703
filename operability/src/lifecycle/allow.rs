//! The value of `OPERABILITY_ALLOW`: who may see the details besides direct, private callers.

use std::fmt::{self, Display};
use std::net::IpAddr;

use ipnet::IpNet;

#[derive(Debug, Clone, Default)]
pub(crate) struct Allow {
    pub(crate) everyone: bool,
    networks: Vec<IpNet>,
}

impl Allow {
    /// Takes one item of the list, and says whether it could be read.
    pub(super) fn add(&mut self, item: &str) -> bool {
        if item.eq_ignore_ascii_case("everyone") {
            self.everyone = true;
            return true;
        }
        let network = item.parse().ok();
        let network = network.or_else(|| item.parse::<IpAddr>().ok().map(IpNet::from));
        self.networks.extend(network.map(canonical));
        network.is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.everyone && self.networks.is_empty()
    }

    pub(crate) fn lists(&self, ip: IpAddr) -> bool {
        let ip = ip.to_canonical();
        self.networks.iter().any(|network| network.contains(&ip))
    }
}

/// Peers are compared in canonical form, so `::ffff:192.0.2.0/120` must become `192.0.2.0/24`.
fn canonical(network: IpNet) -> IpNet {
    let ipv4 = match (network.addr().to_canonical(), network.prefix_len()) {
        (ip @ IpAddr::V4(_), length @ 96..) => IpNet::new(ip, length - 96).ok(),
        _ => None,
    };
    ipv4.unwrap_or(network).trunc()
}

impl Display for Allow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.everyone {
            return f.write_str("everyone");
        }
        let networks: Vec<_> = self.networks.iter().map(IpNet::to_string).collect();
        f.write_str(&networks.join(","))
    }
}
