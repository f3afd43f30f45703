//! Redis, and servers that speak its protocol, through redis 1. Needs the feature `redis-1`.

use std::time::Instant;

use redis::aio::ConnectionLike;
use redis::{AsyncConnectionConfig, Client, RedisResult};

use super::reading::timed;
use crate::Outcome;

/// Dependency: passes if a new connection from `client` answers `PING`. Reads the time taken, in
/// milliseconds.
///
/// If the application keeps one connection open, prefer [`ping`]: a server at its `maxclients` turns
/// a new connection away while it goes on serving that one.
///
/// ```
/// use operability::{Outcome, checks::redis_1, health_check};
///
/// #[health_check(kind = "dependency", component = "redis", measurement = "connectivity", on_failure = "warn")]
/// async fn redis(client: &redis::Client) -> Outcome {
///     redis_1::connectivity(client).await
/// }
/// ```
pub async fn connectivity(client: &Client) -> Outcome {
    let start = Instant::now();
    // The client's own timeouts are shorter than the check's, and would overrule it.
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    match client
        .get_multiplexed_async_connection_with_config(&config)
        .await
    {
        Ok(connection) => send_ping(connection, start).await,
        Err(error) => Outcome::fail(error),
    }
}

/// Dependency: passes if a connection that the application shares, such as a `ConnectionManager`,
/// answers `PING`. Reads the time taken, in milliseconds.
///
/// It opens nothing, so the connection's own timeouts and reconnection apply. A bare
/// `MultiplexedConnection` never reconnects, and fails from its first loss on.
///
/// ```
/// use operability::{Outcome, checks::redis_1, health_check};
/// use redis::aio::ConnectionManager;
///
/// #[health_check(kind = "dependency", component = "redis", measurement = "connectivity", on_failure = "warn")]
/// async fn redis(connection: &ConnectionManager) -> Outcome {
///     redis_1::ping(connection).await
/// }
/// ```
pub async fn ping<C: ConnectionLike + Clone>(connection: &C) -> Outcome {
    send_ping(connection.clone(), Instant::now()).await
}

async fn send_ping(mut connection: impl ConnectionLike, start: Instant) -> Outcome {
    let answer: RedisResult<()> = redis::cmd("PING").exec_async(&mut connection).await;
    answer.map_or_else(Outcome::fail, |()| timed(Outcome::pass(), start))
}
