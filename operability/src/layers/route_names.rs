//! Tells a request's record which route the router chose.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use axum::extract::MatchedPath;
use axum::http::Request;
use tower::{Layer, Service};

use super::nesting::{Fallbacks, service_prefix};
use crate::metrics::requests::Record;
use crate::watchdog::polls::Tag;

thread_local! {
    /// It costs far less than one more of a request's extensions.
    static BEING_ROUTED: Cell<Option<Arc<Record>>> = const { Cell::new(None) };
}

/// Call it just before the first poll of a router that has [`RouteNames`] as its outermost layer.
#[inline]
pub(crate) fn expect_route(record: &Arc<Record>) {
    BEING_ROUTED.set(Some(record.clone()));
}

/// The layer that `serve` puts on a router.
#[derive(Debug, Clone, Default)]
pub(crate) struct RouteNames(Arc<Fallbacks>);

impl RouteNames {
    pub(crate) fn of(router: &Router) -> Self {
        Self(Arc::new(Fallbacks::of(router)))
    }

    /// Lists `record` under the route of `request`, if that has one.
    #[inline]
    pub(super) fn name<B>(&self, record: &Arc<Record>, request: &Request<B>) -> Option<Tag> {
        if let Some(template) = request.extensions().get::<MatchedPath>() {
            return Some(record.route(template.as_str()));
        }
        let service = service_prefix(request.extensions());
        let prefix = (service.as_deref()).or_else(|| self.0.prefix_of(request.uri().path()));
        prefix.map(|prefix| record.route(prefix))
    }
}

impl<S> Layer<S> for RouteNames {
    type Service = Named<S>;

    fn layer(&self, inner: S) -> Named<S> {
        Named {
            names: self.clone(),
            inner,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Named<S> {
    names: RouteNames,
    inner: S,
}

impl<B, S: Service<Request<B>>> Service<Request<B>> for Named<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<B>) -> S::Future {
        if let Some(record) = BEING_ROUTED.take() {
            let tag = self.names.name(&record, &request);
            tag.unwrap_or_else(|| record.route("")).switch();
        }
        self.inner.call(request)
    }
}
