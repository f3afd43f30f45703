//! The orders service, beside real servers that are killed and frozen.

use std::net::SocketAddr;
use std::process::Command;

use axum::http::Request;
use operability_tests::http::{get, send, until_check, until_status};
use operability_tests::process::{Process, Signal};
use operability_tests::servers::Server;
use operability_tests::wait::eventually;
use sqlx::{Connection, PgConnection};

const POSTGRES: &str = "postgres:connectivity";
const WRITABLE: &str = "postgres:writable";
const REDIS: &str = "redis:writable";

struct Orders {
    process: Process,
    address: SocketAddr,
}

impl Orders {
    async fn start(postgres: &Server, redis: Option<&Server>) -> Self {
        let process = Process::spawn(
            Command::new(env!("CARGO_BIN_EXE_orders"))
                .env("ADDRESS", "127.0.0.1:0")
                .env("DATABASE_URL", &postgres.url)
                .env("REDIS_URL", redis.map_or("", |redis| &redis.url))
                .env("OPERABILITY_SHUTDOWN_DELAY", "0s")
                // The machine's memory is not the test's to control.
                .env("OPERABILITY_DISABLE", "memory:utilization")
                .env("NO_COLOR", "1"),
        );
        let address = process.address().await;
        Self { process, address }
    }

    async fn probes(&self) -> [u16; 2] {
        let status = async |path| get(self.address, path).await.status;
        [status("/-/live").await, status("/-/ready").await]
    }

    /// Waits for `key` to show `status`, with both probes passing all the while.
    async fn rides_out(&self, key: &str, status: &str) {
        eventually(&format!("{key} is {status}"), async || {
            assert_eq!(self.probes().await, [200, 200]);
            let entry = get(self.address, "/-/status").await.entry(key);
            entry["status"] == status && entry["time"].is_string()
        })
        .await;
    }

    async fn until_role(&self, role: &str) {
        eventually(role, async || {
            get(self.address, "/-/ready").await.entry("leader:elected")["observedValue"] == role
        })
        .await;
    }

    async fn place(&self, item: &'static str) -> String {
        let placed = send(self.address, Request::post("/orders").body(item).unwrap()).await;
        assert_eq!(placed.status, 201);
        format!("/orders/{}/item", placed.text())
    }

    /// Waits until it leads, and has shipped a new order.
    async fn works(&self) {
        self.until_role("leader").await;
        until_status(self.address, "/-/ready", 200).await;
        self.rides_out(POSTGRES, "pass").await;
        self.rides_out(WRITABLE, "pass").await;
        self.place("tea").await;
        eventually("the order is shipped", async || {
            get(self.address, "/orders").await.json()[0]["shipped"] == true
        })
        .await;
    }

    fn lines_on(&self, key: &str) -> Vec<String> {
        let mut lines = self.process.output.lines_with(key);
        lines.retain(|line| !line.contains("found "));
        lines
    }

    /// What an outage of PostgreSQL must look like. The log had `before` lines on it until then.
    async fn is_without_postgres(&self, before: usize) {
        self.rides_out(POSTGRES, "fail").await;
        let status = get(self.address, "/-/status").await;
        assert_eq!(
            (status.status, &status.json()["status"]),
            (200, &"fail".into())
        );
        let refused = get(self.address, "/orders").await;
        assert_eq!(refused.status, 503);
        assert_eq!(
            refused.header("content-type"),
            Some("application/problem+json")
        );
        assert!(
            refused
                .header("retry-after")
                .unwrap()
                .parse::<u32>()
                .unwrap()
                > 0
        );
        assert_eq!(get(self.address, "/catalog").await.status, 200);

        self.until_role("caretaker").await;
        let time = async || get(self.address, "/-/status").await.entry(POSTGRES)["time"].clone();
        let first = time().await;
        eventually("another failing run", async || time().await != first).await;
        assert_eq!(self.probes().await, [200, 200]);
        let lines = self.lines_on(POSTGRES).split_off(before);
        assert!(
            matches!(&lines[..], [line] if line.contains("fail")),
            "{lines:#?}"
        );
    }
}

async fn postgres() -> Server {
    let mut postgres = Server::postgres(&[]).await;
    postgres.start().await;
    postgres
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn it_turns_ready_while_postgres_is_down_and_works_once_that_is_up() {
    let mut postgres = Server::postgres(&[]).await;
    let orders = Orders::start(&postgres, None).await;
    until_status(orders.address, "/-/ready", 200).await;
    orders.is_without_postgres(0).await;
    assert!(
        get(orders.address, "/-/status")
            .await
            .entry(REDIS)
            .is_null()
    );

    postgres.start().await;
    orders.works().await;
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn it_survives_postgres_being_killed_and_being_frozen() {
    let mut postgres = postgres().await;
    let mut orders = Orders::start(&postgres, None).await;
    orders.works().await;

    let before = orders.lines_on(POSTGRES).len();
    postgres.kill().await;
    orders.is_without_postgres(before).await;
    postgres.start().await;
    orders.works().await;

    let before = orders.lines_on(POSTGRES).len();
    postgres.freeze();
    orders.is_without_postgres(before).await;
    postgres.thaw();
    orders.works().await;

    postgres.freeze();
    orders.process.signal(Signal::TERM);
    assert!(orders.process.exit().await.success());
}

#[tokio::test]
#[ignore = "needs postgres and redis-server"]
async fn losing_redis_only_warns() {
    let (postgres, mut redis) = (postgres().await, Server::redis(&[]));
    redis.start().await;
    let orders = Orders::start(&postgres, Some(&redis)).await;
    orders.works().await;
    orders.rides_out(REDIS, "pass").await;
    let item = orders.place("coffee").await;
    assert_eq!(get(orders.address, &item).await.text(), "coffee");

    redis.kill().await;
    orders.rides_out(REDIS, "warn").await;
    assert_eq!(
        get(orders.address, "/-/status").await.json()["status"],
        "warn"
    );
    assert_eq!(get(orders.address, &item).await.text(), "coffee");
    redis.start().await;
    orders.rides_out(REDIS, "pass").await;
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_pool_that_is_exhausted_for_some_seconds_only_warns() {
    let postgres = postgres().await;
    let orders = Orders::start(&postgres, None).await;
    orders.works().await;

    let mut blocker = PgConnection::connect(&postgres.url).await.unwrap();
    let lock = sqlx::raw_sql("begin; lock table orders");
    lock.execute(&mut blocker).await.unwrap();
    for _ in 0..8 {
        tokio::spawn(get(orders.address, "/orders"));
    }
    let pool = until_check(orders.address, "postgres:pool", "warn").await;
    assert!(pool["observedValue"].as_f64().unwrap() >= 90.0);

    let entry = until_check(orders.address, POSTGRES, "warn").await;
    assert!(entry["output"].to_string().contains("the pool is at fault"));
    let status = get(orders.address, "/-/status").await;
    assert_eq!(status.json()["status"], "warn");
    assert_eq!(orders.probes().await, [200, 200]);

    blocker.close().await.unwrap();
    orders.rides_out("postgres:pool", "pass").await;
    orders.rides_out(POSTGRES, "pass").await;
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn on_a_read_only_database_orders_can_be_read_but_not_placed() {
    let postgres = postgres().await;
    let orders = Orders::start(&postgres, None).await;
    orders.works().await;
    let mut admin = PgConnection::connect(&postgres.url).await.unwrap();
    for statement in [
        "alter system set default_transaction_read_only = on",
        "select pg_reload_conf()",
    ] {
        sqlx::raw_sql(statement).execute(&mut admin).await.unwrap();
    }
    orders.rides_out(WRITABLE, "fail").await;
    assert_eq!(get(orders.address, "/orders").await.status, 200);
    let refused = send(
        orders.address,
        Request::post("/orders").body("tea").unwrap(),
    )
    .await;
    assert_eq!(refused.json()["status"], 503);
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_standby_is_live_and_unready_until_the_leader_stops() {
    let postgres = postgres().await;
    let mut leader = Orders::start(&postgres, None).await;
    leader.works().await;
    let standby = Orders::start(&postgres, None).await;
    standby.until_role("standby").await;
    assert_eq!(standby.probes().await, [200, 503]);
    assert_eq!(leader.probes().await, [200, 200]);

    leader.process.signal(Signal::TERM);
    assert!(leader.process.exit().await.success());
    standby.works().await;
}
