//! `/-/metrics`: the built-in set, the bridges, their faults, and what other parsers make of it all.

mod bridges;
mod built_in;
mod faults;
mod judges;
mod transfer;

use axum::http::Request;
use operability::Operability;
use operability::testing::Harness;
use operability_tests::http::Reply;

const OPENMETRICS: &str = "application/openmetrics-text";

fn harness() -> Harness {
    Harness::new(Operability::builder()).unwrap()
}

async fn ask(test: &Harness, path: &str, accept: &str) -> Reply {
    let request = Request::get(path).header("accept", accept);
    let reply = Reply::read(test.send(request.body(()).unwrap()).await).await;
    reply.unwrap()
}

/// A scrape in the Prometheus text format.
struct Scrape(String);

impl Scrape {
    async fn of(test: &Harness) -> Self {
        let response = test.get("/-/metrics").await;
        assert_eq!(response.status(), 200);
        Self(response.into_body())
    }

    #[track_caller]
    fn has(&self, line: &str) {
        assert!(
            self.0.lines().any(|known| known == line),
            "no {line:?} in\n{}",
            self.0
        );
    }

    fn samples(&self, prefix: &str) -> Vec<&str> {
        let lines = self.0.lines();
        lines.filter(|line| line.starts_with(prefix)).collect()
    }
}
