//! A CPU profiler on a port of its own, which only this host can reach. Unix only.
//!
//! ```sh
//! cargo run -p operability-examples --features profiler --bin profiler
//! curl 'http://127.0.0.1:6060/profile?seconds=10' > flamegraph.svg
//! ```
//!
//! A profile shows the program's insides and slows it, so it never belongs on the port that serves
//! traffic. In Kubernetes, reach it with `kubectl port-forward`.

use std::env::var;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use operability::Operability;
use tokio::net::TcpListener;

#[operability::main]
async fn main(ops: Operability) -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();

    let app = Router::new().route("/primes", get(primes));
    let address = var("ADDRESS").unwrap_or_else(|_| "127.0.0.1:8080".to_owned());
    let public = TcpListener::bind(address).await?;
    println!("service: http://{}/primes", public.local_addr()?);

    // Only the port is a setting, so that no typo can open it to the network.
    let port = var("PROFILER_PORT").map_or(Ok(6060), |port| port.trim().parse());
    let port = port.context("PROFILER_PORT is no port")?;
    let private = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("profiler: http://{}/profile", private.local_addr()?);
    let profiler = Router::new()
        .route("/profile", get(profile))
        .with_state(ops.clone());

    tokio::try_join!(
        ops.serve(public, app).into_future(),
        ops.serve(private, profiler).into_future(),
    )?;
    Ok(())
}

/// Something to see in a profile.
async fn primes() -> String {
    let is_prime = |n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    let count = tokio::task::spawn_blocking(move || (2..100_000).filter(is_prime).count());
    format!("{}\n", count.await.unwrap())
}

#[derive(serde::Deserialize)]
struct Window {
    seconds: u8,
}

async fn profile(
    State(ops): State<Operability>,
    Query(window): Query<Window>,
) -> Result<impl IntoResponse, (StatusCode, String)> {
    let failed = |error: pprof::Error| (StatusCode::CONFLICT, format!("{error}\n"));
    // Unwinding through these inside a signal handler can deadlock.
    let unsafe_to_unwind = ["libc", "libgcc", "pthread", "vdso"];
    let sampler = pprof::ProfilerGuardBuilder::default().blocklist(&unsafe_to_unwind);
    let sampler = sampler.build().map_err(failed)?;
    tracing::info!("profiling for {} s", window.seconds);

    // A drain ends the profile early, and doesn't wait for it.
    tokio::select! {
        () = tokio::time::sleep(Duration::from_secs(window.seconds.into())) => {}
        () = ops.closing() => {}
    }
    let mut svg = Vec::new();
    let report = sampler.report().build().map_err(failed)?;
    report.flamegraph(&mut svg).map_err(failed)?;
    Ok(([(CONTENT_TYPE, "image/svg+xml")], svg))
}
