//! Requests, probes and the drain on a port that speaks TLS.

use std::sync::Arc;
use std::time::Duration;

use axum::http::Request;
use operability::tls::rustls_0_23::Tls;
use operability_tests::http::{Client, PATHS, get, rest, until_status};
use operability_tests::logs::Logs;
use operability_tests::pki::{Authority, provider};
use operability_tests::service::builder;
use operability_tests::wait::{eventually, in_time};
use operability_tests::workers::Workers;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::{app, serve, tls_of};

const VERDICT: &str = "{\"status\":\"pass\"}\n";

#[tokio::test]
async fn requests_and_endpoints_are_served_and_counted_as_https() {
    let authority = Authority::root();
    let service = serve(builder(), tls_of(&authority.issue("127.0.0.1", 90))).await;
    let mut client = authority.connect(service.address).await.unwrap();
    assert_eq!(client.get("/peer").await.text(), "127.0.0.1 0");
    let scrape = client.get("/-/metrics").await;
    assert!(
        scrape
            .text()
            .contains(r#"http_route="/peer",url_scheme="https"} 1"#),
        "{}",
        scrape.text()
    );
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_gets_either_version_of_http_by_alpn() {
    let (authority, ca) = (Authority::root(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&ca, authority.pem()).unwrap();
    let service = serve(builder(), tls_of(&authority.issue("127.0.0.1", 90))).await;
    for (option, expected) in [
        ("--http2", "hello 2"),
        ("--http1.1", "hello 1.1"),
        ("--no-alpn", "hello 1.1"),
    ] {
        let mut curl = Command::new("curl");
        curl.args([
            "-sS",
            "--noproxy",
            "*",
            "-w",
            " %{http_version}",
            option,
            "--cacert",
        ])
        .arg(ca.path());
        let output = curl
            .arg(format!("https://{}/", service.address))
            .output()
            .await
            .unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            expected,
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn only_the_two_verdicts_are_served_in_the_clear_unless_that_is_off() {
    let identity = Authority::root().issue("127.0.0.1", 90);
    for on in [true, false] {
        let service = serve(builder(), tls_of(&identity).plaintext_probes(on)).await;
        service.ops.enable_healthz();
        for path in PATHS.into_iter().chain(["/", "/healthz"]) {
            let reply = service.get(path).await;
            if on && ["/-/live", "/-/ready"].contains(&path) {
                assert_eq!((reply.status, reply.text()), (200, VERDICT));
            } else {
                assert_eq!(reply.status, 400, "{path}");
            }
        }
    }
}

#[tokio::test]
async fn a_connection_from_before_tls_never_reaches_the_application_in_the_clear() {
    let ops = builder().build().unwrap();
    let server = ops.bind("127.0.0.1:0").await.unwrap();
    let mut early = Client::connect(server.local_addr()).await.unwrap();
    let serving = server
        .serve(app())
        .tls(tls_of(&Authority::root().issue("127.0.0.1", 90)));
    assert_eq!(early.get("/").await.status, 503);
    tokio::spawn(serving.into_future());
    eventually("ready", async || early.get("/-/ready").await.status == 200).await;
    assert_eq!(early.get("/").await.status, 400);
}

#[tokio::test]
async fn with_client_certificates_handlers_see_the_chain_and_probes_need_none() {
    let authority = Authority::root();
    let pair = |name, days| {
        let identity = authority.issue(name, days);
        let chain = CertificateDer::pem_slice_iter(identity.chain.as_bytes())
            .map(Result::unwrap)
            .collect::<Vec<_>>();
        (
            chain,
            PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap(),
        )
    };
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(authority.pem().as_bytes()).unwrap())
        .unwrap();
    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots.clone().into(), provider().into())
            .build()
            .unwrap();
    let (chain, key) = pair("127.0.0.1", 3);
    let config = ServerConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key);
    let service = serve(builder(), Tls::from_config(config.unwrap())).await;

    assert_eq!(service.get("/-/ready").await.text(), VERDICT);
    let stranger = async {
        authority
            .connect(service.address)
            .await?
            .send(Request::new(()))
            .await
    };
    assert!(in_time("a refusal", stranger).await.is_err());

    let (chain, key) = pair("client", 90);
    let config = ClientConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_client_auth_cert(chain, key);
    let stream = TcpStream::connect(service.address).await.unwrap();
    let stream =
        TlsConnector::from(Arc::new(config.unwrap())).connect(service.address.ip().into(), stream);
    let mut client = Client::over(stream.await.unwrap()).await.unwrap();
    assert_eq!(client.get("/peer").await.text(), "127.0.0.1 2");
    eventually("status warns of the expiry", async || {
        client
            .get("/-/status")
            .await
            .text()
            .contains("the served certificate expires in 2.99 days")
    })
    .await;
}

#[tokio::test]
async fn stalled_handshakes_hold_up_neither_a_client_nor_the_drain() {
    let (logs, _capturing) = Logs::capture();
    let (authority, hour) = (Authority::root(), Duration::from_secs(3600));
    let patient = builder().drain_timeout(hour).grace_period(2 * hour);
    let service = serve(patient, tls_of(&authority.issue("127.0.0.1", 90))).await;
    let mut stalled = Vec::new();
    for start in [&b""[..], b"\x16", b"\x16\x03\x01\x02\x00\x01"].repeat(20) {
        let mut stream = TcpStream::connect(service.address).await.unwrap();
        stream.write_all(start).await.unwrap();
        stalled.push(stream);
    }
    let mut pinned = authority.connect(service.address).await.unwrap();
    assert_eq!(pinned.get("/").await.header("connection"), None);
    let late = TcpStream::connect(service.address).await.unwrap();

    service.ops.shutdown();
    eventually("the listener closes", async || {
        TcpStream::connect(service.address).await.is_err()
    })
    .await;
    assert_eq!(pinned.get("/").await.header("connection"), Some("close"));
    let late = TlsConnector::from(Arc::new(authority.client_config()))
        .connect(service.address.ip().into(), late);
    assert_eq!(
        Client::over(late.await.unwrap())
            .await
            .unwrap()
            .get("/")
            .await
            .text(),
        "hello"
    );
    service.drained().await;
    logs.line_with("drained").await;
}

#[tokio::test]
async fn a_handshake_has_a_time_limit() {
    let service = serve(builder(), tls_of(&Authority::root().issue("127.0.0.1", 90))).await;
    let mut stream = TcpStream::connect(service.address).await.unwrap();
    stream.write_all(b"\x16\x03\x01").await.unwrap();
    // The limit on a first request is longer than this waits.
    assert_eq!(rest(&mut stream).await, "");
}

#[tokio::test]
async fn plaintext_probes_are_answered_while_the_workers_are_blocked() {
    let (authority, workers) = (
        Authority::root(),
        Workers::new(1, builder().wedge_timeout(Duration::from_secs(1))),
    );
    let serve = workers.ops.serve(workers.listener(), workers.app());
    let address = serve.local_addr().unwrap();
    workers.runtime().spawn(
        serve
            .tls(tls_of(&authority.issue("127.0.0.1", 90)))
            .into_future(),
    );
    let mut client = authority.connect(address).await.unwrap();
    assert_eq!(get(address, "/-/live").await.text(), VERDICT);
    tokio::spawn(async move { client.get("/block/1").await });
    until_status(address, "/-/live", 503).await;
}

#[tokio::test]
async fn a_bound_port_can_speak_tls_while_the_service_is_starting() {
    let (authority, ops) = (Authority::root(), builder().build().unwrap());
    let server = ops
        .bind("127.0.0.1:0")
        .await
        .unwrap()
        .tls(tls_of(&authority.issue("127.0.0.1", 90)))
        .expose(operability::Expose::Everything);
    assert_eq!(get(server.local_addr(), "/-/info").await.status, 400);
    let mut client = authority.connect(server.local_addr()).await.unwrap();
    assert_eq!(client.get("/-/info").await.status, 200);
    assert_eq!(client.get("/").await.status, 503);
    tokio::spawn(server.serve(app()).into_future());
    eventually("the certificate is watched", async || {
        client
            .get("/-/status")
            .await
            .entry("tls:certificate")
            .is_object()
    })
    .await;
    assert_eq!(client.get("/").await.text(), "hello");
}
