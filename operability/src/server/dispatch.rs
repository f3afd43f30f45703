//! Sends a request to the endpoints or to the application.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use axum::http::{Extensions, Method, Request, StatusCode};
use axum::response::Response;
use axum::routing::future::RouteFuture;
use futures_util::FutureExt;
use hyper::body::Incoming;
use pin_project_lite::pin_project;
use tower::{Service, ServiceExt};

use super::activity::Activity;
use super::app::{Address, App};
use super::handover;
use super::port::Port;
use crate::endpoints::{Caller, Route};
use crate::layers::{say_close, take_answered, upgrades};
use crate::lifecycle::Stage;
use crate::reply::{Answer, Reply, starting};
use crate::support::sync::lock;
use crate::support::threads::on_probe_thread;

/// One connection's service.
pub(super) struct Dispatch(Arc<Client>);

struct Client {
    port: Arc<Port>,
    activity: Arc<Activity>,
    caller: Caller,
    /// What each request learns of the connection's TLS. `None` in plaintext.
    tls: Option<Extensions>,
    /// The application is made for the peer on its first request for it.
    peer_and_app: Mutex<(Option<Address>, Option<App>)>,
}

impl Dispatch {
    pub(super) fn new(
        port: Arc<Port>,
        peer: Address,
        caller: Caller,
        tls: Option<Extensions>,
        activity: Arc<Activity>,
    ) -> Self {
        Self(Arc::new(Client {
            port,
            activity,
            caller,
            tls,
            peer_and_app: Mutex::new((Some(peer), None)),
        }))
    }
}

impl hyper::service::Service<Request<Incoming>> for Dispatch {
    type Response = Response;
    type Error = Infallible;
    type Future = Exchange;

    #[inline]
    fn call(&self, mut request: Request<Incoming>) -> Exchange {
        let client = &self.0;
        let (port, version) = (&client.port, request.version());
        let tunnel = request.method() == Method::CONNECT;
        if let Some(tls) = &client.tls {
            request.extensions_mut().extend(tls.clone());
        }
        // Read first, since a port gets its TLS just before it opens.
        let open = port.app.is_open();
        let route = port.route(request.uri().path());
        let in_the_clear = client.tls.is_none() && port.tls.get().is_some();
        let for_application = route.is_none() && open && !in_the_clear;
        let may_never_end = for_application || route.is_some_and(Route::streams);
        client.activity.note_request(version, may_never_end);
        if for_application {
            port.shared.departure.lifecycle.note_request();
            if client.activity.is_http2() && client.is_sent_away() {
                client.activity.close_gracefully();
            }
        }
        Exchange {
            client: client.clone(),
            for_application,
            tunnel,
            pending: match route {
                _ if for_application && !on_probe_thread() => client.call_app(request),
                _ if for_application => client.call_app_after_moving(request).into(),
                _ if in_the_clear => client.in_the_clear(request).into(),
                Some(route) => port
                    .shared
                    .endpoints
                    .answer(route, request, client.caller)
                    .into(),
                None => Answer::from(starting()).into(),
            },
        }
    }
}

impl Client {
    /// A port that speaks TLS gives a plaintext client the two verdicts at most.
    fn in_the_clear(&self, request: Request<Incoming>) -> Answer {
        let path = request.uri().path();
        let allowed =
            path.starts_with("/-/") && self.port.tls.get().is_some_and(|tls| tls.plaintext_probes);
        if let Some(route) = self
            .port
            .route(path)
            .and_then(Route::verdict_only)
            .filter(|_| allowed)
        {
            return self
                .port
                .shared
                .endpoints
                .answer(route, request, self.caller);
        }
        self.activity.close_gracefully();
        Reply::problem(StatusCode::BAD_REQUEST, "this port speaks TLS; use https")
            .to(request.method())
            .into()
    }

    /// Whether an HTTP/2 client gets GOAWAY now. In a drain it gets that only once the delay is
    /// over, when its next connection can't be routed back here.
    fn is_sent_away(&self) -> bool {
        let departure = &self.port.shared.departure;
        departure.is_due(true) && !departure.lifecycle.has_reached(Stage::Draining)
    }

    fn call_app_after_moving(self: &Arc<Self>, request: Request<Incoming>) -> Answer {
        let (client, moved) = (self.clone(), handover::to_application());
        let later = async move {
            moved.await;
            // After a long queue the drain may have been cut, and nobody waits for this any more.
            if client
                .port
                .shared
                .departure
                .lifecycle
                .has_reached(Stage::Cutting)
            {
                return std::future::pending().await;
            }
            client.call_app(request).await
        };
        Answer::Later(Box::pin(later))
    }

    #[inline]
    fn call_app(&self, request: Request<Incoming>) -> Pending {
        let (peer, app) = &mut *lock(&self.peer_and_app);
        if let Some(peer) = peer.take() {
            *app = self.port.app.app_for(peer);
        }
        match app {
            Some(App::Router(router)) => Pending::Routed {
                future: router.call(request),
            },
            Some(App::Wrapped(service)) => {
                let response = service.clone().oneshot(request.map(Body::new));
                Answer::Later(response.map(|Ok(response)| response).boxed()).into()
            }
            None => Answer::from(starting()).into(),
        }
    }
}

pin_project! {
    #[project = PendingProjection]
    enum Pending {
        Answered { answer: Answer },
        Routed { #[pin] future: RouteFuture<Infallible> },
    }
}

impl From<Answer> for Pending {
    #[inline]
    fn from(answer: Answer) -> Self {
        Self::Answered { answer }
    }
}

impl Future for Pending {
    type Output = Response;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Response> {
        match self.project() {
            PendingProjection::Answered { answer } => answer.poll_unpin(cx),
            PendingProjection::Routed { future } => future.poll(cx).map(|Ok(response)| response),
        }
    }
}

pin_project! {
    pub(super) struct Exchange {
        #[pin]
        pending: Pending,
        client: Arc<Client>,
        for_application: bool,
        tunnel: bool,
    }
}

impl Future for Exchange {
    type Output = Result<Response, Infallible>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut response = ready!(this.pending.poll(cx));
        let (shared, activity) = (&this.client.port.shared, &this.client.activity);
        let (for_application, tunnel) = (*this.for_application, *this.tunnel);

        if (shared.departure.is_due(for_application)
            || shared.descriptors.must_close(for_application))
            && !activity.is_http2()
        {
            say_close(&mut response, tunnel);
        }
        let request = || for_application.then(take_answered).flatten();
        if response.body().size_hint().exact().is_none() {
            activity.follow_stream(response.body_mut(), request());
        } else if upgrades(response.status(), tunnel)
            && !activity.is_http2()
            && let Some(request) = request()
        {
            activity.follow_upgrade(request);
        }
        activity.note_response();
        Poll::Ready(Ok(response))
    }
}
