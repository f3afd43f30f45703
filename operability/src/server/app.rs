//! The forms of application that `serve` takes.

use std::any::Any;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use axum::Router;
use axum::extract::Request;
use axum::extract::connect_info::{Connected, IntoMakeServiceWithConnectInfo};
use axum::response::Response;
use axum::routing::IntoMakeService;
use axum::serve::Listener;
use futures_util::FutureExt;
use tokio::runtime::Handle;
use tower::Service;
use tower::util::BoxCloneService;

use crate::layers::NamingRouter;
use crate::support::sync::lock;
use crate::support::threads::on_probe_thread;

/// What [`serve`](crate::Operability::serve) takes: a `Router`, `into_make_service()` of any
/// service, or `into_make_service_with_connect_info()`. The trait is sealed.
///
/// Connect info is made from the peer's address, so a type of your own implements
/// `Connected<L::Addr>` rather than `Connected<IncomingStream<L>>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be served",
    note = "pass a `Router` that has its state, or call `axum::ServiceExt::into_make_service` on a wrapped one",
    note = "connect info must implement `Connected<SocketAddr>`, or `Connected` of your listener's address"
)]
pub trait IntoApp<L: Listener> {
    #[doc(hidden)]
    fn __factory(self) -> Factory<L::Addr>;
}

/// One connection's application.
pub(super) enum App {
    Router(NamingRouter),
    Wrapped(BoxCloneService<Request, Response, Infallible>),
}

/// Makes an [`App`] for a peer. It can't be named outside this crate, which seals [`IntoApp`].
#[expect(missing_debug_implementations, reason = "users can't get hold of one")]
pub struct Factory<A>(Box<dyn FnMut(A) -> Option<App> + Send>);

impl<A> Factory<A> {
    fn new(make: impl FnMut(A) -> Option<App> + Send + 'static) -> Self {
        Self(Box::new(make))
    }

    /// axum's two make-services are always ready, and answer at once.
    fn wrapped<M, S>(mut make: M) -> Self
    where
        M: Service<A, Response = S> + Send + 'static,
        S: Service<Request, Response = Response, Error = Infallible, Future: Send>
            + Clone
            + Send
            + 'static,
    {
        Self::new(move |peer| {
            Some(App::Wrapped(BoxCloneService::new(
                make.call(peer).now_or_never()?.ok()?,
            )))
        })
    }
}

impl<L: Listener> IntoApp<L> for Router {
    fn __factory(self) -> Factory<L::Addr> {
        let router = NamingRouter::new(self);
        Factory::new(move |_| Some(App::Router(router.clone())))
    }
}

impl<L: Listener, S> IntoApp<L> for IntoMakeService<S>
where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static,
{
    fn __factory(mut self) -> Factory<L::Addr> {
        // A bare router can be given the layer that sees its route templates.
        let service = self.call(()).now_or_never().and_then(Result::ok);
        match service
            .as_ref()
            .and_then(|service| (service as &dyn Any).downcast_ref::<Router>())
        {
            Some(router) => IntoApp::<L>::__factory(router.clone()),
            None => Factory::wrapped(self),
        }
    }
}

impl<L: Listener, S, C: Connected<L::Addr>> IntoApp<L> for IntoMakeServiceWithConnectInfo<S, C>
where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static,
{
    fn __factory(self) -> Factory<L::Addr> {
        Factory::wrapped(self)
    }
}

/// A peer's address, of the type that its listener gives.
pub(super) type Address = Box<dyn Any + Send>;

/// A port's application, which may arrive after its first connections.
///
/// Only the accept loop and the connections hold it, so the application is dropped with the last
/// of them, and a worker that its handlers feed sees its channel close.
pub(super) struct AppSlot {
    factory: OnceLock<Mutex<Factory<Address>>>,
    open: AtomicBool,
    runtime: Handle,
}

impl AppSlot {
    pub(super) fn new(runtime: Handle) -> Self {
        Self {
            factory: OnceLock::new(),
            open: AtomicBool::new(false),
            runtime,
        }
    }

    pub(super) fn fill<L: Listener>(&self, app: impl IntoApp<L>) {
        let Factory(mut make) = app.__factory();
        let factory = Factory::new(move |peer: Address| make(*peer.downcast().ok()?));
        let _ = self.factory.set(Mutex::new(factory));
    }

    pub(super) fn open(&self) {
        self.open.store(true, Ordering::Release);
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.open.load(Ordering::Acquire)
    }

    pub(super) fn app_for(&self, peer: Address) -> Option<App> {
        lock(self.factory.get()?).0(peer)
    }
}

impl Drop for AppSlot {
    /// Dropping the application runs the user's code.
    fn drop(&mut self) {
        if let Some(factory) = self.factory.take()
            && on_probe_thread()
        {
            self.runtime.spawn(async move { drop(factory) });
        }
    }
}
