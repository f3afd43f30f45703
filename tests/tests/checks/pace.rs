//! When checks run, and when their results count.

use std::time::Duration;

use axum::{Router, body::Body, http::Request, routing::get};
use operability::{Check, Operability, Outcome};
use operability_tests::service::builder;
use operability_tests::switch::{Switch, ask, flip, run};
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

async fn with(check: Check) -> (Operability, Switch) {
    let ops = builder().check(check).build().unwrap();
    let switch = Switch::on(&ops);
    run(&ops).await;
    (ops, switch)
}

async fn status(ops: &Operability) -> serde_json::Value {
    ask(ops, "/-/status").await.entry("a:b")["status"].clone()
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_confirmed_by_prompt_retries() {
    let (ops, switch) =
        with(Check::dependency("a", "b", flip::<0>).interval(Duration::from_secs(30))).await;
    switch.after_runs(1).await;
    switch.set(Outcome::fail("down"));
    switch.after_runs(1).await;
    let first_failure = Instant::now();
    assert_eq!(status(&ops).await, "pass");
    switch.after_runs(1).await;
    assert_eq!(status(&ops).await, "pass");
    switch.after_runs(1).await;
    assert_eq!(status(&ops).await, "fail");
    assert!(first_failure.elapsed() < Duration::from_millis(2020));
}

#[tokio::test(start_paused = true)]
async fn a_failing_check_runs_again_soon_and_backs_off_to_its_interval() {
    let check = Check::dependency("a", "b", flip::<0>).interval(Duration::from_secs(30));
    let ops = builder().check(check).build().unwrap();
    let switch = Switch::<0>::on(&ops);
    switch.set(Outcome::fail("down"));
    run(&ops).await;
    // The second outage starts afresh.
    for runs_to_fail in [1, 3] {
        switch.set(Outcome::fail("down"));
        switch.after_runs(runs_to_fail).await;
        for expected in [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0] {
            assert_eq!(status(&ops).await, "fail");
            let before = Instant::now();
            switch.after_runs(1).await;
            let share = before.elapsed().as_secs_f64() / expected;
            assert!((0.85..1.2).contains(&share), "{share} of {expected}s");
        }
        switch.set(Outcome::pass());
        switch.after_runs(1).await;
        let passed = Instant::now();
        switch.after_runs(1).await;
        assert!(passed.elapsed() > Duration::from_secs(26));
    }
}

#[tokio::test(start_paused = true)]
async fn a_blip_at_start_up_closes_a_route_for_under_a_second() {
    let check = Check::dependency("a", "b", flip::<0>).interval(Duration::from_secs(30));
    let ops = builder().check(check).build().unwrap();
    let app = Router::new().route("/", get("").layer(ops.requires(flip::<0>)));
    let request = || app.clone().oneshot(Request::new(Body::empty()));
    let switch = Switch::<0>::on(&ops);
    switch.set(Outcome::fail("blip"));
    run(&ops).await;
    switch.after_runs(1).await;
    switch.set(Outcome::pass());
    let refused = request().await.unwrap();
    assert_eq!(refused.status(), 503);
    assert_eq!(refused.headers()["retry-after"], "1");
    sleep(Duration::from_millis(500)).await;
    assert_eq!(request().await.unwrap().status(), 200);
}

#[tokio::test(start_paused = true)]
async fn failures_that_are_not_in_a_row_never_fail_liveness() {
    let (ops, switch) = with(Check::liveness("a", "b", flip::<0>)).await;
    for _ in 0..5 {
        switch.set(Outcome::fail("blip"));
        switch.after_runs(2).await;
        assert_eq!(ask(&ops, "/-/live").await.status, 200);
        switch.set(Outcome::pass());
        switch.after_runs(1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn recovery_takes_recover_after_passes_in_a_row() {
    let (ops, switch) = with(Check::dependency("a", "b", flip::<0>).recover_after(2)).await;
    for (outcome, shown) in [
        (Outcome::fail("down"), "fail"),
        (Outcome::pass(), "fail"),
        (Outcome::fail("down"), "fail"),
        (Outcome::pass(), "fail"),
        (Outcome::pass(), "pass"),
    ] {
        switch.set(outcome);
        switch.after_runs(1).await;
        assert_eq!(status(&ops).await, shown);
    }
}

#[tokio::test(start_paused = true)]
async fn the_default_pause_depends_on_the_kind_and_has_jitter() {
    for (check, seconds) in [
        (Check::lifecycle("a", "b", flip::<0>), 1.0),
        (Check::pressure("a", "b", flip::<0>), 5.0),
    ] {
        let (_ops, switch) = with(check).await;
        switch.after_runs(1).await;
        let mut pauses = Vec::new();
        for _ in 0..30 {
            let before = Instant::now();
            switch.after_runs(1).await;
            pauses.push(before.elapsed().as_secs_f64() / seconds);
        }
        pauses.sort_by(f64::total_cmp);
        assert!(
            pauses[0] > 0.88 && pauses[29] < 1.12 && pauses[29] - pauses[0] > 0.05,
            "{pauses:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn checks_end_with_their_instance() {
    let (ops, switch) = with(Check::pressure("a", "b", flip::<0>)).await;
    switch.after_runs(2).await;
    drop(ops);
    sleep(Duration::from_secs(60)).await;
    assert_eq!(switch.runs(), 2);
}

#[tokio::test(start_paused = true)]
async fn every_change_for_the_worse_or_the_better_is_damped() {
    // Each run's result, and the status that is shown after it.
    for (runs, shown) in [
        ("pwpwwpwww", "ppppppppw"),
        ("wpwpwpp", "wwwwwwp"),
        ("pwffwfff", "pppwwwwf"),
        ("fwfpwpp", "ffffwwp"),
        ("fwpp", "ffwp"),
    ] {
        let (ops, switch) = with(
            Check::dependency("a", "b", flip::<0>)
                .fail_after(3)
                .recover_after(2),
        )
        .await;
        let mut seen = String::new();
        for run in runs.chars() {
            switch.set(match run {
                'p' => Outcome::pass(),
                'w' => Outcome::warn("slow"),
                _ => Outcome::fail("down"),
            });
            switch.after_runs(1).await;
            seen.push_str(&status(&ops).await.as_str().unwrap()[..1]);
        }
        assert_eq!(seen, shown, "after {runs}");
    }
}
