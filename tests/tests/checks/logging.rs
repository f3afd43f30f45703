//! A kubelet's event never shows the body, so the log must name the check.

use std::process::Command;

use operability::{Check, Outcome};
use operability_tests::logs::Logs;
use operability_tests::process::Process;
use operability_tests::service::builder;
use operability_tests::switch::{Switch, flip, run};

#[tokio::test(start_paused = true)]
async fn each_change_of_status_is_one_event() {
    let (logs, _capturing) = Logs::capture();
    let ops = builder()
        .check(Check::lifecycle("cache", "warm", flip::<0>))
        .build()
        .unwrap();
    let switch = Switch::<0>::on(&ops);
    run(&ops).await;
    for outcome in [
        Outcome::pass(),
        Outcome::fail("cold\nERROR forged"),
        Outcome::fail("colder"),
        Outcome::warn("tepid"),
        Outcome::pass(),
    ] {
        switch.set(outcome);
        switch.after_runs(3).await;
    }
    let lines = logs.lines_with("cache:warm");
    let expected = [
        "INFO operability: found 1 check: [cache:warm]",
        "INFO operability: cache:warm passes",
        r#"WARN operability: cache:warm is failing (fails ready): cold\nERROR forged check="cache:warm" kind="lifecycle" status="fail""#,
        "WARN operability: cache:warm warns: tepid",
        "INFO operability: cache:warm passes",
    ];
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    for (line, expected) in lines.iter().zip(expected) {
        assert!(line.contains(expected), "{line}");
    }
}

#[tokio::test]
async fn a_warning_is_heard_once_by_tracing_or_log_or_on_stderr() {
    for (listener, start) in [
        ("tracing", " WARN operability: "),
        ("late-log", " WARN operability: "),
        ("log", "log WARN operability: "),
        ("silent", "operability: "),
    ] {
        let mut subject =
            Process::spawn(Command::new(env!("CARGO_BIN_EXE_subject")).env("SUBJECT", listener));
        let line = subject.output.line_with("is failing").await;
        let expected = "database:connectivity is failing (fails status only): can't reach postgres://app:***@db/orders";
        assert!(line.contains(&format!("{start}{expected}")), "{line}");

        subject.signal(operability_tests::process::Signal::INT);
        subject.exit().await;
        assert_eq!(
            subject.output.lines_with("is failing").len(),
            1,
            "{listener}"
        );
        assert!(!subject.output.text().contains("hunter2"));
    }
}
