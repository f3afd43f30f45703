//! Only Linux has abstract Unix sockets.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tokio::task::JoinSet;

use super::dump::Subject;
use super::request::Request;

pub(crate) fn listen(_: SocketAddr, _: Subject) -> JoinSet<()> {
    JoinSet::new()
}

pub(crate) fn send(_: &Request, _: Option<IpAddr>, _: u16, _: Duration) -> Result<String, String> {
    Err("`withdraw`, `restore` and `dump` work only on Linux; on this system, read /-/status, or call `ops.withdraw` and `ops.restore` from the service's own code".to_owned())
}
