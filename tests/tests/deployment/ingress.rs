//! The documented ingress rules, in real proxies in front of a real instance.

use std::net::SocketAddr;
use std::process::Command;

use operability_tests::http::{PATHS, free_address, get, raw, until_status};
use operability_tests::process::Process;
use operability_tests::service::{Service, builder};

use crate::kit::application;

fn documented_rule(language: &str) -> &'static str {
    let page = include_str!("../../../docs/deployment.md");
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

/// Debian keeps both programs off a user's PATH.
fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
    command
}

/// Ways to write `path` that a proxy and the service might read differently.
fn spellings(path: &str) -> Vec<String> {
    let before = [
        "",
        "/",
        "/.",
        "/x/..",
        "/x/%2e%2e",
        "http://host",
        "HTTPS://user@host:1",
        "x://host",
    ];
    let after = [
        "",
        "/",
        "?",
        "?a=/../../x",
        "?.css",
        "#",
        "#/../../x",
        ";x",
        "%20",
        "%00",
        "/../../x",
    ];
    let mut all = vec![
        path.replace('-', "%2d"),
        path.replace("-/", "-%2F"),
        path.replace("-/", "-//"),
        path.replace("-/", "-\\"),
        path.to_uppercase(),
        path[1..].to_owned(),
    ];
    for before in before {
        all.extend(after.map(|after| format!("{before}{path}{after}")));
    }
    all
}

/// Every answer of the endpoints has this header, and no answer of the application or a proxy does.
async fn reaches_an_endpoint(address: SocketAddr, method: &str, target: &str) -> bool {
    let host = if target.contains("user@") {
        "host:1"
    } else {
        "host"
    };
    let request =
        format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    raw(address, request)
        .await
        .to_lowercase()
        .contains("\r\nvary: accept")
}

async fn assert_blocks_the_endpoints_alone(proxy: SocketAddr, service: SocketAddr) {
    until_status(proxy, "/orders", 200).await;
    let mut answered = 0;
    for target in PATHS.into_iter().flat_map(spellings) {
        answered += usize::from(reaches_an_endpoint(service, "GET", &target).await);
        assert!(
            !reaches_an_endpoint(proxy, "GET", &target).await,
            "{target} gets through"
        );
    }
    assert!(
        answered > 10 * PATHS.len(),
        "only {answered} spellings are answered with no proxy"
    );
    for path in PATHS {
        assert!(reaches_an_endpoint(service, "GET", path).await, "{path}");
        assert_eq!(get(proxy, path).await.status, 404);
        for method in ["HEAD", "OPTIONS", "POST"] {
            assert!(
                !reaches_an_endpoint(proxy, method, path).await,
                "{method} {path}"
            );
        }
    }
    for path in [
        "/",
        "/orders?next=/-/status",
        "/-1",
        "/--/status",
        "/group/-/issues",
    ] {
        assert_eq!(get(proxy, path).await.text(), "application", "{path}");
    }
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn nginx_blocks_every_spelling_and_passes_the_application() {
    let service = Service::start(&builder().build().unwrap(), application()).await;
    let (rule, upstream) = (documented_rule("nginx"), service.address);
    for forwarding in [
        // The path as the client wrote it.
        format!("location / {{ proxy_pass http://{upstream}; }}"),
        // The path decoded and normalised.
        format!("location / {{ proxy_pass http://{upstream}/; }}"),
        // A regular expression, which outranks a plain prefix.
        format!("location ~ . {{ proxy_pass http://{upstream}; }}"),
    ] {
        let (directory, proxy) = (tempfile::tempdir().unwrap(), free_address());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let configuration = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{ access_log off; {temporary} server {{ listen {proxy}; {forwarding} {rule} }} }}"
        );
        std::fs::write(directory.path().join("nginx.conf"), configuration).unwrap();
        let mut nginx = program("nginx");
        nginx
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(directory.path());
        let _nginx = Process::spawn(&mut nginx);
        assert_blocks_the_endpoints_alone(proxy, upstream).await;
    }
}

#[tokio::test]
#[ignore = "needs haproxy"]
async fn haproxy_blocks_every_spelling_and_passes_the_application() {
    let service = Service::start(&builder().build().unwrap(), application()).await;
    let (rule, upstream, proxy) = (documented_rule("haproxy"), service.address, free_address());
    let configuration = format!(
        "global\n maxconn 100\n\
         defaults\n mode http\n timeout connect 1m\n timeout client 1m\n timeout server 1m\n\
         frontend public\n bind {proxy}\n{rule} default_backend service\n\
         backend service\n server one {upstream}\n"
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, configuration).unwrap();
    let _haproxy = Process::spawn(program("haproxy").args(["-db", "-f"]).arg(file.path()));
    assert_blocks_the_endpoints_alone(proxy, upstream).await;
}
