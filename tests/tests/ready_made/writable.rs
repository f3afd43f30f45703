//! Servers that answer, but take no writes.

use operability::Status::{Fail, Pass, Warn};
use operability::checks::redis_1;
use operability::checks::sqlx_0_9::{connectivity, writable};
use operability_tests::servers::Server;
use operability_tests::wait::eventually;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::SqlitePoolOptions;
use sqlx::{Executor, MySqlPool, PgPool, SqlitePool};

use crate::is;
use crate::pools::skip;

#[tokio::test]
#[ignore = "needs postgres"]
async fn postgres_is_not_writable_as_a_standby_or_in_a_read_only_session() {
    let mut server = Server::postgres(&[]).await;
    server.start_as_standby().await;
    let pool = PgPoolOptions::new().max_connections(1);
    let pool = pool.connect_lazy(&server.url).unwrap();
    let old = sqlx_0_8::PgPool::connect_lazy(&server.url).unwrap();
    let old = async || operability::checks::sqlx_0_8::writable(&old).await;
    is(&connectivity(&pool).await, Pass, "");
    is(&writable(&pool).await, Fail, "it is a standby");
    is(&old().await, Fail, "it is a standby");

    let mut held = pool.acquire().await.unwrap();
    is(&writable(&pool).await, Fail, "it is a standby");
    held.execute("select pg_promote()").await.unwrap();
    is(&writable(&pool).await, Pass, "");
    drop(held);
    is(&writable(&pool).await, Pass, "");
    is(&old().await, Pass, "");

    let url = format!("{}?options[default_transaction_read_only]=on", server.url);
    let session = PgPool::connect_lazy(&url).unwrap();
    is(&writable(&session).await, Fail, "`transaction_read_only`");
}

#[tokio::test]
#[ignore = "needs mariadb"]
async fn mysql_is_not_writable_while_it_is_read_only() {
    let mut server = Server::mariadb().await;
    server.start().await;
    let pool = MySqlPool::connect_lazy(&server.url).unwrap();
    is(&writable(&pool).await, Pass, "");
    pool.execute("set global read_only = on").await.unwrap();
    is(&connectivity(&pool).await, Pass, "");
    is(&writable(&pool).await, Fail, "`read_only`");
    pool.execute("set global read_only = off").await.unwrap();
    is(&writable(&pool).await, Pass, "");

    let sessions = "set global transaction read only";
    pool.execute(sessions).await.unwrap();
    let later = MySqlPool::connect_lazy(&server.url).unwrap();
    is(&writable(&later).await, Fail, "`transaction_read_only`");
}

#[tokio::test]
async fn sqlite_is_left_as_it_was_and_is_not_writable_if_read_only_or_locked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("orders.db");
    let url = |mode| format!("sqlite://{}?mode={mode}", path.display());
    let pool = SqlitePool::connect(&url("rwc")).await.unwrap();
    pool.execute("create table orders (item)").await.unwrap();
    let before = std::fs::read(&path).unwrap();
    // A run that is not answered in time passes too, with no reading.
    let answered = async |pool| {
        eventually("a write is answered", async || {
            let outcome = writable::<sqlx::Sqlite>(pool).await;
            assert_ne!(outcome.status(), Fail, "{outcome:?}");
            outcome.observed_value().is_some()
        })
        .await;
    };
    answered(&pool).await;
    assert_eq!(std::fs::read(&path).unwrap(), before);

    let read_only = SqlitePool::connect(&url("ro")).await.unwrap();
    is(&connectivity(&read_only).await, Pass, "");
    eventually("it fails", async || {
        let outcome = writable(&read_only).await;
        outcome.status() == Fail && outcome.output().unwrap().contains("readonly")
    })
    .await;

    let mut writer = pool.acquire().await.unwrap();
    writer.execute("begin immediate").await.unwrap();
    is(&writable(&pool).await, Pass, "");
    skip(5).await;
    is(
        &writable(&pool).await,
        Warn,
        "a transaction that stays open",
    );
    writer.execute("commit").await.unwrap();
    answered(&pool).await;

    let memory = SqlitePoolOptions::new().max_connections(1);
    let memory = memory.connect("sqlite::memory:").await.unwrap();
    memory.execute("create table kept (a)").await.unwrap();
    answered(&memory).await;
    memory.execute("select * from kept").await.unwrap();
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_is_not_writable_as_a_replica_or_out_of_memory() {
    let mut server = Server::redis(&[]);
    server.start().await;
    let client = redis::Client::open(server.url.as_str()).unwrap();
    let shared = client.get_connection_manager().await.unwrap();
    let run = async |line: &str| {
        let (name, arguments) = line.split_once(' ').unwrap();
        let mut command = redis::cmd(name);
        command.arg(arguments.split(' ').collect::<Vec<_>>());
        let answer: redis::RedisResult<redis::Value> =
            command.query_async(&mut shared.clone()).await;
        format!("{:?}", answer.unwrap())
    };
    // Its primary is a port of ours that never answers.
    let primary = operability_tests::service::listener().await;
    let replica = format!(
        "replicaof 127.0.0.1 {}",
        primary.local_addr().unwrap().port()
    );
    for (fault, remedy, cause) in [
        (replica.as_str(), "replicaof no one", "read only replica"),
        (
            "config set maxmemory 1",
            "config set maxmemory 0",
            "maxmemory",
        ),
    ] {
        run(fault).await;
        is(&redis_1::ping(&shared).await, Pass, "");
        is(&redis_1::writable(&shared).await, Fail, cause);
        is(&redis_1::client_writable(&client).await, Fail, cause);
        run(remedy).await;
        is(&redis_1::writable(&shared).await, Pass, "");
        is(&redis_1::client_writable(&client).await, Pass, "");
    }
    let saved = run("info persistence").await;
    assert!(saved.contains("rdb_changes_since_last_save:0"), "{saved}");

    for (rules, status, cause) in [
        ("~app:* +@all", Warn, "add `~operability:writable`"),
        ("~* +@all -@write", Fail, "'set' command"),
    ] {
        run(&format!("acl setuser app reset on >secret {rules}")).await;
        let limited = redis::Client::open(format!("redis://app:secret@{}", server.address));
        let outcome = redis_1::client_writable(&limited.unwrap()).await;
        is(&outcome, status, cause);
    }
}
