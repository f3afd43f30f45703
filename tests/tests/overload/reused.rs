//! While every worker is blocked, the endpoints also answer over TLS, and on connections that the
//! application has used.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use axum::serve::{Listener, ListenerExt};
use operability::tls::rustls_0_23::Tls;
use operability_tests::http::{Client, get, until_status};
use operability_tests::logs::Logs;
use operability_tests::pki::Authority;
use operability_tests::service::{builder, listener};
use operability_tests::wait::{eventually, in_time};
use operability_tests::workers::{Gate, Workers};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;

use crate::assert_all_answered;

const HOUR: Duration = Duration::from_secs(3600);

fn config(authority: &Authority) -> ServerConfig {
    ServerConfig::clone(authority.issue("127.0.0.1", 90).acceptor().config())
}

async fn serve_tls(workers: &Workers, config: ServerConfig) -> SocketAddr {
    let serve = workers.ops.serve(workers.listener(), workers.app());
    let address = serve.local_addr().unwrap();
    let serving = serve.tls(Tls::from_config(config)).into_future();
    workers.runtime().spawn(serving);
    until_status(address, "/-/ready", 200).await;
    address
}

#[tokio::test]
async fn an_idle_connection_that_has_carried_requests_answers_and_then_carries_more() {
    let workers = Workers::new(2, builder().wedge_timeout(HOUR));
    let address = workers.serve(Router::new()).await;
    let mut http1 = Client::connect(address).await.unwrap();
    let stream = TcpStream::connect(address).await.unwrap();
    let (mut http2, connection) = h2::client::handshake(stream).await.unwrap();
    tokio::spawn(connection);
    let mut over_http2 = async |path: &str| {
        let request = Request::get(format!("http://a{path}")).body(()).unwrap();
        let (response, _) = http2.send_request(request, true).unwrap();
        let mut body = in_time(path, response).await.unwrap().into_body();
        String::from_utf8(body.data().await.unwrap().unwrap().to_vec()).unwrap()
    };
    assert_eq!(http1.get("/").await.text(), "worker");
    assert_eq!(over_http2("/").await, "worker");

    let blocked = workers.block(address, 2).await;
    for path in ["/-/live", "/-/metrics", "/-/status"] {
        assert_eq!(http1.get(path).await.status, 200);
    }
    assert!(over_http2("/-/live").await.contains("pass"));

    workers.gate.open();
    assert_all_answered(blocked).await;
    assert_eq!(http1.get("/").await.text(), "worker");
    assert_eq!(over_http2("/").await, "worker");
}

#[tokio::test]
async fn tls_answers_on_a_new_connection_and_on_a_used_one() {
    let (authority, workers) = (
        Authority::root(),
        Workers::new(1, builder().wedge_timeout(HOUR)),
    );
    let address = serve_tls(&workers, config(&authority)).await;
    let mut used = authority.connect(address).await.unwrap();
    assert_eq!(used.get("/").await.text(), "worker");
    let mut blocker = authority.connect(address).await.unwrap();
    let blocked = tokio::spawn(async move { blocker.get("/block/1").await.status });
    eventually("the worker blocks", async || workers.gate.arrived() == 1).await;

    let mut new = in_time("a handshake", authority.connect(address))
        .await
        .unwrap();
    for path in ["/-/live", "/-/metrics"] {
        assert_eq!(new.get(path).await.status, 200);
        assert_eq!(used.get(path).await.status, 200);
    }
    workers.gate.open();
    assert_eq!(blocked.await.unwrap(), 200);
    assert_eq!(new.get("/").await.text(), "worker");
}

#[derive(Debug)]
struct Hanging(Gate, Arc<dyn ResolvesServerCert>);

impl ResolvesServerCert for Hanging {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.pass();
        self.1.resolve(hello)
    }
}

#[tokio::test]
async fn a_resolver_that_hangs_holds_up_no_probe_and_fails_liveness_in_the_end() {
    let workers = Workers::new(1, builder().wedge_timeout(Duration::from_secs(1)));
    let authority = Authority::root();
    let mut config = config(&authority);
    config.cert_resolver = Arc::new(Hanging(workers.gate.clone(), config.cert_resolver));
    let address = serve_tls(&workers, config).await;
    let plain = workers.serve(Router::new()).await;

    let clients = futures_util::future::join_all((0..70).map(|_| authority.connect(address)));
    let meanwhile = async {
        until_status(address, "/-/live", 503).await;
        let failure = get(plain, "/-/live").await.entry("tls:handshakes");
        assert!(failure["output"].as_str().unwrap().contains("resolver"));
        assert_eq!(get(plain, "/").await.text(), "worker");
        workers.gate.open();
        until_status(address, "/-/live", 200).await;
    };
    tokio::join!(clients, meanwhile);
}

#[tokio::test]
async fn the_log_says_that_probes_to_a_custom_listener_wait() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder().build().unwrap();
    let serving = ops.serve(listener().await.tap_io(|_| ()), Router::new());
    tokio::spawn(serving.into_future());
    logs.line_with("its probes wait for the workers").await;
}

/// Its streams block in their first read, as a lazy handshake with a slow verifier does.
struct Lazy(TcpListener, Gate);

impl Listener for Lazy {
    type Io = tokio::io::Join<Blocking, tokio::io::Sink>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        let (_, peer) = Listener::accept(&mut self.0).await;
        (
            tokio::io::join(Blocking(self.1.clone()), tokio::io::sink()),
            peer,
        )
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

struct Blocking(Gate);

impl AsyncRead for Blocking {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<std::io::Result<()>> {
        self.0.pass();
        Poll::Ready(Ok(()))
    }
}

#[tokio::test]
async fn a_custom_stream_that_blocks_holds_up_no_probe_of_another_port() {
    let workers = Workers::new(1, builder().wedge_timeout(Duration::from_secs(2)));
    let address = workers.serve(Router::new()).await;
    let lazy = Lazy(workers.listener(), workers.gate.clone());
    let serve = workers.ops.serve(lazy, Router::new());
    let _client = TcpStream::connect(serve.local_addr().unwrap())
        .await
        .unwrap();
    workers.runtime().spawn(serve.into_future());
    until_status(address, "/-/live", 503).await;
}
