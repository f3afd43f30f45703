//! `checks::pool`, with deadpool and tokio-postgres.

use std::net::SocketAddr;
use std::time::Duration;

use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Client, Hook, HookError, Manager, Pool, PoolBuilder, Runtime};
use operability::Status::{Fail, Pass, Warn};
use operability::{Outcome, checks};
use operability_tests::servers::Server;
use operability_tests::wait::eventually;
use tokio::time::{advance, pause, resume, timeout};

use crate::{is, reading, slow};

async fn check(pool: &Pool) -> Outcome {
    let owned = pool.clone();
    let take = async move { owned.get().await };
    let ping = async |client: Client| client.check_connection().await;
    let usage = || {
        let now = pool.status();
        (now.size - now.available, now.max_size)
    };
    checks::pool("orders", take, ping, usage).await
}

fn pool_of_one(address: SocketAddr) -> PoolBuilder {
    let config = format!("postgres://test@{address}/postgres").parse();
    let builder = Pool::builder(Manager::new(config.unwrap(), NoTls));
    builder.max_size(1).runtime(Runtime::Tokio1)
}

async fn started() -> Server {
    let mut server = Server::postgres(&[]).await;
    server.start().await;
    server
}

pub(crate) async fn skip(seconds: u64) {
    pause();
    advance(Duration::from_secs(seconds)).await;
    resume();
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn it_tells_up_from_frozen_and_gone() {
    let mut server = Server::postgres(&[]).await;
    let pool = pool_of_one(server.address).build().unwrap();
    is(&check(&pool).await, Fail, "refused");
    server.start().await;
    let outcome = check(&pool).await;
    is(&outcome, Pass, "");
    assert!(reading(&outcome, "ms") > 0.0);

    // Its own ping fills the pool, which must not pass for being busy.
    server.freeze();
    for _ in 0..2 {
        assert!(timeout(Duration::from_secs(1), check(&pool)).await.is_err());
    }
    server.thaw();
    is(&check(&pool).await, Pass, "");
    server.kill().await;
    is(&check(&pool).await, Fail, "");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_busy_pool_passes_for_as_long_as_its_queue_moves() {
    let server = started().await;
    let pool = pool_of_one(server.address).build().unwrap();
    let mut held = pool.get().await.unwrap();
    for _ in 0..3 {
        is(&check(&pool).await, Pass, "");
        skip(20).await;
        assert_eq!(pool.status().waiting, 1, "the ping has kept its place");
        drop(held);
        held = pool.get().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_pool_that_stays_full_warns_and_then_fails() {
    let server = started().await;
    for wait_timeout in [None, Some(Duration::from_millis(50))] {
        let pool = pool_of_one(server.address).wait_timeout(wait_timeout);
        let pool = pool.build().unwrap();
        let held = pool.get().await.unwrap();
        is(&check(&pool).await, Pass, "");
        skip(5).await;
        is(&check(&pool).await, Warn, "the pool is full (1 in use)");
        skip(25).await;
        is(&check(&pool).await, Fail, "no ping has been answered for");
        assert!(pool.status().waiting <= 1);
        drop(held);
        eventually("it is free", async || pool.status().available == 1).await;
        is(&check(&pool).await, Pass, "");
    }
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_hook_that_fails_is_the_cause() {
    let server = started().await;
    let hook = Hook::sync_fn(|_, _| Err(HookError::message("no such tenant")));
    let pool = pool_of_one(server.address).post_create(hook);
    is(&check(&pool.build().unwrap()).await, Fail, "no such tenant");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_database_that_is_slow_to_accept_is_not_locked_out() {
    let server = started().await;
    let pool = pool_of_one(slow::in_front_of(server.address).await);
    slow::recovers(pool.build().unwrap(), check).await;
}
