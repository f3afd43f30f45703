//! A loopback listener whose peers seem to come from another address.

use std::io;
use std::net::{IpAddr, SocketAddr};

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};

#[derive(Debug)]
pub struct Disguised(pub TcpListener, pub IpAddr);

impl Listener for Disguised {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        let (stream, peer) = Listener::accept(&mut self.0).await;
        (stream, (self.1, peer.port()).into())
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
