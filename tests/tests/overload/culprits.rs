//! Status, the log and the metrics name what holds a worker.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use operability::Check;
use operability_tests::http::{self, until_check};
use operability_tests::logs::Logs;
use operability_tests::service::builder;
use operability_tests::wait::eventually;
use operability_tests::workers::{Workers, ask};

use crate::sample;

#[tokio::test]
async fn a_stuck_worker_is_named_by_its_route_check_or_task() {
    let name = async |culprit: &str| {
        let workers = Workers::new(1, builder().wedge_timeout(Duration::from_secs(2)));
        let gate = workers.gate.clone();
        let block = move || {
            let gate = gate.clone();
            async move { gate.pass() }
        };
        let stream = block.clone();
        let body = async move || {
            let chunk = async move {
                stream().await;
                Ok::<_, String>("late")
            };
            Body::from_stream(futures_util::stream::once(chunk))
        };
        let address = workers
            .serve(Router::new().route("/export", get(body)))
            .await;
        let mut _client = None;
        match culprit {
            "GET /block/{id}" => _client = Some(ask(address, "/block/secret-id").await),
            "GET /export" => _client = Some(ask(address, "/export").await),
            "the check disk:free" => workers
                .ops
                .add_check(Check::pressure("disk", "free", block))
                .unwrap(),
            "the task `mailer`" => workers.ops.spawn("mailer", block()),
            _ => drop(workers.runtime().spawn(block())),
        }

        let failure = until_check(address, "event-loop:lag", "fail").await;
        let failure = failure["output"].as_str().unwrap();
        assert!(
            failure.starts_with(
                "the runtime is wedged: every worker (1 thread) has been blocked for "
            ),
            "{failure}"
        );
        assert!(failure.contains(&format!("s, in {culprit}")), "{failure}");
        let status = http::get(address, "/-/status").await;
        assert!(
            status.entry("event-loop:saturation")["output"]
                .as_str()
                .unwrap()
                .contains(culprit)
        );
        assert!(!status.text().contains("secret-id"));
    };
    let (logs, _capturing) = Logs::capture();
    let culprits = [
        "GET /block/{id}",
        "GET /export",
        "the check disk:free",
        "the task `mailer`",
        "code that is not a route, a check or a supervised task",
    ];
    futures_util::future::join_all(culprits.map(name)).await;
    for culprit in culprits {
        let line = logs.line_with(&format!("in {culprit}")).await;
        assert!(line.contains("; look for a blocking call"), "{line}");
    }
    assert!(!logs.text().contains("secret-id"));
}

#[tokio::test]
async fn a_handler_that_hangs_in_an_await_shows_in_the_metrics_before_it_ends() {
    let workers = Workers::new(1, builder());
    let hang = Router::new().route("/hang/{id}", get(std::future::pending::<()>));
    // The user's own layer must not count it a second time.
    let address = workers
        .serve(hang.layer(workers.ops.request_metrics()))
        .await;
    let labels = r#"{http_request_method="GET",http_route="/hang/{id}"}"#;
    let in_flight = async |count| {
        let line = format!("\noperability_requests_in_flight{labels} {count}\n");
        eventually(&line, async || {
            http::get(address, "/-/metrics")
                .await
                .text()
                .contains(&line)
        })
        .await;
        sample(
            http::get(address, "/-/metrics").await.text(),
            &format!("operability_oldest_request_age_seconds{labels}"),
        )
    };

    let first = ask(address, "/hang/1").await;
    let age = in_flight(1).await;
    let second = ask(address, "/hang/2").await;
    assert!(in_flight(2).await > age && age > 0.0);
    drop((first, second));
    assert!(in_flight(0).await.abs() < f64::EPSILON);
}
