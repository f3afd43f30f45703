//! HTTPS through another server, with the same endpoints and the same drain.
//!
//! ```sh
//! TLS_CHAIN=chain.pem TLS_KEY=key.pem cargo run -p operability-examples --features tls --bin tls
//! ```
//!
//! The other server decides how its connections end. This one neither says `Connection: close`
//! during the delay nor lingers, so a client that pins a connection can lose a request.

use std::env::var;

use anyhow::Context;
use axum::Router;
use axum::routing::get;
use axum_server::tls_rustls::RustlsConfig;
use operability::Operability;

#[operability::main]
async fn main(ops: Operability) -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();

    let chain = var("TLS_CHAIN").context("set TLS_CHAIN")?;
    let key = var("TLS_KEY").context("set TLS_KEY")?;
    let tls = RustlsConfig::from_pem_file(&chain, &key).await;
    let tls = tls.with_context(|| format!("can't load {chain} and {key}"))?;

    let app = Router::new()
        .route("/orders", get("no orders yet\n"))
        .layer(ops.request_metrics())
        // Last, so that no layer applies to the probes.
        .merge(ops.router());

    let address = var("ADDRESS").unwrap_or_else(|_| "127.0.0.1:8443".to_owned());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("https://{}/-/status", listener.local_addr()?);

    let handle = axum_server::Handle::new();
    let server = axum_server::from_tcp_rustls(listener.into_std()?, tls)?.handle(handle.clone());
    let closing = ops.closing();
    tokio::spawn(async move {
        closing.await;
        handle.graceful_shutdown(None);
    });

    // The drain waits for this task, up to its timeout. If it ends sooner, liveness fails.
    ops.spawn("https", async move {
        if let Err(error) = server.serve(app.into_make_service()).await {
            tracing::error!("the HTTPS server failed: {error}");
        }
    });
    Ok(ops.run().await?)
}
