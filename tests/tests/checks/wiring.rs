//! State, `requires`, run-time checks, and the mistakes that fail `serve`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use operability::{Check, OnFailure, Operability, Outcome};
use operability_tests::http::{self, Client, until_check};
use operability_tests::service::{Service, builder, listener};
use operability_tests::switch::{Switch, ask, flip, run};

struct Pool;
struct Queue;

async fn refusal(ops: &Operability, app: Router) -> String {
    format!("{:?}", ops.serve(listener().await, app).await.unwrap_err())
}

#[tokio::test]
async fn serve_lists_all_missing_state_with_its_place_and_near_misses() {
    let line = line!();
    let pool = Check::dependency("db", "up", async |_: &Pool| {});
    let queue = Check::pressure("queue", "depth", async |_: &Queue| {});
    let ops = builder().check(pool).check(queue).build().unwrap();
    ops.provide(Arc::new(Pool));

    let error = refusal(&ops, Router::new()).await;
    for expected in [
        format!(
            "{}:{}: db:up needs `Pool`, but `Arc<Pool>` was provided",
            file!(),
            line + 1
        ),
        format!(
            "{}:{}: queue:depth needs `Queue`; call `ops.provide` with one before serving",
            file!(),
            line + 2
        ),
    ] {
        assert!(error.contains(&expected), "{error}");
    }
}

#[tokio::test]
async fn providing_a_type_twice_or_requiring_a_stranger_fails_serve() {
    async fn stranger() {}
    let ops = builder().build().unwrap();
    ops.provide(Pool);
    ops.provide(Pool);
    let error = refusal(
        &ops,
        Router::new().route("/", get("").layer(ops.requires(stranger))),
    )
    .await;
    assert!(error.contains("`Pool` was already provided at"), "{error}");
    assert!(
        error.contains("`requires` was given `stranger`, which is not a check"),
        "{error}"
    );
}

#[tokio::test]
async fn a_budget_set_inside_main_must_fit_too() {
    let ops = builder().build().unwrap();
    ops.set_shutdown_delay(Duration::from_secs(40));
    assert!(
        refusal(&ops, Router::new())
            .await
            .contains("shutdown needs 1m5s (40s delay + 20s drain + 5s headroom)")
    );
    ops.set_grace_period(Duration::from_secs(65));
    assert_eq!(
        Service::start(&ops, Router::new())
            .await
            .get("/-/ready")
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn the_builder_refuses_what_the_attribute_would() {
    let check = || Check::dependency("a", "b", async || {});
    for (check, problem) in [
        (
            Check::dependency("", "b", async || {}),
            "its component is empty",
        ),
        (
            Check::dependency("a", "b:c", async || {}),
            "its measurement holds a colon",
        ),
        (
            check().interval(Duration::ZERO),
            "`interval` must be more than zero",
        ),
        (
            check().timeout(Duration::MAX),
            "`timeout` must be more than zero and at most a year",
        ),
        (check().fail_after(0), "`fail_after` must be 1 or more"),
        (
            Check::pressure("a", "b", async || {}).on_failure(OnFailure::Unready),
            "only a dependency takes `on_failure`",
        ),
        (
            Check::liveness("a", "b", async || {}).component_type("datastore"),
            "can't watch a datastore",
        ),
    ] {
        let at_run_time = builder()
            .build()
            .unwrap()
            .add_check(check.clone())
            .unwrap_err();
        assert_eq!(builder().check(check).build().unwrap_err(), at_run_time);
        assert!(at_run_time.to_string().contains(problem), "{at_run_time}");
    }
}

#[test]
fn an_instance_needs_a_runtime() {
    assert!(
        builder()
            .build()
            .unwrap_err()
            .to_string()
            .contains("inside a tokio runtime")
    );
}

#[tokio::test(start_paused = true)]
async fn a_check_starts_when_its_state_arrives_and_an_optional_one_is_skipped_until_then() {
    let ops = builder()
        .check(Check::dependency("db", "up", flip::<0>))
        .check(Check::lifecycle("leader", "lease", flip::<1>).if_provided())
        .build()
        .unwrap();
    Switch::<0>::on(&ops).after_runs(1).await;
    assert_eq!(
        ask(&ops, "/-/status").await.entry("db:up")["status"],
        "pass"
    );

    run(&ops).await;
    let ready = ask(&ops, "/-/ready").await;
    assert!(ready.status == 200 && ready.entry("leader:lease").is_null());
    Switch::<1>::on(&ops).after_runs(1).await;
    assert_eq!(
        ask(&ops, "/-/ready").await.entry("leader:lease")["status"],
        "pass"
    );
}

#[tokio::test]
async fn a_check_can_be_added_while_serving() {
    let service = Service::of(builder()).await;
    service
        .ops
        .add_check(Check::dependency("tenant", "up", async || {
            Err::<(), _>("gone")
        }))
        .unwrap();
    assert_eq!(
        until_check(service.address, "tenant:up", "fail").await["output"],
        "gone"
    );
}

#[tokio::test]
async fn requires_turns_requests_away_only_while_the_check_is_failing() {
    let check = Check::dependency("db", "up", flip::<0>)
        .interval(Duration::from_millis(10))
        .if_provided();
    let ops = builder().check(check).build().unwrap();
    let app = Router::new()
        .route("/orders", get("orders").layer(ops.requires(flip::<0>)))
        .route("/other", get("other"));
    let service = Service::start(&ops, app).await;
    assert_eq!(service.get("/orders").await.status, 200);

    let switch = Switch::<0>::on(&ops);
    switch.set(Outcome::fail("an internal host is down"));
    http::until_status(service.address, "/orders", 503).await;
    let refused = service.get("/orders").await;
    assert_eq!(refused.header("retry-after"), Some("1"));
    assert_eq!(
        refused.header("content-type"),
        Some("application/problem+json")
    );
    assert_eq!(refused.json()["status"], 503);
    assert!(!refused.text().contains("internal"));
    assert_eq!(service.get("/other").await.status, 200);
    let page = http::get_as(service.address, "/-/status", "text/markdown").await;
    assert!(page.text().contains("routes that require it answer 503"));

    switch.set(Outcome::warn("slow"));
    http::until_status(service.address, "/orders", 200).await;
}

#[tokio::test]
async fn a_failure_that_shows_as_a_warning_closes_no_route() {
    for check in [
        Check::dependency("db", "up", flip::<0>).on_failure(OnFailure::Warn),
        Check::pressure("db", "up", flip::<0>),
    ] {
        let (logs, _capturing) = operability_tests::logs::Logs::capture();
        let ops = builder().check(check).build().unwrap();
        Switch::<0>::on(&ops).set(Outcome::fail("down"));
        let app = Router::new().route("/", get("").layer(ops.requires(flip::<0>)));
        let service = Service::start(&ops, app).await;
        let entry = http::until_check(service.address, "db:up", "warn").await;
        assert_eq!(entry["output"], "down");
        assert_eq!(service.get("/").await.status, 200);
        logs.line_with("will never turn a request away").await;
    }
}

#[tokio::test]
async fn a_port_bound_early_answers_probes_and_then_gets_its_application() {
    let ops = builder().build().unwrap();
    let server = ops.bind("127.0.0.1:0").await.unwrap();
    let mut client = Client::connect(server.local_addr()).await.unwrap();
    assert_eq!(client.get("/-/live").await.status, 200);
    assert_eq!(client.get("/-/ready").await.status, 503);
    let early = client.get("/orders").await;
    assert_eq!(
        (early.status, early.header("retry-after")),
        (503, Some("1"))
    );

    let taken = format!("{:?}", ops.bind(server.local_addr()).await.unwrap_err());
    assert!(
        taken.contains(&format!("can't listen on {}", server.local_addr())),
        "{taken}"
    );

    let serving = tokio::spawn(
        server
            .serve(Router::new().route("/orders", get("orders")))
            .into_future(),
    );
    tokio::task::yield_now().await;
    assert_eq!(client.get("/-/ready").await.status, 200);
    assert_eq!(client.get("/orders").await.text(), "orders");
    drop(client);
    ops.shutdown();
    serving.await.unwrap().unwrap();
}

#[tokio::test]
async fn another_server_can_mount_the_router_beside_run() {
    let ops = builder().build().unwrap();
    let listener = listener().await;
    let address = listener.local_addr().unwrap();
    let app = Router::new().route("/", get("hello")).merge(ops.router());
    let server = tokio::spawn(
        axum::serve(listener, app)
            .with_graceful_shutdown(ops.closing())
            .into_future(),
    );
    assert_eq!(http::get(address, "/-/ready").await.status, 503);

    let (ran, ()) = tokio::join!(biased; ops.run(), async {
        assert_eq!(http::get(address, "/-/ready").await.status, 200);
        assert_eq!(http::get(address, "/").await.text(), "hello");
        ops.shutdown();
    });
    ran.unwrap();
    server.await.unwrap().unwrap();
}
