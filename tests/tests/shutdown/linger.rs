//! Connections that look busy and are idle, or look idle and are busy.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use axum::serve::Listener;
use operability_tests::http::rest;
use operability_tests::service::{Service, builder, listener};
use operability_tests::wait::in_time;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::connections::{GET, assert_last_answer, close_listener, connect, reused};

/// A drain that waits for its timeout outlasts the test's patience.
async fn serve(app: Router) -> Service {
    let hour = Duration::from_secs(3600);
    let ops = builder().drain_timeout(hour).grace_period(2 * hour);
    Service::start(&ops.build().unwrap(), app.route("/", get("hello"))).await
}

async fn read_until(stream: &mut TcpStream, end: &[u8]) {
    let mut read = Vec::new();
    while !read.ends_with(end) {
        read.push(stream.read_u8().await.unwrap());
    }
}

#[tokio::test]
async fn an_http2_connection_with_no_request_yet_gets_goaway() {
    let service = serve(Router::new()).await;
    let (_sender, connection) = h2::client::handshake(connect(&service, b"").await)
        .await
        .unwrap();
    let connection = tokio::spawn(connection);
    let mut idle = reused(&service).await;
    close_listener(&service).await;
    rest(&mut idle).await;
    assert!(connection.is_finished());
    service.drained().await;
}

#[tokio::test]
async fn a_body_that_its_answer_did_not_wait_for_does_not_hold_the_drain() {
    let service = serve(Router::new()).await;
    for size in [10_000, 20_000] {
        let head = format!("GET / HTTP/1.1\r\nHost: a\r\nContent-Length: {size}\r\n\r\n");
        let mut stream = connect(&service, (head + &"x".repeat(size)).as_bytes()).await;
        read_until(&mut stream, b"hello").await;
        tokio::spawn(async move { rest(&mut stream).await });
    }
    service.ops.shutdown();
    service.drained().await;
}

#[tokio::test]
async fn a_response_that_pauses_for_longer_than_the_linger_still_gets_it() {
    const SIZE: usize = 32 << 20;
    let (resume, resumed) = watch::channel(());
    let paused = async move || {
        let mut resumed = resumed.clone();
        Body::from_stream(futures_util::stream::once(async move {
            let _ = resumed.changed().await;
            Ok::<_, Infallible>("late")
        }))
    };
    let app = Router::new().route("/paused", get(paused));
    let service = serve(app.route("/large", get(async || vec![0_u8; SIZE]))).await;
    let mut paused = connect(&service, b"GET /paused HTTP/1.1\r\nHost: a\r\n\r\n").await;
    let mut unread = connect(&service, b"GET /large HTTP/1.1\r\nHost: a\r\n\r\n").await;
    for stream in [&mut paused, &mut unread] {
        read_until(stream, b"\r\n\r\n").await;
    }
    let mut idle = reused(&service).await;
    close_listener(&service).await;
    rest(&mut idle).await;

    unread.read_exact(&mut vec![0; SIZE]).await.unwrap();
    drop(resume);
    read_until(&mut paused, b"0\r\n\r\n").await;
    for mut stream in [unread, paused] {
        stream.write_all(GET).await.unwrap();
        assert_last_answer(&rest(&mut stream).await);
    }
    service.drained().await;
}

/// Takes its time over each connection, as a listener for TLS does.
struct Handshaking(TcpListener);

impl Listener for Handshaking {
    type Io = BufReader<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        let (stream, peer) = Listener::accept(&mut self.0).await;
        sleep(Duration::from_millis(20)).await;
        (BufReader::new(stream), peer)
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[tokio::test]
async fn a_listener_that_shakes_hands_has_its_backlog_swept() {
    let (ops, listener) = (builder().build().unwrap(), listener().await);
    let mut waiting = Vec::new();
    for _ in 0..3 {
        let mut stream = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        stream.write_all(GET).await.unwrap();
        waiting.push(stream);
    }
    ops.shutdown();
    let app = Router::new().route("/", get("hello"));
    in_time("the drain", ops.serve(Handshaking(listener), app))
        .await
        .unwrap();
    for mut stream in waiting {
        assert_last_answer(&rest(&mut stream).await);
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_connection_there_is_no_linger() {
    let service = Service::of(builder().shutdown_delay(Duration::from_secs(5))).await;
    let started = tokio::time::Instant::now();
    service.ops.shutdown();
    service.drained().await;
    assert_eq!(started.elapsed().as_millis() / 100, 50);
}
