//! The place of TLS in a connection. The library that does the cryptography is plugged in from above.

use std::io;
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use axum::http::Extensions;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};

use super::connection::Connection;
use super::state::Event;
use super::stream::Io;
use super::wire::{Transport, Wire};
use crate::health::Outcome;

/// The type of the record that opens every handshake.
const HANDSHAKE_RECORD: u8 = 0x16;

/// What [`Serve::tls`](crate::Serve::tls) takes: the `Tls` of a module of [`tls`](crate::tls). The
/// trait is sealed.
pub trait IntoTls {
    #[doc(hidden)]
    fn __setup(self) -> TlsSetup;
}

/// It can't be named outside this crate, which seals [`IntoTls`].
#[expect(missing_debug_implementations, reason = "users can't get hold of one")]
pub struct TlsSetup {
    pub(crate) handshake: Handshake,
    pub(crate) inspect: Inspect,
}

/// Picks up a new certificate, and judges the one in use. It may block.
pub(crate) type Inspect = Box<dyn FnMut() -> Outcome + Send + Sync>;

/// The plain side of a connection, and what its requests are told of it.
type Secured = BoxFuture<'static, io::Result<(Box<dyn Io>, Extensions)>>;

type Accept = dyn Fn(Box<dyn Io>, Option<SocketAddr>) -> Secured + Send + Sync;

pub(crate) struct Handshake {
    pub(crate) accept: Box<Accept>,
    pub(crate) plaintext_probes: bool,
}

/// Runs the steps of handshakes on threads that start when they are needed.
///
/// A step takes processor time, and may run the user's verifier or resolver, so the probe thread
/// can't take it. The workers can't either, since a probe over TLS would wait for them.
pub(super) struct Handshakes {
    threads: Arc<Semaphore>,
    steps: AtomicU64,
    /// Whose pool of blocking threads is used. The application's may be full.
    pool: Handle,
    /// The runtime that the user's code finds.
    application: Handle,
}

impl Handshakes {
    pub(super) fn new(pool: Handle, application: Handle) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            threads: Arc::new(Semaphore::new(cores.clamp(4, 64))),
            steps: AtomicU64::new(0),
            pool,
            application,
        }
    }

    /// How many steps have ended.
    pub(super) fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    pub(super) fn has_free_thread(&self) -> bool {
        self.threads.available_permits() > 0
    }

    /// Tells TLS from plaintext by the first byte, and shakes hands. `None` means that the client
    /// failed.
    pub(super) async fn greet(
        self: &Arc<Self>,
        handshake: &Handshake,
        mut wire: Wire,
        connection: &Connection,
        peer: Option<SocketAddr>,
    ) -> Option<(Transport, Option<Extensions>)> {
        if wire.first_byte().await.ok()? != HANDSHAKE_RECORD {
            return Some((Transport::Clear(wire), None));
        }
        connection.note(Event::HandshakeBegan);
        connection.lock().socket.set_lent(true);
        let accept = (handshake.accept)(Box::new(wire), peer);
        let (stream, extensions) = self.run(accept).await?.ok()?;
        connection.lock().socket.set_lent(false);
        connection.note(Event::HandshakeEnded);
        Some((Transport::Secure(stream), Some(extensions)))
    }

    /// A handshake holds a thread only while it is polled, so a slow client costs none.
    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        mut future: BoxFuture<'static, T>,
    ) -> Option<T> {
        let woken = Arc::new(Woken(Notify::new()));
        loop {
            let thread = self.threads.clone().acquire_owned().await.ok()?;
            let (this, waker) = (self.clone(), Waker::from(woken.clone()));
            let step = move || {
                let _held = (thread, this.application.enter());
                let poll = future.as_mut().poll(&mut Context::from_waker(&waker));
                this.steps.fetch_add(1, Relaxed);
                (future, poll)
            };
            match self.pool.spawn_blocking(step).await.ok()? {
                (_, Poll::Ready(output)) => return Some(output),
                (unfinished, Poll::Pending) => future = unfinished,
            }
            woken.0.notified().await;
        }
    }
}

struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}
