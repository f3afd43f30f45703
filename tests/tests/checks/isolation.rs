//! Requests don't touch checks, and the application doesn't touch probes.

use std::time::Duration;

use axum::Router;
use axum::error_handling::HandleErrorLayer;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::routing::get;
use operability::Check;
use operability_tests::http::{self, Client, PATHS};
use operability_tests::service::{Service, builder};
use operability_tests::switch::{Switch, flip};
use operability_tests::wait::eventually;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tower::ServiceBuilder;
use tower::limit::GlobalConcurrencyLimitLayer;

#[tokio::test]
async fn a_thousand_status_requests_cause_no_run() {
    let ops = builder()
        .check(Check::dependency("db", "up", flip::<0>).interval(Duration::from_secs(3600)))
        .build()
        .unwrap();
    let switch = Switch::<0>::on(&ops);
    let service = Service::start(&ops, Router::new()).await;
    http::until_check(service.address, "db:up", "pass").await;

    let mut client = Client::connect(service.address).await.unwrap();
    let request = b"GET /-/status HTTP/1.1\r\nHost: a\r\n\r\n";
    for index in 0..1000 {
        if index % 5 == 0 {
            let mut abandoned = TcpStream::connect(service.address).await.unwrap();
            abandoned
                .write_all(&request[..if index % 2 == 0 { 20 } else { request.len() }])
                .await
                .unwrap();
        } else {
            assert_eq!(client.get("/-/status").await.status, 200);
        }
    }
    assert_eq!(switch.runs(), 1);
}

async fn assert_endpoints_answer(service: &Service) {
    for path in PATHS {
        assert_eq!(service.get(path).await.status, 200, "{path}");
    }
}

#[tokio::test]
async fn probes_pass_while_the_application_sheds_load() {
    let (entered, mut inside) = tokio::sync::mpsc::unbounded_channel();
    let limits = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |_| {
            StatusCode::TOO_MANY_REQUESTS
        }))
        .load_shed()
        .layer(GlobalConcurrencyLimitLayer::new(1));
    let slow = get(move || async move {
        entered.send(()).unwrap();
        std::future::pending::<()>().await;
    });
    let service = Service::start(
        &builder().build().unwrap(),
        Router::new().route("/slow", slow).layer(limits),
    )
    .await;

    let _occupant = tokio::spawn(http::get(service.address, "/slow"));
    inside.recv().await.unwrap();
    eventually("load is shed", async || {
        service.get("/other").await.status == 429
    })
    .await;
    assert_endpoints_answer(&service).await;
}

#[tokio::test]
async fn probes_pass_outside_the_applications_auth_and_fallback() {
    let app = Router::new()
        .route("/{*anything}", get("secret"))
        .fallback("fallback")
        .layer(from_fn(async |_: Request, _: Next| {
            StatusCode::UNAUTHORIZED
        }));
    let service = Service::start(&builder().build().unwrap(), app).await;
    assert_eq!(service.get("/orders").await.status, 401);
    assert_endpoints_answer(&service).await;
}
