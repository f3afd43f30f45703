//! A drain behind a deep queue, and one that is cut.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use operability_tests::http;
use operability_tests::logs::Logs;
use operability_tests::service::builder;
use operability_tests::wait::{eventually, in_time};
use operability_tests::workers::{Workers, ask};
use tokio::net::TcpStream;

use crate::assert_all_answered;

#[tokio::test]
async fn five_hundred_requests_behind_blocked_workers_are_all_answered() {
    let (logs, _capturing) = Logs::capture();
    let workers = Workers::new(2, builder());
    let address = workers.serve(Router::new()).await;
    let mut clients = workers.block(address, 2).await;
    for _ in 0..500 {
        clients.push(in_time("the kernel accepts", ask(address, "/")).await);
    }
    let mut idle = TcpStream::connect(address).await.unwrap();
    workers.ops.shutdown();
    // So the others have waited for longer than an idle connection is given.
    assert_eq!(http::rest(&mut idle).await, "");
    workers.gate.open();
    assert_all_answered(clients).await;
    logs.line_with("drained").await;
}

#[tokio::test]
async fn a_cut_drain_names_the_routes_that_held_it_and_claims_no_success() {
    let (logs, _capturing) = Logs::capture();
    let workers = Workers::new(2, builder().drain_timeout(Duration::from_millis(200)));
    let events =
        async || Body::from_stream(futures_util::stream::pending::<Result<String, String>>());
    let routes = Router::new()
        .route("/hang/{id}", get(std::future::pending::<()>))
        .route("/events", get(events));
    let address = workers.serve(routes).await;
    let _clients = [
        ask(address, "/hang/secret-1").await,
        ask(address, "/hang/secret-2").await,
        ask(address, "/events").await,
    ];
    eventually("they are in flight", async || {
        let scrape = http::get(address, "/-/metrics").await;
        let ends = [r#""/hang/{id}"} 2"#, r#""/events"} 1"#];
        ends.iter()
            .all(|end| scrape.text().lines().any(|line| line.ends_with(end)))
    })
    .await;
    workers.ops.shutdown();
    in_time("the drain", workers.ops.run()).await.unwrap();

    let line = logs
        .line_with("the drain timed out after 200ms waiting for ")
        .await;
    assert!(
        line.contains("GET /hang/{id} (2 requests, for ")
            && line.contains("GET /events (1 request, for "),
        "{line}"
    );
    assert!(!logs.text().contains("drained") && !logs.text().contains("secret"));
}
