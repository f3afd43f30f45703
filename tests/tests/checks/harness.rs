//! `operability::testing`. These are the only `#[health_check]` functions of this test program.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::Router;
use axum::routing::get;
use operability::testing::{Harness, assert_linked_checks, linked_checks};
use operability::{Operability, Outcome, Status, health_check};
use operability_tests::http;
use operability_tests::logs::Logs;

#[derive(Clone, Default)]
struct Database(Arc<AtomicBool>);

#[health_check(
    kind = "dependency",
    component = "postgres",
    measurement = "connectivity"
)]
async fn postgres(database: &Database) -> Result<(), &'static str> {
    if database.0.load(SeqCst) {
        Ok(())
    } else {
        Err("refused")
    }
}

#[health_check(kind = "liveness", component = "ledger", measurement = "lock")]
async fn ledger() {}

fn started() -> (Harness, Database) {
    let mut test = Harness::new(Operability::builder().linked_checks()).unwrap();
    let database = Database::default();
    test.ops().provide(database.clone());
    test.start(Router::new().route(
        "/orders",
        get("orders").layer(test.ops().requires(postgres)),
    ))
    .unwrap();
    (test, database)
}

async fn codes(test: &Harness) -> [u16; 3] {
    [
        test.get("/-/live").await,
        test.get("/-/ready").await,
        test.get("/orders").await,
    ]
    .map(|reply| reply.status().as_u16())
}

fn panic_of(assertion: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(assertion))
        .unwrap_err()
        .downcast()
        .unwrap()
}

#[tokio::test]
async fn checks_run_only_when_told_and_count_at_once() {
    let (test, database) = started();
    tokio::task::yield_now().await;
    assert_eq!(test.status("ledger:lock"), None);
    assert_eq!(codes(&test).await, [200, 200, 200]);

    for (up, status, expected) in [
        (true, Status::Pass, [200, 200, 200]),
        (false, Status::Fail, [200, 200, 503]),
    ] {
        database.0.store(up, SeqCst);
        test.run_checks().await;
        assert_eq!(test.status("postgres:connectivity"), Some(status));
        assert_eq!(codes(&test).await, expected);
    }
}

#[tokio::test]
async fn a_forced_result_stands_until_it_is_released() {
    let (test, _) = started();
    test.force("ledger:lock", Outcome::fail("deadlock"))
        .unwrap();
    test.run_checks().await;
    assert_eq!(codes(&test).await[..2], [503, 503]);
    test.release("ledger:lock").unwrap();
    test.run_checks().await;
    assert_eq!(codes(&test).await[..2], [200, 200]);
    assert_eq!(
        test.force("ledger:lok", Outcome::pass())
            .unwrap_err()
            .to_string(),
        "no check has the key `ledger:lok`; did you mean `ledger:lock`?"
    );
}

#[tokio::test(start_paused = true)]
async fn a_drain_stays_in_its_delay_until_it_is_finished() {
    let (mut test, _) = started();
    let (closing, ended) = (test.ops().closing(), Arc::new(AtomicBool::new(false)));
    let flag = ended.clone();
    test.ops().spawn("worker", async move {
        closing.await;
        flag.store(true, SeqCst);
    });
    test.start_drain();
    tokio::time::sleep(std::time::Duration::from_secs(3600)).await;
    assert_eq!(codes(&test).await, [200, 503, 200]);
    assert!(!ended.load(SeqCst));
    test.finish_drain().await;
    assert!(ended.load(SeqCst));
}

#[tokio::test]
async fn an_instance_can_have_only_chosen_checks() {
    let test = Harness::new(linked_checks(&["ledger:lock"]).unwrap()).unwrap();
    test.assert_state_provided();
    test.run_checks().await;
    assert_eq!(
        (
            test.status("ledger:lock"),
            test.status("postgres:connectivity")
        ),
        (Some(Status::Pass), None)
    );
    assert!(linked_checks(&["redis:ping"]).is_err());
}

#[tokio::test]
async fn the_assertions_name_what_is_wrong() {
    assert_linked_checks(&["postgres:connectivity", "ledger:lock"]);
    let message = panic_of(|| assert_linked_checks(&["ledger:lock", "redis:ping"]));
    assert!(
        message.contains(r#"missing ["redis:ping"], not expected ["postgres:connectivity"]"#),
        "{message}"
    );

    let test = Harness::new(Operability::builder().linked_checks()).unwrap();
    let message = panic_of(|| test.assert_state_provided());
    assert!(
        message.starts_with(file!()) && message.contains("postgres:connectivity needs `Database`"),
        "{message}"
    );
}

#[tokio::test]
async fn serve_without_main_warns_and_runs_the_checks_that_need_no_state() {
    let (logs, _capturing) = Logs::capture();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = operability::serve(operability_tests::service::listener().await, Router::new());
    let address = server.local_addr().unwrap();
    let serving = tokio::spawn(
        server
            .with_graceful_shutdown(async { stopped.await.unwrap() })
            .into_future(),
    );

    http::until_check(address, "ledger:lock", "pass").await;
    assert_eq!(http::get(address, "/-/ready").await.status, 200);
    logs.line_with("`#[operability::main]` is missing").await;
    logs.line_with("postgres:connectivity is skipped").await;
    stop.send(()).unwrap();
    serving.await.unwrap().unwrap();
}
