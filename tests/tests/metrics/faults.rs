//! Nothing that comes over a bridge voids a scrape or delays a probe, and each fault is logged once.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};

use operability::Operability;
use operability::bridge::{self, prometheus_client_0_26::install_with};
use operability_tests::http::get;
use operability_tests::logs::Logs;
use operability_tests::service::{Service, builder};
use operability_tests::wait::eventually;
use prometheus::core::{Collector, Desc};

use crate::{OPENMETRICS, Scrape, ask, harness};

/// Records every kind of bad name, and one good one.
pub(crate) fn clashes(ops: &Operability) {
    metrics_0_25::with_local_recorder(&bridge::metrics_0_25::recorder(ops), || {
        metrics_0_25::gauge!("sound").set(1);
        metrics_0_25::gauge!("tokio_workers").set(99);
        metrics_0_25::gauge!("").set(1);
        metrics_0_25::gauge!("größe").set(1);
        metrics_0_25::gauge!("twice").set(1);
        metrics_0_25::histogram!("twice").record(1);
        metrics_0_25::histogram!("wait").record(1);
        metrics_0_25::gauge!("wait_count").set(99);
        metrics_0_25::histogram!("bucketed", "le" => "1").record(1);
        // OpenMetrics would call both of these `jobs`.
        metrics_0_25::counter!("jobs").increment(2);
        metrics_0_25::gauge!("jobs").set(3);
        metrics_0_25::gauge!("9 lives", "__name__" => "x", "a.b" => "1", "a_b" => "2").set(1);
    });
}

#[tokio::test]
async fn a_clash_or_a_bad_name_costs_that_family_alone() {
    let (logs, _capture) = Logs::capture();
    let test = harness();
    clashes(test.ops());
    for _ in 0..3 {
        let scrape = Scrape::of(&test).await;
        for line in [
            "sound 1",
            "twice 1",
            "jobs 3",
            "jobs_total 2",
            r#"_9_lives{a_b="1;2",key___name__="x"} 1"#,
        ] {
            scrape.has(line);
        }
        assert_eq!(scrape.samples("tokio_workers"), ["tokio_workers 1"]);
        assert_eq!(scrape.samples("wait_count"), ["wait_count 1"]);
        assert!(scrape.samples("twice_").is_empty() && scrape.samples("bucketed").is_empty());
    }
    for name in [
        "tokio_workers",
        "",
        "größe",
        "twice",
        "wait_count",
        "bucketed",
    ] {
        let lines = logs.lines_with(&format!("`{name}` from metrics 0.25 is left out"));
        assert_eq!(lines.len(), 1, "{name} in\n{}", logs.text());
    }
    assert!(
        ask(&test, "/-/metrics", OPENMETRICS)
            .await
            .text()
            .contains("\njobs_total 2\n")
    );
}

struct Panics(Desc);

impl Collector for Panics {
    fn desc(&self) -> Vec<&Desc> {
        vec![&self.0]
    }

    fn collect(&self) -> Vec<prometheus::proto::MetricFamily> {
        panic!(
            "can't reach postgres://app:{}@db",
            "hunter".to_owned() + "2"
        )
    }
}

#[tokio::test]
async fn a_collector_that_panics_costs_its_own_registry_alone() {
    let (logs, _capture) = Logs::capture();
    let test = harness();
    let (bad, good) = (prometheus::Registry::new(), prometheus::Registry::new());
    let desc = Desc::new(
        "bad".into(),
        "Bad.".into(),
        Vec::new(),
        std::collections::HashMap::new(),
    );
    bad.register(Box::new(Panics(desc.unwrap()))).unwrap();
    let gauge = prometheus::Gauge::new("good", "Good.").unwrap();
    good.register(Box::new(gauge)).unwrap();
    bridge::prometheus_0_14::install(test.ops(), &bad);
    bridge::prometheus_0_14::install(test.ops(), &good);

    for _ in 0..3 {
        let scrape = Scrape::of(&test).await;
        scrape.has("good 0");
        scrape.has(r#"operability_bridge_up{bridge="prometheus"} 0"#);
        scrape.has(r#"operability_bridge_up{bridge="prometheus #2"} 1"#);
    }
    assert_eq!(
        logs.lines_with("is left out: it panicked").len(),
        1,
        "{}",
        logs.text()
    );
    assert!(!logs.text().contains("hunter2"));
}

#[tokio::test]
#[expect(
    clippy::await_holding_lock,
    reason = "that is what hangs the collector"
)]
async fn a_collector_that_hangs_delays_no_probe_and_is_called_once() {
    let (logs, _capture) = Logs::capture();
    let service = Service::of(builder()).await;
    let (gate, calls) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
    let closed = gate.write().unwrap();
    let (waited_on, counted) = (gate.clone(), calls.clone());
    install_with(&service.ops, move |text| {
        counted.fetch_add(1, SeqCst);
        drop(waited_on.read());
        text.push_str("# HELP slow Slow.\n# TYPE slow gauge\nslow 1\n# EOF\n");
        Ok(())
    });

    // This runtime has one thread, so a scrape that waited on it would silence the probe.
    let first = tokio::spawn(get(service.address, "/-/metrics"));
    eventually("the call", async || calls.load(SeqCst) == 1).await;
    assert_eq!(service.get("/-/live").await.status, 200);
    assert!(!first.is_finished());
    for reply in [first.await.unwrap(), service.get("/-/metrics").await] {
        let scrape = Scrape(reply.text().to_owned());
        scrape.has("tokio_workers 1");
        scrape.has(r#"operability_bridge_up{bridge="prometheus-client"} 0"#);
    }
    assert_eq!(calls.load(SeqCst), 1);
    assert_eq!(logs.lines_with("gave no answer").len(), 1);

    drop(closed);
    eventually("it is back", async || {
        service
            .get("/-/metrics")
            .await
            .text()
            .contains("\nslow 1\n")
    })
    .await;
}

#[tokio::test]
async fn a_family_that_prometheus_client_garbles_costs_no_other() {
    let test = harness();
    let mut registry = prometheus_client::registry::Registry::default();
    let gauge = prometheus_client::metrics::gauge::Gauge::<i64>::default;
    registry.register("before", "Two\nlines", gauge());
    registry.register("bad\nname{", "Bad", gauge());
    registry.register("after", "After", gauge());
    bridge::prometheus_client_0_26::install(test.ops(), registry);
    let scrape = Scrape::of(&test).await;
    scrape.has("before 0");
    scrape.has("after 0");
    assert!(!scrape.0.contains("name{"));
}
