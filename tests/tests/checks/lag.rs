//! Work that is slow only because the runtime lags, at every one of its `await`s.

use std::sync::Arc;
use std::time::Duration;

use operability::{Check, checks};
use operability_tests::logs::Logs;
use operability_tests::service::builder;
use operability_tests::switch::{ask, running};
use tokio::sync::Mutex;
use tokio::time::{advance, sleep};

/// Lets `lag` go by, and then gives every task one turn.
async fn turn(lag: Duration) {
    advance(lag).await;
    for _ in 0..4 {
        tokio::task::yield_now().await;
    }
}

async fn job() {
    for _ in 0..250 {
        sleep(Duration::from_millis(1)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn lasting_lag_never_fails_liveness_and_only_delays_the_news_of_a_hang() {
    let (logs, _capturing) = Logs::capture();
    let ops = running(builder()).await;
    ops.add_check(Check::liveness("slow", "job", job).fail_after(1))
        .unwrap();
    ops.add_check(Check::dependency("hung", "up", std::future::pending::<()>))
        .unwrap();
    let heartbeat = ops.heartbeat("worker", Duration::from_secs(5));
    ops.spawn("worker", async move {
        loop {
            job().await;
            heartbeat.beat();
        }
    });

    // Each timer fires over 100 ms late, so a job of a quarter of a second takes over a minute.
    for _ in 0..5000 {
        turn(Duration::from_millis(370)).await;
    }
    assert_eq!(logs.lines_with("fails live"), [""; 0]);
    let status = ask(&ops, "/-/status").await;
    assert_ne!(status.entry("slow:job")["status"], "fail");
    assert_eq!(status.entry("hung:up")["status"], "fail");
}

#[tokio::test(start_paused = true)]
async fn steady_lag_hides_a_stopped_heartbeat_for_less_than_twenty_times_its_limit() {
    for (lag, limit) in [(50, 1), (50, 30), (30, 5), (100, 5)] {
        let (lag, limit) = (Duration::from_millis(lag), Duration::from_secs(limit));
        let ops = running(builder()).await;
        let _stopped = ops.heartbeat("stopped", limit);
        let slowed = ops.heartbeat("slowed", limit);
        ops.spawn("slowed", async move {
            loop {
                for _ in 0..100 {
                    sleep(Duration::from_millis(1)).await;
                }
                slowed.beat();
            }
        });
        for _ in 0..20 * limit.as_millis() / lag.as_millis() {
            turn(lag).await;
        }
        let live = ask(&ops, "/-/live").await;
        assert_eq!(
            live.entry("stopped:heartbeat")["status"],
            "fail",
            "{lag:?} {limit:?}"
        );
        assert_ne!(
            live.entry("slowed:heartbeat")["status"],
            "fail",
            "{lag:?} {limit:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn under_heavy_lag_what_is_dead_warns_at_its_limit_and_fails_within_minutes() {
    async fn deadlock(lock: &Arc<Mutex<()>>) -> operability::Outcome {
        checks::lock(lock, Duration::from_secs(60)).await
    }
    let ops = running(builder()).await;
    let _short = ops.heartbeat("short", Duration::from_secs(1));
    let _long = ops.heartbeat("long", Duration::from_secs(120));
    let hung = Check::liveness("hung", "check", std::future::pending::<()>);
    ops.add_check(hung).unwrap();
    let lock = Arc::new(Mutex::new(()));
    let _held = lock.lock().await;
    ops.provide(lock.clone());
    ops.add_check(Check::liveness("held", "lock", deadlock))
        .unwrap();

    let keys = [
        "short:heartbeat",
        "hung:check",
        "held:lock",
        "long:heartbeat",
    ];
    let mut now = 0;
    for (seconds, expected) in [
        (10, ["warn", "warn", "pass", "pass"]),
        (130, ["warn", "warn", "warn", "warn"]),
        (160, ["fail", "warn", "warn", "warn"]),
        (300, ["fail", "fail", "warn", "warn"]),
        (450, ["fail", "fail", "fail", "fail"]),
    ] {
        for _ in 2 * now..2 * seconds {
            turn(Duration::from_millis(500)).await;
        }
        now = seconds;
        let live = ask(&ops, "/-/live").await;
        let seen = keys.map(|key| live.entry(key)["status"].clone());
        assert_eq!(seen, expected, "after {seconds}s");
    }
}
