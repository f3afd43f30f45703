//! The dates of a chain: what status says of them, and which files may replace which.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use operability_tests::http::{Client, until_status};
use operability_tests::pki::{Authority, Identity};
use operability_tests::process::{Process, Signal};
use operability_tests::service::builder;
use operability_tests::wait::eventually;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::files::until_certificate;
use crate::{load, serve, write};

const HOST: &str = "127.0.0.1";

fn output(entry: &Value) -> &str {
    entry["output"].as_str().unwrap_or_default()
}

/// A client of the endpoints that needs no certificate to be valid.
async fn beside(ops: &operability::Operability) -> Client {
    let server = ops.bind("127.0.0.1:0").await.unwrap();
    let address = server.local_addr();
    tokio::spawn(server.serve(axum::Router::new()).into_future());
    Client::connect(address).await.unwrap()
}

async fn judged(identity: Identity, more: &[String]) -> Value {
    let (folder, chain) = (
        tempfile::tempdir().unwrap(),
        identity.chain + &more.concat(),
    );
    write(folder.path(), &Identity { chain, ..identity });
    let service = serve(builder(), load(folder.path()).unwrap()).await;
    let mut client = beside(&service.ops).await;
    until_certificate(&mut client, |entry| entry["observedUnit"] == "days").await
}

#[tokio::test]
async fn a_pair_that_is_not_valid_never_replaces_one_that_is() {
    let root = Authority::root();
    let tomorrow = SystemTime::now() + Duration::from_hours(24);
    let run = async |new: Identity, expected| {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &root.issue(HOST, 90));
        let service = serve(builder(), load(folder.path()).unwrap()).await;
        let mut open = root.connect(service.address).await.unwrap();
        write(folder.path(), &new);
        let entry = until_certificate(&mut open, |entry| output(entry).contains(expected)).await;
        assert_eq!(entry["status"], "warn");
        root.connect(service.address).await.unwrap();
    };
    tokio::join!(
        run(root.issue(HOST, -1), "expired"),
        run(root.issue_from(HOST, tomorrow), "is not valid until"),
        run(root.intermediate(-1).issue(HOST, 90), "expired"),
    );
}

#[tokio::test]
async fn a_pair_that_came_early_is_taken_when_it_becomes_valid() {
    let (old, new) = (Authority::root(), Authority::root());
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &old.issue(HOST, 90));
    let service = serve(builder(), load(folder.path()).unwrap()).await;
    let soon = SystemTime::now() + Duration::from_secs(4);
    write(folder.path(), &new.issue_from(HOST, soon));
    eventually("the new pair is served", async || {
        let old_works = old.connect(service.address).await.is_ok();
        let new_works = new.connect(service.address).await.is_ok();
        assert!(old_works || new_works);
        new_works
    })
    .await;
}

#[tokio::test]
async fn the_link_that_ends_first_is_judged() {
    let root = Authority::root();
    let entry = judged(root.intermediate(-1).issue(HOST, 90), &[]).await;
    assert_eq!(entry["status"], "warn");
    assert!(
        output(&entry).contains("certificate 2 (intermediate of root) expired"),
        "{entry}"
    );

    let upper = root.intermediate(3);
    let entry = judged(upper.intermediate(365).issue(HOST, 90), &[upper.pem()]).await;
    let days = entry["observedValue"].as_f64().unwrap();
    assert!((2.9..=3.0).contains(&days), "{entry}");

    // Its name is the same, but it is not the one that signed.
    let namesake = root.intermediate(365).pem();
    let entry = judged(root.intermediate(-1).issue(HOST, 90), &[namesake]).await;
    assert_eq!(entry["status"], "warn");

    let tomorrow = SystemTime::now() + Duration::from_hours(24);
    let entry = judged(root.issue_from(HOST, tomorrow), &[]).await;
    assert!(output(&entry).contains("is not valid until"), "{entry}");
}

#[tokio::test]
async fn an_expired_certificate_that_no_client_needs_is_not_judged() {
    let (root, retired) = (Authority::root(), Authority::named("retired"));
    let issuer = root.intermediate(365);
    for spare in [
        vec![retired.cross_sign(&issuer, -1)],
        vec![retired.cross_sign(&root, -1), root.pem()],
        vec![retired.intermediate(-1).pem()],
    ] {
        let entry = judged(issuer.issue(HOST, 90), &spare).await;
        assert_eq!(entry["status"], "pass", "{entry}");
    }
}

/// The `subject` program, serving the chain and the key in `pem`.
async fn subject(pem: &NamedTempFile, roots: &NamedTempFile) -> (Process, std::net::SocketAddr) {
    let subject = Process::spawn(
        Command::new(env!("CARGO_BIN_EXE_subject"))
            .env("SUBJECT_PEM", pem.path())
            .env("SSL_CERT_FILE", roots.path()),
    );
    let address = subject.address().await;
    until_status(address, "/-/ready", 200).await;
    (subject, address)
}

fn file(text: String) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

#[tokio::test]
async fn an_expired_cross_signature_of_a_root_that_the_system_trusts_is_not_judged() {
    let root = Authority::root();
    let Identity { chain, key } = root.intermediate(365).issue(HOST, 90);
    let spare = Authority::named("retired").cross_sign(&root, -1);
    let (pem, roots) = (file(chain + &spare + &key), file(root.pem()));
    let (_subject, address) = subject(&pem, &roots).await;
    let mut client = root.connect(address).await.unwrap();
    let entry = until_certificate(&mut client, |entry| entry["observedUnit"] == "days").await;
    assert_eq!(entry["status"], "pass", "{entry}");
}

#[tokio::test]
async fn after_sighup_the_new_pair_is_served_and_open_connections_go_on() {
    let (old, new) = (Authority::root(), Authority::root());
    let joined = |Identity { chain, key }| chain + &key;
    let (pem, roots) = (file(joined(old.issue(HOST, 90))), file(old.pem()));
    let (subject, address) = subject(&pem, &roots).await;
    let mut open = old.connect(address).await.unwrap();
    fs::write(&pem, joined(new.issue(HOST, 90))).unwrap();
    subject.signal(Signal::HUP);
    subject
        .output
        .line_with("serving the new certificate")
        .await;
    new.connect(address).await.unwrap();
    assert_eq!(open.get("/").await.text(), "hello");
}
