//! Moves keep-alive clients away, and lets a drain wait for the requests of another server.

use std::fmt::{self, Debug};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use pin_project_lite::pin_project;
use tower::{Layer, Service};

use super::body::Followed;
use crate::health::Board;
use crate::lifecycle::{Job, Lifecycle, Stage, Ticket};
use crate::pages::catalog::is_probe_path;

/// Decides when keep-alive clients should go to another instance. No balancer can move a
/// connection that is already open, so only a response can tell them.
#[derive(Clone)]
pub(crate) struct Departure {
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) board: Arc<Board>,
}

impl Departure {
    /// In a drain every client goes. Otherwise one that only reads the endpoints has chosen this
    /// very instance, and stays.
    fn is_due(&self, for_application: bool) -> bool {
        self.lifecycle.has_reached(Stage::Draining) || (for_application && self.is_unready())
    }

    /// Whether the instance is unready for a reason of its own, which another would not have.
    #[inline]
    pub(crate) fn is_unready(&self) -> bool {
        self.board.moves_clients() && self.lifecycle.has_reached(Stage::Serving)
    }
}

/// Whether a response turns its connection into something else. `tunnel` is for a `CONNECT`.
#[inline]
pub(crate) fn upgrades(status: StatusCode, tunnel: bool) -> bool {
    status == StatusCode::SWITCHING_PROTOCOLS || (tunnel && status.is_success())
}

/// For HTTP/1 only.
pub(crate) fn say_close<B>(response: &mut Response<B>, tunnel: bool) {
    if !upgrades(response.status(), tunnel) {
        response
            .headers_mut()
            .insert(CONNECTION, HeaderValue::from_static("close"));
    }
}

/// A layer that ties another server to the instance's drain. See
/// [`Operability::drain_layer`](crate::Operability::drain_layer).
#[derive(Clone)]
#[must_use = "put it on the other server's service with `layer`"]
pub struct DrainLayer(Departure);

impl DrainLayer {
    pub(crate) fn new(departure: Departure) -> Self {
        Self(departure)
    }
}

impl Debug for DrainLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DrainLayer").finish_non_exhaustive()
    }
}

impl<S> Layer<S> for DrainLayer {
    type Service = Drained<S>;

    fn layer(&self, inner: S) -> Drained<S> {
        Drained {
            layer: self.clone(),
            inner,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Drained<S> {
    layer: DrainLayer,
    inner: S,
}

impl<B, R, S: Service<Request<B>, Response = Response<R>>> Service<Request<B>> for Drained<S> {
    type Response = Response<Followed<R>>;
    type Error = S::Error;
    type Future = Awaited<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let lifecycle = &self.layer.0.lifecycle;
        let for_application = !is_probe_path(request.uri().path());
        if for_application {
            lifecycle.note_request();
        }
        Awaited {
            layer: self.layer.clone(),
            ticket: Some(lifecycle.track(Job::Request)),
            for_application,
            http1: request.version() < Version::HTTP_2,
            tunnel: request.method() == Method::CONNECT,
            inner: self.inner.call(request),
        }
    }
}

pin_project! {
    #[derive(Debug)]
    pub struct Awaited<F> {
        layer: DrainLayer,
        ticket: Option<Ticket>,
        for_application: bool,
        http1: bool,
        tunnel: bool,
        #[pin]
        inner: F,
    }
}

impl<R, E, F: Future<Output = Result<Response<R>, E>>> Future for Awaited<F> {
    type Output = Result<Response<Followed<R>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut response = ready!(this.inner.poll(cx))?;
        if *this.http1 && this.layer.0.is_due(*this.for_application) {
            say_close(&mut response, *this.tunnel);
        }
        Poll::Ready(Ok(
            response.map(|body| Followed::new(body, this.ticket.take()))
        ))
    }
}
