//! Server-sent events and WebSockets.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use futures_util::{SinkExt, StreamExt, stream};
use operability::Operability;
use operability_tests::http::rest;
use operability_tests::logs::Logs;
use operability_tests::service::{Service, builder};
use operability_tests::wait::in_time;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async, tungstenite};

fn app(ops: &Operability) -> Router {
    let events = || {
        stream::once(async { Ok::<_, Infallible>(Event::default().data("first")) })
            .chain(stream::pending())
    };
    let (for_events, for_socket) = (ops.clone(), ops.clone());
    Router::new()
        .route(
            "/events",
            get(move || async move { Sse::new(events().take_until(for_events.closing())) }),
        )
        .route(
            "/deaf/events",
            get(move || async move { Sse::new(events()) }),
        )
        .route(
            "/socket",
            get(async move |upgrade: WebSocketUpgrade| {
                upgrade.on_upgrade(move |socket| echo(socket, for_socket.closing()))
            }),
        )
        .route(
            "/deaf/socket",
            get(async |upgrade: WebSocketUpgrade| {
                upgrade.on_upgrade(|socket| echo(socket, std::future::pending()))
            }),
        )
}

async fn echo(mut socket: WebSocket, until: impl Future<Output = ()>) {
    tokio::select! {
        () = until => {}
        () = async { while let Some(Ok(message)) = socket.recv().await { let _ = socket.send(message).await; } } => return,
    }
    // Slow enough that a drain which didn't wait would be over first.
    tokio::time::sleep(Duration::from_millis(200)).await;
    tracing::info!("the socket says goodbye");
    socket.send(Message::Close(None)).await.unwrap();
}

async fn events(service: &Service, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(service.address).await.unwrap();
    stream
        .write_all(format!("GET {path} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes())
        .await
        .unwrap();
    let mut read = Vec::new();
    while !read.ends_with(b"data: first\n\n\r\n") {
        read.push(stream.read_u8().await.unwrap());
    }
    stream
}

async fn socket(service: &Service, path: &str) -> WebSocketStream<MaybeTlsStream<TcpStream>> {
    let (mut socket, _) = connect_async(format!("ws://{}{path}", service.address))
        .await
        .unwrap();
    socket.send("ping".into()).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), "ping".into());
    socket
}

#[tokio::test]
async fn streams_end_cleanly_on_closing_and_before_serve_returns() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder().build().unwrap();
    let service = Service::start(&ops, app(&ops)).await;
    let (mut events, mut socket) = (
        events(&service, "/events").await,
        socket(&service, "/socket").await,
    );

    ops.shutdown();
    let mut last_chunk = [0; 5];
    events.read_exact(&mut last_chunk).await.unwrap();
    assert_eq!(&last_chunk, b"0\r\n\r\n");
    drop(events);

    service.drained().await;
    assert_eq!(
        (
            logs.lines_with("says goodbye").len(),
            logs.lines_with("timed out").len()
        ),
        (1, 0)
    );
    assert_eq!(
        socket.next().await.unwrap().unwrap(),
        tungstenite::Message::Close(None)
    );
}

#[tokio::test]
async fn streams_that_ignore_closing_are_cut_and_counted() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder()
        .drain_timeout(Duration::from_millis(200))
        .build()
        .unwrap();
    let service = Service::start(&ops, app(&ops)).await;
    let mut events = events(&service, "/deaf/events").await;
    let mut sockets = [
        socket(&service, "/deaf/socket").await,
        socket(&service, "/deaf/socket").await,
    ];

    ops.shutdown();
    service.drained().await;
    assert!(
        logs.line_with("timed out")
            .await
            .ends_with("cut 1 connection, 2 upgraded connections"),
        "{}",
        logs.text()
    );
    assert_eq!(rest(&mut events).await, "");
    for socket in &mut sockets {
        assert!(
            in_time("the socket ends", socket.next())
                .await
                .unwrap()
                .is_err()
        );
    }
}

#[tokio::test]
async fn an_upgrade_during_the_delay_works() {
    let ops = builder()
        .shutdown_delay(Duration::from_secs(3600))
        .grace_period(Duration::from_secs(7200))
        .build()
        .unwrap();
    let service = Service::start(&ops, app(&ops)).await;
    ops.shutdown();
    assert_eq!(service.get("/-/ready").await.status, 503);
    socket(&service, "/socket").await.close(None).await.unwrap();
}
