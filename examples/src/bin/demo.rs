//! A service with a check of every kind, each of which you can break and mend. It needs no server.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use operability::{Operability, Outcome, ProcessLocal, health_check};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

const PARTS: [&str; 6] = ["ledger", "prices", "queue", "database", "cache", "keys"];

/// What the service keeps in memory.
#[derive(Default, ProcessLocal)]
struct Shop {
    ledger: Arc<tokio::sync::Mutex<Vec<u64>>>,
    prices_loaded: AtomicBool,
    queue: Mutex<BTreeSet<u32>>,
    stock: tokio::sync::Mutex<u32>,
    books: Mutex<Vec<u64>>,
}

/// A real TCP server on loopback, standing in for another system.
struct Peer {
    address: std::net::SocketAddr,
    running: tokio::sync::Mutex<Option<JoinHandle<()>>>,
}

struct Peers {
    database: Peer,
    cache: Peer,
    keys: Peer,
}

/// A deadlock is the kind of thing that only a restart mends.
#[health_check(
    kind = "liveness",
    component = "ledger",
    measurement = "lock",
    timeout = "500ms"
)]
async fn ledger(shop: &Arc<Shop>) {
    drop(shop.ledger.lock().await);
}

#[health_check(kind = "lifecycle", component = "prices", measurement = "loaded")]
async fn prices(shop: &Arc<Shop>) -> Result<(), &'static str> {
    if shop.prices_loaded.load(Relaxed) {
        Ok(())
    } else {
        Err("the price list isn't loaded")
    }
}

#[health_check(
    kind = "pressure",
    component = "queue",
    measurement = "depth",
    interval = "1s"
)]
async fn queue(shop: &Arc<Shop>) -> Outcome {
    let depth = shop.queue.lock().unwrap().len();
    let outcome = if depth > 100 {
        Outcome::fail("more than 100 jobs are waiting")
    } else {
        Outcome::pass()
    };
    outcome.observed(depth, "jobs")
}

#[health_check(
    kind = "dependency",
    component = "database",
    measurement = "connectivity",
    component_type = "datastore",
    interval = "1s"
)]
async fn database(peers: &Arc<Peers>) -> std::io::Result<()> {
    TcpStream::connect(peers.database.address).await.map(drop)
}

#[health_check(
    kind = "dependency",
    component = "cache",
    measurement = "connectivity",
    on_failure = "warn",
    interval = "1s"
)]
async fn cache(peers: &Arc<Peers>) -> std::io::Result<()> {
    TcpStream::connect(peers.cache.address).await.map(drop)
}

#[health_check(
    kind = "dependency",
    component = "keys",
    measurement = "connectivity",
    on_failure = "unready",
    interval = "1s"
)]
async fn keys(peers: &Arc<Peers>) -> std::io::Result<()> {
    TcpStream::connect(peers.keys.address).await.map(drop)
}

#[operability::main(worker_threads = 2)]
async fn main(ops: Operability) -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();

    let shop = Arc::new(Shop {
        prices_loaded: true.into(),
        ..Shop::default()
    });
    let peers = Arc::new(Peers {
        database: Peer::start().await?,
        cache: Peer::start().await?,
        keys: Peer::start().await?,
    });
    ops.provide(shop.clone());
    ops.provide(peers.clone());

    let address = std::env::var("ADDRESS").unwrap_or_else(|_| "127.0.0.1:8080".to_owned());
    let server = ops.bind(address).await?;
    let app = Router::new()
        .route(
            "/orders",
            get("no orders yet\n").layer(ops.requires(database)),
        )
        .route("/{action}/{part}", post(tamper))
        .route("/overload", post(overload))
        .route("/wedge", post(wedge))
        .route("/report/{seconds}", get(report))
        .route("/hang/await", get(hang_at_await))
        .route("/hang/lock", get(hang_on_lock))
        .route("/hang/read", get(hang_in_read))
        .route("/hang/loop", get(hang_in_loop))
        .with_state(Workshop {
            shop,
            peers,
            held_ledger: Arc::default(),
            address: server.local_addr(),
        });

    let url = format!("http://{}", server.local_addr());
    println!("Open {url}/-/status in a browser, or try:\n");
    println!("  curl -H 'Accept: text/plain' {url}/-/status");
    println!("  curl -X POST {url}/break/database");
    println!("  curl -i {url}/orders");
    println!("  curl -X POST {url}/mend/database\n");
    println!("You can break and mend: {}.\n", PARTS.join(", "));
    println!("Or make it sick for a while, and watch the status:\n");
    println!("  curl -X POST {url}/overload");
    println!("  curl -X POST {url}/wedge\n");
    println!("Or make a request hang, and see the status name the line:\n");
    for kind in ["await", "lock", "read", "loop"] {
        println!("  curl {url}/hang/{kind}");
    }
    println!();
    Ok(server.serve(app).await?)
}

// The rest is only here to let a visitor break things.

#[derive(Clone)]
struct Workshop {
    shop: Arc<Shop>,
    peers: Arc<Peers>,
    held_ledger: Arc<Mutex<Option<tokio::sync::OwnedMutexGuard<Vec<u64>>>>>,
    address: std::net::SocketAddr,
}

/// The bug to watch for: a handler that blocks its worker thread.
async fn report(Path(seconds): Path<f64>) -> &'static str {
    std::thread::sleep(Duration::try_from_secs_f64(seconds.min(60.0)).unwrap_or_default());
    "a slow report\n"
}

/// Waits for a lock that it holds itself. No thread is blocked, and no answer ever comes.
async fn hang_at_await(State(workshop): State<Workshop>) -> String {
    let reserved = workshop.shop.stock.lock().await;
    format!("{reserved} of {}\n", count_stock(&workshop.shop).await)
}

async fn count_stock(shop: &Shop) -> u32 {
    *shop.stock.lock().await
}

/// Each of the next three holds a worker thread for this long.
const HANG: Duration = Duration::from_secs(6);

async fn hang_on_lock(State(workshop): State<Workshop>) -> &'static str {
    let (locked, is_locked) = tokio::sync::oneshot::channel();
    let shop = workshop.shop.clone();
    std::thread::spawn(move || {
        let _audit = shop.books.lock();
        let _ = locked.send(());
        std::thread::sleep(HANG);
    });
    let _ = is_locked.await;
    post_entry(&workshop.shop, 42);
    "posted, once the audit was over\n"
}

fn post_entry(shop: &Shop, amount: u64) {
    shop.books.lock().unwrap().push(amount);
}

async fn hang_in_read() -> String {
    format!("the supplier said nothing: {:?}\n", ask_supplier())
}

fn ask_supplier() -> std::io::Result<usize> {
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let mut supplier = std::net::TcpStream::connect(silent.local_addr()?)?;
    supplier.set_read_timeout(Some(HANG))?;
    supplier.read(&mut [0; 64])
}

async fn hang_in_loop() -> String {
    format!("tried {} prices\n", find_best_price())
}

fn find_best_price() -> u64 {
    let (started, mut tried) = (Instant::now(), 0);
    while started.elapsed() < HANG {
        tried += 1;
    }
    tried
}

async fn overload(State(workshop): State<Workshop>) -> &'static str {
    ask_for_reports(workshop.address, 100, "0.05", 8);
    "for 20 s, 100 clients keep the workers busy: status warns, and the probes still pass\n"
}

async fn wedge(State(workshop): State<Workshop>) -> &'static str {
    ask_for_reports(workshop.address, 2, "20", 1);
    "for 20 s, both workers are blocked: after 8 s live fails, and names the route\n"
}

/// Each client is a thread, since the runtime will have no time for it.
fn ask_for_reports(
    address: std::net::SocketAddr,
    clients: u64,
    seconds: &'static str,
    times: usize,
) {
    for client in 0..clients {
        std::thread::spawn(move || {
            // They arrive one by one, and after the answer to the request that started them.
            std::thread::sleep(Duration::from_millis(200 + 400 * client / clients));
            let mut stream = std::net::TcpStream::connect(address)?;
            for _ in 0..times {
                stream.write_all(format!("GET /report/{seconds} HTTP/1.1\r\n\r\n").as_bytes())?;
                let _answer = stream.read(&mut [0; 1024])?;
            }
            std::io::Result::Ok(())
        });
    }
}

async fn tamper(
    State(workshop): State<Workshop>,
    Path((action, part)): Path<(String, String)>,
) -> (StatusCode, String) {
    let Workshop {
        shop,
        peers,
        held_ledger,
        ..
    } = workshop;
    let broken = action == "break";
    if !(broken || action == "mend") || !PARTS.contains(&part.as_str()) {
        return (
            StatusCode::NOT_FOUND,
            format!("try /break/ or /mend/ with one of: {}\n", PARTS.join(", ")),
        );
    }
    let mut result = Ok(());
    match part.as_str() {
        "ledger" => {
            held_ledger.lock().unwrap().take();
            if broken {
                let guard =
                    tokio::time::timeout(Duration::from_secs(1), shop.ledger.clone().lock_owned())
                        .await;
                *held_ledger.lock().unwrap() = guard.ok();
            }
        }
        "prices" => shop.prices_loaded.store(!broken, Relaxed),
        "queue" => *shop.queue.lock().unwrap() = (0..if broken { 250 } else { 0 }).collect(),
        "database" => result = peers.database.set_running(!broken).await,
        "cache" => result = peers.cache.set_running(!broken).await,
        _ => result = peers.keys.set_running(!broken).await,
    }
    match result {
        Ok(()) => (
            StatusCode::OK,
            format!("done; the {part} check will notice within a few seconds\n"),
        ),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
    }
}

impl Peer {
    async fn start() -> std::io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self {
            address: listener.local_addr()?,
            running: Some(Self::accept(listener)).into(),
        })
    }

    fn accept(listener: TcpListener) -> JoinHandle<()> {
        tokio::spawn(async move { while listener.accept().await.is_ok() {} })
    }

    async fn set_running(&self, run: bool) -> std::io::Result<()> {
        let mut running = self.running.lock().await;
        if let Some(task) = running.take() {
            task.abort();
            let _ = task.await;
        }
        if run {
            *running = Some(Self::accept(TcpListener::bind(self.address).await?));
        }
        Ok(())
    }
}
