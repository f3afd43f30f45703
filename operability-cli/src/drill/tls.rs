//! The client's side of TLS.

use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;

use super::{Cause, Failure};
use crate::{Error, trust};

#[derive(Debug, Clone)]
pub struct Tls {
    name: ServerName<'static>,
    http1: Arc<ClientConfig>,
    http2: Arc<ClientConfig>,
}

impl Tls {
    /// Trusts the certificates in `pem` and no others, for a server called `name`.
    pub fn new(pem: &[u8], name: &str) -> Result<Self, Error> {
        let (name, config) = (trust::server_name(name)?, trust::only(pem)?);
        let offering = |protocol: &str| {
            let mut config = config.clone();
            config.alpn_protocols = vec![protocol.into()];
            Arc::new(config)
        };
        Ok(Self {
            name,
            http1: offering("http/1.1"),
            http2: offering("h2"),
        })
    }

    /// The server's name as a URL spells it.
    pub(super) fn host(&self) -> String {
        match self.name.to_str() {
            ipv6 if ipv6.contains(':') => format!("[{ipv6}]"),
            name => name.into_owned(),
        }
    }

    pub(super) async fn shake_hands(
        &self,
        stream: TcpStream,
        http2: bool,
    ) -> Result<TlsStream<TcpStream>, Failure> {
        let config = if http2 { &self.http2 } else { &self.http1 };
        let handshake = TlsConnector::from(config.clone()).connect(self.name.clone(), stream);
        let stream = handshake.await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => Failure::new(Cause::Tls, error.to_string()),
            _ => Failure::connect(error),
        })?;
        if http2 && stream.get_ref().1.alpn_protocol() != Some(b"h2") {
            let detail = "the server doesn't offer HTTP/2 by ALPN";
            return Err(Failure::new(Cause::Tls, detail));
        }
        Ok(stream)
    }
}
