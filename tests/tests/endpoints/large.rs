//! Documents that are too large to render on the thread that answers probes.

use operability::{Check, Outcome};
use operability_tests::http::{get, get_as, until_status};
use operability_tests::service::{Service, builder};
use operability_tests::wait::eventually;

use crate::fixed;

#[tokio::test]
async fn a_large_status_is_whole_and_shows_every_change_made_before_the_request() {
    let checks = (0..300).map(|index| fixed(&format!("shard-{index}"), Outcome::pass()));
    let service = Service::of(checks.fold(builder(), operability::Builder::check)).await;
    let address = service.address;
    for round in 0..5 {
        let reason = format!("round-{round}");
        service.ops.withdraw(&reason);
        let formats = ["*/*", "text/html", "text/plain", "application/yaml"];
        let readers = formats.repeat(4).into_iter();
        let readers = readers.map(|accept| get_as(address, "/-/status", accept));
        for page in futures_util::future::join_all(readers).await {
            assert_eq!(page.status, 200);
            assert!(page.text().contains(&reason) && page.text().contains("shard-299:up"));
        }
    }
}

#[tokio::test]
async fn a_large_probe_always_has_its_verdict_and_lists_its_checks_when_there_is_time() {
    let check = |index| Check::lifecycle(format!("shard-{index}"), "loaded", || async {});
    let service = Service::of(
        (0..300)
            .map(check)
            .fold(builder(), operability::Builder::check),
    )
    .await;
    until_status(service.address, "/-/ready", 200).await;
    for _ in 0..5 {
        service.ops.withdraw("reindexing");
        let reply = service.get("/-/ready").await;
        assert_eq!(
            (reply.status, &reply.json()["status"]),
            (503, &"fail".into())
        );
        service.ops.restore();
        assert_eq!(service.get("/-/ready").await.status, 200);
    }
    eventually("the checks are listed", async || {
        get(service.address, "/-/ready")
            .await
            .entry("shard-299:loaded")
            .is_object()
    })
    .await;
}
