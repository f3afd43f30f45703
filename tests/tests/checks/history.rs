//! Status remembers what went wrong.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use operability::testing::Harness;
use operability::{Check, Operability, Outcome};
use operability_tests::http::{get_as, until_check};
use operability_tests::service::{Service, builder};
use operability_tests::switch::{Switch, flip};
use serde_json::{Value, json};

/// The `recent` of each entry, without its times, after these runs.
async fn remembered(runs: Vec<Vec<Outcome>>) -> Value {
    let (count, runs) = (runs.len(), Arc::new(Mutex::new(runs.into_iter())));
    let next = move || std::future::ready(runs.lock().unwrap().next().unwrap());
    let check = Check::dependency("db", "up", next);
    let test = Harness::new(Operability::builder().check(check)).unwrap();
    for _ in 0..count {
        test.run_checks().await;
    }
    let status: Value = test.get("/-/status").await.body().parse().unwrap();
    let spell = |spell: &Value| {
        let time = |name| Some(spell[name].as_str()?.parse::<jiff::Timestamp>().unwrap());
        let (start, end) = (time("start").unwrap(), time("end"));
        assert!(end.is_none_or(|end| end >= start));
        json!([
            spell["status"],
            spell["cause"],
            end.is_some(),
            spell["componentId"]
        ])
    };
    let entries = status["checks"]["db:up"].as_array().unwrap().iter();
    entries
        .map(|entry| {
            entry["recent"]
                .as_array()
                .map(|all| all.iter().map(spell).collect::<Value>())
        })
        .collect()
}

#[tokio::test]
async fn an_entry_lists_its_bad_spells_masked_and_latest_first() {
    assert_eq!(remembered(vec![vec![Outcome::pass()]]).await, json!([null]));
    let runs = [
        Outcome::fail("no route to postgres://app:hunter2@db"),
        Outcome::fail("timed out"),
        Outcome::pass(),
        Outcome::warn("slow"),
        Outcome::fail("refused"),
    ];
    assert_eq!(
        remembered(runs.map(|outcome| vec![outcome]).into()).await,
        json!([[
            ["fail", "refused", false, null],
            ["warn", "slow", true, null],
            ["fail", "no route to postgres://app:***@db", true, null],
        ]])
    );
}

#[tokio::test]
async fn each_node_has_its_own_spells_and_one_that_has_gone_is_named() {
    let up = |id| Outcome::pass().component_id(id);
    let down = |id| Outcome::fail("down").component_id(id);
    let runs = vec![
        vec![up("a"), up("b"), down("c"), down("d")],
        vec![up("a"), up("c"), up("b")],
    ];
    assert_eq!(
        remembered(runs).await,
        json!([
            [["fail", "down", true, "d"]],
            [["fail", "down", true, null]],
            null
        ])
    );
}

#[tokio::test]
async fn the_pages_show_a_spell_that_is_over_and_the_probes_do_not() {
    let check = Check::lifecycle("db", "up", flip::<0>).interval(Duration::from_millis(10));
    let ops = builder().check(check).build().unwrap();
    let switch = Switch::<0>::on(&ops);
    switch.set(Outcome::fail("<b>\"down\""));
    let service = Service::start(&ops, Router::new()).await;
    until_check(service.address, "db:up", "fail").await;
    switch.set(Outcome::pass());
    until_check(service.address, "db:up", "pass").await;
    assert!(!service.get("/-/ready").await.text().contains("recent"));

    let markdown = get_as(service.address, "/-/status", "text/markdown").await;
    let (_, earlier) = markdown
        .text()
        .split_once("## Earlier\n\n`db:up`\n\n- ")
        .unwrap();
    let line = earlier.lines().next().unwrap();
    assert!(
        line.contains("Z failed for ") && line.ends_with(" ago: `<b>\"down\"`"),
        "{line}"
    );

    let html = get_as(service.address, "/-/status", "text/html").await;
    for part in [
        "UTC, failed: &lt;b&gt;&quot;down&quot;\"></span>",
        "<code>&lt;b&gt;&quot;down&quot;</code></li>",
    ] {
        assert!(html.text().contains(part), "{part} in {}", html.text());
    }
}

#[tokio::test]
async fn a_withdrawal_is_a_spell_and_start_up_is_not() {
    let service = Service::of(builder()).await;
    service.ops.withdraw("reindexing");
    service.ops.restore();
    let recent = service.get("/-/status").await.entry("lifecycle:phase")["recent"].take();
    assert_eq!(recent.as_array().unwrap().len(), 1, "{recent}");
    assert_eq!(recent[0]["cause"], "withdrawn: reindexing");
}
