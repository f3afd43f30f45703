//! Monitors and proxies with habits of their own.

use std::time::Duration;

use axum::Router;
use axum::http::Request;
use axum::routing::get;
use operability_tests::http::{PATHS, rest, send};
use operability_tests::service::{Service, builder};
use operability_tests::wait::in_time;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};

use crate::PRIVATE;

#[tokio::test]
async fn a_client_that_shuts_its_sending_side_is_answered_by_every_endpoint() {
    let service = Service::of(builder().drain_timeout(Duration::from_secs(1))).await;
    for path in PATHS.repeat(10) {
        for (before, version) in [
            ("", "1.0"),
            ("", "1.1"),
            ("GET /-/live HTTP/1.1\r\n\r\n", "1.0"),
        ] {
            let mut stream = TcpStream::connect(service.address).await.unwrap();
            let request = format!("{before}GET {path} HTTP/{version}\r\n\r\n");
            stream.write_all(request.as_bytes()).await.unwrap();
            stream.shutdown().await.unwrap();
            let response = rest(&mut stream).await;
            let refused = version == "1.0" && PRIVATE.contains(&path);
            let passed = request.matches("GET").count() - usize::from(refused);
            assert!(
                response.matches(" 200 OK\r\n").count() == passed
                    && response.ends_with(if refused { '}' } else { '\n' }),
                "{request:?}: {response:?}"
            );
        }
    }
}

#[tokio::test]
async fn an_applications_request_is_still_cancelled_when_its_client_goes() {
    let (entered, mut inside) = mpsc::unbounded_channel();
    let hang = get(async move || {
        let (_alive, cancelled) = oneshot::channel::<()>();
        entered.send(cancelled).unwrap();
        std::future::pending::<()>().await;
    });
    let service = Service::start(&builder().build().unwrap(), Router::new().route("/", hang)).await;
    for before in ["", "GET /-/live HTTP/1.1\r\n\r\n"] {
        let mut stream = TcpStream::connect(service.address).await.unwrap();
        stream
            .write_all(format!("{before}GET / HTTP/1.1\r\n\r\n").as_bytes())
            .await
            .unwrap();
        let cancelled = inside.recv().await.unwrap();
        stream.shutdown().await.unwrap();
        in_time("the handler is dropped", cancelled)
            .await
            .unwrap_err();
    }
}

#[tokio::test]
async fn the_index_honours_a_forwarded_prefix_only_if_it_is_a_plain_path() {
    let service = Service::of(builder()).await;
    let index = async |prefixes: &[&str], accept| {
        let request = prefixes
            .iter()
            .fold(Request::get("/-/"), |request, prefix| {
                request.header("x-forwarded-prefix", *prefix)
            });
        send(
            service.address,
            request.header("accept", accept).body(()).unwrap(),
        )
        .await
    };
    for (given, used) in [
        ("/shop", "/shop"),
        ("/a/b%20c/", "/a/b%20c"),
        ("/", ""),
        ("", ""),
    ] {
        let links = index(&[given], "*/*").await.json()["_links"].clone();
        assert_eq!(links["live"]["href"], format!("{used}/-/live"));
        assert_eq!(links["self"]["href"], format!("{used}/-/"));
    }
    assert!(
        index(&["/shop"], "text/markdown")
            .await
            .text()
            .contains("`/shop/-/status`")
    );

    let long = format!("/{}", "a".repeat(300));
    let malformed = [
        "shop",
        "//evil.example",
        "https://evil.example",
        "/a/../b",
        "/%2E%2e",
        "/a?b",
        "/a#b",
        "/\\evil",
        "/<b>",
        "/`",
        "/a, /b",
        "/100%",
        &long,
    ];
    for prefixes in malformed
        .iter()
        .map(std::slice::from_ref)
        .chain([&["/a", "/b"][..]])
    {
        assert_eq!(
            index(prefixes, "*/*").await.json()["_links"]["live"]["href"],
            "/-/live",
            "{prefixes:?}"
        );
    }
}
