//! When keep-alive clients are told to go elsewhere, and what the log says of the last to arrive.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use axum::routing::get;
use operability::{Check, OnFailure, Outcome};
use operability_tests::http::{Client, until_status};
use operability_tests::logs::Logs;
use operability_tests::service::{Service, builder};
use operability_tests::switch::{Switch, ask, flip, running};
use operability_tests::wait::{eventually, in_time};
use tokio::net::TcpStream;
use tokio::time::sleep;
use tower::ServiceExt;

const SECOND: Duration = Duration::from_secs(1);

fn app() -> Router {
    Router::new().route("/", get("hello"))
}

async fn says_close(service: &Service, path: &str) -> bool {
    service.get(path).await.header("connection") == Some("close")
}

#[tokio::test]
async fn a_withdrawal_moves_the_applications_clients_away_until_it_is_undone() {
    let service = Service::start(&builder().build().unwrap(), app()).await;
    let mut pinned = Client::connect(service.address).await.unwrap();
    assert_eq!(pinned.get("/").await.header("connection"), None);
    let stream = TcpStream::connect(service.address).await.unwrap();
    let (mut http2, connection) = h2::client::handshake(stream).await.unwrap();
    let connection = tokio::spawn(connection);

    service.ops.withdraw("heap dump");
    assert_eq!(pinned.get("/").await.header("connection"), Some("close"));
    assert!(
        !says_close(&service, "/-/metrics").await,
        "a scraper has chosen this instance"
    );
    assert!(
        service
            .get("/-/metrics")
            .await
            .text()
            .contains("\noperability_withdrawn 1\n")
    );
    let (response, _) = http2
        .send_request(Request::get("http://a/").body(()).unwrap(), true)
        .unwrap();
    assert_eq!(response.await.unwrap().status(), 200);
    in_time("GOAWAY ends the connection", connection)
        .await
        .unwrap()
        .unwrap();

    service.ops.restore();
    assert!(!says_close(&service, "/").await);
    assert!(
        service
            .get("/-/metrics")
            .await
            .text()
            .contains("\noperability_withdrawn 0\n")
    );
}

#[tokio::test]
async fn an_old_connection_is_told_to_move_and_loses_no_request() {
    let ops = builder().max_connection_age(SECOND / 5).build().unwrap();
    let service = Service::start(&ops, app()).await;
    let mut scraper = Client::connect(service.address).await.unwrap();
    let mut pinned = Client::connect(service.address).await.unwrap();
    eventually("a response says close", async || {
        scraper.get("/-/live").await;
        pinned.get("/").await.header("connection") == Some("close")
    })
    .await;

    let stream = TcpStream::connect(service.address).await.unwrap();
    let (http2, connection) = h2::client::handshake(stream).await.unwrap();
    tokio::spawn(connection);
    eventually("GOAWAY arrives", async || {
        let Ok(mut http2) = http2.clone().ready().await else {
            return true;
        };
        let request = Request::get("http://a/").body(()).unwrap();
        let (response, _) = http2.send_request(request, true).unwrap();
        assert_eq!(response.await.unwrap().status(), 200);
        false
    })
    .await;
    assert_eq!(scraper.get("/-/live").await.header("connection"), None);
}

#[tokio::test]
async fn clients_are_moved_for_this_instances_own_fault_and_not_for_a_dependency() {
    for (check, moves) in [
        (Check::liveness("a", "b", flip::<0>), true),
        (Check::lifecycle("a", "b", flip::<0>), true),
        (
            Check::dependency("a", "b", flip::<0>).on_failure(OnFailure::Unready),
            false,
        ),
    ] {
        let ops = builder()
            .check(check.interval(SECOND / 100))
            .build()
            .unwrap();
        let switch = Switch::<0>::on(&ops);
        let service = Service::start(&ops, app()).await;
        until_status(service.address, "/-/ready", 200).await;
        assert!(!says_close(&service, "/").await);
        switch.set(Outcome::fail("down"));
        until_status(service.address, "/-/ready", 503).await;
        assert_eq!(says_close(&service, "/").await, moves);
    }
}

#[tokio::test(start_paused = true)]
async fn the_log_says_when_the_last_request_arrived_and_warns_if_that_was_late() {
    for (arrives, expected) in [
        (
            None,
            "INFO operability: no new request arrived after the drain began",
        ),
        (
            Some(1500),
            "INFO operability: the last new request arrived 1.50s after the drain began, within the shutdown delay of 5s",
        ),
        (
            Some(4800),
            "WARN operability: the last new request arrived 4.80s after the drain began, so requests were still arriving",
        ),
    ] {
        let (logs, _capturing) = Logs::capture();
        let ops = running(builder().shutdown_delay(5 * SECOND)).await;
        let app = app().merge(ops.router()).layer(ops.drain_layer());
        let send = async |path| {
            drop(
                app.clone()
                    .oneshot(Request::get(path).body(Body::empty()).unwrap())
                    .await,
            );
        };
        send("/").await;
        ops.shutdown();
        if let Some(milliseconds) = arrives {
            sleep(Duration::from_millis(milliseconds)).await;
            send("/").await;
        }
        sleep(SECOND / 10).await;
        send("/-/ready").await;
        ops.run().await.unwrap();
        let lines = logs.lines_with("new request arrived");
        assert!(lines.len() == 1 && lines[0].contains(expected), "{lines:?}");
        assert_eq!(
            lines[0].contains("OPERABILITY_SHUTDOWN_DELAY"),
            expected.starts_with("WARN")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_layer_says_close_and_holds_the_drain_until_a_body_has_been_sent() {
    let ops = running(builder()).await;
    let app = app().layer(ops.drain_layer());
    let send = async || {
        app.clone()
            .oneshot(Request::new(Body::empty()))
            .await
            .unwrap()
    };
    assert!(!send().await.headers().contains_key("connection"));
    ops.withdraw("testing");
    assert_eq!(send().await.headers()["connection"], "close");
    ops.restore();

    let unsent = send().await;
    ops.shutdown();
    assert_eq!(send().await.headers()["connection"], "close");
    assert_eq!(ask(&ops, "/-/ready").await.status, 503);
    let mut drain = Box::pin(ops.run());
    assert!(tokio::time::timeout(10 * SECOND, &mut drain).await.is_err());
    drop(unsent);
    tokio::time::timeout(SECOND, drain).await.unwrap().unwrap();
}
