//! Who is shown the details when there is no guard.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::{Extension, Router};
use operability::{Guard, Operability};
use operability_tests::disguise::Disguised;
use operability_tests::http::{Client, Reply, get, raw, send, until_status};
use operability_tests::logs::Logs;
use operability_tests::process::Process;
use operability_tests::service::{Service, builder, listener};
use serde_json::json;
use tokio::net::{UnixListener, UnixStream};

use crate::kit::{FIXTURE, application, both_ways, command, fixture, run};

const PRIVATE: [&str; 3] = ["/-/status", "/-/info", "/-/metrics"];
const STRANGER: &str = "203.0.113.7";

fn instance() -> Operability {
    builder().service("private-word", "1").build().unwrap()
}

/// Two ports whose callers seem to be `peer`: one of `serve`, and one of `router` with connect info.
async fn called_from(ops: &Operability, peer: &str) -> [SocketAddr; 2] {
    let (peer, ours, theirs) = (peer.parse().unwrap(), listener().await, listener().await);
    let addresses = [&ours, &theirs].map(|it| it.local_addr().unwrap());
    tokio::spawn(
        ops.serve(Disguised(ours, peer), Router::new())
            .into_future(),
    );
    let info = Extension(ConnectInfo(SocketAddr::new(peer, 1)));
    tokio::spawn(axum::serve(theirs, ops.router().layer(info)).into_future());
    until_status(addresses[0], "/-/ready", 200).await;
    addresses
}

async fn with_header(address: SocketAddr, path: &str, name: &str, value: &str) -> Reply {
    send(
        address,
        Request::get(path).header(name, value).body(()).unwrap(),
    )
    .await
}

/// Asserts a 403 that holds each of `words`, and the verdict alone from the probes.
async fn assert_shut_out(ask: impl AsyncFn(&str) -> Reply, words: &[&str]) {
    for path in PRIVATE {
        let reply = ask(path).await;
        assert_eq!(reply.status, 403, "{path}");
        let text = reply.text();
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
        assert!(!text.contains("private-word") && !text.contains(STRANGER));
    }
    for path in ["/-/live", "/-/ready", "/-/started"] {
        assert_eq!(ask(path).await.json(), json!({ "status": "pass" }));
    }
}

#[tokio::test]
async fn only_a_peer_on_a_private_network_is_shown_the_details() {
    let ops = instance();
    let private = "127.0.0.6 10.0.0.1 172.31.255.255 192.168.0.1 169.254.1.1 100.64.0.0 \
        100.127.255.255 198.18.0.0 198.19.255.255 240.0.0.1 ::1 ::6 fc00::1 fdff::1 fe80::1 \
        ::ffff:10.0.0.1";
    for peer in private.split_whitespace() {
        for address in called_from(&ops, peer).await {
            assert_eq!(get(address, "/-/info").await.status, 200, "{peer}");
            assert!(get(address, "/-/live").await.json()["checks"].is_object());
        }
    }
    let public = "203.0.113.7 172.32.0.0 100.63.255.255 100.128.0.0 198.17.255.255 198.20.0.0 \
        239.255.255.255 2001:db8::1 ::7 fe00::1 ::ffff:203.0.113.7 64:ff9b::10.0.0.1";
    for peer in public.split_whitespace() {
        for address in called_from(&ops, peer).await {
            let words = ["not on a private network", "OPERABILITY_ALLOW"];
            assert_shut_out(async |path| get(address, path).await, &words).await;
            let index = with_header(address, "/-/", "accept", "text/html").await;
            assert!(index.status == 200 && !index.text().contains("private-word"));
        }
    }
}

#[tokio::test]
async fn a_unix_peer_is_private() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    tokio::spawn(instance().serve(listener, Router::new()).into_future());
    let stream = UnixStream::connect(&path).await.unwrap();
    let mut client = Client::over(stream).await.unwrap();
    assert_eq!(client.get("/-/status").await.status, 200);
}

#[tokio::test]
async fn any_trace_of_a_proxy_withholds_the_details_and_a_sidecars_headers_do_not() {
    let ops = instance();
    for address in both_ways(&ops, application()).await {
        let proxies = "Forwarded X-Forwarded-For X-Forwarded-Host X-Real-IP Via \
            CF-Connecting-IP True-Client-IP";
        for name in proxies.split_whitespace() {
            for value in ["", "127.0.0.1"] {
                let ask = async |path: &str| with_header(address, path, name, value).await;
                assert_shut_out(ask, &["proxy", "OPERABILITY_ALLOW=everyone"]).await;
            }
        }
        for name in [
            "X-Forwarded-Proto",
            "X-Forwarded-Client-Cert",
            "X-Request-Id",
        ] {
            let reply = with_header(address, "/-/metrics", name, "x").await;
            assert_eq!(reply.status, 200, "{name}");
        }
        let old = raw(address, "GET /-/status HTTP/1.0\r\n\r\n").await;
        assert!(
            old.contains(" 403 ") && old.contains("uses HTTP/1.0"),
            "{old}"
        );
        let old = raw(address, "GET /-/ready HTTP/1.0\r\n\r\n").await;
        assert!(old.ends_with("\r\n{\"status\":\"pass\"}\n"), "{old}");
    }
}

#[tokio::test]
async fn a_guard_replaces_the_rule() {
    let ops = instance();
    ops.guard(Guard::bearer("s3same").unwrap());
    for address in called_from(&ops, STRANGER).await {
        let request = Request::get("/-/status")
            .header("via", "1.1 proxy")
            .header("authorization", "Bearer s3same");
        assert_eq!(send(address, request.body(()).unwrap()).await.status, 200);
    }
}

#[tokio::test]
async fn many_refusals_log_one_line_for_each_cause_and_probes_log_none() {
    let (logs, _capture) = Logs::capture();
    let ops = instance();
    let [address, _] = called_from(&ops, STRANGER).await;
    for path in ["/-/live", "/-/ready"]
        .into_iter()
        .chain(PRIVATE.repeat(10))
    {
        get(address, path).await;
    }
    // The log keeps its order, so every line about the others is written before this one.
    with_header(address, "/-/info", "X-Real-IP", "secret").await;
    let proxied = logs.line_with("x-real-ip").await;
    assert!(proxied.contains("OPERABILITY_ALLOW=everyone") && !proxied.contains("secret"));
    let lines = logs.lines_with("refused ");
    assert_eq!(lines.len(), 2, "{lines:?}");
    for word in ["WARN", "/-/status", STRANGER, "OPERABILITY_ALLOW"] {
        assert!(lines[0].contains(word), "{lines:?}");
    }
}

#[tokio::test]
async fn the_variable_admits_more_networks_or_everyone() {
    for (allow, peer, direct, proxied) in [
        ("", STRANGER, 403, 403),
        (" 2001:DB8::/32 , 203.0.113.9/24,\r", STRANGER, 200, 403),
        ("203.0.113.7", "::ffff:203.0.113.7", 200, 403),
        ("::ffff:203.0.113.0/120", STRANGER, 200, 403),
        ("2001:db8::/32", "2001:db8::1", 200, 403),
        ("203.0.113.8/29,::/0", STRANGER, 403, 403),
        ("203.0.113.0/24", "10.0.0.1", 200, 403),
        ("Everyone", STRANGER, 200, 200),
    ] {
        let mut service = fixture(["serve", "127.0.0.1:0", peer]);
        let process = Process::spawn(service.env("OPERABILITY_ALLOW", allow).as_std_mut());
        let address = process.address().await;
        let codes = [
            get(address, "/-/status").await.status,
            with_header(address, "/-/status", "via", "x").await.status,
        ];
        assert_eq!(codes, [direct, proxied], "{peer} with {allow:?}");
    }
}

#[tokio::test]
async fn a_value_that_is_no_network_stops_start_up_and_a_good_one_is_printed() {
    for bad in ["all", "10.0.0.0/33", "10.0.0.0/8 11.0.0.0/8", "example.com"] {
        let mut service = fixture(["serve", "127.0.0.1:0"]);
        let ran = run(service.env("OPERABILITY_ALLOW", format!("10.0.0.0/8,{bad}"))).await;
        ran.refused(&format!("OPERABILITY_ALLOW: {bad:?} is not a network"));
    }
    let mut wiring = command("wiring docker --port 80");
    let printed = run(wiring.env("OPERABILITY_ALLOW", "203.0.113.9/24, ::5"))
        .await
        .ok();
    assert!(
        printed.contains(r#"ENV OPERABILITY_ALLOW="203.0.113.0/24,::5/128""#),
        "{printed}"
    );
}

#[tokio::test]
async fn the_probe_command_is_a_direct_caller() {
    let service = Service::of(builder()).await;
    service.ops.withdraw("reindexing");
    let words = format!("probe ready --port {}", service.address.port());
    assert!(
        run(&mut command(&words))
            .await
            .stdout
            .contains("reindexing")
    );
}

#[tokio::test]
#[ignore = "needs curl, ip and user namespaces"]
async fn a_caller_at_the_ports_own_public_address_is_private_and_its_neighbour_is_not() {
    // The namespace has a loopback device alone, so these addresses lead nowhere else.
    let script = r#"
        ip link set lo up && ip address add 203.0.113.1 dev lo && ip address add 203.0.113.2 dev lo
        "$0" serve 0.0.0.0:8080 >/dev/null 2>&1 &
        for from in 203.0.113.1 203.0.113.2; do
            curl -so /dev/null -w '%{http_code} ' --noproxy '*' --retry 30 --retry-delay 1 \
                --retry-connrefused --interface $from http://203.0.113.1:8080/-/status
        done
        kill -KILL $!"#;
    let mut shell = tokio::process::Command::new("unshare");
    shell.args(["--map-root-user", "--net", "sh", "-c", script, FIXTURE]);
    shell.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
    assert_eq!(run(&mut shell).await.ok(), "200 403 ");
}

#[tokio::test]
async fn the_routes_of_router_know_a_public_caller_of_our_own_server() {
    let (ops, listener) = (instance(), listener().await);
    let address = listener.local_addr().unwrap();
    let app = Router::new().nest("/ops", ops.router());
    tokio::spawn(
        ops.serve(Disguised(listener, STRANGER.parse().unwrap()), app)
            .into_future(),
    );
    until_status(address, "/-/ready", 200).await;
    assert_shut_out(async |path| get(address, &format!("/ops{path}")).await, &[]).await;
}
