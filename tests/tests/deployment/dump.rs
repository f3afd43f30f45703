//! `operability dump`, between real processes.

use std::net::SocketAddr;
use std::process::Command;

use operability_tests::http::{get, until_status};
use operability_tests::process::Signal;
use operability_tests::wait::eventually;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::withdraw::{ANY_PORT, PROGRAM, order, program, start};

/// The first dump that has all of `parts`.
async fn dump_with(address: SocketAddr, parts: &[&str]) -> String {
    let mut text = String::new();
    eventually(&format!("a dump with {parts:?}"), async || {
        text = order(address, &["dump"]).await.ok();
        println!("{text}");
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        parts.iter().all(|part| words.contains(part))
    })
    .await;
    text
}

async fn send(address: SocketAddr, path: &str) -> TcpStream {
    let mut client = TcpStream::connect(address).await.unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nHost: shop\r\n\r\n");
    client.write_all(request.as_bytes()).await.unwrap();
    client
}

#[tokio::test]
async fn it_shows_settings_history_and_requests_behind_a_guard_and_no_secret() {
    let variables = [
        ("OPERABILITY_WEDGE_TIMEOUT", "10m"),
        ("FLY_MACHINE_ID", "a1"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.version=1.4.0"),
        ("DATABASE_PASSWORD", "hunter2"),
    ];
    let (_service, address) = start(program(&[ANY_PORT, "private"]).envs(variables)).await;
    assert_eq!(get(address, "/-/status").await.status, 401);
    dump_with(address, &["`store:up` dependency `redis://:***@cache`"]).await;
    get(address, "/toggle").await;
    dump_with(address, &["FAIL `store:up`"]).await;
    get(address, "/toggle").await;
    let _clients = [
        send(address, "/stock/hunter2").await,
        send(address, "/stock/7?key=hunter2").await,
    ];

    let parts = [
        "version 1.4.0",
        "phase serving - uptime ",
        "shutdown_delay 1s (platform Fly)",
        "drain_timeout 7s (code)",
        "grace_period 30s (default)",
        "wedge_timeout 10m (variable OPERABILITY_WEDGE_TIMEOUT)",
        "guard set (code)",
        "## Earlier `store:up`",
        r"no route to postgres://app:***@db\u{1b}[2J",
        "- 2 busy with the application, HTTP/1, on the workers",
        "- GET /stock/{item} (2 requests, for ",
        "2 requests are waiting for a tokio Mutex",
        "withdrawn::deadlock",
        "ops-probes (",
    ];
    let text = dump_with(address, &parts).await;
    for private in ["hunter2", "/stock/7", "\u{1b}", env!("CARGO_MANIFEST_DIR")] {
        assert!(!text.contains(private), "{private:?} in {text}");
    }
}

#[tokio::test]
async fn in_a_wedge_it_shows_the_stack_and_the_requests_that_wait() {
    let mut command = program(&[ANY_PORT, "verdicts"]);
    let (service, address) = start(command.env("OPERABILITY_WEDGE_TIMEOUT", "1s")).await;
    let _wedge = send(address, "/wedge").await;
    service.output.line_with("wedged").await;
    let _queued = send(address, "/").await;
    until_status(address, "/-/live", 503).await;
    let parts = [
        "FAIL `event-loop:lag`",
        "- 1 busy with the application, HTTP/1, waiting for a worker",
        "- GET /wedge (1 request, for ",
        "): sleeping in withdrawn::main",
    ];
    let text = dump_with(address, &parts).await;
    assert!(text.contains("\n    withdrawn::main\n"), "{text}");
    assert!(text.contains("\n    std::thread::"), "{text}");
}

#[tokio::test]
async fn it_has_stacks_again_and_again_when_requests_hold_every_descriptor() {
    let script = "ulimit -n 64 && exec \"$0\" \"$1\"";
    let (service, address) =
        start(Command::new("sh").args(["-c", script, PROGRAM, ANY_PORT])).await;
    let mut crowd = Vec::new();
    for _ in 0..100 {
        crowd.push(send(address, "/hang").await);
    }
    service.output.line_with("Too many open files").await;
    // Once a probe has got through, the crowd has left the backlog.
    until_status(address, "/-/live", 200).await;
    for _ in 0..3 {
        let text = order(address, &["dump"]).await.ok();
        assert!(text.contains("- GET /hang ("), "{text}");
        assert!(text.contains("\n    withdrawn::main\n"), "{text}");
        assert_eq!(get(address, "/-/live").await.status, 200);
    }
}

#[tokio::test]
async fn several_may_ask_at_once_and_during_the_shutdown_delay() {
    let slow = [
        ("OPERABILITY_SHUTDOWN_DELAY", "5m"),
        ("OPERABILITY_GRACE_PERIOD", "10m"),
    ];
    let (service, address) = start(program(&[ANY_PORT]).envs(slow)).await;
    service.signal(Signal::TERM);
    until_status(address, "/-/ready", 503).await;
    let dump = async || order(address, &["dump"]).await.ok();
    let texts: [_; 3] = tokio::join!(dump(), dump(), dump()).into();
    for text in texts {
        assert!(text.contains(" draining\n"), "{text}");
        assert!(text.contains("# Requests in flight\n\nNone.\n"), "{text}");
    }
}
