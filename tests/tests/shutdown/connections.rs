//! What happens to each kind of client when the listener closes.

use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::Request;
use axum::routing::{get, post};
use operability::Builder;
use operability_tests::http::{Client, rest, try_send};
use operability_tests::logs::Logs;
use operability_tests::process::Signal;
use operability_tests::service::{Service, builder};
use operability_tests::wait::{eventually, in_time};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

pub(crate) const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n";

async fn serve(builder: Builder) -> Service {
    let endless = async || {
        Body::from_stream(futures_util::stream::repeat(Ok::<_, String>(Bytes::from(
            vec![0; 65_536],
        ))))
    };
    let app = Router::new()
        .route("/", get("hello"))
        .route("/echo", post(async |body: String| body))
        .route("/endless", get(endless));
    Service::start(&builder.build().unwrap(), app).await
}

pub(crate) async fn connect(service: &Service, first: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(service.address).await.unwrap();
    stream.write_all(first).await.unwrap();
    stream
}

pub(crate) async fn reused(service: &Service) -> TcpStream {
    let mut stream = connect(service, GET).await;
    let mut response = Vec::new();
    while !response.ends_with(b"hello") {
        response.push(stream.read_u8().await.unwrap());
    }
    stream
}

pub(crate) async fn close_listener(service: &Service) {
    service.ops.shutdown();
    eventually("the listener closes", async || {
        TcpStream::connect(service.address).await.is_err()
    })
    .await;
}

pub(crate) fn assert_last_answer(response: &str) {
    assert!(
        response.starts_with("HTTP/1.1 200")
            && response.contains("connection: close")
            && response.ends_with("hello"),
        "{response:?}"
    );
}

#[tokio::test]
async fn during_the_delay_only_ready_fails_and_clients_are_told_to_move() {
    let service = serve(
        builder()
            .shutdown_delay(Duration::from_secs(3600))
            .grace_period(Duration::from_secs(7200)),
    )
    .await;
    let mut pinned = Client::connect(service.address).await.unwrap();
    assert_eq!(pinned.get("/").await.header("connection"), None);

    service.ops.shutdown();
    service.ops.draining().await;
    for (path, status) in [("/-/live", 200), ("/-/ready", 503), ("/", 200)] {
        assert_eq!(service.get(path).await.status, status, "{path}");
    }
    let last = pinned.get("/").await;
    assert_eq!(
        (last.status, last.header("connection")),
        (200, Some("close"))
    );
}

#[tokio::test]
async fn a_request_sent_just_after_the_listener_closed_is_answered() {
    let service = serve(builder()).await;
    let streams = [connect(&service, b"").await, reused(&service).await];
    close_listener(&service).await;
    for mut stream in streams {
        stream.write_all(GET).await.unwrap();
        assert_last_answer(&rest(&mut stream).await);
    }
    service.drained().await;
}

#[tokio::test]
async fn half_a_head_is_waited_for_even_after_idle_connections_are_closed() {
    let service = serve(builder()).await;
    let mut streams = [connect(&service, b"").await, reused(&service).await];
    for stream in &mut streams {
        stream.write_all(&GET[..20]).await.unwrap();
    }
    let mut idle = reused(&service).await;
    close_listener(&service).await;

    assert_eq!(rest(&mut idle).await, "");
    for mut stream in streams {
        stream.write_all(&GET[20..]).await.unwrap();
        assert_last_answer(&rest(&mut stream).await);
    }
    service.drained().await;
}

#[tokio::test]
async fn a_body_that_pauses_after_100_continue_is_waited_for() {
    let service = serve(builder()).await;
    let mut upload = connect(
        &service,
        b"POST /echo HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n",
    )
    .await;
    upload
        .read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()])
        .await
        .unwrap();
    let mut idle = reused(&service).await;
    close_listener(&service).await;

    rest(&mut idle).await;
    upload.write_all(b"hello").await.unwrap();
    assert_last_answer(&rest(&mut upload).await);
    service.drained().await;
}

#[tokio::test]
async fn a_hundred_clients_in_the_backlog_are_answered() {
    let (mut subject, address) = crate::subject(&[("OPERABILITY_SHUTDOWN_DELAY", "0")]).await;
    subject.signal(Signal::STOP);
    let mut waiting = Vec::new();
    for _ in 0..100 {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream
            .write_all(b"GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
            .await
            .unwrap();
        waiting.push(stream);
    }
    subject.signal(Signal::TERM);
    subject.signal(Signal::CONT);
    for mut stream in waiting {
        assert_last_answer(&rest(&mut stream).await);
    }
    assert!(subject.exit().await.success());
}

/// On one thread, the blocking connects and the drain all come before the next accept.
#[tokio::test]
async fn the_backlog_is_swept_after_the_drain_has_begun() {
    let service = serve(builder()).await;
    let waiting: Vec<_> = (0..100)
        .map(|_| std::net::TcpStream::connect(service.address).unwrap())
        .collect();
    close_listener(&service).await;
    for stream in waiting {
        stream.set_nonblocking(true).unwrap();
        let mut stream = TcpStream::from_std(stream).unwrap();
        stream.write_all(GET).await.unwrap();
        assert_last_answer(&rest(&mut stream).await);
    }
    service.drained().await;
}

#[tokio::test]
async fn clients_that_stall_are_cut_at_the_timeout_and_counted() {
    let (logs, _capturing) = Logs::capture();
    let service = serve(builder().drain_timeout(Duration::from_millis(300))).await;
    let _silent = connect(&service, b"").await;
    let _stalls_in_its_head = connect(&service, &GET[..20]).await;
    let _stalls_in_its_body = connect(
        &service,
        b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf",
    )
    .await;
    let _never_reads = connect(&service, b"GET /endless HTTP/1.1\r\nHost: a\r\n\r\n").await;
    service.ops.shutdown();
    service.drained().await;
    assert!(
        logs.line_with("the drain timed out after 300ms")
            .await
            .ends_with("cut 3 connections"),
        "{}",
        logs.text()
    );
}

#[tokio::test]
async fn a_request_in_flight_is_finished_on_both_versions_of_http() {
    let (entered, mut inside) = mpsc::unbounded_channel();
    let slow = get(move || async move {
        let (finish, finished) = tokio::sync::oneshot::channel::<()>();
        entered.send(finish).unwrap();
        finished.await.map_or("dropped", |()| "hello")
    });
    let service = Service::start(&builder().build().unwrap(), Router::new().route("/", slow)).await;

    let http1 = tokio::spawn(try_send(
        service.address,
        Request::get("/").body(()).unwrap(),
    ));
    let (mut http2, connection) = h2::client::handshake(connect(&service, b"").await)
        .await
        .unwrap();
    let connection = tokio::spawn(connection);
    let request = || Request::get("http://a/").body(()).unwrap();
    let (response, _) = http2.send_request(request(), true).unwrap();
    let handlers = [inside.recv().await.unwrap(), inside.recv().await.unwrap()];

    close_listener(&service).await;
    eventually("GOAWAY arrives", async || {
        http2
            .clone()
            .ready()
            .await
            .is_err_and(|error| error.is_go_away())
    })
    .await;
    assert!(!service.serving.is_finished());
    for finish in handlers {
        finish.send(()).unwrap();
    }
    assert_eq!(http1.await.unwrap().unwrap().text(), "hello");
    assert_eq!(
        response
            .await
            .unwrap()
            .into_body()
            .data()
            .await
            .unwrap()
            .unwrap(),
        "hello"
    );
    in_time("the connection ends", connection)
        .await
        .unwrap()
        .unwrap();
    service.drained().await;
}

#[tokio::test(start_paused = true)]
async fn outside_a_drain_only_a_connection_that_never_asks_is_closed() {
    let service = serve(builder()).await;
    // The instance now runs on this runtime's clock, which must not jump while sockets connect.
    tokio::time::resume();
    let mut silent = [
        connect(&service, b"").await,
        connect(&service, &GET[..20]).await,
    ];
    let mut idle = reused(&service).await;
    tokio::time::pause();

    tokio::time::sleep(Duration::from_secs(600)).await;
    tokio::time::resume();

    for stream in &mut silent {
        assert_eq!(rest(stream).await, "");
    }
    idle.write_all(b"GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
        .await
        .unwrap();
    assert_last_answer(&rest(&mut idle).await);
}
