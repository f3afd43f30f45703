//! Checks whose result a test sets, and a way to ask an instance with no socket.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::Request;
use operability::{Builder, Operability, Outcome, ProcessLocal};
use tower::ServiceExt;

use crate::http::Reply;

/// State for [`flip`]. An instance holds one value of a type, so `N` tells several apart.
#[derive(Debug, Clone, ProcessLocal)]
pub struct Switch<const N: u8 = 0> {
    #[process_local(trust)]
    outcome: Arc<Mutex<Outcome>>,
    runs: Arc<AtomicUsize>,
}

impl<const N: u8> Switch<N> {
    /// Provides a passing one.
    pub fn on(ops: &Operability) -> Self {
        let switch = Self {
            outcome: Arc::new(Mutex::new(Outcome::pass())),
            runs: Arc::default(),
        };
        ops.provide(switch.clone());
        switch
    }

    pub fn set(&self, outcome: Outcome) {
        *self.outcome.lock().unwrap() = outcome;
    }

    pub fn runs(&self) -> usize {
        self.runs.load(SeqCst)
    }

    /// Waits until `count` more runs have begun and ended.
    pub async fn after_runs(&self, count: usize) {
        let target = self.runs() + count;
        crate::wait::eventually("the check runs", async || self.runs() >= target).await;
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
}

/// A check that reports what its switch says.
#[expect(clippy::unused_async, reason = "a check is async")]
pub async fn flip<const N: u8>(switch: &Switch<N>) -> Outcome {
    switch.runs.fetch_add(1, SeqCst);
    switch.outcome.lock().unwrap().clone()
}

/// Turns the instance ready, with no listener.
pub async fn run(ops: &Operability) {
    let mut running = Box::pin(ops.run());
    assert!(
        futures_util::poll!(&mut running)
            .map(Result::unwrap)
            .is_pending()
    );
}

/// An instance that is ready, and whose checks have had the time for one run.
pub async fn running(builder: Builder) -> Operability {
    let ops = builder.build().unwrap();
    run(&ops).await;
    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    ops
}

/// Asks `ops.router()`, which works on a paused clock.
pub async fn ask(ops: &Operability, path: &str) -> Reply {
    let response = ops
        .router()
        .oneshot(Request::get(path).body(Body::empty()).unwrap())
        .await
        .unwrap();
    Reply::read(response).await.unwrap()
}
