//! `operability status`, against real instances and against servers that misbehave.

use std::fmt::Display;
use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;
use operability::tls::rustls_0_23::Tls;
use operability::{Check, Guard, Outcome};
use operability_tests::http::{until_check, until_status};
use operability_tests::pki::{Authority, provider};
use operability_tests::process::Process;
use operability_tests::service::{Service, builder, listener};
use operability_tests::wait::eventually;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};
use tokio::process::Command;

use crate::kit::{Ran, application, run};

const TOOL: &str = env!("CARGO_BIN_EXE_tool");

/// With a time limit that a loaded machine can't reach, unless `options` has one.
fn command(options: &[&str], targets: &[impl Display]) -> Command {
    let mut command = Command::new(TOOL);
    command.env_clear().arg("status").args(options);
    if !options.contains(&"--timeout") {
        command.args(["--timeout", "1m"]);
    }
    command.args(targets.iter().map(ToString::to_string));
    command
}

async fn status(options: &[&str], targets: &[impl Display]) -> Ran {
    run(&mut command(options, targets)).await
}

async fn report(options: &[&str], targets: &[impl Display], code: i32) -> Value {
    let ran = status(&[options, &["--json"]].concat(), targets).await;
    assert_eq!(ran.code, Some(code), "{ran:?}");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(report["passed"], code == 0);
    report
}

#[track_caller]
fn assert_error(instance: &Value, cause: &str) {
    assert!(
        instance["error"]
            .as_str()
            .is_some_and(|it| it.contains(cause)),
        "{instance}"
    );
}

async fn instance(version: &str, checks: &[(&str, Outcome)]) -> Service {
    let mut builder = builder().service("orders", version);
    for (component, outcome) in checks.iter().cloned() {
        let run = move || std::future::ready(outcome.clone());
        builder = builder.check(Check::dependency(component, "up", run));
    }
    let service = Service::of(builder).await;
    for (component, outcome) in checks {
        let status = outcome.status().to_string();
        until_check(service.address, &format!("{component}:up"), &status).await;
    }
    service
}

async fn mock(app: Router) -> SocketAddr {
    let listener = listener().await;
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

#[tokio::test]
async fn it_tells_a_shared_failure_from_one_instances_and_marks_the_odd_version() {
    let db = ("db", Outcome::fail("refused"));
    let cache = ("cache", Outcome::warn("slow"));
    let fleet = [
        instance("1.4.0", &[db.clone(), cache.clone()]).await,
        instance("1.4.0", &[db.clone(), cache]).await,
        instance("1.3.9", &[db]).await,
    ];
    fleet[2].ops.withdraw("heap dump");
    let addresses = fleet.each_ref().map(|it| it.address);

    let ran = status(&[], &addresses).await;
    assert_eq!(ran.code, Some(1));
    let lines: Vec<_> = ran.stdout.lines().collect();
    let row: Vec<_> = lines[3]
        .split("  ")
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .collect();
    assert_eq!(row[..2], [&addresses[2].to_string(), "1.3.9 *"], "{ran:?}");
    assert!(
        row[2].ends_with('s') && row[3..5] == ["pass", "fail"],
        "{row:?}"
    );
    assert!(row[5].starts_with("db:up, lifecycle:phase"), "{row:?}");
    assert!(!lines[1].contains('*') && lines[1].contains("cache:up (warn)"));
    let own = format!(
        "lifecycle:phase fails only on {}: withdrawn: heap dump",
        addresses[2]
    );
    for line in [
        "db:up fails everywhere: refused",
        &own,
        "cache:up warns on 2 of 3: slow",
        "failed: 3 instances, 3 failing, 0 with no status",
    ] {
        assert!(lines.contains(&line), "no {line:?} in\n{}", ran.stdout);
    }

    let all = report(&[], &addresses, 1).await;
    let expected = json!({
        "key": "db:up", "status": "fail", "everywhere": true, "instances": addresses, "output": "refused",
    });
    assert_eq!(all["problems"][0], expected);
    assert!(all["instances"][0]["uptime_seconds"].as_u64().unwrap() < 3600);
    // Of two versions that are equally common, neither is the usual one.
    let tie = report(&[], &addresses[1..], 1).await;
    assert_eq!(
        [0, 1].map(|at| tie["instances"][at]["version_differs"] == true),
        [true; 2]
    );
}

#[tokio::test]
async fn a_warning_passes_however_the_target_is_written() {
    let service = instance("1", &[("cache", Outcome::warn("slow"))]).await;
    let (address, port) = (service.address, service.address.port());
    let nested = mock(Router::new().nest("/shop", service.ops.router())).await;
    for target in [
        format!(" {address}\r"),
        format!("LocalHost:{port}"),
        format!("HTTP://{address}/"),
        format!("http://{address}/-/status?x"),
        format!("http://{nested}/shop/"),
    ] {
        let report = report(&[], &[&target, &target], 0).await;
        assert_eq!(report["instances"].as_array().unwrap().len(), 1, "{target}");
        assert_eq!(report["instances"][0]["status"], "warn", "{target}");
    }
}

#[tokio::test]
async fn an_instance_that_does_not_answer_is_a_row_and_hides_no_other() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let starting = builder()
        .build()
        .unwrap()
        .bind("127.0.0.1:0")
        .await
        .unwrap();
    let (silent, sound) = (listener().await, instance("1", &[]).await);
    let targets = [
        silent.local_addr().unwrap(),
        closed.local_addr().unwrap(),
        mock(application()).await,
        mock(Router::new().fallback(async || vec![b' '; 9 << 20])).await,
        starting.local_addr(),
        sound.address,
    ];
    let report = report(&["--timeout", "5s"], &targets, 1).await;
    let causes = [
        "no answer within 5s",
        "can't connect",
        "200: that is no health document",
        "over the limit of 8 MiB",
        "503: the service is starting",
    ];
    let rows = report["instances"].as_array().unwrap();
    rows.iter()
        .zip(causes)
        .for_each(|(row, cause)| assert_error(row, cause));
    assert_eq!([&rows[4]["live"], &rows[4]["ready"]], ["pass", "fail"]);
    assert_eq!(
        (&rows[5]["live"], &rows[5]["error"]),
        (&json!("pass"), &Value::Null)
    );
}

#[tokio::test]
async fn an_instance_that_is_shutting_down_still_shows_everything() {
    let delay = std::time::Duration::from_secs(5);
    let service = Service::of(builder().service("orders", "1").shutdown_delay(delay)).await;
    service.ops.shutdown();
    let row = &report(&[], &[service.address], 1).await["instances"][0];
    assert_eq!(
        [&row["version"], &row["checks"][0]["output"]],
        ["1", "shutting down"]
    );
}

#[tokio::test]
async fn it_takes_a_token_and_an_authority() {
    let _ = provider().install_default();
    let (authority, folder) = (Authority::root(), tempfile::tempdir().unwrap());
    let file = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.into_os_string().into_string().unwrap()
    };
    let identity = authority.issue("orders.internal", 90);
    let tls = Tls::from_pem_files(file("chain", &identity.chain), file("key", &identity.key));
    let (ca, token) = (file("ca", &authority.pem()), file("token", "s3same\r\n"));
    let (ops, listener) = (builder().build().unwrap(), listener().await);
    let address = listener.local_addr().unwrap();
    ops.guard(Guard::bearer("s3same").unwrap());
    tokio::spawn(
        ops.serve(listener, Router::new())
            .tls(tls.unwrap())
            .into_future(),
    );
    until_status(address, "/-/ready", 200).await;

    let secure = ["--tls-ca", &ca, "--tls-name", "orders.internal"];
    for credentials in [["--token", "s3same"], ["--token-file", &token]] {
        report(&[&secure[..], &credentials].concat(), &[address], 0).await;
    }
    let stranger = file("stranger", &Authority::root().pem());
    for (options, cause) in [
        (&secure[..], "--token"),
        (&secure[..2], "TLS failed"),
        (
            &["--tls-ca", &stranger, "--tls-name", "orders.internal"],
            "TLS failed",
        ),
        (&[], "use https"),
    ] {
        assert_error(&report(options, &[address], 1).await["instances"][0], cause);
    }

    let url = [format!("https://{address}")];
    let mut trusting = command(
        &["--token", "s3same", "--tls-name", "orders.internal"],
        &url,
    );
    run(trusting.env("SSL_CERT_FILE", &ca)).await.ok();
}

#[tokio::test]
async fn a_services_text_sends_no_control_code_and_colour_is_for_terminals() {
    let hostile = "a\u{1b}[2J\u{9b}\u{7f}\r\nb".to_owned() + &"x".repeat(5000);
    let health = json!({ "status": "fail", "checks": { &hostile: [{ "status": "fail", "output": hostile }] } });
    let info = json!({ "service": { "version": hostile }, "host": { "name": hostile } });
    let talking = Router::new().route("/-/info", get(info.to_string()));
    let refusing = json!({ "detail": hostile }).to_string();
    let targets = [
        mock(talking.fallback_service(get(health.to_string()))).await,
        mock(Router::new().fallback_service(get(refusing))).await,
    ];
    for options in [&[][..], &["--json"]] {
        let text = status(options, &targets).await.stdout;
        assert!(
            text.matches("[2J").count() >= 6 && text.len() < 5000,
            "{text}"
        );
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
    }
    let coloured = run(command(&[], &targets).env("CLICOLOR_FORCE", "1"))
        .await
        .stdout;
    assert!(coloured.contains("\u{1b}[31mfail") && !coloured.contains("\u{1b}[2J"));
}

#[tokio::test]
async fn bad_input_exits_with_2_and_shows_no_secret() {
    let sound = "127.0.0.1:1";
    for (options, target, cause) in [
        (&[][..], "localhost", "has no port"),
        (&[], "localhost:0", "has no port"),
        (&[], "http://localhost:70000", "has no port"),
        (&[], "::1:80", "has no valid host"),
        (&[], "", "has no valid host"),
        (&[], "ftp://localhost", "neither http nor https"),
        (&[], "http://me:s3same@localhost", "give --token"),
        (&["--token", "s3same s3same"], sound, "holds a space"),
        (&["--token-file", "/missing"], sound, "can't read /missing"),
        (&["--tls-ca", "/dev/null"], sound, "no PEM certificate"),
        (&["--tls-name", "a"], sound, "needs --tls-ca"),
        (&["--timeout", "0s"], sound, "leaves no time"),
    ] {
        let ran = status(options, &[target]).await;
        assert_eq!((ran.code, &*ran.stdout), (Some(2), ""), "{ran:?}");
        assert!(
            ran.stderr.contains(cause) && !ran.stderr.contains("s3same"),
            "{ran:?}"
        );
    }
}

#[tokio::test]
async fn watching_shows_each_change() {
    let service = instance("1", &[]).await;
    let process = Process::spawn(command(&["--watch", "--json"], &[service.address]).as_std_mut());
    process.output.line_with(r#""passed":true"#).await;
    service.ops.withdraw("heap dump");
    let line = process.output.line_with(r#""passed":false"#).await;
    let round: Value = serde_json::from_str(&line).unwrap();
    assert_eq!(round["problems"][0]["output"], "withdrawn: heap dump");
}

/// None of them answers, so only a tool that asks them all at once can have every connection open.
#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
async fn five_hundred_instances_are_asked_at_once() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener: TcpListener = socket.listen(1024).unwrap();
    let address = listener.local_addr().unwrap();
    let targets: Vec<_> = (0..500).map(|index| format!("{address}/{index}")).collect();
    let process = Process::spawn(command(&["--timeout", "1h"], &targets).as_std_mut());
    let sockets = format!("/proc/{}/fd", process.id());
    eventually("500 connections", async || {
        std::fs::read_dir(&sockets).unwrap().count() > 500
    })
    .await;
    drop(listener);
    process
        .output
        .line_with("500 instances, 0 failing, 500 with no status")
        .await;
}

#[tokio::test]
#[ignore = "needs ip and user namespaces"]
async fn a_name_stands_for_all_its_addresses_and_one_with_none_is_a_row() {
    let hosts = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &hosts,
        "127.0.0.2 orders\n127.0.0.3 orders\n127.0.0.4 orders\n",
    )
    .unwrap();
    // The namespace has a loopback device alone, so no lookup leaves it.
    let script = r#"
        ip link set lo up && mount --bind "$2" /etc/hosts || exit 2
        "$0" serve 0.0.0.0:8080 >/dev/null 2>&1 &
        for _ in $(seq 300); do "$0" operability probe ready --port 8080 >/dev/null 2>&1 && break; sleep 0.1; done
        "$1" status --json --timeout 20s nothing.invalid:8080 orders:8080
        kill -KILL $!"#;
    let mut shell = Command::new("unshare");
    shell.args(["--map-root-user", "--net", "--mount", "sh", "-c", script]);
    shell.args([crate::kit::FIXTURE, TOOL]).arg(hosts.path());
    shell.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
    let report: Value = serde_json::from_str(&run(&mut shell).await.ok()).unwrap();
    let rows = report["instances"].as_array().unwrap();
    let seen: Value = rows
        .iter()
        .map(|row| json!([row["address"], row["live"]]))
        .collect();
    let expected = json!([
        [null, null],
        ["127.0.0.2:8080", "pass"],
        ["127.0.0.3:8080", "pass"],
        ["127.0.0.4:8080", "pass"],
    ]);
    assert_eq!(seen, expected);
    assert!(rows[0]["error"].is_string());
}
