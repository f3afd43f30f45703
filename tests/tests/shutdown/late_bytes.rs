//! Clients that still send when the server has written its last byte. If the server's socket were
//! closed by then, its kernel would reset the connection, and the client would lose its response.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::http::Request;
use axum::routing::{get, post};
use operability::Operability;
use operability::tls::rustls_0_23::Tls;
use operability_tests::http::rest;
use operability_tests::logs::Logs;
use operability_tests::pki::Authority;
use operability_tests::service::{Service, builder, listener};
use operability_tests::wait::in_time;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;

use crate::connections::{assert_last_answer, close_listener, connect, reused};

const SIZE: usize = 4 << 20;

fn app() -> Router {
    Router::new()
        .route("/", get("hello").post("hello"))
        .route("/large", post(async || vec![0_u8; SIZE]))
}

/// A drain that waits for its timeout outlasts the test's patience.
fn instance() -> Operability {
    let hour = Duration::from_secs(3600);
    let builder = builder().drain_timeout(hour).grace_period(2 * hour);
    builder.build().unwrap()
}

/// With so small a buffer, the end of a response waits in the server's kernel, as on a slow network.
async fn slow_connection(address: SocketAddr) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(16 << 10).unwrap();
    socket.connect(address).await.unwrap()
}

/// Calls `meanwhile` when the response has begun. The client sends a window update now and then.
async fn download(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    meanwhile: impl FnOnce(),
) {
    let (mut http2, connection) = h2::client::Builder::new()
        .initial_window_size(1 << 20)
        .initial_connection_window_size(1 << 20)
        .handshake::<_, Bytes>(stream)
        .await
        .unwrap();
    tokio::spawn(connection);
    let request = Request::post("http://a/large").body(()).unwrap();
    let (response, _) = http2.send_request(request, true).unwrap();
    let (mut body, mut received) = (response.await.unwrap().into_body(), 0);
    meanwhile();
    while let Some(chunk) = in_time("the body", body.data()).await {
        let chunk = chunk.unwrap_or_else(|error| panic!("after {received} bytes: {error}"));
        received += chunk.len();
        let _ = body.flow_control().release_capacity(chunk.len());
    }
    assert_eq!(received, SIZE);
}

#[tokio::test]
async fn an_http2_download_survives_a_drain() {
    let service = Service::start(&instance(), app()).await;
    let stream = slow_connection(service.address).await;
    download(stream, || service.ops.shutdown()).await;
    service.drained().await;
}

#[tokio::test]
async fn an_http2_download_survives_a_withdrawal() {
    let service = Service::start(&instance(), app()).await;
    service.ops.withdraw("testing");
    download(slow_connection(service.address).await, || ()).await;
}

#[tokio::test]
async fn an_http2_download_over_tls_survives_a_drain() {
    let (ops, listener, authority) = (instance(), listener().await, Authority::root());
    let address = listener.local_addr().unwrap();
    let config = authority.issue("127.0.0.1", 90).acceptor().config().clone();
    let serving = ops.serve(listener, app()).tls(Tls::from_config(config));
    let serving = tokio::spawn(serving.into_future());
    let stream = TlsConnector::from(Arc::new(authority.client_config()))
        .connect(address.ip().into(), slow_connection(address).await);
    download(stream.await.unwrap(), || ops.shutdown()).await;
    in_time("the drain", serving).await.unwrap().unwrap();
}

/// Sends a request on HTTP/2, starts a drain, and reads until the server has no more to say.
async fn after_the_last_goaway(service: &Service) -> TcpStream {
    const PING: u8 = 6;
    let preface_and_settings = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
    let get = b"\0\0\x03\x01\x05\0\0\0\x01\x82\x86\x84";
    let mut stream = connect(service, &[&preface_and_settings[..], get].concat()).await;
    let mut head = [0; 9];
    while in_time("a frame", stream.read_exact(&mut head))
        .await
        .is_ok()
    {
        service.ops.shutdown();
        let mut payload = vec![0; head[2].into()];
        stream.read_exact(&mut payload).await.unwrap();
        if head[3] == PING {
            head[4] = 1;
            stream
                .write_all(&[&head, &*payload].concat())
                .await
                .unwrap();
        }
    }
    stream
}

/// A client that can't finish writing such a stream never reads that it may send it again.
#[tokio::test]
async fn a_stream_that_crosses_the_last_goaway_meets_no_reset() {
    let service = Service::start(&instance(), app()).await;
    let mut stream = after_the_last_goaway(&service).await;
    let headers = b"\0\0\x03\x01\x04\0\0\0\x03\x83\x86\x84";
    let data = b"\0\0\x01\0\0\0\0\0\x03x";
    stream.write_all(headers).await.unwrap();
    for _ in 0..100 {
        tokio::task::yield_now().await;
        stream.write_all(data).await.unwrap();
    }
    drop(stream);
    service.drained().await;
}

#[tokio::test]
async fn an_upload_that_its_answer_did_not_wait_for_gets_that_answer() {
    let service = Service::start(&instance(), app()).await;
    let mut stream = reused(&service).await;
    close_listener(&service).await;
    let length = 8 * SIZE;
    let head = format!("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    stream.write_all(&vec![0; length]).await.unwrap();
    assert_last_answer(&rest(&mut stream).await);
    drop(stream);
    service.drained().await;
}

#[tokio::test]
async fn a_client_that_never_closes_does_not_hold_the_drain() {
    let service = Service::start(&instance(), app()).await;
    let _open = after_the_last_goaway(&service).await;
    service.drained().await;
}

#[tokio::test]
async fn a_client_that_has_its_answers_is_not_counted_as_cut() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder().drain_timeout(Duration::from_secs(2));
    let service = Service::start(&ops.build().unwrap(), app()).await;
    let _open = after_the_last_goaway(&service).await;
    service.drained().await;
    assert!(logs.text().contains("drained"), "{}", logs.text());
}

#[tokio::test]
async fn a_client_that_still_sends_at_the_timeout_is_counted_as_cut() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder().drain_timeout(Duration::from_secs(2));
    let service = Service::start(&ops.build().unwrap(), app()).await;
    let mut stream = after_the_last_goaway(&service).await;
    let window_update = b"\0\0\x04\x08\0\0\0\0\0\0\0\0\x01";
    stream.write_all(window_update).await.unwrap();
    service.drained().await;
    logs.line_with("and cut 1 connection").await;
}
