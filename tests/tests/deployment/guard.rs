//! The guard and the two aliases, in every format and method, through `serve` and through `router`.

use std::net::SocketAddr;

use axum::http::Request;
use operability::{Check, Guard, Operability, Outcome};
use operability_tests::http::{Reply, get, raw, send, until_status};
use operability_tests::service::builder;
use serde_json::json;

use crate::kit::{application, both_ways};

const PRIVATE: [&str; 3] = ["/-/status", "/-/info", "/-/metrics"];
const READING: [&str; 3] = ["GET", "HEAD", "OPTIONS"];
const WRITING: [&str; 6] = ["POST", "PUT", "PATCH", "DELETE", "TRACE", "PURGE"];
const FORMATS: [&str; 12] = [
    "*/*",
    "image/png",
    "application/json",
    "application/yaml",
    "application/health+json",
    "application/health+yaml",
    "application/hal+json",
    "application/hal+yaml",
    "application/openmetrics-text",
    "text/html",
    "text/markdown",
    "text/plain",
];
const TOKEN: Option<&str> = Some("Bearer s3same");

/// Live and unready, with `private-word` in the service's name, a check's key and an output.
async fn guarded(guard: Guard) -> (Operability, [SocketAddr; 2]) {
    let check = Check::liveness("private-word", "loop", || async { Outcome::pass() });
    let ops = builder()
        .service("private-word", "1")
        .check(check)
        .build()
        .unwrap();
    ops.enable_healthz();
    ops.withdraw("private-word");
    let addresses = both_ways(&ops, application()).await;
    // Once with no guard, so that a cached page could leak.
    for (path, accept) in pairs(&["/-/live", "/-/ready"], &FORMATS) {
        ask(addresses[0], "GET", path, accept, None).await;
    }
    ops.guard(guard);
    (ops, addresses)
}

fn bearer() -> Guard {
    Guard::bearer("s3same\n").unwrap()
}

fn pairs<A: Copy, B: Copy>(first: &[A], second: &[B]) -> Vec<(A, B)> {
    let with = |a| second.iter().map(move |b| (a, *b));
    first.iter().copied().flat_map(with).collect()
}

async fn ask(
    address: SocketAddr,
    method: &str,
    path: &str,
    accept: &str,
    credentials: Option<&str>,
) -> Reply {
    let mut request = Request::builder()
        .method(method)
        .uri(path)
        .header("accept", accept);
    if let Some(credentials) = credentials {
        request = request.header("authorization", credentials.as_bytes());
    }
    send(address, request.body(()).unwrap()).await
}

#[track_caller]
fn assert_reveals_nothing(reply: &Reply) {
    for word in ["private-word", "lifecycle", "event-loop"] {
        assert!(!reply.text().contains(word), "{}", reply.text());
    }
    assert_eq!(reply.header("cache-control"), Some("no-store"));
}

#[tokio::test]
async fn status_info_and_metrics_are_refused_in_every_format_and_method() {
    let methods = [&READING[..], &WRITING].concat();
    for (guard, status, challenge) in [
        (bearer(), 401, Some("Bearer")),
        (Guard::new(|_| false), 403, None),
    ] {
        let (_ops, addresses) = guarded(guard).await;
        for ((address, path), (method, accept)) in
            pairs(&pairs(&addresses, &PRIVATE), &pairs(&methods, &FORMATS))
        {
            let reply = ask(address, method, path, accept, None).await;
            assert_eq!(reply.status, status, "{method} {path} as {accept}");
            assert_eq!(reply.header("www-authenticate"), challenge);
            assert_eq!(
                reply.header("content-type"),
                Some("application/problem+json")
            );
            assert_reveals_nothing(&reply);
        }
    }
}

#[tokio::test]
async fn probes_and_the_index_keep_their_code_and_lose_their_detail() {
    let (_ops, addresses) = guarded(bearer()).await;
    let open = [
        ("/-/live", 200, None),
        ("/-/ready", 503, None),
        ("/-/", 200, None),
        ("/-", 200, None),
        ("/healthz", 200, None),
        ("/readyz", 503, None),
        ("/healthz", 200, TOKEN),
        ("/readyz", 503, TOKEN),
    ];
    for (address, (path, status, credentials)) in pairs(&addresses, &open) {
        for (method, accept) in pairs(&READING, &FORMATS) {
            let reply = ask(address, method, path, accept, credentials).await;
            assert_eq!(reply.status, status, "{method} {path} as {accept}");
            assert_eq!(reply.body.is_empty(), method == "HEAD");
            assert_reveals_nothing(&reply);
        }
        for method in WRITING {
            let reply = ask(address, method, path, "*/*", credentials).await;
            assert_eq!(
                (reply.status, reply.header("allow")),
                (405, Some("GET, HEAD, OPTIONS"))
            );
        }
        // The length of the full document would tell how much is wrong.
        let head = ask(address, "HEAD", path, "*/*", credentials).await;
        let length = get(address, path).await.body.len().to_string();
        assert_eq!(head.header("content-length"), Some(&*length));
    }
    for address in addresses {
        assert_eq!(
            get(address, "/-/ready").await.json(),
            json!({ "status": "fail" })
        );
        assert_eq!(
            get(address, "/-/live").await.json(),
            json!({ "status": "pass" })
        );
        let haproxy = raw(address, "OPTIONS /-/ready HTTP/1.0\r\n\r\n").await;
        assert!(haproxy.starts_with("HTTP/1.0 503"), "{haproxy}");
        assert_eq!(get(address, "/orders").await.text(), "application");
    }
}

#[tokio::test]
async fn the_token_opens_every_endpoint_in_every_format() {
    let (_ops, addresses) = guarded(bearer()).await;
    let paths = [
        ("/-/status", 200),
        ("/-/info", 200),
        ("/-/metrics", 200),
        ("/-/ready", 503),
    ];
    for ((address, (path, status)), accept) in pairs(&pairs(&addresses, &paths), &FORMATS) {
        for method in READING {
            let reply = ask(address, method, path, accept, TOKEN).await;
            assert_eq!(reply.status, status, "{method} {path} as {accept}");
            assert!(
                method != "GET" || reply.text().contains("private-word"),
                "{path} as {accept}"
            );
        }
        assert_eq!(ask(address, "POST", path, accept, TOKEN).await.status, 405);
    }
}

#[tokio::test]
async fn only_the_whole_token_is_admitted() {
    let (_ops, addresses) = guarded(bearer()).await;
    let cases = [
        ("bearer s3same", 200),
        ("BEARER   s3same ", 200),
        ("Bearer S3SAME", 401),
        ("Bearer s3sam", 401),
        ("Bearer s3same2", 401),
        ("Bearer s3same s3same", 401),
        ("Bearer s3samé", 401),
        ("Bearers3same", 401),
        ("Digest s3same", 401),
        ("s3same", 401),
        ("Bearer ", 401),
        ("", 401),
    ];
    for (address, (credentials, status)) in pairs(&addresses, &cases) {
        let reply = ask(
            address,
            "GET",
            "/-/info?access_token=s3same",
            "*/*",
            Some(credentials),
        )
        .await;
        assert_eq!(reply.status, status, "{credentials:?}");
    }
}

#[test]
fn a_token_that_no_header_could_carry_is_refused_and_none_is_ever_shown() {
    for (token, cause) in [
        ("", "empty"),
        (" \n", "empty"),
        ("s3 same", "space"),
        ("s3samé", "ASCII"),
    ] {
        let error = Guard::bearer(token).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("s3"), "{error}");
    }
    assert!(!format!("{:?}", bearer()).contains("s3same"));
}

#[tokio::test]
async fn a_predicate_sees_the_head_and_its_panic_admits_nobody_and_fails_no_probe() {
    let (ops, addresses) = guarded(Guard::new(|head| head.uri.path() == "/-/info")).await;
    for address in addresses {
        assert_eq!(get(address, "/-/info").await.status, 200);
        assert_eq!(get(address, "/-/status").await.status, 403);
    }
    ops.guard(Guard::new(|head| head.headers["missing"] == "yes"));
    for address in addresses {
        assert_eq!(get(address, "/-/info").await.status, 403);
        assert_eq!(
            get(address, "/-/live").await.json(),
            json!({ "status": "pass" })
        );
    }
}

#[tokio::test]
async fn the_aliases_are_the_applications_until_they_are_enabled() {
    let ops = builder().build().unwrap();
    // The one switch that they share with gRPC must not turn them on.
    ops.enable_grpc_health();
    for (address, path) in pairs(
        &both_ways(&ops, application()).await,
        &["/healthz", "/readyz"],
    ) {
        assert_eq!(get(address, path).await.text(), "application");
    }
}

#[tokio::test]
async fn with_no_guard_the_aliases_follow_the_probes_and_show_status_only() {
    let ops = builder().build().unwrap();
    ops.enable_healthz();
    let addresses = both_ways(&ops, application()).await;
    for (address, path) in pairs(&addresses, &["/healthz", "/readyz?verbose"]) {
        assert_eq!(get(address, path).await.json(), json!({ "status": "pass" }));
        assert_eq!(get(address, "/healthz/").await.text(), "application");
    }
    ops.spawn("private-word", async {});
    for (address, path) in pairs(&addresses, &["/healthz", "/readyz"]) {
        until_status(address, path, 503).await;
        for accept in FORMATS {
            assert_reveals_nothing(&ask(address, "GET", path, accept, None).await);
        }
    }
}
