//! The routes under `/-/`: who may ask, in which format, and with which status code.

mod caller;
#[cfg(feature = "grpc")]
mod grpc;
mod guard;
mod health;
mod metrics;
mod negotiate;
mod prefix;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

use axum::body::{Bytes, HttpBody};
use axum::extract::ConnectInfo;
use axum::http::header::VARY;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, Request, StatusCode};
use axum::routing::any;
use axum::{BoxError, Router};
use tokio::runtime::Handle;

use crate::exposition::Gatherer;
use crate::health::View;
use crate::info::Info;
use crate::pages::catalog::{ALIASES, Endpoint};
use crate::pages::{Document, Index, Resource};
use crate::reply::{Answer, Reply};
use crate::support::sync::{read, write};
pub(crate) use caller::Caller;
pub use guard::Guard;
use health::Health;
use metrics::Scrapes;

/// A path that the library answers.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Route {
    Prefixed(Endpoint),
    /// Live or ready with the status alone, as `/healthz` and `/readyz` show them.
    Verdict(View),
    /// A method of `grpc.health.v1.Health`.
    #[cfg(feature = "grpc")]
    Grpc,
}

impl Route {
    /// Whether its response may go on for as long as the client stays.
    #[inline]
    pub(crate) fn streams(self) -> bool {
        !matches!(self, Self::Prefixed(_) | Self::Verdict(_))
    }

    /// The same route on a port that shows verdicts only, if it is there at all.
    pub(crate) fn verdict_only(self) -> Option<Self> {
        match self {
            Self::Prefixed(Endpoint::Health(view @ (View::Live | View::Ready))) => {
                Some(Self::Verdict(view))
            }
            Self::Prefixed(_) => None,
            Self::Verdict(_) => Some(self),
            #[cfg(feature = "grpc")]
            Self::Grpc => Some(self),
        }
    }
}

pub(crate) struct Endpoints {
    health: Health,
    info: Arc<Info>,
    scrapes: Scrapes,
    guard: RwLock<Option<Guard>>,
    /// The application's, which a guard's predicate may ask for.
    runtime: Handle,
    /// Whether any path outside `/-` is ours. It is all that the application's requests read.
    unprefixed: AtomicBool,
    aliases: AtomicBool,
    #[cfg(feature = "grpc")]
    grpc: std::sync::OnceLock<grpc::Grpc>,
}

impl Endpoints {
    pub(crate) fn new(gatherer: Gatherer) -> Self {
        Self {
            health: Health::new(gatherer.board.clone(), gatherer.info.clone()),
            info: gatherer.info.clone(),
            runtime: gatherer.metrics.runtime.clone(),
            scrapes: Scrapes::new(gatherer),
            guard: RwLock::default(),
            unprefixed: AtomicBool::new(false),
            aliases: AtomicBool::new(false),
            #[cfg(feature = "grpc")]
            grpc: std::sync::OnceLock::new(),
        }
    }

    pub(crate) fn set_guard(&self, guard: Guard) {
        let _replaced = write(&self.guard).replace(guard);
    }

    pub(crate) fn enable_healthz(&self) {
        self.aliases.store(true, Relaxed);
        self.unprefixed.store(true, Relaxed);
    }

    #[cfg(feature = "grpc")]
    pub(crate) fn enable_grpc(&self, lifecycle: Arc<crate::lifecycle::Lifecycle>) {
        let board = self.health.board.clone();
        self.grpc.get_or_init(|| grpc::Grpc { board, lifecycle });
        self.unprefixed.store(true, Relaxed);
    }

    /// Only exact spellings match, so that no encoded or doubled slash gets round an ingress rule.
    #[inline]
    pub(crate) fn route(&self, path: &str) -> Option<Route> {
        if path.starts_with("/-") {
            return Endpoint::at(path).map(Route::Prefixed);
        }
        if self.unprefixed.load(Relaxed) {
            return self.unprefixed_route(path);
        }
        None
    }

    fn unprefixed_route(&self, path: &str) -> Option<Route> {
        #[cfg(feature = "grpc")]
        if grpc::PATHS.contains(&path) {
            return self.grpc.get().map(|_| Route::Grpc);
        }
        let (_, view) = ALIASES.iter().find(|(alias, _)| *alias == path)?;
        self.aliases.load(Relaxed).then_some(Route::Verdict(*view))
    }

    /// A guard sees the address of `caller` as the request's `ConnectInfo`.
    pub(crate) fn answer<B>(
        self: &Arc<Self>,
        route: Route,
        request: Request<B>,
        caller: Caller,
    ) -> Answer
    where
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        #[cfg_attr(not(feature = "grpc"), expect(unused_variables))]
        let (mut head, body) = request.into_parts();
        let endpoint = match route {
            Route::Prefixed(endpoint) => endpoint,
            Route::Verdict(view) => return self.show(Endpoint::Health(view), &head, true),
            #[cfg(feature = "grpc")]
            Route::Grpc => return grpc::answer(self.grpc.get(), head, axum::body::Body::new(body)),
        };
        let Some(guard) = read(&self.guard).clone() else {
            return self.show(endpoint, &head, false);
        };
        if let Some(peer) = caller.address() {
            head.extensions.insert(ConnectInfo(peer));
        }
        if !guard.must_run_apart() {
            return self.show_guarded(endpoint, &head, &guard, Some(guard.admits(&head)));
        }
        let endpoints = self.clone();
        Answer::Later(Box::pin(async move {
            let admitted = guard
                .ask_apart(head.clone(), &endpoints.runtime, is_open_to_all(endpoint))
                .await;
            endpoints
                .show_guarded(endpoint, &head, &guard, admitted)
                .await
        }))
    }

    /// `admitted` is `None` if the guard gave no answer in time.
    fn show_guarded(
        &self,
        endpoint: Endpoint,
        head: &Parts,
        guard: &Guard,
        admitted: Option<bool>,
    ) -> Answer {
        let refusal = match admitted {
            Some(true) => return self.show(endpoint, head, false),
            _ if is_open_to_all(endpoint) => return self.show(endpoint, head, true),
            Some(false) => guard.refuse(),
            None => Reply::problem(
                StatusCode::SERVICE_UNAVAILABLE,
                "the guard's predicate gave no answer in time",
            ),
        };
        refusal.to(&head.method).into()
    }

    /// An `anonymous` client is told no more than a status.
    #[inline]
    fn show(&self, endpoint: Endpoint, head: &Parts, anonymous: bool) -> Answer {
        if !matches!(head.method, Method::GET | Method::HEAD | Method::OPTIONS) {
            return Reply::problem(StatusCode::METHOD_NOT_ALLOWED, "this endpoint only reads")
                .to(&head.method)
                .into();
        }
        let offer = negotiate::choose(&head.headers, endpoint.offers());
        let reply = match endpoint {
            Endpoint::Health(view) => {
                let (status, body) = self.health.answer(view, offer.format, anonymous);
                Reply::negotiated(status, offer, body)
            }
            Endpoint::Index => {
                let prefix = prefix::forwarded(&head.headers);
                let body =
                    Index { prefix }.render(offer.format, (!anonymous).then_some(&self.info));
                let reply = Reply::negotiated(StatusCode::OK, offer, body);
                match prefix {
                    "" => reply,
                    _ => reply.header(VARY, HeaderValue::from_static("Accept, X-Forwarded-Prefix")),
                }
            }
            Endpoint::Info => {
                let body = Resource(self.info.attributes()).render(offer.format, Some(&self.info));
                Reply::negotiated(StatusCode::OK, offer, body)
            }
            Endpoint::Metrics => return self.scrapes.answer(head, offer),
        };
        reply.to(&head.method).into()
    }
}

/// Whether a request that the guard doesn't admit still gets an answer.
fn is_open_to_all(endpoint: Endpoint) -> bool {
    matches!(
        endpoint,
        Endpoint::Index | Endpoint::Health(View::Live | View::Ready)
    )
}

/// `keep_alive` is whatever must outlive the routes.
pub(crate) fn router<S>(
    endpoints: Arc<Endpoints>,
    keep_alive: impl Clone + Send + Sync + 'static,
) -> Router<S>
where
    S: Clone + Send + Sync + 'static,
{
    let paths = Endpoint::ALL
        .map(Endpoint::path)
        .into_iter()
        .chain(["/-"])
        .chain(ALIASES.map(|(alias, _)| alias));
    #[cfg(feature = "grpc")]
    let paths = paths.chain(grpc::PATHS);
    let routes: Vec<_> = paths
        .filter_map(|path| Some((path, endpoints.route(path)?)))
        .collect();
    let shared = (endpoints, keep_alive);
    routes
        .into_iter()
        .fold(Router::new(), |router, (path, route)| {
            let shared = shared.clone();
            router.route(
                path,
                any(move |request: axum::extract::Request| {
                    let (endpoints, _keep_alive) = &shared;
                    endpoints.answer(route, request, Caller::Unknown)
                }),
            )
        })
}
