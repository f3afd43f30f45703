//! A short run of the rolling-restart drill.

use std::future::pending;
use std::process::{Command, Output};

use axum::http::Method;
use operability_cli::drill::{Clients, Direct, Drill, Program, Report, Request};

fn drill(arguments: &str) -> (Option<i32>, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = Command::new(env!("CARGO_BIN_EXE_drill"))
        .args(arguments.split(' '))
        .output()
        .unwrap();
    (
        status.code(),
        String::from_utf8([stdout, stderr].concat()).unwrap(),
    )
}

/// The requests and the failures in `server`'s row.
fn row(report: &str, server: &str) -> (u64, u64) {
    let cells = report
        .lines()
        .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>())
        .find(|cells| cells.get(2) == Some(&server))
        .unwrap_or_else(|| panic!("no row for {server} in:\n{report}"));
    (cells[3].parse().unwrap(), cells[4].parse().unwrap())
}

/// The times leave room for a loaded machine: the control has 600 ms to act on its signal, and
/// routing may be 1.2 s late. The delay stays under 2 s, so idle clients still need the linger.
fn only_the_control_loses(scenario: &str) {
    let (code, report) = drill(&format!(
        "--restarts 3 --delay-ms 1800 --lag-ms 600 {scenario}"
    ));
    let (requests, failed) = row(&report, "operability");
    assert!(requests > 0 && failed == 0, "{report}");
    assert!(row(&report, "axum").1 > 0, "{report}");
    assert_eq!(code, Some(0), "{report}");
}

#[test]
#[ignore = "needs haproxy"]
fn no_request_is_lost_behind_haproxy() {
    only_the_control_loses("haproxy");
}

#[test]
fn no_request_of_a_busy_pinned_client_is_lost() {
    only_the_control_loses("busy");
}

#[test]
fn no_request_of_an_idle_pinned_client_is_lost() {
    only_the_control_loses("idle");
}

#[test]
fn clients_that_outlast_the_linger_find_their_connection_closed_and_open_another() {
    let (code, report) = drill("--restarts 1 --lag-ms 100 --service operability dormant");
    assert!(
        row(&report, "operability").0 > 0 && code == Some(0),
        "{report}"
    );
}

#[test]
fn no_http2_request_is_lost() {
    only_the_control_loses("http2");
}

#[test]
fn the_engine_speaks_http1_and_http2_over_tls() {
    for scenario in ["busy", "http2"] {
        let (code, report) = drill(&format!(
            "--restarts 1 --delay-ms 3000 --lag-ms 300 --service tls-listener {scenario}"
        ));
        let (requests, failed) = row(&report, "tls-listener");
        assert!(requests > 0 && failed == 0 && code == Some(0), "{report}");
    }
}

#[test]
fn no_request_is_lost_over_tls() {
    let (code, report) =
        drill("--restarts 2 --delay-ms 1800 --lag-ms 600 --service tls busy idle http2");
    assert!(row(&report, "tls").0 > 0 && code == Some(0), "{report}");
}

/// Their idle clients can lose a request, since only `serve` lets a connection linger.
#[test]
fn with_the_layer_other_servers_lose_no_request_of_a_busy_client() {
    let (code, report) = drill(
        "--restarts 2 --delay-ms 1800 --lag-ms 600 --service axum-server --service tonic busy http2",
    );
    assert!(
        row(&report, "axum-server").0 > 0 && row(&report, "tonic").0 > 0,
        "{report}"
    );
    assert_eq!(code, Some(0), "{report}");
}

/// One restart, and otherwise the settings that `operability drill` has by default.
async fn with_the_defaults(service: &str) -> Report {
    let drill = Drill {
        restarts: 1,
        ..Drill::new(Program::new(
            env!("CARGO_BIN_EXE_drill"),
            ["--serve", service],
        ))
    };
    drill.run(Direct, drop, pending()).await.unwrap().unwrap()
}

#[tokio::test]
async fn by_default_our_defaults_pass_and_plain_axum_fails() {
    let (ours, axum) = tokio::join!(with_the_defaults("operability"), with_the_defaults("axum"));
    assert!(ours.passed(), "{ours}");
    assert_eq!(ours.tallies().len(), 3);
    assert!(ours.tallies().values().all(|tally| tally.answered > 0));
    assert!(!axum.passed(), "{axum}");
    let advice = "the delay is shorter than the routing lag";
    assert!(axum.to_string().contains(advice), "{axum}");
}

#[tokio::test]
async fn a_200_is_no_answer_with_the_wrong_body_or_a_failing_grpc_trailer() {
    for (clients, path, expected_body, failure) in [
        (
            Clients::Pinned,
            "/orders",
            Some("received"),
            "the wrong body",
        ),
        (
            Clients::Http2,
            "/orders",
            Some("received more"),
            "the wrong body",
        ),
        (Clients::Http2, "/unavailable", None, "grpc-status 14"),
    ] {
        let request = Request {
            expected_body: expected_body.map(Into::into),
            ..Request::new(Method::POST, path.parse().unwrap())
        };
        let drill = Drill {
            clients: [clients].into(),
            requests: vec![request],
            ..Drill::new(Program::new(
                env!("CARGO_BIN_EXE_drill"),
                ["--serve", "axum"],
            ))
        };
        let error = drill.run(Direct, drop, pending()).await.unwrap_err();
        assert!(error.to_string().contains(failure), "{error}");
    }
}

#[test]
fn a_delay_shorter_than_the_routing_lag_fails_the_drill() {
    let (code, report) = drill("--restarts 1 --delay-ms 0 --lag-ms 4000 busy");
    assert!(row(&report, "operability").1 > 0, "{report}");
    assert!(
        report.contains("busy: operability lost requests"),
        "{report}"
    );
    assert_eq!(code, Some(1));
}

#[test]
fn a_bad_argument_is_refused_by_name() {
    for (arguments, message) in [
        ("--restarts 0", "--restarts takes a number from 1 to 1000"),
        ("--delay-ms 1s", "--delay-ms takes a number"),
        ("--service nginx", "unknown service `nginx`"),
        ("--service tls-listener haproxy", "none of these services"),
        ("nginx", "unknown scenario `nginx`"),
    ] {
        let (code, report) = drill(arguments);
        assert!(code == Some(2) && report.contains(message), "{report}");
    }
}
