//! What a stack waits for, judged by the modules that it has gone into.

use super::frame::Frame;

pub(super) const TIMER: &str = "waiting for a timer";
pub(super) const SHUTDOWN: &str = "waiting for shutdown";

// What a worker with nothing to do may be found in.
pub(super) const PARKED: &str = "waiting for a lock or another thread";
pub(super) const POLLING: &str = "waiting for I/O";
pub(super) const BLOCKED: &str = "blocked";
const CONDVAR: &str = "waiting for a Condvar";
pub(super) const IDLE: [&str; 4] = [PARKED, POLLING, BLOCKED, CONDVAR];

/// The first row that matches wins, so what is built on another comes before it.
#[rustfmt::skip]
const WAITS: &[(&str, &[&str])] = &[
    (TIMER, &["tokio::time::sleep", "tokio::time::interval", "tokio::runtime::time"]),
    (SHUTDOWN, &["operability::lifecycle", "tokio_util::sync::cancellation_token", "tokio::signal"]),
    ("waiting for a blocking call", &["operability::checks::blocking"]),
    ("waiting for a pool", &["sqlx_core::pool", "deadpool", "bb8", "mobc", "r2d2"]),
    ("waiting for an HTTP body", &["hyper::body", "h2::share", "http_body_util", "axum_core::body"]),
    ("waiting for an HTTP response", &["hyper::client", "hyper_util::client", "reqwest"]),
    ("waiting for a tokio Mutex", &["tokio::sync::mutex"]),
    ("waiting for a tokio RwLock", &["tokio::sync::rwlock"]),
    ("waiting for a tokio OnceCell", &["tokio::sync::once_cell"]),
    ("waiting for a channel", &[
        "tokio::sync::mpsc", "tokio::sync::oneshot", "tokio::sync::broadcast", "tokio::sync::watch",
        "futures_channel", "async_channel", "flume", "crossbeam_channel", "std::sync::mpsc", "std::sync::mpmc",
    ]),
    ("waiting for a tokio Barrier", &["tokio::sync::barrier"]),
    ("waiting for a tokio Semaphore", &["tokio::sync::semaphore"]),
    // All that is left of the above when they are inlined.
    ("waiting for a tokio lock, semaphore or channel", &["tokio::sync::batch_semaphore"]),
    ("waiting for a tokio Notify", &["tokio::sync::notify"]),
    ("waiting for a child process", &["tokio::process"]),
    ("waiting for a file", &["tokio::fs"]),
    ("waiting for a name to resolve", &["tokio::net::addr", "tokio::net::lookup_host"]),
    ("waiting for a socket", &["tokio::net", "tokio::io::poll_evented", "tokio::runtime::io"]),
    ("waiting for another task", &["tokio::runtime::task::join", "tokio::task::join_set"]),
    // These give their futures wakers of their own, so the chain ends here.
    ("waiting for a set of futures", &["futures_util::stream::futures_unordered"]),
    ("waiting for a shared future", &["futures_util::future::future::shared"]),
    ("waiting in `block_on`", &["futures_executor", "tokio::runtime::park", "pollster"]),
    ("waiting for a parking_lot lock", &["parking_lot::raw_mutex", "parking_lot::raw_rwlock"]),
    (CONDVAR, &["std::sys::sync::condvar", "std::sync::poison::condvar", "parking_lot::condvar"]),
    ("waiting for a std Mutex", &["std::sys::sync::mutex", "std::sync::poison::mutex"]),
    ("waiting for a std RwLock", &["std::sys::sync::rwlock", "std::sync::poison::rwlock"]),
    ("waiting for a value to be initialized", &["std::sys::sync::once"]),
];

/// `inside` are the frames that the user's innermost one has called.
pub(super) fn judge(inside: &[Frame]) -> Option<&'static str> {
    let entered = |module: &&str| inside.iter().any(|frame| frame.is_in(module));
    let row = WAITS
        .iter()
        .find(|(_, modules)| modules.iter().any(entered));
    row.map(|(wait, _)| *wait)
}
