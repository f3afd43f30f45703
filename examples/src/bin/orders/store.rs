//! PostgreSQL, which the order routes need.

use std::time::Duration;

use anyhow::Context;
use operability::checks::sqlx_0_9;
use operability::{Outcome, health_check};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

/// The limit on any one use of the database. Without one, a frozen server holds its callers for ever.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

pub(crate) const SCHEMA: &str = "create table if not exists orders (
    id bigserial primary key,
    item text not null,
    shipped boolean not null default false
)";

/// Lazy, so that the service starts while the server is down.
pub(crate) fn pool(url: &str) -> anyhow::Result<PgPool> {
    let options = PgPoolOptions::new().max_connections(4);
    options.connect_lazy(url).context("DATABASE_URL is invalid")
}

pub(crate) async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> anyhow::Result<T> {
    let answer = tokio::time::timeout(PATIENCE, work).await;
    Ok(answer.context("the database gave no answer in time")??)
}

#[health_check(
    kind = "dependency",
    component = "postgres",
    measurement = "connectivity",
    component_type = "datastore",
    interval = "1s"
)]
pub(crate) async fn postgres(pool: &PgPool) -> Outcome {
    sqlx_0_9::connectivity(pool).await
}

/// After a failover the pool may reach a standby, where orders can be read but not placed.
#[health_check(
    kind = "dependency",
    component = "postgres",
    measurement = "writable",
    component_type = "datastore",
    interval = "1s"
)]
pub(crate) async fn postgres_writable(pool: &PgPool) -> Outcome {
    sqlx_0_9::writable(pool).await
}

#[health_check(
    kind = "pressure",
    component = "postgres",
    measurement = "pool",
    interval = "1s"
)]
async fn postgres_pool(pool: &PgPool) -> Outcome {
    sqlx_0_9::saturation(pool, 90).await
}
