//! The application on `Operability::serve`, with checks that pass.
//!
//! As `steady` they run once, as `flapping` they change 50 times a second, and otherwise they run
//! at the default interval.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use operability::tls::rustls_0_23::Tls;
use operability::{Check, Operability, Outcome};
use operability_benchmarks::{IDENTITY, app, arguments, crypto, listen};

#[operability::main]
async fn main(ops: Operability) -> anyhow::Result<()> {
    let (variant, checks) = arguments();
    for index in 0..checks {
        let name = format!("service-{index}");
        ops.add_check(match variant.as_str() {
            "steady" => {
                Check::dependency(name, "up", async || {}).interval(Duration::from_secs(3600))
            }
            "flapping" => Check::dependency(name, "up", flap)
                .interval(Duration::from_millis(20))
                .timeout(Duration::from_millis(20))
                .fail_after(1),
            _ => Check::dependency(name, "up", async || {}),
        })?;
    }
    let mut serve = ops.serve(listen().await?, app());
    if let Some(identity) = std::env::var_os(IDENTITY) {
        let _ = crypto().install_default();
        serve = serve.tls(Tls::from_pem_files(&identity, &identity)?);
    }
    Ok(serve.await?)
}

async fn flap() -> Outcome {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let run = RUNS.fetch_add(1, Relaxed);
    match run % 7 {
        0 => std::future::pending().await,
        1 => panic!("run {run}"),
        2 | 3 => Outcome::fail(format!("run {run} failed")),
        _ => Outcome::pass().observed(run, "runs"),
    }
}
