//! Writes that may block, such as to a full pipe, done in order on a thread of their own.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::sync::lock;

type Job = Box<dyn FnOnce() + Send>;

struct State {
    jobs: VecDeque<Job>,
    /// Jobs with their times, the next one last. They are never dropped, and no flush waits for them.
    later: Vec<(Instant, Job)>,
    has_thread: bool,
    /// Jobs that have been accepted, and jobs that have ended.
    pushed: u64,
    done: u64,
    dropped: u64,
}

pub(crate) struct Queue {
    thread_name: &'static str,
    capacity: usize,
    state: Mutex<State>,
    changed: Condvar,
}

impl Queue {
    pub(crate) const fn new(thread_name: &'static str, capacity: usize) -> Self {
        let state = State {
            jobs: VecDeque::new(),
            later: Vec::new(),
            has_thread: false,
            pushed: 0,
            done: 0,
            dropped: 0,
        };
        Self {
            thread_name,
            capacity,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    /// Never blocks. A full queue drops its oldest job, since the latest news matters most.
    pub(crate) fn push(&'static self, job: impl FnOnce() + Send + 'static) {
        let mut state = lock(&self.state);
        let _oldest = if state.jobs.len() == self.capacity {
            state.dropped += 1;
            state.done += 1;
            state.jobs.pop_front()
        } else {
            None
        };
        state.jobs.push_back(Box::new(job));
        state.pushed += 1;
        self.wake(state);
    }

    /// Runs `job` after `delay`, once the queue is empty.
    pub(crate) fn push_after(&'static self, delay: Duration, job: impl FnOnce() + Send + 'static) {
        let mut state = lock(&self.state);
        state.later.push((Instant::now() + delay, Box::new(job)));
        state.later.sort_by_key(|(time, _)| Reverse(*time));
        self.wake(state);
    }

    fn wake(&'static self, mut state: MutexGuard<'_, State>) {
        if !state.has_thread {
            // If no thread can be had, the next job tries again.
            let thread = thread::Builder::new().name(self.thread_name.to_owned());
            state.has_thread = thread.spawn(|| self.work()).is_ok();
        }
        drop(state);
        self.changed.notify_all();
    }

    fn work(&self) {
        loop {
            let mut state = lock(&self.state);
            let now = Instant::now();
            if let Some(job) = state.jobs.pop_front() {
                drop(state);
                let _ = catch_unwind(AssertUnwindSafe(job));
                lock(&self.state).done += 1;
                self.changed.notify_all();
            } else if let Some((_, job)) = state.later.pop_if(|(time, _)| *time <= now) {
                drop(state);
                let _ = catch_unwind(AssertUnwindSafe(job));
            } else if let Some(left) = state.later.last().map(|(time, _)| *time - now) {
                drop(self.changed.wait_timeout(state, left));
            } else {
                drop(self.changed.wait(state));
            }
        }
    }

    pub(crate) fn dropped(&self) -> u64 {
        lock(&self.state).dropped
    }

    fn is_idle(&self) -> bool {
        let state = lock(&self.state);
        state.done == state.pushed
    }

    /// [`flush`](Self::flush) for a thread that must not block.
    pub(crate) async fn flushed(&self, deadline: Instant) {
        while !self.is_idle() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Blocks until the jobs that are in the queue now have ended, or until `deadline`.
    pub(crate) fn flush(&self, deadline: Instant) {
        let state = lock(&self.state);
        let (wanted, left) = (
            state.pushed,
            deadline.saturating_duration_since(Instant::now()),
        );
        drop(
            self.changed
                .wait_timeout_while(state, left, |state| state.done < wanted),
        );
    }
}
