//! Whatever hangs is shown with what it waits for, and in which of the user's functions.
//!
//! This program has no line tables. The demo's test has them.
#![cfg(target_os = "linux")]

use std::io::{ErrorKind, Read};
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use operability::Check;
use operability_tests::http::{self, until_check};
use operability_tests::logs::Logs;
use operability_tests::service::{Service, builder};
use operability_tests::wait::{eventually, in_time};
use operability_tests::workers::{Workers, ask};

const SATURATION: &str = "event-loop:saturation";
const HOUR: Duration = Duration::from_secs(3600);

/// The check's output, once it has `text`.
async fn output_with(address: SocketAddr, key: &str, text: &str) -> String {
    let mut output = String::new();
    eventually(text, async || {
        let now = http::get(address, "/-/status").await.entry(key)["output"].to_string();
        if now != output {
            println!("{key}: {now}");
        }
        output = now;
        output.contains(text)
    })
    .await;
    output
}

fn post_entry(books: &Mutex<()>) {
    drop(books.lock());
}

async fn reserve(stock: &tokio::sync::Mutex<()>) {
    drop(stock.lock().await);
}

/// A lock that is never released.
fn deadlock() -> Arc<tokio::sync::Mutex<()>> {
    let stock = Arc::new(tokio::sync::Mutex::new(()));
    std::mem::forget(stock.try_lock().unwrap());
    stock
}

#[tokio::test]
#[expect(clippy::await_holding_lock, reason = "it blocks another runtime")]
async fn a_wedge_says_which_lock_and_function_in_status_and_the_log() {
    let (logs, _capturing) = Logs::capture();
    let workers = Workers::new(1, builder().wedge_timeout(Duration::from_secs(2)));
    let books = Arc::new(Mutex::new(()));
    let _audit = books.lock().unwrap();
    let books = books.clone();
    let route = get(async move || post_entry(&books));
    let address = workers.serve(Router::new().route("/books", route)).await;
    let _client = ask(address, "/books").await;

    let place = "in GET /books, waiting for a std Mutex in overload::stacks::post_entry";
    let output = output_with(address, "event-loop:lag", place).await;
    assert!(!output.contains("tokio::"), "{output}");
    output_with(address, SATURATION, place).await;
    logs.line_with(place).await;
}

#[tokio::test]
async fn a_plain_task_is_found_among_idle_workers_and_its_read_is_not_disturbed() {
    fn fetch(mut upstream: UnixStream) -> Result<usize, ErrorKind> {
        upstream.set_read_timeout(Some(HOUR)).unwrap();
        upstream.read(&mut [0]).map_err(|error| error.kind())
    }
    let workers = Workers::new(3, builder());
    let address = workers.serve(Router::new()).await;
    // Time for the watchdog to learn its workers on a busy machine.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let (ours, theirs) = UnixStream::pair().unwrap();
    let task = workers.runtime().spawn(async move { fetch(ours) });

    let output = output_with(address, SATURATION, "supervised task, reading in ").await;
    assert!(output.contains("::fetch, called from "), "{output}");
    drop(theirs);
    assert_eq!(task.await.unwrap(), Ok(0));
    until_check(address, SATURATION, "pass").await;
}

#[tokio::test]
async fn a_task_that_computes_is_found() {
    fn grind(stop: &AtomicBool) {
        while !stop.load(Relaxed) {}
    }
    struct Stop(Arc<AtomicBool>);
    impl Drop for Stop {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let workers = Workers::new(1, builder());
    let address = workers.serve(Router::new()).await;
    let stop = Stop(Arc::default());
    let flag = stop.0.clone();
    workers.ops.spawn("pricing", async move { grind(&flag) });

    let output = output_with(address, SATURATION, "`pricing`, computing").await;
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let expected = if status.contains("Seccomp:\t2") {
        "its stack can't be taken safely here"
    } else {
        "::grind, called from "
    };
    assert!(output.contains(expected), "{output}");
}

#[tokio::test]
async fn a_check_that_times_out_says_where_and_the_log_hears_it_once() {
    let (logs, _capturing) = Logs::capture();
    let stock = deadlock();
    let check = Check::dependency("stock", "up", move || {
        let stock = stock.clone();
        async move { drop(tokio::time::timeout(HOUR, reserve(&stock)).await) }
    });
    let quick = Duration::from_millis(100);
    let service = Service::of(builder().check(check.timeout(quick).interval(quick))).await;

    let place = "timed out after 100ms, waiting for a tokio Mutex in overload::stacks::reserve";
    output_with(service.address, "stock:up", place).await;
    logs.line_with(place).await;
    let mut runs = std::collections::BTreeSet::new();
    eventually("it runs again", async || {
        runs.insert(service.get("/-/status").await.entry("stock:up")["time"].to_string());
        runs.len() > 3
    })
    .await;
    assert_eq!(logs.lines_with(place).len(), 1, "{}", logs.text());
}

#[tokio::test]
async fn a_late_heartbeat_and_a_cut_drain_say_where_the_task_waits() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder()
        .drain_timeout(Duration::from_secs(2))
        .build()
        .unwrap();
    let service = Service::start(&ops, Router::new()).await;
    let heartbeat = ops.heartbeat("poller", Duration::from_millis(100));
    let stock = deadlock();
    ops.spawn("mailer", async move {
        heartbeat.beat();
        reserve(&stock).await;
    });

    let place = "waiting for a tokio Mutex in overload::stacks::reserve";
    let missed = format!("no beat for 100ms; the task is {place}");
    output_with(service.address, "poller:heartbeat", &missed).await;
    logs.line_with(&missed).await;
    ops.shutdown();
    let cut = logs.line_with("the drain timed out").await;
    assert!(cut.contains(&format!("task `mailer` ({place}")), "{cut}");
}

#[tokio::test]
async fn a_task_that_was_looked_at_still_wakes_and_its_shutdown_branch_is_not_blamed() {
    async fn next_job(jobs: &mut tokio::sync::mpsc::Receiver<()>) {
        jobs.recv().await;
    }
    let workers = Workers::new(1, builder());
    let address = workers.serve(Router::new()).await;
    let heartbeat = (workers.ops).heartbeat("poller", Duration::from_millis(100));
    let (send, mut jobs) = tokio::sync::mpsc::channel(1);
    let draining = workers.ops.draining();
    let (done, is_done) = tokio::sync::oneshot::channel();
    workers.ops.spawn_until_done("mailer", async move {
        heartbeat.beat();
        tokio::select! {
            () = draining => {}
            () = next_job(&mut jobs) => done.send(()).unwrap(),
        }
    });

    let output = output_with(
        address,
        "poller:heartbeat",
        "the task is waiting for a channel",
    )
    .await;
    assert!(output.contains("::next_job"), "{output}");
    send.send(()).await.unwrap();
    in_time("the task wakes", is_done).await.unwrap();
}
