//! Clients that misbehave.

use std::process::Command;

use operability_tests::http::{Client, get, raw};
use operability_tests::process::Process;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::unready;

#[tokio::test]
async fn an_oversized_head_gets_431() {
    let service = unready().await;
    for headers in [
        format!("Accept: {}\r\n", "a".repeat(500_000)),
        "A: b\r\n".repeat(101),
    ] {
        let response = raw(
            service.address,
            format!("GET /-/live HTTP/1.1\r\n{headers}\r\n"),
        )
        .await;
        assert!(response.starts_with("HTTP/1.1 431"), "{response:?}");
    }
    assert_eq!(service.get("/-/live").await.status, 200);
}

#[tokio::test]
async fn tls_and_junk_on_the_plain_port_are_refused() {
    let service = unready().await;
    let client_hello = [
        &[
            0x16, 0x03, 0x01, 0x02, 0x00, 0x01, 0x00, 0x01, 0xfc, 0x03, 0x03,
        ][..],
        &[7; 506],
    ]
    .concat();
    for junk in [
        &client_hello[..],
        b"\0\0\0\0",
        b"GET /-/live HTTP/9.9\r\n\r\n",
    ] {
        assert!(raw(service.address, junk).await.starts_with("HTTP/1.1 400"));
    }
    assert_eq!(service.get("/-/live").await.status, 200);
}

#[tokio::test]
async fn slow_clients_do_not_hold_up_a_probe() {
    let service = unready().await;
    let mut slow = Vec::new();
    for start in ["", "G", "PRI * HT", "GET /-/live HTTP/1.1\r\nAcc"].repeat(50) {
        let mut stream = TcpStream::connect(service.address).await.unwrap();
        stream.write_all(start.as_bytes()).await.unwrap();
        slow.push(stream);
    }
    assert_eq!(service.get("/-/live").await.status, 200);
}

/// The processor time that it has used, in hundredths of a second.
#[cfg(target_os = "linux")]
fn ticks(process: &Process) -> u64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<u64>().unwrap())
        .sum()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn out_of_descriptors_it_serves_whom_it_has_does_not_spin_and_recovers() {
    let subject = Process::spawn(Command::new("sh").args([
        "-c",
        "ulimit -n 64 && exec \"$0\"",
        env!("CARGO_BIN_EXE_subject"),
    ]));
    let address = subject.address().await;
    let mut early = Client::connect(address).await.unwrap();
    early.get("/").await;

    let mut crowd = Vec::new();
    for _ in 0..100 {
        crowd.push(TcpStream::connect(address).await.unwrap());
    }

    subject.output.line_with("Too many open files").await;

    // A loop that spun would use all 200 ticks of these two seconds.
    let before = ticks(&subject);
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert!(ticks(&subject) - before < 40);
    for path in ["/-/live", "/-/metrics", "/"] {
        assert_eq!(early.get(path).await.status, 200, "{path}");
    }

    drop(crowd);
    assert_eq!(get(address, "/-/live").await.status, 200);
}
