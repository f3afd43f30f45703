//! The demo shows the what-fails-what table.

use std::process::Command;

use operability_tests::http::{get, post, until_check, until_status};
use operability_tests::process::{Process, Signal};
use operability_tests::wait::eventually;
use operability_tests::workers::ask;

fn demo() -> Process {
    let mut command = Command::new(env!("CARGO_BIN_EXE_demo"));
    command.env("OPERABILITY_HANG_TIMEOUT", "2s");
    Process::spawn(command.envs([
        ("ADDRESS", "127.0.0.1:0"),
        ("OPERABILITY_SHUTDOWN_DELAY", "0"),
    ]))
}

#[tokio::test]
async fn an_overload_warns_and_a_wedge_fails_naming_the_route() {
    let sicken = async |path, key, status, cause, live| {
        let demo = demo();
        let address = demo.address().await;
        until_status(address, "/-/ready", 200).await;
        assert_eq!(post(address, path).await.status, 200);
        let entry = until_check(address, key, status).await;
        assert!(entry["output"].as_str().unwrap().contains(cause), "{entry}");
        assert_eq!(get(address, "/-/live").await.status, live);
    };
    tokio::join!(
        sicken(
            "/overload",
            "event-loop:saturation",
            "warn",
            "overloaded",
            200
        ),
        sicken(
            "/wedge",
            "event-loop:lag",
            "fail",
            "GET /report/{seconds}",
            503
        ),
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_hang_is_shown_with_its_file_and_line() {
    let source = include_str!("../src/bin/demo.rs");
    let show = async |path: &str, key, doing: &str, code: &str| {
        let line = 1 + source.lines().position(|line| line.contains(code)).unwrap();
        let expected = format!("src/bin/demo.rs:{line}");
        let demo = demo();
        let address = demo.address().await;
        until_status(address, "/-/ready", 200).await;
        let mut _client = None;
        if path.starts_with("/hang") {
            _client = Some(ask(address, path).await);
        } else {
            post(address, path).await;
        }
        eventually(&expected, async || {
            let output = get(address, "/-/status").await.entry(key)["output"].to_string();
            assert!(!output.contains(env!("CARGO_MANIFEST_DIR")), "{output}");
            // The innermost of the user's lines comes first.
            let innermost = output.split("called from").next().unwrap();
            innermost.contains(doing) && innermost.contains(&expected)
        })
        .await;
    };
    let stuck = "event-loop:saturation";
    tokio::join!(
        show(
            "/hang/lock",
            stuck,
            "in GET /hang/lock, waiting for a std Mutex",
            ".push(amount)"
        ),
        show(
            "/hang/read",
            stuck,
            "in GET /hang/read, reading",
            "supplier.read("
        ),
        show(
            "/hang/await",
            "requests:progress",
            "1 request is waiting for a tokio Mutex",
            "*shop.stock.lock()"
        ),
        show(
            "/break/ledger",
            "ledger:lock",
            "waiting for a tokio Mutex",
            "drop(shop.ledger.lock()"
        ),
    );
}

#[tokio::test]
async fn each_part_can_be_broken_and_mended() {
    let mut demo = demo();
    let address = demo.address().await;
    let table = [
        ("ledger:lock", "fail", [503, 503, 200]),
        ("prices:loaded", "fail", [200, 503, 200]),
        ("queue:depth", "warn", [200, 200, 200]),
        ("database:connectivity", "fail", [200, 200, 503]),
        ("cache:connectivity", "warn", [200, 200, 200]),
        ("keys:connectivity", "fail", [200, 503, 200]),
    ];
    for (key, ..) in table {
        until_check(address, key, "pass").await;
    }

    for (key, status, codes) in table {
        let part = key.split(':').next().unwrap();
        assert_eq!(post(address, &format!("/break/{part}")).await.status, 200);
        until_check(address, key, status).await;
        for (path, code) in ["/-/live", "/-/ready", "/orders"].into_iter().zip(codes) {
            assert_eq!(
                get(address, path).await.status,
                code,
                "{path} with {key} broken"
            );
        }
        assert_eq!(post(address, &format!("/mend/{part}")).await.status, 200);
        until_check(address, key, "pass").await;
    }

    demo.signal(Signal::INT);
    assert!(demo.exit().await.success());
}
