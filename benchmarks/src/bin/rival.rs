//! The other servers, each set up as its README shows.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use axum::routing::get;
use axum_health::prelude::{Health, HealthDetail, HealthIndicator, health_check};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use operability_benchmarks::{app, arguments, listen};

struct Passing(String);

#[async_trait::async_trait]
impl HealthIndicator for Passing {
    fn name(&self) -> String {
        self.0.clone()
    }

    async fn details(&self) -> HealthDetail {
        HealthDetail::up()
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (variant, checks) = arguments();
    let names = (0..checks).map(|index| format!("service-{index}"));
    let app = match variant.as_str() {
        "hyper" => return bare_hyper().await,
        "axum-health" => {
            let health = names.fold(Health::builder(), |health, name| {
                health.with_indicator(Passing(name))
            });
            app()
                .route("/health", get(health_check))
                .layer(health.build())
        }
        "healthkit" => {
            let registry = healthkit::HealthRegistry::new();
            for name in names {
                registry.add_check(name, || async { Ok(healthkit::HealthStatus::Healthy) });
            }
            app().merge(healthkit::axum::readiness_route(registry))
        }
        "axum-prometheus" => app().layer(axum_prometheus::PrometheusMetricLayer::pair().0),
        other => anyhow::bail!("there is no server called {other:?}"),
    };
    Ok(axum::serve(listen().await?, app).await?)
}

async fn bare_hyper() -> anyhow::Result<()> {
    let listener = listen().await?;
    loop {
        let (stream, _) = listener.accept().await?;
        let hello = service_fn(async |_| Ok::<_, Infallible>(Response::new(Body::from("hello"))));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), hello));
    }
}
