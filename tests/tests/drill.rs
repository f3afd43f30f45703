//! A short run of the rolling-restart drill.

use std::process::{Command, Output};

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
fn no_http2_request_is_lost() {
    only_the_control_loses("http2");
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
        ("nginx", "unknown scenario `nginx`"),
    ] {
        let (code, report) = drill(arguments);
        assert!(code == Some(2) && report.contains(message), "{report}");
    }
}
