//! Which media type an `Accept` header gets.

use axum::http::{HeaderValue, Request};
use operability_tests::http::{Client, Reply, get_as, send};

use crate::{PATHS, unready};

const HEALTH: &str = "application/health+json";
const PLAIN: &str = "text/plain";
const HTML: &str = "text/html";
const JSON: &str = "application/json";
const OPEN: &str = "application/openmetrics-text";

/// What clients send, and what `/-/status` and `/-/metrics` must answer.
#[rustfmt::skip]
const HEADERS: &[(&str, &str, &str)] = &[
    // curl, kubelet
    ("*/*", HEALTH, PLAIN),
    // Chrome
    ("text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7", HTML, HTML),
    // Firefox, Safari
    ("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", HTML, HTML),
    // axios
    ("application/json, text/plain, */*", JSON, PLAIN),
    // HTTPie --json
    ("application/json, */*;q=0.5", JSON, JSON),
    // Java HttpURLConnection, older (malformed)
    ("text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", HTML, HTML),
    // Consul
    ("text/plain, text/*, */*", PLAIN, PLAIN),
    // Prometheus 2.4, vmagent
    ("text/plain;version=0.0.4;q=1,*/*;q=0.1", PLAIN, PLAIN),
    // Prometheus 2.5 to 2.33
    ("application/openmetrics-text; version=0.0.1,text/plain;version=0.0.4;q=0.5,*/*;q=0.1", PLAIN, OPEN),
    // Prometheus 2.42
    ("application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1", PLAIN, OPEN),
    // Prometheus 2.49.0 (illegal q)
    ("application/openmetrics-text;version=1.0.0;q=0.5,application/openmetrics-text;version=0.0.1;q=0.4,text/plain;version=0.0.4;q=0.3,*/*;q=2", PLAIN, OPEN),
    // Prometheus 3.4 and later
    ("application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.6,application/openmetrics-text;version=0.0.1;q=0.5,text/plain;version=1.0.0;escaping=allow-utf-8;q=0.4,text/plain;version=0.0.4;q=0.3,*/*;q=0.2", PLAIN, OPEN),
    // Telegraf
    ("application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.7,text/plain;version=0.0.4;q=0.3", PLAIN, PLAIN),
    // Datadog before 7.46
    ("text/plain", PLAIN, PLAIN),
    // Own YAML type
    ("application/health+yaml", "application/health+yaml", PLAIN),
    // Plain YAML
    ("application/yaml", "application/yaml", "application/yaml"),
    // Markdown
    ("text/markdown", "text/markdown", "text/markdown"),
    // Upper case
    ("TEXT/HTML", HTML, HTML),
    // Refusal beats a wildcard
    ("text/html;q=0, text/markdown;q=0.2, text/plain;q=0, text/*;q=0.9", "text/markdown", "text/markdown"),
    // Nothing on offer
    ("image/png", HEALTH, PLAIN),
    // Junk
    (";;,=,/", HEALTH, PLAIN),
    // A malformed range costs only itself
    ("text/html;q=x, =/, application/yaml;q=0.1", "application/yaml", "application/yaml"),
    // Everything is refused
    ("*/*;q=0", HEALTH, PLAIN),
];

fn media_type(reply: &Reply) -> &str {
    reply
        .header("content-type")
        .unwrap()
        .split(';')
        .next()
        .unwrap()
}

#[tokio::test]
async fn each_client_gets_what_it_asked_for() {
    let service = unready().await;
    for &(accept, status, metrics) in HEADERS {
        for (path, expected) in [("/-/status", status), ("/-/metrics", metrics)] {
            assert_eq!(
                media_type(&get_as(service.address, path, accept).await),
                expected,
                "{path} with {accept}"
            );
        }
    }
}

#[tokio::test]
async fn with_no_header_each_endpoint_has_its_default() {
    let service = unready().await;
    let defaults = [
        "application/hal+json",
        "application/hal+json",
        HEALTH,
        HEALTH,
        HEALTH,
        JSON,
        "text/plain; version=0.0.4; charset=utf-8",
    ];
    for (path, expected) in PATHS.into_iter().zip(defaults) {
        assert_eq!(
            service.get(path).await.header("content-type"),
            Some(expected),
            "{path}"
        );
    }
}

#[tokio::test]
async fn several_lines_are_one_list() {
    let request = Request::get("/-/status")
        .header("accept", "text/html;q=0.1")
        .header("accept", "text/markdown");
    let reply = send(unready().await.address, request.body(()).unwrap()).await;
    assert_eq!(
        reply.header("content-type"),
        Some("text/markdown; charset=utf-8")
    );
}

#[tokio::test]
async fn a_header_past_the_limit_gets_the_default() {
    let service = unready().await;
    for (length, expected) in [(4096, HTML), (4097, HEALTH), (200_000, HEALTH)] {
        let accept = format!("text/html{}", ",a/b".repeat(length))[..length].to_owned();
        assert_eq!(
            media_type(&get_as(service.address, "/-/status", &accept).await),
            expected,
            "{length} bytes"
        );
    }
}

#[tokio::test]
async fn no_header_changes_a_status_code() {
    const PIECES: &[&[u8]] = &[
        b"text",
        b"html",
        b"application",
        b"health",
        b"json",
        b"yaml",
        b"text/html",
        b"*/*",
        b"*",
        b"/",
        b"+",
        b",",
        b";",
        b"q=",
        b"=",
        b"\"",
        b"\\",
        b" ",
        b"\t",
        b"0",
        b"1",
        b".",
        b"-",
        b"NaN",
        b"1e99",
        b"\xff",
        b"\xc3",
        b"\xc3\xa9",
    ];
    let service = unready().await;
    let mut client = Client::connect(service.address).await.unwrap();
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..4000 {
        let accept: Vec<u8> = (0..random.usize(..24))
            .flat_map(|_| *random.choice(PIECES).unwrap())
            .copied()
            .collect();
        let (path, status) = random
            .choice([
                ("/-/live", 200),
                ("/-/ready", 503),
                ("/-/status", 200),
                ("/-/info", 200),
                ("/-/", 200),
            ])
            .unwrap();
        let request =
            Request::get(path).header("accept", HeaderValue::from_bytes(&accept).unwrap());
        let reply = client.send(request.body(()).unwrap()).await;
        assert_eq!(
            reply.ok().map(|reply| reply.status),
            Some(status),
            "{path} with {}",
            accept.escape_ascii()
        );
    }
}
