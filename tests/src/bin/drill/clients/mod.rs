//! The load: a fixed number of clients, each with one request at a time, that never retry.

mod http1;
mod http2;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use operability_tests::wait::PATIENCE;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::options::Scenario;
use crate::service::receipt;
use crate::tally::{Failure, Tally};

const BUSY_CLIENTS: usize = 8;
const IDLE_CLIENTS: usize = 100;
const LONGEST_IDLE: Duration = Duration::from_secs(2);
const HTTP2_CONNECTIONS: usize = 2;
const STREAMS_EACH: usize = 4;

/// Without it a busy client would count thousands of failures while a port is closed.
const AFTER_FAILURE: Duration = Duration::from_millis(10);

/// Where new connections go. As with a Kubernetes service, open ones stay where they are.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub(crate) old: SocketAddr,
    pub(crate) new: SocketAddr,
    pub(crate) from: Instant,
}

pub(crate) struct Load {
    shared: Arc<Shared>,
    clients: JoinSet<()>,
}

struct Shared {
    route: Mutex<Route>,
    tally: Mutex<Tally>,
    longest_pause: Duration,
    finished: AtomicBool,
}

/// A response's status and body.
type Answer = (u16, Vec<u8>);

enum Client {
    Http1(http1::Pool),
    Http2(http2::Pool),
}

impl Load {
    pub(crate) fn start(scenario: Scenario, address: SocketAddr) -> Self {
        let http1 = |count| {
            (0..count)
                .map(|_| Client::Http1(http1::Pool::default()))
                .collect()
        };
        let (clients, longest_pause): (Vec<_>, _) = match scenario {
            Scenario::Haproxy | Scenario::Busy => (http1(BUSY_CLIENTS), Duration::ZERO),
            Scenario::Idle => (http1(IDLE_CLIENTS), LONGEST_IDLE),
            Scenario::Http2 => {
                let streams = (0..HTTP2_CONNECTIONS)
                    .flat_map(|_| std::iter::repeat_n(http2::Pool::default(), STREAMS_EACH));
                (streams.map(Client::Http2).collect(), Duration::ZERO)
            }
        };
        let shared = Arc::new(Shared {
            route: Mutex::new(Route {
                old: address,
                new: address,
                from: Instant::now(),
            }),
            tally: Mutex::default(),
            longest_pause,
            finished: AtomicBool::new(false),
        });
        let clients = clients
            .into_iter()
            .map(|client| client.run(shared.clone()))
            .collect();
        Self { shared, clients }
    }

    pub(crate) fn longest_pause(&self) -> Duration {
        self.shared.longest_pause
    }

    pub(crate) fn reroute(&self, route: Route) {
        *self.shared.route.lock().unwrap() = route;
    }

    /// Waits for the requests in flight, so that each is counted.
    pub(crate) async fn finish(self) -> Tally {
        self.shared.finished.store(true, Relaxed);
        self.clients.join_all().await;
        std::mem::take(&mut self.shared.tally.lock().unwrap())
    }
}

impl Shared {
    async fn connect(&self) -> Result<TcpStream, Failure> {
        let Route { old, new, from } = *self.route.lock().unwrap();
        let address = if Instant::now() < from { old } else { new };
        let stream = TcpStream::connect(address)
            .await
            .map_err(Failure::connect)?;
        stream.set_nodelay(true).map_err(Failure::connect)?;
        Ok(stream)
    }
}

impl Client {
    async fn run(mut self, shared: Arc<Shared>) {
        while !shared.finished.load(Relaxed) {
            match self.place_order(&shared).await {
                Ok(()) => shared.tally.lock().unwrap().answered += 1,
                Err(failure) => {
                    *shared
                        .tally
                        .lock()
                        .unwrap()
                        .failures
                        .entry(failure)
                        .or_default() += 1;
                    sleep(AFTER_FAILURE).await;
                }
            }
            if !shared.longest_pause.is_zero() {
                sleep(shared.longest_pause.mul_f64(fastrand::f64())).await;
            }
        }
    }

    /// Each order is different, so no other request's answer can pass for its own.
    async fn place_order(&mut self, shared: &Shared) -> Result<(), Failure> {
        let order = format!("{:016x}", fastrand::u64(..)).repeat(fastrand::usize(1..=128));
        let exchange = async {
            match self {
                Self::Http1(pool) => pool.post(shared, &order).await,
                Self::Http2(pool) => pool.post(shared, &order).await,
            }
        };
        match timeout(PATIENCE, exchange)
            .await
            .or(Err(Failure::Timeout))??
        {
            (200, body) if body == receipt(&order).as_bytes() => Ok(()),
            (200, _) => Err(Failure::WrongBody),
            (status, _) => Err(Failure::Status(status)),
        }
    }
}
