//! The accept loop.

use std::any::TypeId;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use hyper_util::rt::TokioExecutor;
use hyper_util::server::conn::auto;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::app::AppSlot;
use super::connection;
use crate::Operability;
use crate::endpoints::Endpoints;
use crate::lifecycle::{Job, Lifecycle, Stage, Ticket};

/// The backlog counts as empty after this long. A timer only fires once the I/O driver has had its
/// turn, so no connection that the kernel held before then is missed.
const QUIET: Duration = Duration::from_millis(2);

/// The same for a listener that may shake hands inside `accept`, as one for TLS does.
const QUIET_WITH_HANDSHAKE: Duration = Duration::from_millis(250);

/// Ends the sweep of the backlog if clients never stop arriving.
const SWEEP: Duration = Duration::from_secs(1);

/// What a port's connections share.
pub(super) struct Port<A> {
    pub(super) lifecycle: Arc<Lifecycle>,
    pub(super) endpoints: Arc<Endpoints>,
    pub(super) app: Arc<AppSlot<A>>,
    pub(super) http: auto::Builder<TokioExecutor>,
}

/// Accepts until the listener closes, or until the result is dropped.
pub(super) fn spawn<L: Listener>(
    ops: &Operability,
    listener: L,
    app: Arc<AppSlot<L::Addr>>,
    ticket: Ticket,
) -> JoinSet<()> {
    let mut http = auto::Builder::new(TokioExecutor::new());
    // For WebSockets over HTTP/2.
    http.http2().enable_connect_protocol();
    let port = Port {
        lifecycle: ops.0.lifecycle.clone(),
        endpoints: ops.0.endpoints.clone(),
        app,
        http,
    };

    let mut accepting = JoinSet::new();
    accepting.spawn(async move {
        accept(listener, Arc::new(port)).await;
        drop(ticket);
    });
    accepting
}

/// `Listener::accept` retries by itself, and axum's listeners pause when descriptors run out.
async fn accept<L: Listener>(mut listener: L, port: Arc<Port<L::Addr>>) {
    let mut closing = pin!(port.lifecycle.reached(Stage::Closing));
    let serve = |(io, peer)| {
        let ticket = port.lifecycle.track(Job::Connection);
        tokio::spawn(connection::serve(io, peer, port.clone(), ticket));
    };

    loop {
        let mut next = pin!(listener.accept());
        tokio::select! {
            biased;
            () = &mut closing => {
                // Not dropped, since another kind of listener may be half-way through a handshake.
                if let Ok(accepted) = timeout(quiet::<L>(), next).await { serve(accepted); }
                break;
            }
            accepted = &mut next => serve(accepted),
        }
    }

    // Closing now would reset the connections that the kernel has already accepted.
    tokio::select! {
        () = sleep(SWEEP) => {}
        () = async {
            while let Ok(accepted) = timeout(quiet::<L>(), listener.accept()).await {
                serve(accepted);
            }
        } => {}
    }
}

fn quiet<L: Listener>() -> Duration {
    let bare = [
        TypeId::of::<tokio::net::TcpStream>(),
        #[cfg(unix)]
        TypeId::of::<tokio::net::UnixStream>(),
    ];
    if bare.contains(&TypeId::of::<L::Io>()) {
        QUIET
    } else {
        QUIET_WITH_HANDSHAKE
    }
}
