//! What the metrics say of requests that wait for a worker, and of clients that give up.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use operability_tests::http::{self, Client, raw};
use operability_tests::logs::Logs;
use operability_tests::service::{Service, builder};
use operability_tests::wait::eventually;
use operability_tests::workers::{Workers, ask};

use crate::{assert_all_answered, sample};

const COUNT: &str = "http_server_request_duration_seconds_count";

fn one_worker() -> Workers {
    Workers::new(1, builder().wedge_timeout(Duration::from_secs(3600)))
}

/// Waits until the lines that begin with `start` are these, and returns that scrape.
async fn until_samples(address: SocketAddr, start: &str, expected: &[&str]) -> String {
    let mut scrape = String::new();
    eventually(&format!("{start} is {expected:?}"), async || {
        scrape = http::get(address, "/-/metrics").await.text().into();
        let lines = scrape.lines().filter_map(|line| line.strip_prefix(start));
        lines.eq(expected.iter().copied())
    })
    .await;
    scrape
}

#[tokio::test]
async fn the_wait_for_a_worker_is_shown_and_is_part_of_the_duration() {
    let workers = one_worker();
    let address = workers.serve(Router::new()).await;
    let mut reused = Client::connect(address).await.unwrap();
    reused.get("/unknown").await;
    let mut clients = workers.block(address, 1).await;
    clients.push(ask(address, "/").await);
    let reused = tokio::spawn(async move { reused.get("/").await.status });

    until_samples(address, "operability_requests_waiting ", &["2"]).await;
    let since = Instant::now();
    for _ in 0..10 {
        http::get(address, "/-/metrics").await;
    }
    let waited = since.elapsed().as_secs_f64();
    workers.gate.open();
    assert_all_answered(clients).await;
    assert_eq!(reused.await.unwrap(), 200);

    let scrape = until_samples(address, "operability_requests_waiting ", &["0"]).await;
    let sum = r#"http_server_request_duration_seconds_sum{http_request_method="GET",http_response_status_code="200",http_route="/","#;
    assert!(sample(&scrape, sum) >= 2.0 * waited, "{waited}: {scrape}");
}

#[tokio::test]
async fn a_client_that_gave_up_counts_once_and_never_as_a_success() {
    let workers = one_worker();
    let address = workers.serve(Router::new()).await;
    let mut clients = workers.block(address, 1).await;
    for _ in 0..20 {
        clients.push(ask(address, "/").await);
    }
    until_samples(address, "operability_requests_waiting ", &["20"]).await;
    drop(clients);
    // They are let go of even while the workers are stuck.
    until_samples(address, "operability_requests_waiting ", &["0"]).await;
    workers.gate.open();
    let expected = [
        r#"{error_type="aborted",http_request_method="GET",http_route="/block/{id}",url_scheme="http"} 1"#,
        r#"{error_type="aborted",http_request_method="GET",url_scheme="http"} 20"#,
    ];
    until_samples(address, COUNT, &expected).await;
}

#[tokio::test]
async fn a_body_that_fails_is_counted_as_an_error_and_logged() {
    let (logs, _capturing) = Logs::capture();
    let export = async || {
        let chunks = [Ok("a"), Ok("b"), Err("lost postgres://app:hunter2@db")];
        Body::from_stream(futures_util::stream::iter(chunks))
    };
    let app = Router::new().route("/export/{id}", get(export));
    let service = Service::start(&builder().build().unwrap(), app).await;
    raw(service.address, "GET /export/secret HTTP/1.1\r\n\r\n").await;

    let expected = r#"{error_type="body",http_request_method="GET",http_response_status_code="200",http_route="/export/{id}",url_scheme="http"} 1"#;
    until_samples(service.address, COUNT, &[expected]).await;
    let line = logs.line_with("GET /export/{id}").await;
    assert!(line.contains("lost postgres://") && !line.contains("hunter2"));
}
