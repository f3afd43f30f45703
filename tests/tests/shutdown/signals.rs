//! SIGTERM, Ctrl-C, and how the process ends.

use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use operability_tests::http::{Client, get, until_status};
use operability_tests::process::{Process, Signal};
use rustix::process::{Pid, kill_process};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::{ENDLESS, SHORT, subject};

const CTRL_C: &[u8] = b"\x03";

async fn in_terminal() -> (Process, SocketAddr, File) {
    in_terminal_as(&[], "").await
}

async fn in_terminal_as(wrapper: &[&str], flavor: &str) -> (Process, SocketAddr, File) {
    let (subject, keyboard) = Process::in_terminal(
        &[wrapper, &[env!("CARGO_BIN_EXE_subject")]].concat(),
        &[&ENDLESS[..], &[("SUBJECT", flavor)]].concat(),
    );
    let address = subject.address().await;
    until_status(address, "/-/ready", 200).await;
    (subject, address, keyboard)
}

/// A connection whose request is in its handler, and stays there.
async fn hang(subject: &Process, address: SocketAddr) -> TcpStream {
    let mut hanging = TcpStream::connect(address).await.unwrap();
    hanging
        .write_all(b"GET /hang HTTP/1.1\r\nHost: a\r\n\r\n")
        .await
        .unwrap();
    subject.output.line_with("hanging").await;
    hanging
}

fn assert_in_order(process: &Process, texts: &[&str]) {
    let output = process.output.text();
    let places: Vec<_> = texts
        .iter()
        .map(|text| output.find(text).unwrap_or_else(|| panic!("no {text:?}")))
        .collect();
    assert!(places.is_sorted(), "{texts:?}");
}

#[tokio::test]
async fn with_nothing_in_flight_it_exits_when_the_delay_is_over() {
    for flavor in ["", "current-thread"] {
        let (mut subject, address) = subject(&[
            ENDLESS[1],
            ENDLESS[2],
            ("OPERABILITY_SHUTDOWN_DELAY", "200ms"),
            ("SUBJECT", flavor),
        ])
        .await;
        assert_eq!(get(address, "/").await.text(), "hello");
        subject.signal(Signal::TERM);
        assert!(subject.exit().await.success());
        assert_in_order(
            &subject,
            &[
                "draining after SIGTERM",
                "the queue closed",
                "drained",
                "cleaning up",
            ],
        );
    }
}

#[tokio::test]
async fn a_repeated_sigterm_changes_nothing_and_ctrl_c_skips_the_delay() {
    let (mut subject, address, mut keyboard) = in_terminal().await;
    let mut idle = Client::connect(address).await.unwrap();
    idle.get("/").await;
    for _ in 0..3 {
        subject.signal(Signal::TERM);
        until_status(address, "/-/ready", 503).await;
        assert_eq!(get(address, "/").await.status, 200);
    }
    keyboard.write_all(CTRL_C).unwrap();
    assert!(subject.exit().await.success());
    assert_eq!(subject.output.lines_with("draining after").len(), 1);
}

#[tokio::test]
async fn a_second_ctrl_c_exits_at_once_with_130() {
    let (mut subject, address, mut keyboard) = in_terminal().await;
    let _hanging = hang(&subject, address).await;
    keyboard.write_all(CTRL_C).unwrap();
    subject
        .output
        .line_with("press Ctrl-C again to exit at once")
        .await;
    keyboard.write_all(CTRL_C).unwrap();
    assert_eq!(subject.exit().await.code(), Some(130));
}

#[tokio::test]
async fn sigint_from_a_platform_gets_the_delay_however_often_it_comes() {
    let (subject, address) = subject(&ENDLESS).await;
    for _ in 0..3 {
        subject.signal(Signal::INT);
        subject
            .output
            .line_with("draining after SIGINT: unready, and still serving for 1h")
            .await;
        until_status(address, "/-/ready", 503).await;
        assert_eq!(get(address, "/").await.status, 200);
    }
}

#[tokio::test]
async fn sigterm_during_start_up_lets_it_finish_and_never_turns_ready() {
    let mut subject = Process::spawn(
        Command::new(env!("CARGO_BIN_EXE_subject"))
            .envs(ENDLESS)
            .env("SUBJECT", "slow-start"),
    );
    // The port is bound, so this waits in the backlog for the first moment of serving.
    let mut probe = Client::connect(subject.address().await).await.unwrap();
    subject.signal(Signal::TERM);
    assert_eq!(probe.get("/-/ready").await.status, 503);
    assert!(subject.exit().await.success());
    assert_in_order(
        &subject,
        &["will never be ready", "migration finished", "cleaning up"],
    );
}

#[tokio::test]
async fn a_blocking_task_that_sleeps_for_ten_minutes_does_not_keep_the_process() {
    let (mut subject, address) = subject(&[SHORT[0], ENDLESS[1], ENDLESS[2]]).await;
    assert_eq!(get(address, "/blocking-task").await.status, 200);
    subject.signal(Signal::TERM);
    assert!(subject.exit().await.success());
}

#[tokio::test]
async fn a_request_that_never_ends_is_cut_and_the_exit_code_is_1_after_the_clean_up() {
    let (mut subject, address) = subject(&SHORT).await;
    let _hanging = hang(&subject, address).await;
    subject.signal(Signal::TERM);
    assert_eq!(subject.exit().await.code(), Some(1));
    assert_in_order(&subject, &["cut 1 ", "cleaning up"]);
}

#[tokio::test]
async fn clean_up_that_never_ends_meets_the_last_resort() {
    let (mut subject, _) = subject(&[&SHORT[..], &[("SUBJECT", "stuck-clean-up")]].concat()).await;
    subject.signal(Signal::TERM);
    assert_eq!(subject.exit().await.code(), Some(1));
    subject
        .output
        .line_with("still running 5s after the signal; exiting before the grace period of 6s ends")
        .await;
}

#[tokio::test]
async fn a_grace_period_that_start_up_sets_after_the_signal_moves_the_last_resort() {
    let mut subject =
        Process::spawn(Command::new(env!("CARGO_BIN_EXE_subject")).env("SUBJECT", "late-budget"));
    subject.address().await;
    subject.signal(Signal::TERM);
    assert!(subject.exit().await.success());
}

/// Long enough for the process to have looked at its terminal, and to have forgotten it.
async fn assert_stays_ready(address: SocketAddr) {
    tokio::time::sleep(Duration::from_secs(4)).await;
    assert_eq!(get(address, "/-/ready").await.status, 200);
}

#[tokio::test]
async fn sighup_cuts_nothing_and_the_application_still_hears_it() {
    let run = async |flavor| {
        let (subject, address, _keyboard) = in_terminal_as(&[], flavor).await;
        subject.signal(Signal::HUP);
        subject.output.line_with("SIGHUP").await;
        subject.output.line_with("the application heard").await;
        assert_stays_ready(address).await;
    };
    tokio::join!(run("hangup-before"), run("hangup-after"));
}

#[tokio::test]
async fn a_terminal_that_closes_starts_the_drain() {
    let (mut subject, _, keyboard) = in_terminal().await;
    drop(keyboard);
    assert!(subject.exit().await.success());
    assert_in_order(
        &subject,
        &["draining after the terminal closed", "cleaning up"],
    );
}

#[tokio::test]
async fn a_terminal_that_closes_is_ignored_under_nohup_or_an_earlier_handler() {
    let run = async |wrapper, flavor| {
        let (_subject, address, keyboard) = in_terminal_as(wrapper, flavor).await;
        drop(keyboard);
        assert_stays_ready(address).await;
    };
    tokio::join!(run(&["nohup"][..], ""), run(&[], "hangup-before"));
}

#[tokio::test]
async fn sighup_long_after_the_terminal_closed_is_not_from_the_terminal() {
    // The shell leads the session and passes nothing on, as after `disown`.
    let script = "trap : HUP; \"$0\" & echo \"child $!\"; wait; wait";
    let (shell, address, keyboard) = in_terminal_as(&["sh", "-c", script], "").await;
    let line = shell.output.line_with("child ").await;
    let child = Orphan(Pid::from_raw(line["child ".len()..].parse().unwrap()).unwrap());
    drop(keyboard);
    assert_stays_ready(address).await;
    kill_process(child.0, Signal::HUP).unwrap();
    shell.output.line_with("SIGHUP").await;
    assert_stays_ready(address).await;
}

struct Orphan(Pid);

impl Drop for Orphan {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::KILL);
    }
}
