//! The options of a connection's socket, and what the kernel still holds when the drain would end.

#![cfg(target_os = "linux")]

use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::http::Request;
use axum::routing::get;
use axum::serve::ListenerExt;
use operability_tests::http::{Client, rest};
use operability_tests::logs::Logs;
use operability_tests::service::{Service, builder, listener};
use operability_tests::wait::in_time;
use rustix::net::sockopt;
use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::connections::connect;

/// More than the client's buffer takes, and less than the server's does.
const SIZE: usize = 40 << 10;

fn app() -> Router {
    Router::new()
        .route("/", get("hello"))
        .route("/large", get(async || vec![b'x'; SIZE]))
}

/// The server's end of a connection inside this process.
fn other_end(client: SocketAddr) -> OwnedFd {
    let process = pidfd_open(getpid(), PidfdFlags::empty()).unwrap();
    let entries = std::fs::read_dir("/proc/self/fd").unwrap();
    let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    numbers
        .filter_map(|number| pidfd_getfd(&process, number, PidfdGetfdFlags::empty()).ok())
        .find(|socket| rustix::net::getpeername(socket) == Ok(Some(client.into())))
        .unwrap()
}

#[tokio::test]
async fn every_tcp_connection_has_no_delay_and_keep_alive() {
    let (ops, own, tapped) = (
        builder().build().unwrap(),
        listener().await,
        listener().await,
    );
    let addresses = [own.local_addr().unwrap(), tapped.local_addr().unwrap()];
    let mut streams = vec![TcpStream::connect(addresses[0]).await.unwrap()];
    tokio::spawn(ops.serve(own, app()).into_future());
    tokio::spawn(ops.serve(tapped.tap_io(|_| ()), app()).into_future());
    for address in addresses {
        operability_tests::http::get(address, "/").await;
        streams.push(TcpStream::connect(address).await.unwrap());
    }
    for stream in streams {
        let address = stream.local_addr().unwrap();
        let mut client = Client::over(stream).await.unwrap();
        client.get("/").await;
        let socket = other_end(address);
        assert_eq!(sockopt::tcp_nodelay(&socket), Ok(true));
        assert_eq!(sockopt::socket_keepalive(&socket), Ok(true));
        assert_eq!(sockopt::tcp_keepidle(&socket), Ok(Duration::from_secs(15)));
    }
}

/// Asks for `/large`, and reads its first byte only.
async fn slow_download(service: &Service, request: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(2 << 10).unwrap();
    let mut stream = socket.connect(service.address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_u8().await.unwrap();
    stream
}

#[tokio::test]
async fn a_response_that_the_kernel_could_not_send_in_time_counts_as_cut() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder().drain_timeout(Duration::from_secs(3));
    let service = Service::start(&ops.build().unwrap(), app()).await;
    let _kept_alive = slow_download(&service, "GET /large HTTP/1.1\r\n\r\n").await;
    let _closed_before_the_drain = slow_download(&service, "GET /large HTTP/1.0\r\n\r\n").await;
    service.ops.shutdown();
    service.drained().await;
    assert!(logs.text().contains("cut 2 connections"), "{}", logs.text());
}

#[tokio::test]
async fn the_drain_ends_once_the_kernel_has_sent_everything() {
    let (logs, _capturing) = Logs::capture();
    let service = Service::start(&builder().build().unwrap(), app()).await;
    let mut stream = slow_download(&service, "GET /large HTTP/1.0\r\n\r\n").await;
    service.ops.shutdown();
    service.ops.closing().await;
    assert!(rest(&mut stream).await.ends_with(&"x".repeat(SIZE)));
    drop(stream);
    service.drained().await;
    logs.line_with("drained").await;
}

#[tokio::test]
async fn an_idle_http2_client_that_ignores_the_ping_is_no_cut() {
    let (logs, _capturing) = Logs::capture();
    let service = Service::start(&builder().build().unwrap(), app()).await;
    let (mut http2, mut connection) = h2::client::handshake(connect(&service, b"").await)
        .await
        .unwrap();
    let request = Request::get("http://a/").body(()).unwrap();
    tokio::select! {
        response = http2.send_request(request, true).unwrap().0 => drop(response.unwrap()),
        _ = &mut connection => panic!("the connection ended"),
    }
    service.ops.shutdown();
    service.drained().await;
    assert!(logs.text().contains("drained"), "{}", logs.text());
}

/// The handler has long returned, and hyper holds the rest of the body.
#[tokio::test]
async fn an_http2_response_that_waits_for_its_window_is_not_idle() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder().drain_timeout(Duration::from_millis(300));
    let service = Service::start(&ops.build().unwrap(), app()).await;
    let (mut http2, connection) = h2::client::Builder::new()
        .initial_window_size(1 << 10)
        .handshake::<_, Bytes>(connect(&service, b"").await)
        .await
        .unwrap();
    tokio::spawn(connection);
    let request = Request::get("http://a/large").body(()).unwrap();
    let (response, _) = http2.send_request(request, true).unwrap();
    let _unread = in_time("the head", response).await.unwrap();
    service.ops.shutdown();
    service.drained().await;
    assert!(logs.text().contains("cut 1 connection"), "{}", logs.text());
}
