//! One keep-alive connection, which accepts nothing but 200.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::ensure;

pub(crate) struct Client(BufReader<TcpStream>);

impl Client {
    pub(crate) fn connect(address: SocketAddr) -> anyhow::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60)))?;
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
