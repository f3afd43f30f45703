//! The service that is restarted: one application, on either server.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::routing::{any, post};
use operability::Operability;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

pub(crate) const PATH: &str = "/orders";

/// The longest that a request takes, in milliseconds, so that a signal finds some in flight.
const WORK: u64 = 20;

#[derive(Clone, Copy)]
pub(crate) enum Server {
    Operability,
    Axum,
}

impl Server {
    pub(crate) const ALL: [Self; 2] = [Self::Operability, Self::Axum];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Operability => "operability",
            Self::Axum => "axum",
        }
    }

    pub(crate) fn serve(self) -> io::Result<()> {
        match self {
            Self::Operability => on_operability(),
            Self::Axum => on_axum(),
        }
    }
}

/// The one right answer to `order`.
pub(crate) fn receipt(order: &str) -> String {
    format!("received {order}")
}

fn app() -> Router {
    let take_order = async |order: String| {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..=WORK))).await;
        receipt(&order)
    };
    Router::new().route(PATH, post(take_order))
}

async fn listen() -> io::Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    Ok(listener)
}

#[operability::main(worker_threads = 2)]
async fn on_operability(ops: Operability) -> io::Result<()> {
    ops.serve(listen().await?, app()).await
}

#[tokio::main(worker_threads = 2)]
async fn on_axum() -> io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    axum::serve(listen().await?, app().route("/-/ready", any("ready")))
        .with_graceful_shutdown(async move {
            terminate.recv().await;
        })
        .await
}
