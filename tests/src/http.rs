//! An HTTP/1 client that never retries, so that a lost request shows.

use std::io;
use std::net::SocketAddr;

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, HeaderValue, Request, header};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::wait::{eventually, in_time};

/// The paths under `/-`, but for `/-/started`, which shows no checks.
pub const PATHS: [&str; 7] = [
    "/-",
    "/-/",
    "/-/live",
    "/-/ready",
    "/-/status",
    "/-/info",
    "/-/metrics",
];

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub async fn read(response: axum::response::Response) -> io::Result<Self> {
        let (head, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX)
            .await
            .map_err(io::Error::other)?
            .into();
        Ok(Self {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|error| panic!("{error}: {}", self.text()))
    }

    /// The first entry of a check in a health document, or `Null`.
    pub fn entry(&self, key: &str) -> Value {
        self.json()["checks"][key][0].clone()
    }
}

/// One keep-alive connection.
#[derive(Debug)]
pub struct Client(http1::SendRequest<Body>);

impl Client {
    pub async fn connect(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Self::over(stream).await
    }

    pub async fn over(
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, connection) = http1::handshake(TokioIo::new(io))
            .await
            .map_err(io::Error::other)?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub async fn send(&mut self, request: Request<impl Into<Body>>) -> io::Result<Reply> {
        let mut request = request.map(Into::into);
        request
            .headers_mut()
            .entry(header::HOST)
            .or_insert(HeaderValue::from_static("localhost"));
        self.0.ready().await.map_err(io::Error::other)?;
        Reply::read(
            self.0
                .send_request(request)
                .await
                .map_err(io::Error::other)?
                .map(Body::new),
        )
        .await
    }

    pub async fn get(&mut self, path: &str) -> Reply {
        in_time(path, self.send(Request::get(path).body(()).unwrap()))
            .await
            .unwrap()
    }

    /// Whether the client has seen the server close the connection.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

/// One request on a connection of its own.
pub async fn try_send(address: SocketAddr, request: Request<impl Into<Body>>) -> io::Result<Reply> {
    in_time("a response", async {
        Client::connect(address).await?.send(request).await
    })
    .await
}

pub async fn send(address: SocketAddr, request: Request<impl Into<Body>>) -> Reply {
    try_send(address, request).await.unwrap()
}

pub async fn get(address: SocketAddr, path: &str) -> Reply {
    send(address, Request::get(path).body(()).unwrap()).await
}

pub async fn get_as(address: SocketAddr, path: &str, accept: &str) -> Reply {
    send(
        address,
        Request::get(path)
            .header(header::ACCEPT, accept)
            .body(())
            .unwrap(),
    )
    .await
}

pub async fn post(address: SocketAddr, path: &str) -> Reply {
    send(address, Request::post(path).body(()).unwrap()).await
}

/// Waits until `path` answers with `status`. The server needn't be up yet.
pub async fn until_status(address: SocketAddr, path: &str, status: u16) {
    eventually(&format!("{path} answers {status}"), async || {
        try_send(address, Request::get(path).body(()).unwrap())
            .await
            .is_ok_and(|reply| reply.status == status)
    })
    .await;
}

/// Waits until `/-/status` shows `key` with `status`, and returns that entry.
pub async fn until_check(address: SocketAddr, key: &str, status: &str) -> Value {
    let mut entry = Value::Null;
    eventually(&format!("{key} is {status}"), async || {
        entry = get(address, "/-/status").await.entry(key);
        entry["status"] == status && entry["time"].is_string()
    })
    .await;
    entry
}

/// Writes `bytes` as they are, and reads until the server closes the connection.
pub async fn raw(address: SocketAddr, bytes: impl AsRef<[u8]>) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    // The server may answer and close before it has read everything.
    let _ = stream.write_all(bytes.as_ref()).await;
    rest(&mut stream).await
}

/// All that the server sends until it closes or resets the connection.
pub async fn rest(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut bytes = Vec::new();
    let _ = in_time(
        "the server closes the connection",
        stream.read_to_end(&mut bytes),
    )
    .await;
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A loopback address that was free a moment ago, for a program that can't bind port 0.
pub fn free_address() -> SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
}
