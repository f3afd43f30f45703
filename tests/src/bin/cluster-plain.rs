//! The cluster test's control: plain axum, with its own graceful shutdown on SIGTERM.

use std::time::Duration;

use axum::Router;
use axum::routing::{get, post};
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(worker_threads = 2)]
async fn main() -> std::io::Result<()> {
    let name = std::env::var("HOSTNAME").unwrap_or_default() + "\n";
    let order = async || tokio::time::sleep(Duration::from_millis(20)).await;
    let app = Router::new()
        .route("/name", get(name))
        .route("/orders", post(order))
        .route("/-/live", get("pass"))
        .route("/-/started", get("pass"))
        .route("/-/ready", get("pass"));
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = tokio::net::TcpListener::bind("0.0.0.0:8080").await?;
    axum::serve(listener, app)
        .with_graceful_shutdown(async move {
            terminate.recv().await;
        })
        .await
}
