//! A process at `ulimit -n`.

use std::time::Duration;

use operability_tests::http::{Client, get, rest, until_check};
use operability_tests::process::Signal;
use operability_tests::wait::eventually;
use operability_tests::workers::ask;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::{assert_all_answered, sample, subject};

const LIMIT: &str = "ulimit -n 64 &&";

#[tokio::test]
async fn the_oldest_silent_connections_make_room_for_a_probe() {
    let (_subject, address) = subject(LIMIT, &[]).await;
    let mut kept_alive = Client::connect(address).await.unwrap();
    kept_alive.get("/").await;
    let mut silent = Vec::new();
    for _ in 0..200 {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    assert_eq!(get(address, "/-/live").await.status, 200);

    assert_eq!(rest(&mut silent[0]).await, "");
    assert_eq!(kept_alive.get("/").await.status, 200);
    let mut newest = silent.pop().unwrap();
    newest.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    assert!(rest(&mut newest).await.ends_with("hello"));
}

#[tokio::test]
async fn a_probe_gets_past_clients_that_stall_in_their_head_or_sit_idle() {
    for first in ["GET / HT", "GET / HTTP/1.1\r\nHost: a\r\n\r\n"] {
        let (_subject, address) = subject(LIMIT, &[]).await;
        let mut crowd = Vec::new();
        for _ in 0..80 {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(first.as_bytes()).await.unwrap();
            crowd.push(stream);
        }
        for _ in 0..10 {
            assert_eq!(get(address, "/-/live").await.status, 200);
        }
    }
}

#[tokio::test]
async fn a_drain_answers_everyone_in_the_backlog() {
    let (mut subject, address) = subject(LIMIT, &[]).await;
    subject.signal(Signal::STOP);
    let mut clients = Vec::new();
    for _ in 0..300 {
        clients.push(ask(address, "/wait").await);
    }
    subject.signal(Signal::TERM);
    subject.signal(Signal::CONT);
    assert_all_answered(clients).await;
    subject.output.line_with("Too many open files").await;
    assert!(subject.exit().await.success());
    subject.output.line_with("drained").await;
}

#[tokio::test]
async fn a_probe_gets_past_idle_scrapers_long_requests_and_clients_that_have_gone() {
    let (_subject, address) = subject(LIMIT, &[]).await;
    let mut crowd = Vec::new();
    for path in [&["/-/ready"; 70][..], &["/hang"; 8]].concat() {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream
            .write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes())
            .await
            .unwrap();
        crowd.push(stream);
    }
    assert_eq!(get(address, "/-/live").await.status, 200);

    let (wedged, address) = subject(
        LIMIT,
        &[
            ("SUBJECT", "current-thread"),
            ("OPERABILITY_WEDGE_TIMEOUT", "1h"),
        ],
    )
    .await;
    let _blocked = ask(address, "/block").await;
    wedged.output.line_with("blocking a worker").await;
    for _ in 0..200 {
        drop(ask(address, "/").await);
    }
    assert_eq!(get(address, "/-/live").await.status, 200);
}

#[tokio::test]
async fn a_drain_reaches_the_requests_behind_a_silent_crowd() {
    let (mut subject, address) = subject(LIMIT, &[("OPERABILITY_DRAIN_TIMEOUT", "10s")]).await;
    subject.signal(Signal::STOP);
    let (mut silent, mut clients) = (Vec::new(), Vec::new());
    for _ in 0..300 {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    for _ in 0..20 {
        clients.push(ask(address, "/").await);
    }
    subject.signal(Signal::TERM);
    subject.signal(Signal::CONT);
    assert_all_answered(clients).await;
    assert!(subject.exit().await.success());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn clients_that_keep_coming_back_are_answered_or_refused_and_never_reset() {
    let (mut subject, address) = subject(LIMIT, &[]).await;
    let client = |_| async move {
        let mut lost = 0;
        for _ in 0..100 {
            let Ok(mut stream) = TcpStream::connect(address).await else {
                break;
            };
            let _ = stream.write_all(b"GET /wait HTTP/1.0\r\n\r\n").await;
            let response = rest(&mut stream).await;
            let answers = ["HTTP/1.0 200", "HTTP/1.0 503"];
            lost += usize::from(!answers.iter().any(|start| response.starts_with(start)));
        }
        lost
    };
    let clients: tokio::task::JoinSet<_> = (0..150).map(client).collect();
    subject.output.line_with("Too many open files").await;
    subject.signal(Signal::TERM);
    assert_eq!(clients.join_all().await.iter().sum::<usize>(), 0);
    assert!(subject.exit().await.success());
    subject.output.line_with("drained").await;
}

#[tokio::test]
async fn the_soft_limit_is_raised_to_the_hard_one() {
    let (_subject, address) = subject("ulimit -Sn 64 && ulimit -Hn 500 &&", &[]).await;
    let scrape = get(address, "/-/metrics").await;
    assert!(scrape.text().contains("\nprocess_max_fds 500\n"));
}

#[tokio::test]
async fn idle_http2_connections_give_way_whether_or_not_they_listen() {
    for listens in [true, false] {
        let (_subject, address) = subject(LIMIT, &[]).await;
        let (mut senders, mut deaf) = (Vec::new(), Vec::new());
        for _ in 0..80 {
            let stream = TcpStream::connect(address).await.unwrap();
            let (mut sender, mut connection) = h2::client::handshake(stream).await.unwrap();
            let request = axum::http::Request::get("http://a/").body(()).unwrap();
            let (response, _) = sender.send_request(request, true).unwrap();
            senders.push((sender, response));
            if listens {
                tokio::spawn(connection);
            } else {
                assert!(futures_util::poll!(&mut connection).is_pending());
                deaf.push(connection);
            }
        }
        for _ in 0..10 {
            assert_eq!(get(address, "/-/live").await.status, 200);
        }
        eventually("there is room for the application", async || {
            get(address, "/").await.status == 200
        })
        .await;
    }
}

#[tokio::test]
async fn when_requests_hold_every_descriptor_others_are_refused_so_that_probes_pass() {
    let (_subject, address) = subject(LIMIT, &[]).await;
    let mut crowd = Vec::new();
    for _ in 0..100 {
        crowd.push(ask(address, "/hang").await);
    }
    for _ in 0..5 {
        assert_eq!(get(address, "/-/live").await.status, 200);
    }
    let refusal = rest(&mut crowd.pop().unwrap()).await;
    assert!(
        refusal.starts_with("HTTP/1.1 503") && refusal.contains("retry-after: 1"),
        "{refusal}"
    );

    let scrape = get(address, "/-/metrics").await;
    let [refused, hanging] = [
        r#"http_server_request_duration_seconds_count{error_type="refused""#,
        r#"operability_requests_in_flight{http_request_method="GET",http_route="/hang"}"#,
    ]
    .map(|start| sample(scrape.text(), start));
    assert!((refused + hanging - 100.0).abs() < 0.5, "{}", scrape.text());
    eventually("status counts them", async || {
        let entry = until_check(address, "listener:descriptors", "warn").await;
        let count = format!("{refused} requests");
        entry["output"].as_str().unwrap().contains(&count)
    })
    .await;

    drop(crowd);
    eventually("it recovers", async || {
        get(address, "/").await.status == 200
    })
    .await;
}

#[tokio::test]
async fn clients_that_pause_before_they_send_lose_nothing() {
    let (subject, address) = subject(LIMIT, &[]).await;
    let client = |_| async move {
        let mut answers = Vec::new();
        for _ in 0..6 {
            let mut stream = TcpStream::connect(address).await.unwrap();
            tokio::time::sleep(Duration::from_millis(300)).await;
            let _ = stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await;
            answers.push(rest(&mut stream).await);
        }
        answers
    };
    let clients: tokio::task::JoinSet<_> = (0..150).map(client).collect();
    let mut lost = clients.join_all().await.concat();
    lost.retain(|answer| !answer.starts_with("HTTP/1.0 200"));
    assert_eq!(lost, [""; 0]);
    subject.output.line_with("Too many open files").await;
}
