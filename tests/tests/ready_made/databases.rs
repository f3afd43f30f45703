//! Real servers that are up, busy, full, frozen and gone.

use std::time::Duration;

use operability::Status::{Fail, Pass, Warn};
use operability::checks::{redis_1, sqlx_0_9};
use operability_tests::servers::Server;
use operability_tests::wait::{eventually, in_time};
use sqlx::pool::PoolOptions;
use sqlx::{Database, MySql, Pool, Postgres, Sqlite};
use tokio::time::{sleep, timeout};

use crate::is;
use crate::pools::skip;

fn pool<DB: Database>(url: &str, size: u32) -> Pool<DB> {
    PoolOptions::new()
        .max_connections(size)
        .connect_lazy(url)
        .unwrap()
}

async fn tells_busy_from_down<DB: Database>(mut server: Server) {
    let pool = pool::<DB>(&server.url, 2);
    let check = async || in_time("the check", sqlx_0_9::connectivity(&pool)).await;
    is(&check().await, Fail, "refused");
    server.start().await;
    is(&check().await, Pass, "");
    is(&sqlx_0_9::saturation(&pool, 90).await, Pass, "");

    let held = (pool.acquire().await.unwrap(), pool.acquire().await.unwrap());
    is(&check().await, Pass, "");
    is(
        &sqlx_0_9::saturation(&pool, 90).await,
        Warn,
        "2 of 2 connections",
    );
    drop(held);
    eventually("both are back", async || pool.num_idle() == 2).await;

    server.freeze();
    for _ in 0..3 {
        assert!(timeout(Duration::from_millis(700), check()).await.is_err());
    }
    assert_eq!(
        pool.size(),
        1,
        "only one wait for the pool outlives its run"
    );
    server.thaw();
    is(&check().await, Pass, "");

    let _held = (pool.acquire().await.unwrap(), pool.acquire().await.unwrap());
    server.kill().await;
    is(&check().await, Fail, "refused");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn postgres_tells_busy_from_down() {
    tells_busy_from_down::<Postgres>(Server::postgres(&[]).await).await;
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn sqlx_0_8_tells_busy_from_down() {
    use operability::checks::sqlx_0_8::{connectivity, saturation};
    let mut server = Server::postgres(&[]).await;
    let options = sqlx_0_8::postgres::PgPoolOptions::new().max_connections(1);
    let pool = options.connect_lazy(&server.url).unwrap();
    is(&connectivity(&pool).await, Fail, "refused");
    server.start().await;
    is(&connectivity(&pool).await, Pass, "");
    let _held = pool.acquire().await.unwrap();
    is(&connectivity(&pool).await, Pass, "");
    is(&saturation(&pool, 90).await, Warn, "1 of 1 connections");
    server.kill().await;
    is(&connectivity(&pool).await, Fail, "refused");
}

#[tokio::test]
#[ignore = "needs mariadb"]
async fn mysql_tells_busy_from_down() {
    tells_busy_from_down::<MySql>(Server::mariadb().await).await;
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn postgres_at_its_limit_on_connections_only_warns() {
    let mut server =
        Server::postgres(&["max_connections=1", "superuser_reserved_connections=0"]).await;
    server.start().await;
    let pool = pool::<Postgres>(&server.url, 1);
    let _held = pool.acquire().await.unwrap();
    is(
        &sqlx_0_9::connectivity(&pool).await,
        Warn,
        "too many clients",
    );
}

#[tokio::test]
#[ignore = "needs mariadb"]
async fn mysql_at_its_limit_on_connections_only_warns() {
    let mut server = Server::mariadb().await;
    server.start().await;
    let limited = sqlx::raw_sql("create user app@localhost with max_user_connections 1");
    limited
        .execute(&pool::<MySql>(&server.url, 1))
        .await
        .unwrap();
    let pool = pool::<MySql>(&server.url.replace("root@", "app@"), 1);
    let _held = pool.acquire().await.unwrap();
    is(
        &sqlx_0_9::connectivity(&pool).await,
        Warn,
        "max_user_connections",
    );
}

#[tokio::test]
async fn sqlite_passes_while_busy_and_keeps_a_database_in_memory() {
    let memory = pool::<Sqlite>("sqlite::memory:", 1);
    let mut held = memory.acquire().await.unwrap();
    sqlx::query("create table kept (a)")
        .execute(&mut *held)
        .await
        .unwrap();
    is(&sqlx_0_9::connectivity(&memory).await, Pass, "");
    drop(held);
    is(&sqlx_0_9::connectivity(&memory).await, Pass, "");
    sqlx::query("select * from kept")
        .execute(&memory)
        .await
        .unwrap();

    let folder = tempfile::tempdir().unwrap();
    let missing = pool::<Sqlite>(
        &format!("sqlite://{}/missing.db", folder.path().display()),
        1,
    );
    is(
        &sqlx_0_9::connectivity(&missing).await,
        Fail,
        "unable to open",
    );
}

async fn blames_the_pool_for_a_leak<DB: Database>(url: &str) {
    let pool = pool::<DB>(url, 2);
    let check = async || in_time("the check", sqlx_0_9::connectivity(&pool)).await;
    let leaked = (pool.acquire().await.unwrap(), pool.acquire().await.unwrap());
    is(&check().await, Pass, "");
    skip(5).await;
    is(&check().await, Warn, "the pool is at fault");
    skip(25).await;
    is(&check().await, Fail, "2 of 2 in use");
    drop(leaked);
    eventually("it passes", async || check().await.status() == Pass).await;
}

/// No connection is free whenever the check runs, and its waits for one time out.
async fn passes_while_the_pool_turns_over<DB: Database>(url: &str) {
    let options = PoolOptions::<DB>::new().max_connections(1);
    let options = options.acquire_timeout(Duration::from_secs(15));
    let pool = options.connect_lazy(url).unwrap();
    let mut held = pool.acquire().await.unwrap();
    for _ in 0..3 {
        is(&sqlx_0_9::connectivity(&pool).await, Pass, "");
        sleep(Duration::from_millis(100)).await;
        skip(20).await;
        sleep(Duration::from_millis(300)).await;
        drop(held);
        held = pool.acquire().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn postgres_tells_a_leaked_pool_from_a_busy_one() {
    let mut server = Server::postgres(&[]).await;
    server.start().await;
    Box::pin(blames_the_pool_for_a_leak::<Postgres>(&server.url)).await;
    passes_while_the_pool_turns_over::<Postgres>(&server.url).await;
}

#[tokio::test]
async fn sqlite_tells_a_leaked_pool_from_a_busy_one() {
    blames_the_pool_for_a_leak::<Sqlite>("sqlite::memory:").await;
    passes_while_the_pool_turns_over::<Sqlite>("sqlite::memory:").await;
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn an_outage_is_not_held_against_the_pool() {
    let mut server = Server::postgres(&[]).await;
    server.start().await;
    let pool = pool::<Postgres>(&server.url, 1);
    let _held = pool.acquire().await.unwrap();
    is(&sqlx_0_9::connectivity(&pool).await, Pass, "");
    server.kill().await;
    skip(40).await;
    is(&sqlx_0_9::connectivity(&pool).await, Fail, "refused");
    server.start().await;
    is(&sqlx_0_9::connectivity(&pool).await, Pass, "");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_answers_refuses_and_comes_back() {
    let mut server = Server::redis(&["--requirepass", "hunter2"]);
    let client =
        |password| redis::Client::open(format!("redis://:{password}@{}", server.address)).unwrap();
    let (right, wrong) = (client("hunter2"), client("hunter3"));
    is(&redis_1::connectivity(&right).await, Fail, "refused");
    server.start().await;
    is(&redis_1::connectivity(&right).await, Pass, "");
    let refused = redis_1::connectivity(&wrong).await;
    is(&refused, Fail, "WRONGPASS");
    assert!(!refused.output().unwrap().contains("hunter"));

    let shared = right.get_connection_manager().await.unwrap();
    is(&redis_1::ping(&shared).await, Pass, "");
    server.kill().await;
    is(&redis_1::ping(&shared).await, Fail, "");
    server.start().await;
    eventually("it reconnects", async || {
        redis_1::ping(&shared).await.status() == Pass
    })
    .await;
}
