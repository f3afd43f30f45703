//! Methods, versions, headers and spellings.

use axum::Router;
use axum::http::Request;
use operability_tests::http::{raw, send};
use operability_tests::service::{Service, builder};

use crate::{PATHS, PRIVATE, unready};

#[tokio::test]
async fn get_head_and_options_agree_also_over_http_1_0_without_host() {
    let service = unready().await;
    for path in PATHS {
        let status = if path == "/-/ready" { 503 } else { 200 };
        for method in ["GET", "HEAD", "OPTIONS"] {
            let reply = send(
                service.address,
                Request::builder()
                    .method(method)
                    .uri(path)
                    .body(())
                    .unwrap(),
            )
            .await;
            assert_eq!(reply.status, status, "{method} {path}");
            assert_eq!(reply.header("cache-control"), Some("no-store"));
            assert!(reply.header("vary").unwrap().starts_with("Accept"));
            assert_eq!(reply.body.is_empty(), method == "HEAD");
            assert_ne!(reply.header("content-length"), Some("0"));

            let old = raw(service.address, format!("{method} {path} HTTP/1.0\r\n\r\n")).await;
            let status = if PRIVATE.contains(&path) { 403 } else { status };
            assert!(
                old.starts_with(&format!("HTTP/1.0 {status}")),
                "{method} {path}: {old}"
            );
        }
    }
}

#[tokio::test]
async fn other_methods_get_405_with_allow() {
    let service = unready().await;
    for path in PATHS {
        for method in ["POST", "PUT", "DELETE", "PATCH", "PURGE"] {
            let reply = send(
                service.address,
                Request::builder()
                    .method(method)
                    .uri(path)
                    .body("body")
                    .unwrap(),
            )
            .await;
            assert_eq!(
                (reply.status, reply.header("allow")),
                (405, Some("GET, HEAD, OPTIONS")),
                "{method} {path}"
            );
        }
    }
}

#[tokio::test]
async fn only_exact_spellings_are_served_and_the_rest_go_to_the_application() {
    let service = Service::start(
        &builder().build().unwrap(),
        Router::new().fallback("the application"),
    )
    .await;
    for path in [
        "/-/other",
        "/-/live/",
        "//-/live",
        "/-//live",
        "/%2d/live",
        "/-/%6cive",
        "/-/LIVE",
        "/-/./live",
        "/a/../-/live",
        "/-/live;a",
        "/-live",
        "/healthz",
    ] {
        assert_eq!(service.get(path).await.text(), "the application", "{path}");
    }
    assert_eq!(
        service.get("/-/live?verbose").await.json()["status"],
        "pass"
    );
}

#[tokio::test]
async fn the_index_links_to_each_endpoint() {
    let service = unready().await;
    let index = service.get("/-/").await.json();
    let links = index["_links"].as_object().unwrap();
    assert_eq!(
        links.keys().collect::<Vec<_>>(),
        [
            "info", "live", "metrics", "ready", "self", "started", "status"
        ]
    );
    for link in links.values() {
        let reply = service.get(link["href"].as_str().unwrap()).await;
        assert!(
            reply
                .header("content-type")
                .unwrap()
                .starts_with(link["type"].as_str().unwrap()),
            "{link}"
        );
    }
}

#[tokio::test]
async fn probes_are_answered_over_http_2() {
    let service = unready().await;
    let (mut client, connection) = h2::client::handshake(
        tokio::net::TcpStream::connect(service.address)
            .await
            .unwrap(),
    )
    .await
    .unwrap();
    tokio::spawn(connection);
    for (method, path, status) in [
        ("GET", "live", 200),
        ("GET", "ready", 503),
        ("HEAD", "ready", 503),
    ] {
        let request = Request::builder()
            .method(method)
            .uri(format!("http://a/-/{path}"))
            .body(())
            .unwrap();
        let response = client.send_request(request, true).unwrap().0.await.unwrap();
        assert_eq!(response.status(), status);
        let body = response.into_body().data().await.transpose().unwrap();
        assert_eq!(body.is_none_or(|bytes| bytes.is_empty()), method == "HEAD");
    }
}
