//! Lets others ask a long-lived future where it waits.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::task::AtomicWaker;
use tokio::sync::watch;

use super::lookup::Lookup;
use super::trace::trace_poll;

/// Where one future waits.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spot(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    asked: AtomicBool,
    task: AtomicWaker,
    /// `None` until the future has been polled after the latest question.
    answer: watch::Sender<Option<Lookup>>,
}

impl Spot {
    /// Runs `future`, and answers the questions about it.
    pub(crate) async fn watch<F: Future>(self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|cx| {
            self.0.task.register(cx.waker());
            if !self.0.asked.swap(false, SeqCst) {
                return future.as_mut().poll(cx);
            }
            let (poll, trace) = trace_poll(cx, |cx| future.as_mut().poll(cx));
            self.0.answer.send_replace(Some(trace.describe()));
            poll
        })
        .await
    }

    /// Wakes the future, and has that poll traced. It runs none of the user's code.
    pub(crate) fn ask(&self) {
        self.0.answer.send_replace(None);
        self.0.asked.store(true, SeqCst);
        self.0.task.wake();
    }

    /// Asks, and waits for the poll. A future that has ended or blocks its thread never answers, so
    /// give this a time limit.
    pub(crate) async fn look(&self) -> Lookup {
        self.ask();
        let mut answers = self.0.answer.subscribe();
        let answer = answers.wait_for(Option::is_some).await;
        let lookup = answer.ok().and_then(|answer| answer.clone());
        lookup.unwrap_or_else(Lookup::nothing)
    }
}
