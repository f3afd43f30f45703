//! Requests to one instance, over one connection if it allows that.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, USER_AGENT};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::target::Target;
use crate::trust;

const LARGEST_MIB: usize = 8;

/// What is the same for every instance.
pub(crate) struct Client {
    pub(crate) authorization: Option<HeaderValue>,
    pub(crate) tls: Option<TlsConnector>,
    pub(crate) tls_name: Option<ServerName<'static>>,
    pub(crate) timeout: Duration,
}

/// Behind one address there may be several instances, and one connection reaches only one.
pub(super) struct Session<'a> {
    client: &'a Client,
    target: &'a Target,
    address: SocketAddr,
    sender: Option<SendRequest<Empty<Bytes>>>,
    /// Dropping it closes the socket.
    connection: JoinSet<hyper::Result<()>>,
}

impl<'a> Session<'a> {
    pub(super) fn new(client: &'a Client, target: &'a Target, address: SocketAddr) -> Self {
        Self {
            client,
            target,
            address,
            sender: None,
            connection: JoinSet::new(),
        }
    }

    pub(super) async fn get(&mut self, endpoint: &str) -> Result<(StatusCode, Bytes), String> {
        let failed = |error: &dyn Error| format!("/-/{endpoint}: {}", chain(error));
        let mut sender = self.sender().await?;
        let mut request = Request::get(format!("{}/-/{endpoint}", self.target.prefix))
            .header(HOST, self.target.authority())
            .header(USER_AGENT, "operability-status");
        if let Some(authorization) = &self.client.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(Empty::new()).map_err(|error| failed(&error))?;
        let response = sender.send_request(request).await;
        let (head, body) = response.map_err(|error| failed(&error))?.into_parts();
        let body = Limited::new(body, LARGEST_MIB << 20).collect().await;
        let body = body.map_err(|error| {
            if error.is::<http_body_util::LengthLimitError>() {
                format!("/-/{endpoint} is over the limit of {LARGEST_MIB} MiB")
            } else {
                failed(&*error)
            }
        })?;
        self.sender = Some(sender);
        Ok((head.status, body.to_bytes()))
    }

    async fn sender(&mut self) -> Result<SendRequest<Empty<Bytes>>, String> {
        // An instance that is shutting down closes the connection after each answer.
        if let Some(mut sender) = self.sender.take()
            && sender.ready().await.is_ok()
        {
            return Ok(sender);
        }
        let stream = TcpStream::connect(self.address).await;
        let stream = stream.map_err(|error| format!("can't connect: {error}"))?;
        let _ = stream.set_nodelay(true);
        let Some(tls) = self.client.tls.as_ref().filter(|_| self.target.tls) else {
            return self.speak_http(stream).await;
        };
        let name = match &self.client.tls_name {
            Some(name) => name.clone(),
            None => {
                trust::server_name(self.target.bare_host()).map_err(|error| error.to_string())?
            }
        };
        let stream = tls.connect(name, stream).await;
        self.speak_http(stream.map_err(|error| format!("TLS failed: {error}"))?)
            .await
    }

    async fn speak_http(
        &mut self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<SendRequest<Empty<Bytes>>, String> {
        let handshake = http1::handshake(TokioIo::new(stream)).await;
        let (sender, connection) = handshake.map_err(|error| chain(&error))?;
        self.connection.spawn(connection);
        Ok(sender)
    }
}

fn chain(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", chain(source)),
        None => error.to_string(),
    }
}
