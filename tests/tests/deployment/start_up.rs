//! `/-/started`, what a port shows during start-up, and calls that come late.

use std::net::SocketAddr;

use axum::Router;
use operability::tls::rustls_0_23::Tls;
use operability::{Check, Expose, Guard, Operability, Outcome};
use operability_tests::http::{get, get_as, until_status};
use operability_tests::logs::Logs;
use operability_tests::pki::{Authority, provider};
use operability_tests::process::{Process, Signal};
use operability_tests::service::{Service, builder, listener};
use operability_tests::wait::in_time;
use serde_json::json;

use crate::kit::{command, run};

fn instance() -> Operability {
    builder().build().unwrap()
}

fn tls() -> Tls {
    let _ = provider().install_default();
    let identity = Authority::root().issue("127.0.0.1", 90);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{}{}", identity.chain, identity.key)).unwrap();
    Tls::from_pem_files(file.path(), file.path()).unwrap()
}

async fn refusal(serving: impl IntoFuture<Output = std::io::Result<()>>) -> String {
    in_time("start-up fails", serving)
        .await
        .unwrap_err()
        .to_string()
}

async fn assert_started(addresses: &[SocketAddr], code: u16, status: &str) {
    for &address in addresses {
        let reply = get(address, "/-/started").await;
        assert_eq!(
            (reply.status, reply.json()),
            (code, json!({ "status": status }))
        );
        let ran = run(&mut command(&format!(
            "probe started --port {}",
            address.port()
        )))
        .await;
        assert!(
            ran.stdout.starts_with(&format!("started: {status}\n")),
            "{ran:?}"
        );
        assert_eq!(ran.code, Some((code != 200).into()));
    }
}

#[tokio::test]
async fn started_fails_until_start_up_ends_and_then_passes_whatever_the_checks_say() {
    let ops = builder()
        .shutdown_delay(std::time::Duration::from_secs(5))
        .build()
        .unwrap();
    let standby = Check::lifecycle("leader", "elected", || async { Outcome::fail("standby") });
    ops.add_check(standby).unwrap();
    let bind = async || ops.bind("127.0.0.1:0").await.unwrap();
    let servers = [
        bind().await.expose(Expose::Everything),
        bind().await.expose(Expose::Verdicts),
        bind().await.tls(tls()),
    ];
    let other = listener().await;
    let mut addresses = vec![other.local_addr().unwrap()];
    addresses.extend(servers.iter().map(operability::Server::local_addr));
    tokio::spawn(axum::serve(other, ops.router()).into_future());
    assert_started(&addresses, 503, "fail").await;

    for server in servers {
        tokio::spawn(server.serve(Router::new()).into_future());
    }
    until_status(addresses[0], "/-/started", 200).await;
    ops.withdraw("reindexing");
    ops.spawn("dead", async {});
    until_status(addresses[0], "/-/live", 503).await;
    assert_started(&addresses, 200, "pass").await;
    for accept in ["text/html", "text/plain", "application/yaml"] {
        let page = get_as(addresses[1], "/-/started", accept).await;
        assert!(
            page.status == 200 && page.text().contains("pass"),
            "{page:?}"
        );
    }
    let index = get(addresses[1], "/-/").await.json();
    assert_eq!(index["_links"]["started"]["href"], "/-/started");
    ops.shutdown();
    assert_eq!(get(addresses[0], "/-/started").await.status, 200);
}

#[tokio::test]
async fn a_bound_port_shows_no_details_before_a_late_guard_or_tls_or_expose() {
    for (late, then) in [
        ("nothing", 200),
        ("guard", 401),
        ("tls", 400),
        ("expose", 404),
    ] {
        let ops = instance();
        let server = ops.bind("127.0.0.1:0").await.unwrap();
        let address = server.local_addr();
        for path in ["/-/status", "/-/info", "/-/metrics"] {
            let reply = get(address, path).await;
            assert_eq!(reply.json()["detail"], "the service is starting", "{path}");
        }
        assert_eq!(
            get(address, "/-/ready").await.json(),
            json!({ "status": "fail" })
        );

        let mut serving = server.serve(Router::new());
        match late {
            "guard" => ops.guard(Guard::bearer("token").unwrap()),
            "tls" => serving = serving.tls(tls()),
            "expose" => serving = serving.expose(Expose::Verdicts),
            _ => {}
        }
        tokio::spawn(serving.into_future());
        until_status(address, "/-/ready", 200).await;
        assert_eq!(get(address, "/-/status").await.status, then, "{late}");
    }
}

#[tokio::test]
async fn a_bound_port_that_gets_no_application_shows_the_details_after_start_up() {
    let ops = instance();
    let bind = async || ops.bind("127.0.0.1:0").await.unwrap();
    let (open, closed) = (bind().await, bind().await.expose(Expose::Verdicts));
    Service::start(&ops, Router::new()).await;
    assert_eq!(get(open.local_addr(), "/-/status").await.status, 200);
    assert_eq!(get(closed.local_addr(), "/-/status").await.status, 503);
}

#[tokio::test]
async fn once_a_port_has_shown_the_details_restricting_them_fails_start_up() {
    for late in ["guard", "expose", "tls on the server", "tls on serve"] {
        let ops = instance();
        let server = ops
            .bind("127.0.0.1:0")
            .await
            .unwrap()
            .expose(Expose::Everything);
        assert_eq!(get(server.local_addr(), "/-/status").await.status, 200);
        let serving = match late {
            "guard" => {
                ops.guard(Guard::bearer("token").unwrap());
                server.serve(Router::new())
            }
            "expose" => server.serve(Router::new()).expose(Expose::Nothing),
            "tls on the server" => server.tls(tls()).serve(Router::new()),
            _ => server.serve(Router::new()).tls(tls()),
        };
        let error = refusal(serving).await;
        assert!(
            error.contains("before `.expose(Expose::Everything)`"),
            "{late}: {error}"
        );
    }

    let ops = instance();
    ops.guard(Guard::bearer("first").unwrap());
    let server = ops
        .bind("127.0.0.1:0")
        .await
        .unwrap()
        .tls(tls())
        .expose(Expose::Everything);
    let address = server.local_addr();
    ops.guard(Guard::bearer("second").unwrap());
    tokio::spawn(server.serve(Router::new()).into_future());
    until_status(address, "/-/ready", 200).await;
}

#[tokio::test]
async fn a_first_guard_on_a_serving_instance_takes_effect_and_warns() {
    let (logs, _capture) = Logs::capture();
    let service = Service::of(builder()).await;
    service.ops.guard(Guard::bearer("token").unwrap());
    assert_eq!(service.get("/-/status").await.status, 401);
    logs.line_with("start_up.rs").await;
}

#[tokio::test]
async fn enabling_paths_that_no_route_would_serve_fails_start_up() {
    for name in ["enable_healthz", "enable_grpc_health"] {
        let enable = |ops: &Operability| match name {
            "enable_healthz" => ops.enable_healthz(),
            _ => ops.enable_grpc_health(),
        };
        let ops = instance();
        let _early: Router = ops.router();
        enable(&ops);
        let error = refusal(ops.run()).await;
        assert!(
            error.contains(name) && error.contains("start_up.rs:"),
            "{error}"
        );

        let ops = instance();
        enable(&ops);
        let error = refusal(ops.run()).await;
        assert!(
            error.contains(name) && error.contains("`ops.router()`"),
            "{error}"
        );

        // A second call changes nothing, so it isn't late.
        let ops = instance();
        enable(&ops);
        let _routes: Router = ops.router();
        enable(&ops);
        ops.shutdown();
        in_time("the drain", ops.run()).await.unwrap();
    }
}

#[tokio::test]
async fn on_fly_and_nomad_the_default_delay_leaves_time_to_drain() {
    let subject = |variables: &[(&str, &str)]| {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_subject"));
        command.env_clear().envs(variables.iter().copied());
        command
    };
    let chosen = ("OPERABILITY_SHUTDOWN_DELAY", "5s");
    for (variables, delay) in [
        (&[("FLY_MACHINE_ID", "a1")][..], "1s"),
        (&[("NOMAD_ALLOC_ID", "a1")], "1s"),
        (&[("NOMAD_ALLOC_ID", "a1"), chosen], "5s"),
        (&[("FLY_MACHINE_ID", " ")], "5s"),
    ] {
        let process = Process::spawn(subject(variables).as_std_mut());
        until_status(process.address().await, "/-/ready", 200).await;
        process.output.line_with("found ").await;
        process.signal(Signal::INT);
        let line = process.output.line_with("still serving for").await;
        assert!(line.ends_with(delay), "{variables:?}: {line}");
        let said = process.output.lines_with("kills a process 5s after");
        assert_eq!(said.len(), usize::from(delay == "1s"), "{said:?}");
    }

    // Where a manifest is printed says nothing of where it will run.
    let mut describe = subject(&[("NOMAD_ALLOC_ID", "a1")]);
    let described = run(describe.args(["operability", "describe"])).await.ok();
    assert!(described.contains(r#""shutdown_delay_seconds": 5,"#));
}

#[tokio::test]
async fn a_guard_after_another_server_got_the_router_fails_start_up() {
    let ops = instance();
    let _routes: axum::Router = ops.router();
    ops.guard(operability::Guard::bearer("token").unwrap());
    let refusal = refusal(ops.run()).await;
    assert!(
        refusal.contains("set it before `ops.router()`"),
        "{refusal}"
    );
}
