//! How a scrape gets to its client.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::http::Request;
use futures_util::future::join_all;
use operability::bridge::prometheus_client_0_26::install_with;
use operability_tests::http::{Reply, send};
use operability_tests::service::{Service, builder};
use operability_tests::wait::in_time;

use crate::{Scrape, harness};

#[tokio::test]
async fn it_is_gzipped_only_when_asked() {
    let service = Service::of(builder()).await;
    for (encodings, gzipped) in [
        ("gzip", true),
        ("br, GZIP;q=0.5", true),
        ("*", true),
        ("", false),
        ("br", false),
        ("gzip;q=0, *", false),
        ("gzip;q=0.1, identity", false),
    ] {
        let request = Request::get("/-/metrics").header("accept-encoding", encodings);
        let reply = send(service.address, request.body(()).unwrap()).await;
        assert_eq!(
            reply.header("content-encoding"),
            gzipped.then_some("gzip"),
            "{encodings}"
        );
        assert_eq!(reply.header("vary"), Some("Accept, Accept-Encoding"));
        let mut text = String::new();
        if gzipped {
            flate2::read::GzDecoder::new(&*reply.body)
                .read_to_string(&mut text)
                .unwrap();
        } else {
            text += reply.text();
        }
        Scrape(text).has("tokio_workers 1");
    }
}

#[tokio::test]
async fn scrapes_that_wait_together_share_one_gathering() {
    let (test, calls) = (harness(), Arc::new(AtomicUsize::new(0)));
    let (open, gate) = std::sync::mpsc::channel::<()>();
    let (counted, gate) = (calls.clone(), std::sync::Mutex::new(gate));
    install_with(test.ops(), move |_| {
        counted.fetch_add(1, SeqCst);
        let _ = gate.lock().unwrap().recv();
        Ok(())
    });
    let mut scrapes: Vec<_> = (0..500).map(|_| Box::pin(Scrape::of(&test))).collect();
    for scrape in &mut scrapes {
        assert!(futures_util::poll!(tokio::task::unconstrained(scrape)).is_pending());
    }
    drop(open);
    for scrape in join_all(scrapes).await {
        scrape.has("tokio_workers 1");
    }
    assert!(calls.load(SeqCst) <= 2, "{calls:?}");
}

#[tokio::test]
async fn scrapes_that_nobody_reads_are_cut_oldest_first() {
    let test = harness();
    let help = "x".repeat(16 << 20);
    let registry = prometheus::Registry::new();
    let gauge = prometheus::Gauge::new("large", help).unwrap();
    registry.register(Box::new(gauge)).unwrap();
    operability::bridge::prometheus_0_14::install(test.ops(), &registry);

    let mut unread = Vec::new();
    for _ in 0..6 {
        unread.push(
            test.send(Request::get("/-/metrics").body(()).unwrap())
                .await,
        );
    }
    let read = join_all(unread.into_iter().map(Reply::read)).await;
    let whole: Vec<_> = read.iter().map(Result::is_ok).collect();
    assert_eq!(whole, [false, true, true, true, true, true]);
}

#[test]
fn a_full_blocking_pool_delays_no_scrape() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime
        .enable_all()
        .max_blocking_threads(1)
        .build()
        .unwrap();
    runtime.block_on(async {
        let (_release, blocked) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || blocked.recv());
        in_time("a scrape", Scrape::of(&harness()))
            .await
            .has("tokio_workers 1");
    });
}
