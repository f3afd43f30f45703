//! System calls that may never return, at no more than one thread each.

use std::{collections::BTreeMap, sync::Mutex, thread};

use tokio::sync::watch;

use crate::support::sync::lock;

type Answer<T> = watch::Receiver<Option<Result<T, String>>>;

/// The calls of one sort that are under way, by their argument.
///
/// A timeout can't cancel a system call, so a later run waits for the call that is stuck instead of
/// making another. The threads are our own: tokio's blocking pool may be full of the application's
/// work, and a runtime can't be dropped while one of its threads hangs.
pub(super) struct Calls<K, T>(Mutex<BTreeMap<K, Answer<T>>>);

impl<K: Ord, T: Clone + Send + Sync + 'static> Calls<K, T> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(super) async fn run(
        &self,
        key: K,
        call: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let mut answer = self.join_or_start(key, call)?;
        let answer = answer.wait_for(Option::is_some).await;
        answer
            .ok()
            .and_then(|answer| answer.clone())
            .unwrap_or_else(|| Err("the call panicked".to_owned()))
    }

    fn join_or_start(
        &self,
        key: K,
        call: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<Answer<T>, String> {
        let mut calls = lock(&self.0);
        calls.retain(|_, answer| answer.borrow().is_none() && answer.has_changed().is_ok());
        if let Some(answer) = calls.get(&key) {
            return Ok(answer.clone());
        }
        let (sender, answer) = watch::channel(None);
        spawn(move || drop(sender.send_replace(Some(call()))))?;
        calls.insert(key, answer.clone());
        Ok(answer)
    }
}

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), String> {
    thread::Builder::new()
        .name("ops-check".to_owned())
        .spawn(work)
        .map(drop)
        .map_err(|error| format!("cannot start a thread: {error}"))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn runs_that_time_out_share_the_stuck_call() {
        let calls = Calls::new();
        let (release, stuck) = mpsc::channel();
        let first = calls.run("dead", move || Ok(stuck.recv().unwrap()));
        assert_eq!(first.now_or_never(), None);
        for _ in 0..100 {
            assert_eq!(calls.run("dead", || Ok(0)).now_or_never(), None);
        }
        assert_eq!(calls.run("another", || Ok(1)).await, Ok(1));

        let mut joined = Box::pin(calls.run("dead", || Ok(0)));
        assert_eq!((&mut joined).now_or_never(), None);
        release.send(2).unwrap();
        assert_eq!(joined.await, Ok(2));
        assert_eq!(
            calls.run("dead", || Ok(3)).await,
            Ok(3),
            "nothing is cached"
        );
    }

    #[tokio::test]
    async fn a_panic_costs_one_run() {
        let calls = Calls::new();
        let panicked = calls.run((), || panic!("on purpose")).await;
        assert_eq!(panicked, Err("the call panicked".to_owned()));
        assert_eq!(calls.run((), || Ok(1)).await, Ok(1));
    }
}
