//! The exit report.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::process::{Command, Output};

use operability_tests::http::{get, until_status};
use operability_tests::process::{Process, Signal};
use operability_tests::wait::eventually;
use operability_tests::workers::ask;
use tempfile::NamedTempFile;

use crate::subject;

const VARIABLE: &str = "OPERABILITY_EXIT_REPORT";

async fn reporting(variables: &[(&str, &str)]) -> (Process, SocketAddr, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, "left by an earlier run\n".repeat(500)).unwrap();
    let named = [(VARIABLE, file.path().to_str().unwrap())];
    let (process, address) = subject("", &[variables, &named].concat()).await;
    (process, address, file)
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

#[tokio::test]
async fn it_is_written_before_sigkill_masked_and_bounded_and_is_cleared_on_recovery() {
    let (mut subject, address, file) = reporting(&[("SUBJECT", "many-breakable")]).await;
    let is_whole = async || text(&file).ends_with(" more\n");
    get(address, "/break").await;
    eventually("the report is written", is_whole).await;
    get(address, "/mend").await;
    eventually("the report is cleared", async || text(&file).is_empty()).await;

    get(address, "/break").await;
    eventually("the report is written", is_whole).await;
    subject.signal(Signal::KILL);
    subject.exit().await;
    let report = fs::read_to_string(&file).unwrap();
    assert!(
        report.len() <= 4096 && !report.contains("hunter2") && !report.contains("earlier"),
        "{report}"
    );
    assert!(
        report.contains(":state: lost postgres://app:***@db/ledger"),
        "{report}"
    );
}

#[tokio::test]
async fn a_clean_exit_leaves_it_empty_and_a_cut_drain_or_the_last_resort_fills_it() {
    let run = async |flavor, path, expected: &[&str]| {
        let budget = [
            ("OPERABILITY_DRAIN_TIMEOUT", "1s"),
            ("OPERABILITY_GRACE_PERIOD", "6s"),
            ("SUBJECT", flavor),
        ];
        let (mut subject, address, file) = reporting(&budget).await;
        let _client = ask(address, path).await;
        subject.signal(Signal::TERM);
        subject.exit().await;
        let report = text(&file);
        assert_eq!(report.is_empty(), expected.is_empty(), "{report}");
        assert!(
            expected.iter().all(|part| report.contains(part)),
            "{report}"
        );
    };
    tokio::join!(
        run("", "/", &[]),
        run(
            "",
            "/hang",
            &[
                "the drain timed out after 1s waiting for GET /hang (1 request",
                "cut 1 connection"
            ]
        ),
        run(
            "stuck-clean-up",
            "/",
            &["still running 5s after the signal"]
        ),
    );
}

#[tokio::test]
async fn a_wedged_process_names_its_route_and_does_not_sit_out_the_grace_period() {
    let (mut subject, address, file) = reporting(&[
        ("SUBJECT", "current-thread"),
        ("OPERABILITY_WEDGE_TIMEOUT", "1s"),
        ("OPERABILITY_DRAIN_TIMEOUT", "2s"),
        ("OPERABILITY_SHUTDOWN_DELAY", "1h"),
        ("OPERABILITY_GRACE_PERIOD", "2h"),
    ])
    .await;
    let _client = ask(address, "/block").await;
    until_status(address, "/-/live", 503).await;
    subject.signal(Signal::TERM);
    assert_eq!(subject.exit().await.code(), Some(1));
    let report = text(&file);
    for part in [
        "liveness failed: event-loop:lag: the runtime is wedged",
        "in GET /block",
        "exiting without a drain",
    ] {
        assert!(report.contains(part), "{report}");
    }
}

#[tokio::test]
async fn a_path_that_cannot_be_written_stops_start_up() {
    for (path, cause) in [
        ("/no/such/folder/report", "No such file"),
        ("/", "not a regular file"),
    ] {
        let mut subject =
            Process::spawn(Command::new(env!("CARGO_BIN_EXE_subject")).env(VARIABLE, path));
        assert!(!subject.exit().await.success());
        assert!(subject.output.line_with(VARIABLE).await.contains(cause));
    }
}

/// Runs the subject to its end. Returns its exit code, its output and its report.
async fn death(variables: &[(&str, &str)]) -> (Option<i32>, String, String) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, "left by an earlier run\n").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_subject"));
    command
        .env(VARIABLE, file.path())
        .env("RUST_BACKTRACE", "0");
    let mut subject = Process::spawn(command.envs(variables.iter().copied()));
    let code = subject.exit().await.code();
    let (output, report) = (subject.output.text(), text(&file));
    assert!(output.contains("left by an earlier run"), "{output}");
    assert!(
        !report.contains("hunter2") && !report.contains("earlier"),
        "{report}"
    );
    (code, output, report)
}

/// Where `panic_with_a_secret` panics.
fn place_of_the_panic() -> String {
    let source = include_str!("../../src/bin/subject.rs");
    let before = source
        .lines()
        .position(|line| line.contains("panic!(\"lost"));
    format!("tests/src/bin/subject.rs:{}:5", before.unwrap() + 1)
}

#[tokio::test]
async fn a_panic_in_main_is_reported_with_its_place_whatever_the_panic_hook() {
    let panicked = format!(
        "panicked at {}: lost postgres://app:***@db",
        place_of_the_panic()
    );
    for (flavor, expected_code, expected_output) in [
        ("panic", 101, "panicked at tests/src/bin/subject.rs"),
        ("panic,hook-before", 101, "the application's hook ran"),
        ("panic,hook-after", 101, "the application's hook ran"),
        (
            "panic,hook-exits",
            7,
            "panicked at tests/src/bin/subject.rs",
        ),
        ("panic,plain", 101, "panicked at tests/src/bin/subject.rs"),
    ] {
        let (code, output, report) = death(&[("SUBJECT", flavor)]).await;
        assert_eq!(code, Some(expected_code), "{flavor}");
        assert_eq!(output.matches(expected_output).count(), 1, "{output}");
        assert_eq!(report.matches(&panicked).count(), 1, "{flavor}: {report}");
    }
}

#[tokio::test]
async fn an_error_from_main_is_reported_and_still_printed() {
    let (code, output, report) = death(&[("SUBJECT", "error")]).await;
    assert!(code == Some(1) && output.contains("Error: "), "{output}");
    assert!(
        report.contains("`main` (tests/src/bin/subject.rs:")
            && report.ends_with(") returned an error: no postgres://app:***@db\n"),
        "{report}"
    );
}

#[tokio::test]
async fn a_setting_that_stops_start_up_is_reported_once() {
    // The first stops `build`, and the second stops `serve`.
    for (timeout, cause) in [("soon", "\"soon\""), ("1h", "grace period")] {
        for flavor in ["", "plain"] {
            let variables = [("OPERABILITY_DRAIN_TIMEOUT", timeout), ("SUBJECT", flavor)];
            let (code, _, report) = death(&variables).await;
            assert_eq!(code, Some(1));
            let lines: Vec<_> = report.lines().skip(1).collect();
            assert!(
                matches!(lines[..], [line] if line.starts_with("start-up failed: ") && line.contains(cause)),
                "{report}"
            );
        }
    }
}

#[tokio::test]
async fn an_exit_code_of_mains_own_is_kept_after_a_cut_drain() {
    let variables = [
        ("SUBJECT", "code-3"),
        ("OPERABILITY_DRAIN_TIMEOUT", "100ms"),
    ];
    let (mut subject, address, file) = reporting(&variables).await;
    let _client = ask(address, "/hang").await;
    subject.output.line_with("hanging").await;
    subject.signal(Signal::TERM);
    assert_eq!(subject.exit().await.code(), Some(3));
    let report = text(&file);
    assert!(
        report.contains("the drain timed out") && report.contains("returned the exit code 3"),
        "{report}"
    );
}

#[tokio::test]
async fn a_panic_that_the_process_outlives_is_withdrawn() {
    let (mut subject, address, file) = reporting(&[]).await;
    let is_written = async || text(&file).contains(&place_of_the_panic());
    let _first = ask(address, "/panic").await;
    eventually("the panic is written ahead", is_written).await;
    eventually("it is withdrawn", async || text(&file).is_empty()).await;

    let _second = ask(address, "/panic").await;
    eventually("the panic is written ahead", is_written).await;
    subject.signal(Signal::TERM);
    assert!(subject.exit().await.success());
    assert_eq!(text(&file), "");
}

#[tokio::test]
async fn a_report_names_its_instance_and_the_next_process_shows_and_clears_it() {
    let (mut first, address, file) = reporting(&[("SUBJECT", "breakable")]).await;
    let info = get(address, "/-/info").await.json();
    get(address, "/break").await;
    eventually("a report", async || text(&file).contains("ledger")).await;
    first.signal(Signal::KILL);
    first.exit().await;
    let header = text(&file).lines().next().unwrap().to_owned();
    let service = &info["service"];
    for part in [&service["version"], &service["instance"]["id"]] {
        assert!(header.contains(part.as_str().unwrap()), "{header}");
    }

    let damaged = [
        &fs::read(&file).unwrap(),
        &b"\xff\x1b[2J password=hunter2"[..],
    ]
    .concat();
    fs::write(&file, damaged).unwrap();
    let (second, address) = subject("", &[(VARIABLE, file.path().to_str().unwrap())]).await;
    assert_eq!(text(&file), "");
    let entry = get(address, "/-/status")
        .await
        .entry("predecessor:exit-report");
    assert_eq!(entry["status"], "pass");
    let logged = second.output.line_with("predecessor left").await;
    for shown in [entry["observedValue"].as_str().unwrap(), &logged] {
        assert!(shown.contains(&header) && shown.contains("liveness failed: ledger-0"));
        assert!(
            !shown.contains("hunter2") && !shown.contains('\x1b'),
            "{shown}"
        );
    }
}

fn docker(arguments: &[&str]) -> Output {
    Command::new("docker").args(arguments).output().unwrap()
}

/// A container, and the image of the same name. Both are removed on drop.
struct Container(String);

impl Container {
    /// The image holds only links. Its programs are this machine's, mounted read-only.
    fn run(report: &NamedTempFile) -> (Self, Process) {
        let container = Self(format!("operability-test-{:016x}", fastrand::u64(..)));
        let (name, root) = (&container.0, tempfile::tempdir().unwrap());
        for folder in ["lib", "lib64"] {
            symlink(format!("usr/{folder}"), root.path().join(folder)).unwrap();
        }
        let mut import = Command::new("sh");
        import.args(["-c", "tar -c . | docker import - \"$0\"", name]);
        assert!(import.current_dir(&root).output().unwrap().status.success());

        let mut run = Command::new("docker");
        run.args([
            "run",
            "--network=none",
            "--memory=200m",
            "--memory-swap=200m",
        ]);
        for volume in [
            "/usr:/usr:ro".to_owned(),
            format!("{}:/subject:ro", env!("CARGO_BIN_EXE_subject")),
            format!("{}:/dev/termination-log", report.path().display()),
        ] {
            run.args(["--volume", &volume]);
        }
        let process = Process::spawn(run.args(["--name", name, name, "/subject"]));
        (container, process)
    }

    fn get(&self, address: SocketAddr, path: &str) {
        docker(&[
            "exec",
            &self.0,
            "curl",
            "--max-time",
            "60",
            &format!("http://{address}{path}"),
        ]);
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        docker(&["rm", "--force", &self.0]);
        docker(&["rmi", &self.0]);
    }
}

#[tokio::test]
#[ignore = "needs docker and curl"]
async fn an_oom_kill_finds_the_report_written_and_memory_that_falls_withdraws_it() {
    let file = NamedTempFile::new().unwrap();
    let (container, mut subject) = Container::run(&file);
    let address = subject.address().await;
    container.get(address, "/grow/180");
    eventually("a report", async || text(&file).contains("memory")).await;
    container.get(address, "/shrink");
    eventually("it is withdrawn", async || text(&file).is_empty()).await;

    container.get(address, "/grow/400");
    assert_eq!(subject.exit().await.code(), Some(137));
    let killed = docker(&["inspect", "--format={{.State.OOMKilled}}", &container.0]);
    assert_eq!(String::from_utf8_lossy(&killed.stdout), "true\n");
    let report = text(&file);
    println!("{report}");
    for part in [
        "written before the end",
        "of the container's 200 MiB",
        "MiB a second",
        "in flight: GET /grow/{mebibytes} (1 request",
    ] {
        assert!(report.contains(part), "{report}");
    }
}
