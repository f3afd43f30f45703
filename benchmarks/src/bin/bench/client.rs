//! One keep-alive connection, which accepts nothing but 200.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, StreamOwned};

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub(crate) struct Client(BufReader<Box<dyn Stream>>);

impl Client {
    pub(crate) fn connect(address: SocketAddr) -> anyhow::Result<Self> {
        Self::connect_with(address, None)
    }

    pub(crate) fn connect_with(
        address: SocketAddr,
        tls: Option<&Arc<ClientConfig>>,
    ) -> anyhow::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        socket.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match tls {
            Some(config) => {
                let connection = ClientConnection::new(config.clone(), address.ip().into())?;
                Box::new(StreamOwned::new(connection, socket))
            }
            None => Box::new(socket),
        };
        Ok(Self(BufReader::with_capacity(1024, stream)))
    }

    pub(crate) fn write(&mut self, text: &str) -> std::io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    /// Asks as a kubelet does.
    pub(crate) fn get(&mut self, path: &str) -> anyhow::Result<Vec<u8>> {
        self.get_as(path, "*/*")
    }

    pub(crate) fn get_as(&mut self, path: &str, accept: &str) -> anyhow::Result<Vec<u8>> {
        self.write(&format!(
            "GET {path} HTTP/1.1\r\nHost: localhost\r\nAccept: {accept}\r\n\r\n"
        ))?;
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        ensure!(line.starts_with("HTTP/1.1 200"), "{path} answered {line:?}");
        let mut body = Vec::new();
        while line.len() > 2 {
            line.clear();
            self.0.read_line(&mut line)?;
            if let Some(length) = line.strip_prefix("content-length:") {
                body.resize(length.trim().parse()?, 0);
            }
        }
        self.0.read_exact(&mut body)?;
        Ok(body)
    }
}
