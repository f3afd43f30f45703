//! What people pass to `axum::serve`.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, Request};
use axum::routing::get;
use axum::{Router, ServiceExt};
use operability_tests::http::{self, Client};
use operability_tests::service::{Service, builder, listener};
use operability_tests::wait::in_time;
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::sync::oneshot;
use tower::Layer;
use tower_http::normalize_path::NormalizePathLayer;

fn app() -> Router {
    Router::new().route("/orders", get("orders"))
}

#[tokio::test]
async fn connect_info_has_the_peers_address() {
    let app = Router::new().route(
        "/",
        get(async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string()),
    );
    let service = Service::start(
        &builder().build().unwrap(),
        app.into_make_service_with_connect_info::<SocketAddr>(),
    )
    .await;
    let stream = TcpStream::connect(service.address).await.unwrap();
    let own = stream.local_addr().unwrap().to_string();
    let mut client = Client::over(stream).await.unwrap();
    assert_eq!(client.get("/-/live").await.status, 200);
    for _ in 0..2 {
        assert_eq!(client.get("/").await.text(), own);
    }
}

#[tokio::test]
async fn a_layer_around_the_router_sees_the_applications_paths_only() {
    let wrapped = NormalizePathLayer::trim_trailing_slash().layer(app());
    let service = Service::start(
        &builder().build().unwrap(),
        ServiceExt::<Request>::into_make_service(wrapped),
    )
    .await;
    assert_eq!(service.get("/orders/").await.text(), "orders");
    assert_eq!(service.get("/-/").await.status, 200);
    assert_eq!(service.get("/-/status/").await.status, 404);
}

#[tokio::test]
async fn a_unix_listener_serves_and_drains() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let ops = builder().build().unwrap();
    let serving = tokio::spawn(
        ops.serve(
            UnixListener::bind(&path).unwrap(),
            app().into_make_service(),
        )
        .into_future(),
    );
    let mut client = Client::over(UnixStream::connect(&path).await.unwrap())
        .await
        .unwrap();
    assert_eq!(client.get("/-/ready").await.status, 200);

    ops.shutdown();
    ops.closing().await;
    assert_eq!(client.get("/orders").await.text(), "orders");
    in_time("the drain", serving).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_leftover_graceful_shutdown_future_starts_the_drain() {
    let ops = builder().build().unwrap();
    in_time(
        "the drain",
        ops.serve(listener().await, app())
            .with_graceful_shutdown(async {}),
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn that_future_is_still_polled_when_something_else_starts_the_drain() {
    let ops = builder().build().unwrap();
    let (hold, closing) = (ops.hold("flush"), ops.closing());
    let (flush, flushed) = oneshot::channel();
    let serving = ops
        .serve(listener().await, app())
        .with_graceful_shutdown(async move {
            closing.await;
            flush.send(()).unwrap();
            drop(hold);
        });
    ops.shutdown();
    in_time("the drain", serving).await.unwrap();
    in_time("the flush", flushed).await.unwrap();
}

#[tokio::test]
async fn two_ports_share_one_drain() {
    let ops = builder().build().unwrap();
    let (public, admin) = (
        Service::start(&ops, app()).await,
        Service::start(&ops, Router::new()).await,
    );
    let mut client = Client::connect(public.address).await.unwrap();
    client.get("/orders").await;
    assert_eq!(http::get(admin.address, "/orders").await.status, 404);

    ops.shutdown();
    operability_tests::wait::eventually("the port closes", async || {
        TcpStream::connect(admin.address).await.is_err()
    })
    .await;
    assert!(
        !admin.serving.is_finished(),
        "clean-up must wait for the other port too"
    );
    assert_eq!(client.get("/orders").await.status, 200);
    admin.drained().await;
    public.drained().await;
}
