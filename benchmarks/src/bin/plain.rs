//! The baseline: the application on `axum::serve`.

use operability_benchmarks::{app, listen};

#[tokio::main]
async fn main() -> std::io::Result<()> {
    axum::serve(listen().await?, app()).await
}
