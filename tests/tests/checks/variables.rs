//! The `OPERABILITY_*` variables, in a process of their own.

use std::process::Command;

use operability_tests::http::{get, get_as, until_check};
use operability_tests::process::{Process, Signal};

fn subject(variables: &[(&str, &str)]) -> Process {
    Process::spawn(Command::new(env!("CARGO_BIN_EXE_subject")).envs(variables.iter().copied()))
}

#[tokio::test]
async fn a_mistyped_value_stops_start_up_and_is_named() {
    for (name, value, problem) in [
        (
            "OPERABILITY_SHUTDOWN_DELAY",
            "5",
            "is not a duration; write it like 500ms, 5s or 1m30s",
        ),
        ("OPERABILITY_SHUTDOWN_DELAY", "-5s", "is not a duration"),
        ("OPERABILITY_DRAIN_TIMEOUT", "soon", "is not a duration"),
        (
            "OPERABILITY_GRACE_PERIOD",
            "99999999h",
            "is longer than a year",
        ),
        ("OPERABILITY_STALL_TIMEOUT", "0s", "can't be zero"),
        ("OPERABILITY_DISABLE", "database", "is not a check's key"),
        (
            "OPERABILITY_DISABLE",
            "Lifecycle:Phase",
            "can't be disabled",
        ),
        (
            "OPERABILITY_GRACE_PERIOD",
            "10s",
            "shutdown needs 30s (5s delay + 20s drain + 5s headroom), but the grace period is 10s",
        ),
    ] {
        let mut subject = subject(&[(name, value)]);
        assert_eq!(subject.exit().await.code(), Some(1), "{name}={value}");
        assert!(
            subject.output.line_with(problem).await.contains(name),
            "{name}={value}"
        );
    }
}

#[tokio::test]
async fn values_work_as_people_type_them() {
    for (value, read) in [
        ("", "5s"),
        ("  ", "5s"),
        (" 2s\r", "2s"),
        ("0", "0s"),
        ("1.5s", "1s500ms"),
        ("2 seconds", "2s"),
        ("3S", "3s"),
        ("250MS", "250ms"),
    ] {
        let subject = subject(&[
            ("OPERABILITY_SHUTDOWN_DELAY", value),
            ("OPERABILITY_DISABLE", ""),
        ]);
        assert_eq!(get(subject.address().await, "/-/live").await.status, 200);
        subject.signal(Signal::TERM);
        let line = subject.output.line_with("draining after SIGTERM").await;
        assert!(
            line.ends_with(&format!("still serving for {read}")),
            "{value:?}: {line}"
        );
    }
}

#[tokio::test]
async fn a_check_is_disabled_by_key_and_an_unknown_key_or_name_warns() {
    let subject = subject(&[
        ("OPERABILITY_DISABLE", " Database : connectivity, nap:tme,"),
        ("OPERABILITY_DRAIN_TIMOUT", "1s"),
    ]);
    let address = subject.address().await;
    until_check(address, "nap:time", "pass").await;
    assert_eq!(
        get(address, "/-/status")
            .await
            .entry("database:connectivity"),
        serde_json::json!({"disabled": true, "output": "turned off by OPERABILITY_DISABLE"})
    );
    for format in ["text/html", "text/markdown"] {
        let page = get_as(address, "/-/status", format).await;
        let (top, off) = page.text().split_once("Turned off").unwrap();
        assert!(off.contains("database:connectivity"), "{off}");
        assert!(
            top.contains("1 turned off") && !top.contains("All checks pass"),
            "{top}"
        );
    }
    subject
        .output
        .line_with("no check has the key `nap:tme`; did you mean `nap:time`?")
        .await;
    subject
        .output
        .line_with(
            "OPERABILITY_DRAIN_TIMOUT is not a setting; did you mean `OPERABILITY_DRAIN_TIMEOUT`?",
        )
        .await;
    assert_eq!(subject.output.lines_with("is failing"), [""; 0]);
}
