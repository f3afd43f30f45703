//! What fails what.

use std::future::pending;

use operability::{Check, OnFailure, Outcome};
use operability_tests::service::builder;
use operability_tests::switch::{Switch, ask, flip, run, running};
use serde_json::json;

/// The status code, the body's status, and the entry's if the body lists it.
async fn seen(ops: &operability::Operability, path: &str) -> String {
    let reply = ask(ops, path).await;
    let entry = reply.entry("a:b");
    // The application reads what the endpoints show.
    if path == "/-/ready" {
        assert_eq!(ops.is_ready(), reply.status == 200);
    } else if path == "/-/status" {
        let status = ops.check_status("a:b").map(|status| status.to_string());
        assert_eq!(status.as_deref(), entry["status"].as_str());
    }
    format!(
        "{} {} {}",
        reply.status,
        reply.json()["status"].as_str().unwrap(),
        entry["status"].as_str().unwrap_or("-")
    )
}

async fn all_three(ops: &operability::Operability) -> [String; 3] {
    [
        seen(ops, "/-/live").await,
        seen(ops, "/-/ready").await,
        seen(ops, "/-/status").await,
    ]
}

fn one_of_each() -> [Check; 6] {
    let dependency = || Check::dependency("a", "b", flip::<0>);
    [
        Check::liveness("a", "b", flip::<0>),
        Check::lifecycle("a", "b", flip::<0>),
        Check::pressure("a", "b", flip::<0>),
        dependency(),
        dependency().on_failure(OnFailure::Warn),
        dependency().on_failure(OnFailure::Unready),
    ]
}

#[tokio::test(start_paused = true)]
async fn a_failure_reaches_as_far_as_its_kind_says() {
    let expected = [
        ["503 fail fail", "503 fail fail", "200 fail fail"],
        ["200 pass -", "503 fail fail", "200 fail fail"],
        ["200 pass -", "200 pass -", "200 warn warn"],
        ["200 pass -", "200 pass -", "200 fail fail"],
        ["200 pass -", "200 pass -", "200 warn warn"],
        ["200 pass -", "503 fail fail", "200 fail fail"],
    ];
    for (check, expected) in one_of_each().into_iter().zip(expected) {
        let ops = builder().check(check.clone()).build().unwrap();
        let switch = Switch::<0>::on(&ops);
        run(&ops).await;
        switch.set(Outcome::fail("broken"));
        switch.after_runs(3).await;
        assert_eq!(all_three(&ops).await, expected, "{check:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_warning_fails_no_probe() {
    let expected = [
        ["200 warn warn", "200 pass -"],
        ["200 pass -", "200 warn warn"],
        ["200 pass -", "200 pass -"],
        ["200 pass -", "200 pass -"],
        ["200 pass -", "200 pass -"],
        ["200 pass -", "200 warn warn"],
    ];
    for (check, [live, ready]) in one_of_each().into_iter().zip(expected) {
        let ops = builder().check(check.clone()).build().unwrap();
        let switch = Switch::<0>::on(&ops);
        run(&ops).await;
        switch.set(Outcome::warn("slow"));
        switch.after_runs(1).await;
        assert_eq!(
            all_three(&ops).await,
            [live, ready, "200 warn warn"],
            "{check:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn before_its_first_result_a_check_holds_only_what_it_could_fail_ready() {
    let never = || pending::<()>();
    let table = [
        (
            Check::liveness("a", "b", never),
            ["200 pass -", "200 pass -", "200 pass -"],
        ),
        (
            Check::lifecycle("a", "b", never),
            ["200 pass -", "503 fail fail", "200 fail fail"],
        ),
        (
            Check::pressure("a", "b", never),
            ["200 pass -", "200 pass -", "200 warn warn"],
        ),
        (
            Check::dependency("a", "b", never),
            ["200 pass -", "200 pass -", "200 warn warn"],
        ),
        (
            Check::dependency("a", "b", never).on_failure(OnFailure::Unready),
            ["200 pass -", "503 fail fail", "200 fail fail"],
        ),
    ];
    for (check, expected) in table {
        let ops = running(builder().check(check.clone())).await;
        assert_eq!(all_three(&ops).await, expected, "{check:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_next_request_sees_each_change_of_phase() {
    let ops = builder().build().unwrap();
    let phase = async || {
        let reply = ask(&ops, "/-/ready").await;
        assert_eq!(ask(&ops, "/-/live").await.status, 200);
        assert_eq!(ops.is_ready(), reply.status == 200);
        let entry = reply.entry("lifecycle:phase");
        json!([reply.status, entry["observedValue"], entry["output"]])
    };
    assert_eq!(phase().await, json!([503, "starting", "starting up"]));
    run(&ops).await;
    assert_eq!(phase().await, json!([200, "serving", null]));
    ops.withdraw("reindexing");
    assert_eq!(
        phase().await,
        json!([503, "serving", "withdrawn: reindexing"])
    );
    ops.restore();
    assert_eq!(phase().await, json!([200, "serving", null]));
    ops.shutdown();
    assert_eq!(phase().await, json!([503, "draining", "shutting down"]));
    ops.restore();
    assert_eq!(phase().await, json!([503, "draining", "shutting down"]));
}

#[tokio::test(start_paused = true)]
async fn an_entry_has_the_fields_of_the_health_format() {
    let check = Check::dependency("db", "latency", async || {
        Outcome::warn("slow").observed(250, "ms")
    });
    let ops =
        running(builder().check(check.component_type("datastore").component_id("primary"))).await;
    let mut entry = ask(&ops, "/-/status").await.entry("db:latency");
    assert!(entry.as_object_mut().unwrap().remove("recent").is_some());
    let time = entry["time"].take();
    assert!(
        time.as_str().unwrap().parse::<jiff::Timestamp>().is_ok(),
        "{time}"
    );
    assert_eq!(
        entry,
        json!({"status": "warn", "componentId": "primary", "componentType": "datastore", "observedValue": 250, "observedUnit": "ms", "output": "slow", "time": null})
    );
}

#[tokio::test(start_paused = true)]
async fn checks_that_share_a_key_get_ids_in_an_order_of_their_own() {
    async fn replica() {}
    async fn primary() -> Vec<Outcome> {
        vec![
            Outcome::pass(),
            Outcome::fail("down").component_id("node-b"),
        ]
    }
    let checks = [
        Check::dependency("db", "up", replica),
        Check::dependency("db", "up", primary),
        Check::lifecycle("lifecycle", "phase", replica),
    ];
    for reversed in [false, true] {
        let mut checks = checks.clone();
        if reversed {
            checks.reverse();
        }
        let ops = running(
            checks
                .into_iter()
                .fold(builder(), operability::Builder::check),
        )
        .await;
        let body = ask(&ops, "/-/status").await.json();
        let ids = |key: &str| {
            body["checks"][key]
                .as_array()
                .unwrap()
                .iter()
                .map(|entry| entry["componentId"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(ids("db:up"), ["primary-0", "node-b", "replica"]);
        assert_eq!(ids("lifecycle:phase"), ["operability", "replica"]);
        assert_eq!(body["status"], "fail");
    }
}
