//! Another server carries the endpoints, and stops with the drain.

use std::process::Command;

use operability_tests::pki::Authority;
use operability_tests::process::{Process, Signal};
use operability_tests::wait::eventually;

#[tokio::test]
async fn it_serves_https_through_the_delay_and_then_exits() {
    let (authority, folder) = (Authority::root(), tempfile::tempdir().unwrap());
    let identity = authority.issue("127.0.0.1", 30);
    std::fs::write(folder.path().join("chain.pem"), identity.chain).unwrap();
    std::fs::write(folder.path().join("key.pem"), identity.key).unwrap();
    let mut service = Process::spawn(
        Command::new(env!("CARGO_BIN_EXE_tls"))
            .current_dir(&folder)
            .envs([("TLS_CHAIN", "chain.pem"), ("TLS_KEY", "key.pem")])
            .env("ADDRESS", "127.0.0.1:0"),
    );
    let address = service.address_after("https://").await;
    let mut client = authority.connect(address).await.unwrap();
    eventually("ready", async || client.get("/-/ready").await.status == 200).await;
    assert_eq!(client.get("/orders").await.status, 200);
    let metrics = client.get("/-/metrics").await;
    assert!(metrics.text().contains(r#"http_route="/orders""#));

    service.signal(Signal::TERM);
    eventually("drain", async || client.get("/-/ready").await.status == 503).await;
    assert_eq!(client.get("/-/live").await.status, 200);
    assert_eq!(client.get("/orders").await.status, 200);
    assert!(service.exit().await.success());
    assert!(!service.output.text().contains("timed out"));
}
