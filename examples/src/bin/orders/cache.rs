//! Redis, which the service can do without.

use std::time::Duration;

use anyhow::Context;
use operability::checks::redis_1;
use operability::{Outcome, health_check};
use redis::AsyncCommands;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};

/// Holds the item of each order, which never changes.
#[derive(Clone)]
pub(crate) struct Cache(ConnectionManager);

impl Cache {
    /// Lazy, and quick to give up: a cache that is down must not slow a request.
    pub(crate) fn new(url: &str) -> anyhow::Result<Self> {
        let patience = Some(Duration::from_millis(250));
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(patience)
            .set_response_timeout(patience);
        let client = redis::Client::open(url).context("REDIS_URL is invalid")?;
        Ok(Self(client.get_connection_manager_lazy(config)?))
    }

    pub(crate) async fn item(&self, id: i64) -> Option<String> {
        self.0.clone().get(format!("order:{id}")).await.ok()?
    }

    pub(crate) async fn keep(&self, id: i64, item: &str) {
        let mut redis = self.0.clone();
        let _: redis::RedisResult<()> = redis.set_ex(format!("order:{id}"), item, 600).await;
    }
}

#[health_check(
    kind = "dependency",
    component = "redis",
    measurement = "writable",
    component_type = "datastore",
    interval = "1s",
    on_failure = "warn",
    if_provided
)]
async fn redis(cache: &Cache) -> Outcome {
    redis_1::writable(&cache.0).await
}
